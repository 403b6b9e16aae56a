import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError

VISITS = pd.DataFrame(
    {
        "id": ["a", "a", "b", "b", "c", "c"],
        "years": [2.0, 4, 0, 5, 1, 2],
        "x": [1.0, 3, 2, 1, 3, 7],
        "age": [40.0, 42, 50, 55, 60, 61],
    }
)


def test_z_scores_by_hand(engine):
    """The first values 1, 2 and 3 have mean 2 and SD 1."""
    panel = pacebridge.prepare_biomarkers(VISITS, biomarkers="x", reverse="x", engine=engine).table
    assert panel["years"].tolist() == [0, 2, 0, 5, 0, 1]
    assert panel["value"].tolist() == [1, -1, 0, 1, -1, -5]


def test_an_age_window_by_hand(engine):
    """Ages 40 to 50 hold 1, 3 and 2."""
    result = pacebridge.prepare_biomarkers(
        VISITS, biomarkers="x", age="age", reference_ages=(40, 50), engine=engine
    )
    assert result["reference"][["n", "mean", "sd"]].iloc[0].tolist() == [3, 2, 1]


def test_a_planted_visit_effect_is_removed(engine):
    random = np.random.default_rng(1)
    visits = pd.DataFrame({"id": np.repeat(range(30), 3), "years": np.tile([0, 5, 10], 30)})
    visits["age"] = np.repeat(random.uniform(30, 60, 30), 3) + visits["years"]
    visits["clean"] = visits["age"] ** 2
    visits["shifted"] = visits["clean"] + np.tile([0, 500, -300], 30)
    panel = pacebridge.prepare_biomarkers(
        visits.assign(wave=visits["years"]),
        biomarkers=["clean", "shifted"],
        age="age",
        visit_effects="wave",
        engine=engine,
    ).table
    clean, shifted = panel["value"].to_numpy().reshape(2, -1)
    first = visits["clean"][::3]
    np.testing.assert_allclose(
        [clean, shifted], [(visits["clean"] - first.mean()) / first.std()] * 2, atol=1e-9
    )


def test_a_falling_biomarker_is_refused_with_both_ways_out(engine):
    table = pacebridge.simulate_biomarkers(100).biomarkers
    with pytest.raises(InputError, match=r"'fev1'.*--reverse.*--keep-direction"):
        pacebridge.prepare_biomarkers(table, biomarkers=["glucose", "fev1"], engine=engine)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"biomarkers": "y"}, "no column 'y'"),
        ({}, {"log": "X1"}, "--log names 'X1'"),
        ({}, {"biomarkers": ()}, "Name the biomarkers"),
        ({}, {"biomarkers": "years"}, "--time and --biomarkers are both"),
        ({}, {"reference_ages": (40, 50)}, "need the column of --age"),
        ({"years": [0, 730, 0, 400, 0, 365]}, {}, "--time-unit"),
        ({"years": [0, 0, 0, 1, 0, 1]}, {}, "'a' has a second value.*--keep-repeats"),
        ({"sex": list("FMFFMM")}, {"sex": "sex"}, "'a' has male.*female in an earlier row"),
        ({"age": [400] * 6}, {"age": "age"}, "not an age in years"),
        ({"x": [1] * 6}, {}, "cannot be z-scored"),
        ({"x": [-1] * 6}, {"log": "x"}, "no usable value"),
        ({}, {"people": pd.DataFrame({"id": ["p", "q"]})}, "Only 0 of the 3 people"),
    ],
)
def test_bad_input_gets_a_clear_message(change, options, message, engine):
    with pytest.raises(InputError, match=message):
        pacebridge.prepare_biomarkers(
            VISITS.assign(**change), **{"biomarkers": "x"} | options, engine=engine
        )


STAGGERED = pd.DataFrame(
    {
        "id": np.repeat(list("abc"), 3),
        "years": [0, 10, 20] * 3,
        "early": [0, 1, None, 1, 2, None, 2, 3, None],
        "late": [None, 2, 5, None, 4, 6, None, 6, 9],
    }
)


def test_without_ages_the_shared_visit_is_the_reference(engine):
    result = pacebridge.prepare_biomarkers(STAGGERED, biomarkers=["early", "late"], engine=engine)
    moments = result["reference"][["basis", "n", "mean", "sd"]].to_numpy().tolist()
    assert moments == [["years", 3, 2, 1], ["years", 3, 4, 2]]


