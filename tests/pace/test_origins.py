"""Survival and age that are counted from an index date, and visits after death."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError
from tests.pace.cohorts import DEATHS

COHORT = pacebridge.simulate_biomarkers(200)
PEOPLE = COHORT.people
SPANS = COHORT.biomarkers.groupby("id")["years"].max().to_numpy()
SLOPES = PEOPLE[["id"]].assign(slope=PEOPLE["true_slope"], span=SPANS)


def run(visits, people, **options):
    panel = {"biomarkers": ["glucose", "fev1"], "log": "glucose", "reverse": "fev1"}
    model = {"model": "linear", "common_variance": True, "age": "age"}
    return pacebridge.pace_of_aging(visits, people, **panel, **model, **DEATHS, **options)


def test_an_index_date_is_refused_until_it_is_named(engine):
    index = PEOPLE["years_followed"] * np.random.default_rng(1).uniform(0, 0.9, len(PEOPLE))
    visits = COHORT.biomarkers.assign(
        years=lambda v: 12 * (v["years"] - v["id"].map(index.set_axis(PEOPLE["id"])))
    )
    people = PEOPLE.assign(
        age=PEOPLE["age"] + index, years_followed=12 * (PEOPLE["years_followed"] - index)
    )
    with pytest.raises(InputError, match=r"have a visit after.*--event-origin zero"):
        run(visits, people, time_unit="months")
    origins = {"event_origin": "zero", "age_origin": "zero"}
    found = run(visits, people, time_unit="months", **origins, engine=engine)
    expected = run(COHORT.biomarkers, PEOPLE, engine=engine)
    columns = ["age", "pace"]
    pd.testing.assert_frame_equal(found.table[columns], expected.table[columns], rtol=1e-4)


def test_a_planned_visit_without_values_is_no_visit():
    planned = PEOPLE[["id"]].assign(years=40.0)
    assert run(pd.concat([COHORT.biomarkers, planned]), PEOPLE).table["pace"].count() > 100


@pytest.mark.parametrize("in_a_year", [1, 12, 365.25, 0.1, 1 / 48, 8766])
def test_survival_may_have_any_unit_and_be_rounded_down(in_a_year):
    times = PEOPLE["years_followed"] * in_a_year
    people = PEOPLE.assign(years_followed=np.floor(times) if in_a_year >= 1 else times)
    assert pacebridge.scale_pace(SLOPES, people, age="age", **DEATHS).table["pace"].notna().all()


@pytest.mark.parametrize("in_a_year", [1, 12, 365.25])
def test_one_early_death_is_found_in_the_usual_units(in_a_year):
    early = np.flatnonzero((SPANS > 30) & (PEOPLE["died"] == 1))[0]
    times = PEOPLE["years_followed"].mask(PEOPLE.index == early, 3) * in_a_year
    with pytest.raises(InputError, match=f"1 of the .*'{PEOPLE['id'][early]}'"):
        pacebridge.scale_pace(SLOPES, PEOPLE.assign(years_followed=times), age="age", **DEATHS)
