"""What cox, hazards, poisson and multinomial must all do, in both engines."""

from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pacebridge
from pacebridge import FitError, InputError
from pacebridge.parity.differences import AGREES, compare_results
from pacebridge.report.drawing import draw_all
from pacebridge.stages import LISTINGS, find_stage
from tests.validation.cohorts import cohort

OUTCOMES = {
    "cox": {"time": "years", "event": "died"},
    "hazards": {"time": "years", "event": "died", "knots": 1},
    "poisson": {"outcome": "died"},
    "multinomial": {"outcome": "died"},
}
TABLE = cohort(80, seed=1)
pytestmark = pytest.mark.parametrize("stage", OUTCOMES)


def run(stage, table, engine="native", **options):
    function = getattr(pacebridge, LISTINGS[stage].function)
    return function(table, engine=engine, **{"scores": "pace"} | OUTCOMES[stage] | options)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"died": 0}, {}, "no events for 'pace' and 'died'"),
        ({"pace": 1.0}, {}, "'pace' does not vary"),
        ({"pace": np.resize([0.3, 0.1 + 0.2], 80)}, {}, "'pace' does not vary"),
        ({"age": [999, *TABLE["age"][1:]]}, {"age": "age"}, "cannot be an age.*--missing-value"),
        ({"age": [-999, *TABLE["age"][1:]]}, {"adjust": "age*sex"}, "cannot be an age"),
        ({"bmi": np.nan}, {"adjust": "bmi"}, "No row is complete.*missing in 'bmi'"),
        ({"bmi": 3 * TABLE["pace"]}, {"adjust": "bmi"}, "no effect of its own"),
        ({}, {"scores": "pase"}, "no column 'pase'.*Did you mean 'pace'"),
        ({}, {"adjust": "age*sec"}, "needs a column 'sec'.*Did you mean 'sex'"),
        ({}, {"adjust": "died"}, "both an outcome and a covariate"),
        ({}, {"scores": "died"}, "another role"),
        ({}, {"adjust": "visits", "reference": "visits=2"}, r"adjust for factor\(x\)"),
        ({"id": [f"p{n}" for n in range(80)]}, {"adjust": "id"}, "80 levels"),
    ],
)
def test_bad_input_gets_a_clear_message(stage, engine, changes, options, message):
    with pytest.raises(InputError, match=message):
        run(stage, TABLE.assign(**changes), engine, **options)


@pytest.mark.parametrize("role", ["scores", "adjust"])
def test_separation_is_never_an_estimate(stage, engine, role):
    # Only the survivors have any of the marker, each their own amount.
    table = TABLE.assign(marker=(1 - TABLE["died"]) * TABLE["bmi"])
    with pytest.raises(FitError, match=r"separation.*'marker'"):
        run(stage, table, engine, **{role: "marker"})


def test_a_fit_that_the_data_do_not_determine(stage, engine):
    table = pd.DataFrame({"pace": [4, 3, 2, 1], "years": [1, 2, 3, 4], "died": [1, 0, 0, 0]})
    with pytest.raises((FitError, InputError), match=r"separation|did not converge|too few"):
        run(stage, table, engine)


def test_names_that_look_like_code_are_only_names(stage, engine):
    names = {"pace": "stop('ran')", "age": "__import__('os')", "sex": "a*b", "bmi": "x"}
    options = {"age": names["age"], "adjust": [names["sex"], "x"], "scores": names["pace"]}
    odd = run(stage, TABLE.rename(columns=names), engine, **options)["coefficients"]
    plain = run(stage, TABLE, engine, age="age", adjust=["sex", "bmi"])["coefficients"]
    assert odd["term"].tolist()[-4:] == ["stop('ran')", "__import__('os')", "a*bmale", "x"]
    np.testing.assert_allclose(odd["estimate"], plain["estimate"], 1e-9)


def test_gaps_are_dropped_and_counted_for_each_model(stage, engine):
    table = TABLE.assign(pace=TABLE["pace"].mask(TABLE.index < 7))
    untouched = table.copy()
    result = run(stage, table, engine, scores=["pace", "clock"], adjust="Sex")
    assert result["models"]["n"].tolist() == [73, 80]
    assert (
        "For 'pace' and 'died', 7 of 80 rows were dropped for missing values in 'pace'."
        in result.notes
    )
    pd.testing.assert_frame_equal(table, untouched)


