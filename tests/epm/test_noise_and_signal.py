"""Default settings find nothing in noise, and the truth in a signal.

The rates here are rough: each band holds 99.8% of binomial counts at 5%. benchmarks/noise/epm.py
measures them closely.
"""

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

import pacebridge
from pacebridge.epm.curvature import Bootstrap, mean_paces
from pacebridge.epm.folds import People
from pacebridge.epm.held_out import forward_splits, forward_test
from pacebridge.epm.significance import Finding


def sheet_of(ages):
    return pd.DataFrame({"sample": [f"s{n}" for n in range(len(ages))], "age": ages, "id": None})


def test_a_wide_matrix_of_noise_has_no_trend_and_says_so_first(fit):
    cohort = pacebridge.simulate_epm(40, 2, idle_sites=50_000)
    betas = cohort.betas[2:]
    result = fit(betas, cohort.samples)
    assert list(result.summary.items())[:2] == [("follows_age", False), ("best_trend", None)]
    assert result.notes[0].startswith("No trend")
    assert result.plot().axes[0].get_title("left").startswith("No trend")
    assert not result["trends"]["best"].any()
    assert result.table[["epigenetic_age", "acceleration"]].isna().all(axis=None)
    assert result["tests"].set_index("test")["p_value"][["mann_kendall", "quadratic"]].isna().all()
    assert "no trend" in pacebridge.predict_epm(betas, model=result).notes[0]
    assert fit(betas, cohort.samples, as_published=True)["trends"]["r_squared"][0] > 0.98


@pytest.mark.parametrize("with_ids", [False, True])
def test_replicates_of_noise_have_no_trend(fit, engine, with_ids):
    cohort = pacebridge.simulate_epm(24, 2, idle_sites=1000)
    betas = pd.concat([cohort.betas[2:], cohort.betas[2:].add_suffix("b")], axis=1)
    betas += np.random.default_rng(1).normal(0, 0.002, betas.shape)
    sheet = pd.concat([cohort.samples] * 2).assign(sample=betas.columns)
    if with_ids:
        sheet = sheet.assign(id=sheet.index, age=sheet["age"] + np.repeat([0, 1], 24))
    result = fit(betas, sheet, sites=100, engine=engine)
    assert result.summary["best_trend"] is None
    assert result.table["fold"][:24].tolist() == result.table["fold"][24:].tolist()


def test_the_test_of_a_signal_keeps_its_size_with_selection_and_shared_factors():
    random = np.random.default_rng(1)
    ages = random.uniform(0, 90, 40)
    splits = forward_splits(People.of(sheet_of(ages), 1))
    rejected = []
    for _ in range(500):
        betas = random.normal(size=(300, 40)) + np.outer(*map(random.standard_normal, (300, 40)))
        strengths = (betas[:, used] @ (ages[used] - ages[used].mean()) for used, _ in splits)
        chosen = [np.argsort(-np.abs(one))[:20].tolist() for one in strengths]
        rejected.append(forward_test(pd.DataFrame(betas), ages, splits, chosen).p_value <= 0.05)
    assert 0.022 <= np.mean(rejected) <= 0.082


def bend_rates(runs, samples, r_squared, power=1, youngest=0, growing=False):
    """The shares of simulated cohorts that the quadratic and Mann-Kendall tests reject."""
    random = np.random.default_rng(1)
    ages = random.uniform(youngest, 90, samples)
    people, some_f = People.of(sheet_of(ages), 1), Finding("quadratic", 1, 1, 1, samples)
    spread = np.std(ages**power) * np.sqrt(1 / r_squared - 1) * (ages / 45 if growing else 1)
    p_values = []
    for seed in range(runs):
        draws = Bootstrap.of(ages, random.normal(ages**power, spread), people, seed)
        p_values.append((draws.quadratic_test(some_f).p_value, draws.pace_test().p_value))
    return np.mean(np.array(p_values) <= 0.05, axis=0)


@pytest.mark.parametrize("growing", [False, True])
def test_the_tests_of_a_bend_keep_their_size(growing):
    """Neither depends on the line's slope, so this holds for weak and strong trends alike."""
    assert bend_rates(400, 30, 0.6, growing=growing) == approx([0.05, 0.05], abs=0.034)