def test_biomarkers_that_share_no_visit_need_ages(engine):
    cohort = pacebridge.simulate_biomarkers(200)
    options = {"biomarkers": ["mcv", "il6"], "log": "il6", "engine": engine}
    with pytest.raises(InputError, match=r"'il6'.*Give --age.*--standardise first"):
        pacebridge.prepare_biomarkers(cohort.biomarkers, **options)
    pacebridge.prepare_biomarkers(cohort.biomarkers, standardise="first", **options)

    options |= {"people": cohort.people, "age": "age"}
    chosen = pacebridge.prepare_biomarkers(cohort.biomarkers, **options)
    window = chosen["reference"].loc[0, ["lower", "upper"]].tolist()
    stated = pacebridge.prepare_biomarkers(cohort.biomarkers, reference_ages=window, **options)
    pd.testing.assert_frame_equal(chosen.table, stated.table)


def test_as_published_uses_ages_40_to_50_unless_told_otherwise(engine):
    options = {"biomarkers": "x", "as_published": True, "engine": engine}
    result = pacebridge.prepare_biomarkers(
        VISITS.assign(x=[1, 5, 3, 9, 8, 9]), age="age", **options
    )
    assert result["reference"][["n", "mean", "sd"]].iloc[0].tolist() == [3, 3, 2]
    with pytest.raises(InputError, match="--standardise first"):
        pacebridge.prepare_biomarkers(VISITS, **options)
    for stated in ("first", "shared"):
        result = pacebridge.prepare_biomarkers(VISITS, age="age", standardise=stated, **options)
        assert result["reference"]["basis"].tolist() == ["first"]


def test_people_without_a_measurement_are_counted(engine):
    table = VISITS.assign(x=VISITS["x"].mask(VISITS["id"] == "b"))
    notes = pacebridge.prepare_biomarkers(table, biomarkers="x", engine=engine).notes
    assert "Left out, as they have no usable measurement: 1 of 3 people." in notes


def test_a_biomarker_can_be_exempt_from_the_visit_correction(engine):
    cohort = pacebridge.simulate_biomarkers(60)
    options = {"biomarkers": ["glucose", "crp"], "age": "age", "standardise": "all"}

    def values(**more):
        panel = pacebridge.prepare_biomarkers(
            cohort.biomarkers, people=cohort.people, **options, **more, engine=engine
        ).table
        return {name: rows["value"].tolist() for name, rows in panel.groupby("biomarker")}

    plain, corrected = values(), values(visit_effects="exam")
    assert plain["crp"] != corrected["crp"]
    assert values(visit_effects="exam", keep_visit_effects="crp") == corrected | {
        "crp": plain["crp"]
    }


def waves(seed, age_sd):
    """Simulated: 80 people at three visits, with a biomarker that rises 0.05 a year."""
    random = np.random.default_rng(seed)
    person, wave = np.divmod(np.arange(240), 3)
    age = random.normal(50, age_sd, 80)[person] + 5 * wave
    x = 0.05 * age + random.normal(size=80)[person] + random.normal(0, 0.3, 240)
    return pd.DataFrame({"id": person, "wave": wave, "years": 5.0 * wave, "age": age, "x": x})


BY_WAVE = {"biomarkers": "x", "age": "age", "visit_effects": "wave", "keep_direction": "x"}


def test_a_birth_cohort_cannot_tell_its_visits_from_ageing(engine):
    with pytest.raises(InputError, match="visit and age cannot be told apart"):
        pacebridge.prepare_biomarkers(waves(1, 0.3), **BY_WAVE, engine=engine)


def test_the_error_of_a_change_includes_that_of_the_visit_effects():
    """Without them it would be a tenth of the spread."""
    fits = (pacebridge.prepare_biomarkers(waves(seed, 3), **BY_WAVE) for seed in range(60))
    changes = pd.concat(fit["biomarkers"] for fit in fits)
    assert changes["std_error"].mean() == pytest.approx(changes["change_per_year"].std(), rel=0.25)


def test_a_visit_for_each_row_is_refused():
    with pytest.raises(InputError, match="'wave' has 240 values, with too few people at each"):
        pacebridge.prepare_biomarkers(waves(1, 8).assign(wave=range(240)), **BY_WAVE)