@pytest.mark.parametrize(
    ("term", "by_hand"),
    [
        ("ifelse(visits > 1, bmi, 25)", lambda d: d["bmi"].where(d["visits"] > 1, 25)),
        ("I(visits > 1 | bmi > 27)", lambda d: (d["bmi"] // 27.01).mask(d["visits"] > 1, 1)),
        ("I(visits > 1 & bmi > 27)", lambda d: (d["bmi"] // 27.01).where(d["visits"] > 1, 0)),
        ("I(round(bmi) %in% 20:27)", lambda d: 1.0 * d["bmi"].round().between(20, 27)),
        ("I(is.na(bmi) * age)", lambda d: d["bmi"].isna() * d["age"]),
    ],
)
def test_a_row_stays_if_its_term_has_a_value(stage, engine, term, by_hand):
    table = TABLE.assign(bmi=TABLE["bmi"].mask(TABLE.index < 24), age=TABLE["age"][:-1])
    table["made"] = by_hand(table)
    found, expected = (run(stage, table, engine, adjust=one) for one in (term, "made"))
    assert found["models"]["n"].tolist() == [table["made"].count()]
    assert table["made"].count() > table["bmi"].count()
    estimates = (one["coefficients"]["estimate"] for one in (found, expected))
    np.testing.assert_allclose(*estimates, 1e-9)


def test_a_score_in_an_interaction_gets_a_caution(stage):
    assert any("in an interaction" in one for one in run(stage, TABLE, adjust="pace*sex").notes)
    assert not any("in an interaction" in one for one in run(stage, TABLE, adjust="bmi*sex").notes)


def test_rows_of_a_level_without_events_are_counted(stage, engine):
    table = TABLE.assign(site=TABLE["site"].mask((TABLE["died"] == 0) & (TABLE.index < 40), "far"))
    if stage == "multinomial":
        with pytest.raises(FitError, match=r"separation.*'site"):
            run(stage, table, engine, adjust="site")
    else:
        assert run(stage, table, engine, adjust="site")["models"]["n"].tolist() == [80]


def test_the_units_of_a_covariate_do_not_matter(stage, engine):
    options = {"adjust": ["age", "I(age^2)"]}
    plain, shifted = (
        run(stage, table, engine, **options)["coefficients"].set_index("term").loc["pace"]
        for table in (TABLE, TABLE.assign(age=(2020 - TABLE["age"]) * 1000))
    )
    assert shifted["estimate"] == pytest.approx(plain["estimate"], rel=1e-5)
    assert shifted["std_error"] == pytest.approx(plain["std_error"], rel=1e-5)


def test_figures_draw_from_a_saved_result(stage, tmp_path):
    table = TABLE.rename(columns={"pace": r"$\pace$"})
    run(stage, table, scores=[r"$\pace$", "clock"]).save(tmp_path / "result")
    drawn = list(draw_all(pacebridge.load(tmp_path / "result")))
    assert len(drawn) == (3 if stage == "cox" else 1)
    for _, figure, caption in drawn:
        figure.savefig(BytesIO(), dpi=30)
        assert caption
        assert all(axes.lines for axes in figure.axes)
        assert figure.get_figwidth() * 25.4 in (pytest.approx(85), pytest.approx(180))


def some(*choices):
    return st.sampled_from(choices)


SHARED = {
    "scores": some("pace", "clock", "visits"),
    "age": some(None, "age"),
    "id": some(None, "family"),
    "as_published": some(False, True),
    "adjust": some([], ["sex*site"], ["log(bmi)", "I(age^2)"], ["factor(before)"], ["bmi:sex"]),
}
OWN = {
    "cox": {
        "entry": some(None, "entry"),
        "strata": some([], ["site"], ["family"]),
        "cluster": some(None, "family"),
    },
    "hazards": {"entry": some(None, "entry"), "knots": some(0, 1, 3)},
    "poisson": {"outcome": some("count"), "offset": some(None, "log(years)")},
    "multinomial": {"outcome": some("status", "died")},
}


@pytest.mark.r
@settings(max_examples=8)
@given(size=some(60, 25, 120), seed=st.integers(0, 999), decimals=some(0, 1), data=st.data())
def test_engines_agree_on_small_tables_with_ties_and_gaps(stage, size, seed, decimals, data):
    table = cohort(size, seed, gaps=0.04, decimals=decimals)
    options = data.draw(st.fixed_dictionaries(SHARED | OWN[stage]))
    try:
        ours = run(stage, table, **options)
    except (FitError, InputError) as error:
        with pytest.raises(type(error)):
            run(stage, table, "r", **options)
        return
    theirs = run(stage, table, "r", **options)
    parity = compare_results(ours, theirs, find_stage(stage).tolerances_for(ours))
    assert (parity["status"] == AGREES).all(), parity.query("status != @AGREES").to_string()
    assert ours.notes == theirs.notes