@pytest.mark.parametrize(("youngest", "r_squared"), [(0, 0.95), (20, 0.98)])
def test_the_tests_of_a_bend_find_a_square_root(youngest, r_squared):
    assert bend_rates(30, 60, r_squared, power=0.5, youngest=youngest).min() >= 0.8


def test_a_weak_straight_truth_is_called_linear(fit):
    named = {False: [], True: []}
    for seed in range(12):
        cohort = pacebridge.simulate_epm(100, 10, trend=1, age_noise=50, seed=seed)
        sheet = cohort.samples.assign(age=cohort.samples["age"] + 40)
        for switch, trends in named.items():
            trends.append(fit(cohort.betas, sheet, as_published=switch).summary["best_trend"])
    assert named[False].count("linear") >= 10 > named[True].count("linear")


def test_accelerations_are_in_years_though_most_selected_sites_are_noise(fit):
    cohort = pacebridge.simulate_epm(100, 20, trend=1, age_noise=5, idle_sites=5000)
    truth = cohort.samples["true_epigenetic_age"] - cohort.samples["age"]
    samples = fit(cohort.betas, cohort.samples).table
    assert np.polyfit(truth, samples["acceleration"], 1)[0] == approx(1, abs=0.15)
    assert (samples["acceleration"] - truth).std() < 2.5


def test_the_brains_of_gse74193_age_logarithmically_in_held_out_samples(fit):
    result = fit(*map(pacebridge.dataset, ("gse74193_betas", "gse74193_samples")))
    assert result.summary["best_trend"] == "shifted_logarithmic"
    assert result["trends"].query("best")["r_squared"].item() == approx(0.975, abs=0.005)  # paper
    assert (result["tests"]["p_value"][2:] < 0.01).all()
    assert 2 < result.table["acceleration"].std() < 6


@pytest.mark.parametrize("oldest", [10, 15, 20])
def test_young_brains_age_ever_more_slowly_though_many_are_fetal(fit, oldest):
    betas = pd.read_csv(pacebridge.dataset("gse74193_betas"), index_col=0)
    sheet = pd.read_csv(pacebridge.dataset("gse74193_samples")).query(f"age < {oldest}")
    tests = fit(betas[sheet["sample"]], sheet)["tests"].set_index("test")
    assert tests.loc["mann_kendall", "p_value"] < 0.01


def test_the_pace_is_measured_from_the_youngest_fifth():
    ages = np.arange(10.0)
    older, paces = mean_paces(ages, ages**2)
    assert paces == approx((ages[2:] ** 2 - 0.5) / (older - 0.5))
    for tied in ([1] * 8 + [2, 3], [1, 2] + [3] * 18):
        assert set(mean_paces(np.array(tied), np.array(tied))[0]) == {2, 3}


def test_as_published_only_a_stated_id_that_repeats_changes_the_folds(fit, cohort, engine):
    def folds(ids, **options):
        options |= {"as_published": True, "folds": 4, "engine": engine}
        return fit(cohort.betas, cohort.samples.assign(id=ids), **options).table["fold"].tolist()

    pairs, plain = np.arange(30) // 2, folds(None)
    assert folds(pairs) == folds(np.arange(30), id="id") == plain
    stated = folds(pairs, id="id")
    assert stated[::2] == stated[1::2]


def test_real_blood_gives_ages_to_new_people(fit, reference_data):
    betas = pd.read_csv(reference_data / "lolipop_betas.csv.gz", index_col=0)
    drowned = fit(betas, reference_data / "lolipop_samples.csv")  # a fifth of the probes
    assert "Column 'subject' repeats" in drowned.notes[0]
    assert "Fewer --sites may help" in drowned.notes[1]
    whole = fit(betas, reference_data / "lolipop_samples.csv", sites=100)
    assert whole.summary["best_trend"] == "linear"
    assert whole.table.groupby("age")["fold"].nunique().max() == 1  # technical replicates

    sheet = whole.table[["sample", "age"]]
    new = whole.table["fold"] <= 2
    model = fit(betas[sheet["sample"][~new]], sheet, sites=100)
    predicted = pacebridge.predict_epm(betas[sheet["sample"][new]], model=model).table
    assert np.corrcoef(predicted["epigenetic_age"], sheet["age"][new])[0, 1] > 0.5
