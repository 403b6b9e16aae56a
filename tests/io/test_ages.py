"""Made-up columns of ages, with and without the values that cannot be ages."""

import numpy as np
import pandas as pd
import pytest

from pacebridge import InputError
from pacebridge.io.columns.ages import units_named
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import read_table

ADULTS = np.random.default_rng(1).uniform(40, 90, 200).round(1)
VALID = {
    "years": ADULTS,
    "whole years": ADULTS.round(),
    "months": (12 * ADULTS).round(),
    "days": (365.25 * ADULTS).round(),
    "from before birth": np.r_[-0.5, -0.4, -0.1, 0:97],
    "weeks from before birth": np.r_[-28:-15, 0:4000:50],
    "days from before birth": np.r_[-190, -150, -99, -60, 0:30000:400],
    "centred": ADULTS.round() - 65,
    "centred, a narrow band": np.r_[-9:10],
    "a birth cohort": np.full(200, 45.0),
    "mice at two ages, in days": np.r_[[90, 91, 92] * 30, [730, 731] * 20],
    "mice at exactly two ages, in days": np.r_[[90, 720] * 20],
    "mice at exactly three ages, in weeks": np.r_[[12, 26, 130] * 20],
    "mice, in days": np.r_[20:1000:7, 888, 999],
    "children in months": np.r_[1:215],
    "a supercentenarian": np.r_[ADULTS, 122],
}


def ages(values, **reading):
    return read_table(pd.DataFrame({"age": values}), TableReading(**reading)).ages("age")


@pytest.mark.parametrize("kind", VALID)
def test_real_ages_pass(kind):
    assert ages(np.r_[VALID[kind], np.nan]).dropna().tolist() == VALID[kind].tolist()


@pytest.mark.parametrize("count", [1, 3, 150])
@pytest.mark.parametrize(
    ("kind", "code"),
    [
        *(("years", code) for code in (-1, -7, -9, -99, -999, -9999, 888, 998, 999, 9999, 1950)),
        *(("from before birth", code) for code in (-9, -99, 999)),
        *(("months", code) for code in (-9, -999, 9999)),
        *(("days", code) for code in (-9, -999, 99999)),
        *(("centred", code) for code in (-99, -999, 999)),
        *(("a birth cohort", code) for code in (-9, 999)),
    ],
)
def test_a_code_is_refused_and_the_advice_works(kind, code, count):
    values = np.r_[VALID[kind], [code] * count]
    with pytest.raises(InputError, match=f"'{code}.0' cannot be an age.*--missing-value"):
        ages(values)
    assert ages(values, missing_value=code).dropna().tolist() == VALID[kind].tolist()


@pytest.mark.parametrize("slip", [-45, 650, 1956])
def test_a_slip_of_the_hand_is_refused(slip):
    with pytest.raises(InputError, match="row 201, column 'age'"):
        ages(np.r_[ADULTS, slip])


def test_one_refusal_lists_every_code():
    with pytest.raises(InputError, match=r"'-9.0' cannot be an age.*'999.0', '-8.0'"):
        ages(np.r_[ADULTS, -9, 999, -8])


@pytest.mark.parametrize(
    ("names", "units"),
    [
        ("age|age_birthday|age_mother|Age (yrs)|age_years_at_12_months", ("years", None)),
        ("AgeMonths|age_mo|age (months):ch1|age_at_draw_months|age_months_2", ("months", None)),
        ("age_wks|gestational_age_weeks|ageinweeks|age_v1_weeks", ("weeks", None)),
        ("days old|age_day|Age at death (days)", ("days", None)),
        ("age_at_12_months|age_at_six_months|age_6mo|age_month_24", ("years", "months")),
        ("age_week0|age_104_weeks", ("years", "weeks")),
    ],
)
def test_the_unit_in_an_ages_name(names, units):
    assert {units_named(name) for name in names.split("|")} == {units}


@pytest.mark.parametrize(("unit", "in_a_year"), [("months", 12), ("weeks", 52), ("days", 365)])
def test_cohorts_in_two_units_are_refused_unless_the_name_says_otherwise(unit, in_a_year):
    stacked = np.r_[ADULTS[:120], (in_a_year * ADULTS[120:]).round() + 0.5]
    with pytest.raises(InputError, match=f"seems to be in {unit}, among ages in years"):
        ages(stacked)
    named = read_table(pd.DataFrame({"age_days": stacked}), TableReading())
    assert named.ages("age_days").tolist() == stacked.tolist()


@pytest.mark.parametrize(("name", "old"), [("age_weeks", 130), ("age_days", 720)])
def test_a_named_unit_allows_a_few_old_mice_but_no_code(name, old):
    def read(last):
        return read_table(pd.DataFrame({name: np.r_[8:52, last]}), TableReading()).ages(name)

    assert read(old).max() == old
    for code in (999, -9):
        with pytest.raises(InputError, match="cannot be an age"):
            read(code)
