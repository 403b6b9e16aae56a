"""The size and power of the test against the molecular clock, on simulated cohorts."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import pacebridge
from pacebridge.core.parallel import Parallel
from pacebridge.epm import significance
from pacebridge.epm.selection import select_sites
from pacebridge.io.betas import open_betas
from pacebridge.numerics.pacemaker import fit_pacemaker
from pacebridge.numerics.pacemaker_null import ClockNull

SAMPLES = SITES = 30


def rejection_rates(runs, select=None, age_noise=0, **design):
    """The permutation test's, and the paper's. With 19 permutations the 5% level is exact."""
    p_values = []
    for seed in range(runs):
        cohort = pacebridge.simulate_epm(
            SAMPLES, trend=1, age_noise=age_noise, noise_ratio=10, seed=seed, **design
        )
        betas, ages = cohort.betas, cohort.samples["age"].to_numpy()
        if select:
            everyone = np.ones((SAMPLES, 1), dtype=bool)
            (chosen,) = select_sites(open_betas(betas), ages, everyone, select, SITES, 0.5).sites
            betas = betas.loc[chosen]
        values = betas.to_numpy()
        model = fit_pacemaker(values, ages)
        papers = significance.likelihood_ratio_test(model, np.isfinite(values).sum())
        null = significance.null_statistics(values, ages, 19, seed, Parallel(jobs=1))
        p_values.append((significance.permutation_test(papers, null).p_value, papers.p_value))
    return np.mean(np.array(p_values) <= 0.05, axis=0)


@pytest.mark.parametrize(
    "design",
    [
        {"sites": 30},
        {"sites": 5, "idle_sites": 300, "select": "pearson", "gaps": 0.1},
        {"sites": 5, "idle_sites": 300, "select": "variance"},
    ],
    ids=["all sites", "pearson with gaps", "variance"],
)
def test_the_permutation_test_keeps_its_size_where_the_papers_does_not(design):
    permutation, papers = rejection_rates(200, **design)
    assert 0.015 <= permutation <= 0.095  # 99% of binomial(200, 0.05)
    if design.get("select") != "variance":  # which picks sites of about equal noise
        assert papers > 0.12


def test_the_permutation_test_has_power():
    assert rejection_rates(30, sites=100, age_noise=2)[0] >= 0.9


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_a_permutation_keeps_all_that_selection_depends_on(gaps):
    cohort = pacebridge.simulate_epm(25, 15, gaps=gaps)
    betas, ages = cohort.betas.to_numpy(), cohort.samples["age"].to_numpy()
    permuted = ClockNull.of(betas, ages, np.arange(25)).permuted(seed=3).values
    for before, after in zip(betas, permuted, strict=True):
        seen = ~np.isnan(before)
        assert np.cov(after[seen], ages[seen]) == approx(np.cov(before[seen], ages[seen]))
        assert not after[~seen].any()
    assert not np.allclose(np.nan_to_num(np.diff(betas) - np.diff(permuted)), 0)


def test_the_seed_decides_the_permutations_and_the_cores_do_not(cohort, fit):
    one, two, other = (
        fit(cohort.betas, cohort.samples, permutations=39, jobs=jobs, seed=seed)
        for jobs, seed in ((1, 1), (2, 1), (1, 2))
    )
    assert one["permutations"].equals(two["permutations"])
    assert not one["permutations"].equals(other["permutations"])
    assert one["tests"].set_index("test")["p_value"]["permutation"] == 1 / 40
    assert one.summary["clock_rejected"] is True


@pytest.mark.parametrize("permutations", [0, 18])
def test_too_few_permutations_give_no_verdict(cohort, fit, engine, permutations):
    result = fit(cohort.betas, cohort.samples, permutations=permutations, engine=engine)
    assert result.summary["clock_rejected"] is None


@pytest.mark.r
def test_an_exact_clock_is_not_rejected(fit):
    cohort = pacebridge.simulate_epm(20, 5, trend=1, age_noise=0, site_noise=0)
    result = fit(cohort.betas, cohort.samples, permutations=19, verify=True)
    assert (result.summary["rss"], result.summary["best_trend"]) == (0, "linear")
    assert result["tests"]["p_value"][:4].tolist() == [1, 1, 1, 1]
    assert result["tests"]["classical_p_value"].dropna().tolist() == [1, 0.5, 1]
