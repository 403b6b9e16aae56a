"""With default settings, each stage finds nothing in noise and does its job on real data.

Each column of noise is one null run. At 5%, more than 8 of 60 are rejected once in 350 times; where
people's rows are taken as independent, about 15 are.
"""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.stages import LISTINGS
from pacebridge.validation.simulate_trial import simulate_trial
from tests.validation.cohorts import cohort

RUNS = 60
SCORES = [f"noise{run}" for run in range(RUNS)]
FOLLOW_UP = {"time": "years", "event": "died"}


def with_noise(table, by=None):
    """With `by`, most of each score belongs to the person."""
    random = np.random.default_rng(1)
    noise = random.normal(size=(len(table), RUNS))
    if by is not None:
        noise += 3 * random.normal(size=noise.shape)[pd.factorize(table[by])[0]]
    return table.join(pd.DataFrame(noise, table.index, SCORES))


def assert_nothing_found(p_values):
    assert len(p_values) == p_values.count() == RUNS
    assert (p_values < 0.05).sum() <= 8
    assert 0.3 < p_values.median() < 0.7


@pytest.mark.parametrize(
    ("stage", "options"),
    [
        ("cox", FOLLOW_UP),
        ("hazards", FOLLOW_UP | {"values": 0, "times": 5}),
        ("poisson", {"outcome": "count"}),
        ("multinomial", {"outcome": "died"}),
        ("age-trend", {"age": "age"}),
    ],
)
def test_nothing_in_noise_with_several_rows_a_person(stage, options):
    people = cohort(100, seed=2).rename_axis("id").reset_index()
    table = with_noise(pd.concat([people] * 4, ignore_index=True), "id")
    result = getattr(pacebridge, LISTINGS[stage].function)(table, scores=SCORES, **options)
    found = result["coefficients"].query("term == score") if stage == "hazards" else result.table
    assert_nothing_found(found["p_value"])


def test_nothing_in_noise_with_overdispersed_counts():
    counts = pd.DataFrame({"count": np.random.default_rng(2).negative_binomial(0.25, 0.2, 200)})
    result = pacebridge.poisson(with_noise(counts), scores=SCORES, outcome="count")
    assert_nothing_found(result.table["p_value"])


def test_nothing_in_noise_with_slopes_that_differ():
    table = with_noise(simulate_trial(40, (0,) * 5), "id")
    table[SCORES] = table[SCORES].mul(table["month"], axis="index")
    result = pacebridge.within_change(table, scores=SCORES, id="id", time="month")
    assert_nothing_found(result.table["p_value"])


def test_no_reliability_in_noise():
    table = with_noise(pd.DataFrame({"id": np.arange(48) // 6}))
    assert_nothing_found(
        pacebridge.reliability(table, scores=SCORES, id="id", boot=0).table["p_value"]
    )


def test_no_treatment_effect_in_noise():
    roles = {"id": "id", "visit": "month", "arm": "arm", "baseline": 0, "control": "control"}
    result = pacebridge.trial(with_noise(simulate_trial(40), "id"), scores=SCORES, **roles)
    assert_nothing_found(result.table.query("visit == '24'")["p_value"])


@pytest.fixture(scope="module")
def framingham(reference_data):
    """Up to three exams a person."""
    table = pd.read_csv(reference_data / "framingham_teaching.csv.gz")
    return table.rename(columns={"RANDID": "id"}).assign(
        years=table["TIME"] / 365.25,
        diseases=table[["PREVAP", "PREVMI", "PREVSTRK", "DIABETES"]].sum(axis="columns"),
        fate=np.select([table["CVD"] == 1, table["DEATH"] == 1], ["cvd", "other death"], "well"),
    )


def test_blood_pressure_rises_between_and_within_people(framingham):
    """By about 1 mmHg a year in middle age."""
    between = pacebridge.age_trend(framingham, scores="SYSBP", age="AGE").table.iloc[0]
    within = pacebridge.within_change(framingham, scores="SYSBP", id="id", time="years").table
    assert 0.7 < between["conf_low"] < between["conf_high"] < 1.2
    assert between["clusters"] == 4434
    assert within["estimate"].item() == pytest.approx(0.831669377, abs=1e-9)
    assert within["classical_std_error"].item() == pytest.approx(0.025539546, abs=1e-9)
    assert within["conf_low"].item() > 0.7


def test_blood_pressure_goes_with_disease(framingham):
    options = {"scores": "SYSBP", "age": "AGE", "adjust": "SEX"}
    counts = pacebridge.poisson(framingham, outcome="diseases", **options).table.iloc[0]
    assert counts["ratio_low"] > 1.1
    assert counts["std_error"] > 1.2 * counts["classical_std_error"]
    fates = pacebridge.multinomial(framingham, outcome="fate", reference="fate=well", **options)
    cvd, other = fates.table["relative_risk_ratio"]
    assert cvd > other > 1


def test_grimage_goes_with_death(reference_data):
    path = reference_data / "nhanes_dnam_600.csv.gz"
    options = {"scores": "GrimAgeMort", "time": "followup_years", "event": "died", "age": "age"}
    effect = pacebridge.cox(path, adjust="sex", **options).table.iloc[0]
    assert effect["ratio_low"] > 1.25
    curves = pacebridge.hazard_curves(path, adjust="sex", times=10, **options).table
    per_year = np.diff(np.log(curves["hazard"])) / np.diff(curves["value"])
    np.testing.assert_allclose(per_year, effect["estimate"] / effect["score_sd"], rtol=0.05)


def test_replicates_of_a_clock_agree(reference_data):
    options = {"scores": "Horvath1", "id": "subject", "age": "age"}
    found = pacebridge.reliability(reference_data / "lolipop_samples.csv", **options).table.iloc[0]
    assert 0.6 < found["conf_low"] < found["icc"] < found["conf_high"] < 0.95
    assert found["p_value"] < 1e-8


def test_therapy_lowers_depression_at_first(reference_data):
    roles = {"id": "id", "visit": "month", "arm": "treatment", "baseline": 0, "control": "TAU"}
    first = pacebridge.trial(reference_data / "btheb_long.csv", scores="bdi", **roles).table.iloc[0]
    assert first["conf_high"] < 0
