import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError

PEOPLE = pacebridge.simulate_biomarkers(600).people
SLOPES = PEOPLE[["id"]].assign(slope=PEOPLE["true_slope"])
SURVIVAL = {
    "sex": "sex",
    "age": "age",
    "event": "died",
    "event_time": "years_followed",
    "follow_up": 30,
}


def test_ratios_by_hand(engine):
    slopes = pd.DataFrame({"id": list("abcdef"), "slope": [1.0, 2, 3, 9, 10, 11]})
    people = pd.DataFrame({"id": list("fedcba"), "sex": ["M", "male", "m", "F", "f", "Female"]})
    result = pacebridge.scale_pace(slopes, people, sex="sex", engine=engine)
    assert result.table["ratio"].tolist() == pytest.approx([0.5, 1, 1.5, 0.9, 1, 1.1])
    assert result.table["pace"].isna().all()
    assert any("stops at the ratio" in note for note in result.notes)


def test_the_unit_of_survival_time_does_not_matter():
    in_days = PEOPLE.assign(years_followed=PEOPLE["years_followed"] * 365.25)
    paces = [
        pacebridge.scale_pace(SLOPES, people, **SURVIVAL).table["pace"]
        for people in (PEOPLE, in_days)
    ]
    np.testing.assert_allclose(*paces, rtol=1e-8)


def test_a_sex_that_cannot_be_scaled_keeps_its_ratio_and_a_reason(engine):
    people = PEOPLE.assign(died=PEOPLE["died"] * (PEOPLE["sex"] == "female"))
    table = pacebridge.scale_pace(SLOPES, people, **SURVIVAL, engine=engine).table
    men = table["sex"] == "male"
    assert table["ratio"].notna().all()
    assert (table["pace"].isna() == men).all()
    assert set(table["status"][men]) == {"fewer than 5 deaths"}


@pytest.mark.parametrize(
    ("slopes", "people", "message"),
    [
        (SLOPES, PEOPLE.assign(died=0), "records no deaths"),
        (SLOPES, PEOPLE.assign(died=PEOPLE["died"] * 2), "--event-value"),
        (SLOPES, PEOPLE.assign(age=40), "same baseline age"),
        (SLOPES, PEOPLE.assign(age=100 - PEOPLE["age"]), "does not clearly rise with age"),
        (SLOPES.assign(slope=1 - SLOPES["slope"]), PEOPLE, "does not rise with the ratio"),
        (SLOPES.assign(slope=SLOPES["slope"] - 0.3), PEOPLE, "mean slope is not clearly above"),
        (SLOPES, PEOPLE.assign(id=range(600)), "Only 0 of the 600 people"),
    ],
)
def test_what_would_be_noise_is_refused(slopes, people, message, engine):
    with pytest.raises(InputError, match=message):
        pacebridge.scale_pace(slopes, people, **SURVIVAL, engine=engine)


def test_an_unclear_hazard_of_the_ratio_gives_a_pace_only_as_published(engine):
    """Everyone has a twin with the same fate, so the large differences in slope predict nothing."""
    people = pd.concat([PEOPLE, PEOPLE.assign(id=PEOPLE["id"] + "b")], ignore_index=True)
    slopes = people[["id"]].assign(slope=np.repeat([0.7, 1.3], 600) + 0.01 * people["died"])
    options = {"age": "age", "event": "died", "event_time": "years_followed", "engine": engine}
    with pytest.raises(InputError, match="does not clearly rise with the ratio"):
        pacebridge.scale_pace(slopes, people, follow_up=30, **options)
    result = pacebridge.scale_pace(slopes, people, as_published=True, **options)
    assert result.summary["follow_up"] == 30
    assert result.table["pace"].notna().all()


def test_adjusting_for_age_recovers_the_planted_hazards():
    """The log hazard is 0.09·(age + 30·0.2·(slope − 0.25)/0.11), and a ratio of 1 is 0.25."""
    people = pacebridge.simulate_biomarkers(10_000).people
    slopes = people[["id"]].assign(slope=people["true_slope"])
    models = pacebridge.scale_pace(slopes, people, **SURVIVAL)["gompertz"]
    planted = models["term"].map({"age": 0.09, "ratio": 0.09 * 6 * 0.25 / 0.11})
    assert ((models["adjusted_estimate"] - planted).abs() < 3 * models["adjusted_std_error"]).all()


def test_the_values_that_count_as_censored_are_listed():
    people = PEOPLE.assign(died=PEOPLE["died"].mask(PEOPLE.index < 60, 9))
    notes = pacebridge.scale_pace(SLOPES, people, **SURVIVAL, event_value=1).notes
    assert any("'9' (60)" in note for note in notes)


def test_a_later_age_does_not_stand_in_for_a_blank_first_one():
    first = PEOPLE.assign(age=PEOPLE["age"].mask(PEOPLE.index % 3 == 0))
    visits = pd.concat([first, PEOPLE.assign(age=PEOPLE["age"] + 20)], ignore_index=True)
    found, expected = (pacebridge.scale_pace(SLOPES, one, **SURVIVAL) for one in (visits, first))
    pd.testing.assert_frame_equal(found["gompertz"], expected["gompertz"])
