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
