"""Simulated data that are unusual but valid are fitted, and each column keeps its meaning."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import pacebridge
from tests.validation.cohorts import cohort

FOLLOW_UP = {"scores": "pace", "time": "years", "event": "died"}
TABLE = cohort(120, seed=1)


def test_unknown_vital_status_is_dropped_with_a_note():
    status = TABLE["died"].map({0: "alive", 1: "dead"}).mask(TABLE.index < 8)
    result = pacebridge.cox(TABLE.assign(died=status), event_value="dead", **FOLLOW_UP)
    assert result.table["n"][0] == 112
    assert any("8 of 120 rows" in note for note in result.notes)


def test_61_chips_in_120_rows():
    table = TABLE.assign(chip=[f"c{row % 61}" for row in range(120)], count=TABLE["count"] + 1)
    result = pacebridge.poisson(table, scores="pace", outcome="count", adjust="chip")
    assert result.table["n"][0] == 120
    assert any("61 levels in 120 rows" in note for note in result.notes)


def test_21_categories():
    table = cohort(420, seed=1).assign(kind=np.arange(420) % 21)
    result = pacebridge.multinomial(table, scores="pace", outcome="kind")
    assert len(result.table) == 20
    assert any("21 categories" in note for note in result.notes)


@pytest.mark.r
def test_one_extreme_value_is_no_separation(engine, r_code):
    table = TABLE.assign(x=TABLE["bmi"] + 3 * TABLE["count"].clip(upper=1))
    table.loc[table["count"].idxmin(), "x"] = -999_999
    options = {"scores": "pace", "outcome": "count", "adjust": "x", "engine": engine}
    plain = "coef(suppressWarnings(glm(count ~ scale(pace) + x, poisson, d, maxit = 100)))[[2]]"
    found = pacebridge.poisson(table, **options).table["estimate"]
    np.testing.assert_allclose(found, r_code(plain, d=table), 1e-6)


@pytest.mark.parametrize("stage", ["within_change", "age_trend"])
def test_a_batch_for_each_wave_leaves_no_slope(stage, engine):
    visits = pacebridge.simulate_trial(40, missed=0)  # simulated
    visits = visits.assign(batch=visits["month"].astype(str))
    role = {"time" if stage == "within_change" else "age": "month"}
    slope = partial(getattr(pacebridge, stage), scores="pace", id="id", engine=engine, **role)
    with pytest.raises(pacebridge.InputError, match="covariates cannot be told from 'month'"):
        slope(visits, adjust="batch")
    two_waves = visits[visits["month"] < 24]
    adjusted, plain = slope(two_waves, adjust="batch"), slope(two_waves)
    assert adjusted.table["estimate"][0] == pytest.approx(plain.table["estimate"][0])
    assert any("includes any effect that it has" in note for note in adjusted.notes)


def test_an_offset_may_convert_its_unit(engine):
    days = TABLE.assign(days=365.25 * TABLE["years"])
    found, expected = (
        pacebridge.poisson(days, scores="pace", outcome="count", offset=offset, engine=engine)
        for offset in ("log(days/365.25)", "log(years)")
    )
    np.testing.assert_allclose(*(one["coefficients"]["estimate"] for one in (found, expected)))


def test_a_date_is_a_number_of_days(tmp_path):
    days = np.arange(120) * 37 % 400
    dated = TABLE.assign(drawn=pd.Timestamp("2015-01-01") + pd.to_timedelta(days, "D"))
    dated.to_csv(path := tmp_path / "dated.csv", index=False)
    counted, *others = (
        pacebridge.cox(source, adjust="drawn", **FOLLOW_UP)["coefficients"]["estimate"]
        for source in (TABLE.assign(drawn=days), dated, path)
    )
    np.testing.assert_allclose(others, [counted] * 2, 1e-7)


@pytest.mark.parametrize(
    "role", [{"cluster": "lot"}, {"strata": "lot"}, {"adjust": "factor(lot)"}, {"adjust": "Chip"}]
)
def test_rounded_chips_are_refused_in_every_role(tmp_path, role):
    rounded = [f"2.0{row % 4}E+11" for row in range(120)]
    TABLE.assign(lot=rounded, Chip=rounded).to_csv(path := tmp_path / "a.csv", index=False)
    with pytest.raises(pacebridge.InputError, match="rounded as a number"):
        pacebridge.cox(path, **role, **FOLLOW_UP)


@pytest.mark.r
@pytest.mark.parametrize("published", [False, True])
def test_plain_formulas_in_r_agree_on_awkward_covariates(published):
    """Names that are not R's, a year and its square, an aliased column and an empty cell."""
    table = cohort(300, seed=5).rename(columns={"bmi": "BMI (kg/m²)", "pace": "my pace"})
    table = table.assign(
        id=np.arange(300) // 3,
        year=2000 + table["age"] / 5 + np.arange(300) % 3 / 11,
        person=np.arange(300) % 7,
    )
    table = table.assign(twice=2 * table["year"], fixed=table["id"] % 4 * 1e3 / 7)
    adjust = ["BMI (kg/m²)", "twice", "fixed", "person", "cut(age, c(0, 1, 60, 200))"]
    shared = {"scores": "my pace", "as_published": published, "verify": True}
    curve = ["year", "I(year^2)", *adjust]
    results = [
        pacebridge.poisson(table, outcome="count", adjust=curve, **shared),
        pacebridge.multinomial(table, outcome="status", adjust=curve, **shared),
        pacebridge.within_change(
            table, id="id", time="year", quadratic=True, adjust=adjust, **shared
        ),
    ]
    for result in results:
        assert "twice" not in set(result["coefficients"]["term"])
        assert set(result["parity"]["status"]) == {"agrees"}


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("plate", 1),
        ("Study site", 1),
        ("array_row", 1),
        ("batch2", 1),
        ("clinic", 1),
        ("x", 201234567001),
    ],
)
def test_numbered_batches_must_be_called_a_factor_or_a_slope(name, first):
    table = TABLE.assign(**{name: first * (1 + np.arange(120) % 4)})
    with pytest.raises(pacebridge.InputError, match="seems to number batches") as refusal:
        pacebridge.cox(table, adjust=name, **FOLLOW_UP)
    as_factor, as_slope = str(refusal.value).split('"')[1::2]
    assert len(pacebridge.cox(table, adjust=as_factor, **FOLLOW_UP)["coefficients"]) == 4
    assert len(pacebridge.cox(table, adjust=as_slope, **FOLLOW_UP)["coefficients"]) == 2


def test_counts_are_not_taken_for_batches():
    rows = np.arange(120)
    counts = {
        "nodes_pos": rows % 5,
        "km_to_centre": rows % 11,
        "wbc": (40 + rows % 7) * 1e8,
        "reads": 2e8 + rows * 37 % 997,
    }
    fit = pacebridge.cox(TABLE.assign(**counts), adjust=list(counts), **FOLLOW_UP)
    assert fit["coefficients"]["term"].tolist() == ["pace", *counts]


def test_a_column_that_may_hold_people_is_pointed_out():
    twice = TABLE.drop(columns="id", errors="ignore").assign(Subject_ID=np.arange(120) // 2)
    trend = partial(pacebridge.age_trend, twice, scores="pace", age="age")
    assert any("Column 'Subject_ID' repeats" in note for note in trend().notes)
    for settled in (trend(id="Subject_ID"), trend(independent_rows=True)):
        assert not any("'Subject_ID' repeats" in note for note in settled.notes)
