"""Ages and survival as colony records hold them: in weeks, or as dates."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError

# A simulated cohort, with a fortnight for each of its years.
COHORT = pacebridge.simulate_biomarkers(200)
DAY = pd.Timedelta(days=1)
ENROLLED = pd.Timestamp("2016-01-01") + pd.Series(range(200), COHORT.people["id"]) * DAY
VISITS = COHORT.biomarkers.assign(
    day=lambda v: (14 * v["years"]).round(),
    date=lambda v: v["id"].map(ENROLLED) + v["day"] * DAY + pd.Timedelta(hours=11),
)
MICE = COHORT.people.assign(
    days_old=lambda m: (14 * m["age"]).round(),
    age=lambda m: m["days_old"] / 365.25,
    weeks=lambda m: m["days_old"] / 7,
    born=lambda m: m["id"].map(ENROLLED) - m["days_old"] * DAY,
    days_followed=lambda m: np.ceil(14 * m["years_followed"]),
    ended=lambda m: m["id"].map(ENROLLED) + m["days_followed"] * DAY,
).query("weeks < 125")
DATED = {"age": "born", "event_time": "ended"}


def run(visits=VISITS, mice=MICE, **options):
    usual = {
        "time": "date",
        "biomarkers": ["glucose", "crp", "fev1"],
        "log": ["glucose", "crp"],
        "reverse": "fev1",
        "model": "linear",
        "common_variance": True,
        "age": "age",
        "event": "died",
        "event_time": "days_followed",
    }
    return pacebridge.pace_of_aging(visits, mice, **usual | options)


@pytest.mark.parametrize("options", [DATED, {"age": "weeks", "age_unit": "weeks"}])
def test_dates_and_weeks_give_the_pace_of_numbers_worked_out_beforehand(options):
    expected = run(time="day", time_unit="days").table[["age", "pace"]]
    assert expected["pace"].count() > 100
    pd.testing.assert_frame_equal(run(**options).table[["age", "pace"]], expected, rtol=1e-6)


@pytest.mark.r
def test_r_counts_the_dates_for_itself():
    assert "DIFFERS" not in set(run(**DATED, verify=True)["parity"]["status"])


def test_age_in_weeks_may_also_be_the_time(engine):
    """Only the values 1, 3 and 2 were measured in the first year of life."""
    visits = pd.DataFrame(
        {"id": list("aabbcc"), "weeks": [10, 50, 20, 60, 70, 90], "x": [1, 3, 2, 4, 5, 7]}
    )
    weeks = dict.fromkeys(("time", "time_unit", "age", "age_unit"), "weeks")
    result = pacebridge.prepare_biomarkers(
        visits, biomarkers="x", reference_ages=(0, 1), **weeks, engine=engine
    )
    assert result["reference"][["n", "mean", "sd"]].iloc[0].tolist() == [3, 2, 1]


def test_a_missing_first_age_is_counted_back_from_the_next():
    one_file = VISITS.merge(MICE, on="id").assign(age=lambda v: v["age"] + v["day"] / 365.25)
    one_file["age"] = one_file["age"].mask((one_file["id"] == "sim002") & (one_file["day"] == 0))
    ages = run(one_file, one_file).table.set_index("id")["age"]
    assert ages["sim002"] == pytest.approx(MICE.set_index("id")["age"]["sim002"])


def test_a_visit_after_death_is_refused_and_one_after_censoring_is_noted():
    def ending_early(died):
        one = MICE["id"] == "sim002"
        ended = MICE["ended"].mask(one, ENROLLED["sim002"] + DAY)
        return run(mice=MICE.assign(ended=ended, died=MICE["died"].mask(one, died)), **DATED)

    with pytest.raises(InputError, match=r"1 of the \d+ people who died.*'sim002'"):
        ending_early(1)
    notes = ending_early(0).notes
    assert any(note.startswith("A visit follows") and " for 1 of " in note for note in notes)
    assert "sim002" not in "".join(notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"age": "weeks"}, "as in a study of mice. Give --age-unit"),
        ({"age": "days_old"}, "not an age in years. Give --age-unit"),
        (
            {"mice": MICE.assign(age=MICE["weeks"].mask(MICE["id"] == "sim002", 999))}
            | {"age_unit": "weeks"},
            "--missing-value",
        ),
        ({"event_origin": "zero"}, "holds dates, which have no zero"),
        ({"time": "day", "time_unit": "days", **DATED}, "only if --time holds dates"),
        ({"age": "ended"}, "'ended' is after the first visit"),
        ({"event_time": "born"}, "'born' is before the first visit"),
        ({"mice": MICE.assign(age=0.25 + MICE["age"] / 100)}, "nearly the same baseline age"),
        ({"mice": MICE.assign(died=MICE["died"].replace(0, np.nan))}, "'died' is blank.*survivors"),
        (
            {"mice": MICE.assign(ended=MICE["ended"].where(MICE["died"] == 1)), **DATED},
            "'ended' is blank.*survivors",
        ),
        (
            {
                "visits": VISITS.assign(age=0.25 + VISITS["day"] / 365, months=VISITS["day"] / 30),
                "time": "months",
            },
            "Give --age-unit or --time-unit",
        ),
    ],
)
def test_what_would_misscale_the_pace_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        run(**options)


def test_a_panel_timed_from_birth_is_refused_in_mice_too():
    panel = COHORT.panel.assign(years=0.25 + COHORT.panel["years"] / 26)
    with pytest.raises(InputError, match="from each person's baseline"):
        pacebridge.fit_slopes(panel)
