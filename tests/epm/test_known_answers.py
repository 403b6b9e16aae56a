"""GSE74193, the paper's figures, a case worked by hand, and simulated truths."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

import pacebridge
from pacebridge.numerics.mann_kendall import MannKendall, mann_kendall
from pacebridge.numerics.pacemaker import fit_pacemaker
from pacebridge.rbridge.calls import call_r


@pytest.fixture(scope="module")
def gse74193():
    """All 7,503 probes that the EpigeneticPacemaker package ships."""
    folder = files("EpigeneticPacemaker.ExampleData")
    halves = [folder / f"GSE74193_{half}.tsv.gz" for half in ("train", "test")]
    whole = pd.concat([pd.read_csv(half, sep="\t", index_col=0) for half in halves], axis=1)
    return whole.drop("Age"), whole.loc["Age"].rename_axis("sample").reset_index(name="age")


def check_gse74193(result, rss_within, ages_within):
    assert result.summary["rss"] == approx(595.381137138, abs=rss_within)
    assert result.summary["rss_clock"] == approx(964.716821410, abs=rss_within)
    ages = result["samples"].set_index("sample")["epigenetic_age"]
    assert ages[["GSM1914004", "GSM1913907", "GSM1914006"]].tolist() == approx(
        [46.321638, 37.553610, 48.800367], abs=ages_within
    )
    trends = result["trends"].set_index("trend")
    assert trends["r_squared"].tolist() == approx(
        [0.846135, 0.939145, np.nan, 0.975225, 0.962393], abs=5e-7, nan_ok=True
    )
    assert trends.loc["shifted_logarithmic", "c"] == approx(3.3606, abs=5e-5)
    assert result.summary["best_trend"] == "shifted_logarithmic"


def test_gse74193(gse74193, fit, engine):
    result = fit(*gse74193, as_published=True, engine=engine)
    check_gse74193(result, rss_within=5e-10, ages_within=5e-7)


def test_the_bundled_extract_differs_only_by_its_rounding(fit, engine):
    paths = map(pacebridge.dataset, ("gse74193_betas", "gse74193_samples"))
    # Rounding to 1e-7 moves RSS by about 2·√RSS·1e-7/√12 = 1.4e-6.
    result = fit(*paths, as_published=True, engine=engine)
    check_gse74193(result, rss_within=3e-6, ages_within=1e-6)


def test_a_case_worked_by_hand(fit, engine):
    # e = t + (−1, 1, 1, −1), which is orthogonal to 1 and t. The noise, (1, −3, 3, −1), is
    # orthogonal to all three, and enters the sites as (1, −2), orthogonal to the rates (2, 1).
    e, noise = np.array([9, 21, 31, 39]), np.array([1, -3, 3, -1])
    values = [0.1 + 0.02 * e + 0.001 * noise, 0.3 + 0.01 * e - 0.002 * noise]
    betas = pd.DataFrame(values, ["cg1", "cg2"], list("abcd"))
    sheet = pd.DataFrame({"id": list("abcd"), "age": [10, 20, 30, 40]})
    result = fit(betas, sheet, site_list=["cg1", "cg2"], as_published=True, engine=engine)

    assert result["samples"]["epigenetic_age"].tolist() == approx(e)
    assert result["sites"]["rate"].tolist() == approx([0.02, 0.01])
    assert result["sites"]["start"].tolist() == approx([0.1, 0.3])
    assert result.summary["rss"] == approx(5e-6 * 20)
    assert result.summary["rss_clock"] == approx(5e-6 * 20 + 5e-4 * 4)
    tests = result["tests"].set_index("test")
    assert tests.loc["likelihood_ratio", "statistic"] == approx(8 * np.log(21))
    # On 2 degrees of freedom, the tail of chi-square is exp(−x/2).
    assert tests.loc["likelihood_ratio", "p_value"] == approx(21.0**-4)
    # t/e is 1.11, 0.95, 0.97, 1.03: three pairs fall, and three rise.
    assert result.summary["mann_kendall_s"] == 0
    assert result["trends"]["r_squared"][:2].tolist() == approx([500 / 504, 1])


@pytest.mark.parametrize("shape", [(40, 15), (15, 40), (300, 400)])
def test_the_fit_is_the_leading_singular_pair_even_in_pure_noise(shape):
    random = np.random.default_rng(1)
    betas, ages = random.random(shape), random.uniform(0, 90, shape[1])
    model = fit_pacemaker(betas, ages)
    _, values, vectors = np.linalg.svd(betas - betas.mean(axis=1, keepdims=True))
    assert model.rss == approx(np.sum(values[1:] ** 2), rel=1e-12)
    assert abs(np.corrcoef(model.ages, vectors[0])[0, 1]) == approx(1, abs=1e-12)
    assert np.polyfit(ages, model.ages, 1) == approx([1, 0], abs=1e-8)


def test_with_gaps_a_general_optimiser_finds_the_same_minimum():
    from scipy.optimize import least_squares

    cohort = pacebridge.simulate_epm(12, 10, gaps=0.2)
    betas, ages = cohort.betas.to_numpy(), cohort.samples["age"].to_numpy()

    def residuals(x):
        return (betas - x[:10, None] - np.outer(x[10:20], x[20:]))[~np.isnan(betas)]

    start = np.r_[np.full(10, 0.5), cohort.sites["true_rate"] * 100, ages / 100]
    best = least_squares(residuals, start, xtol=1e-14, ftol=1e-14, gtol=1e-14)
    model = fit_pacemaker(betas, ages)
    assert model.rss == approx(2 * best.cost, rel=1e-9)
    assert np.sum(residuals(np.r_[model.starts, model.rates, model.ages]) ** 2) == approx(model.rss)


@pytest.mark.parametrize("trend", [0.1, 0.5, 0.8, 1])
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_the_papers_simulation_is_recovered(fit, trend, gaps):
    from scipy.optimize import curve_fit

    cohort = pacebridge.simulate_epm(300, 400, trend=trend, gaps=gaps)
    result = fit(cohort.betas, cohort.samples)
    ages, fitted = result.table["age"], result.table["epigenetic_age"]
    assert fitted.corr(cohort.samples["true_epigenetic_age"]) > 0.995
    (_, _, power), _ = curve_fit(lambda t, a, b, p: a + b * t**p, ages, fitted, [0, 10, 0.5])
    assert power == approx(trend, abs=0.03)
    assert (result["tests"].set_index("test")["p_value"]["quadratic"] < 0.01) == (trend < 1)


@pytest.mark.parametrize(
    ("n", "s", "variance", "z"), [(656, 1619, 31438253.33, 0.28857), (366, 4225, 5469768, 1.806)]
)
def test_the_papers_mann_kendall_figures(n, s, variance, z):
    ours = mann_kendall(np.arange(n), np.arange(n)).variance
    assert ours == approx(variance, abs=0.5)
    assert MannKendall(s, ours).z == approx(z, rel=1e-4)


@pytest.mark.r
@pytest.mark.parametrize(
    ("n", "s", "variance", "z"), [(656, 1619, 31438253.33, 0.28857), (366, 4225, 5469768, 1.806)]
)
def test_the_papers_mann_kendall_figures_in_r(n, s, variance, z):
    """A series with the paper's S. The first S needs one tie, which takes 1 from the variance."""
    inversions, ties = divmod(n * (n - 1) // 2 - s, 2)
    pool, series = list(range(n)), []
    while pool:
        skipped = min(inversions, len(pool) - 1)
        series.append(pool.pop(skipped))
        inversions -= skipped
    series = np.maximum(series, ties)
    found = call_r("epm.R", "mann_kendall", {"x": np.arange(n), "y": series})
    assert found["s"].item() == s
    assert found["variance"].item() == approx(variance - ties, abs=0.5)
    assert found["z"].item() == approx(z, rel=1e-4)
