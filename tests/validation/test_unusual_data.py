"""Simulated data that are unusual but valid are fitted, and each column keeps its meaning."""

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
