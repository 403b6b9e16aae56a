"""age-trend and within."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.core.errors import InputError
from pacebridge.validation.simulate_trial import simulate_trial

COHORT = simulate_trial(40, (0, 0, 0), missed=0.2)
THREE = pd.DataFrame({"id": list("aabbcc"), "t": [0, 1, 5, 6, 9, 10], "y": [9, 10, 5, 7, 1, 7]})


def test_age_trend_worked_by_hand(engine):
    # Sxx = 10, Sxy = 8 and Syy = 10, so the RSS is 3.6, on 3 df.
    table = pd.DataFrame({"age": [41, 42, 43, 44, 45], "y": [1, 3, 2, 5, 4]})
    found = pacebridge.age_trend(table, scores="y", age="age", engine=engine).table.iloc[0]
    assert list(found[["estimate", "std_error", "r", "n"]]) == pytest.approx(
        [0.8, 0.12**0.5, 0.8, 5]
    )


@pytest.mark.r
def test_reset_equals_that_of_the_raw_score(r_code):
    table = COHORT.assign(y=COHORT["pace"] + (COHORT["age"] / 60) ** 3).drop(columns="id")
    theirs = r_code(
        "unname(unlist(lmtest::resettest(y ~ age + sex, data = table)[c('statistic', 'p.value')]))",
        table=table,
    )
    ours = pacebridge.age_trend(table, scores="y", age="age", adjust=["sex", "age"]).table.iloc[0]
    assert list(ours[["reset_statistic", "reset_p_value"]]) == pytest.approx(list(theirs))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (COHORT.assign(age=45), {}, "'age' does not vary"),
        (COHORT.assign(pace=COHORT["age"] / 40), {}, "fits 'pace' exactly"),
        (COHORT, {"adjust": "age*sex"}, "'age' has its own place"),
    ],
)
def test_age_trend_refusals(table, options, message, engine):
    with pytest.raises(InputError, match=message):
        pacebridge.age_trend(table, scores="pace", age="age", engine=engine, **options)


def test_within_worked_by_hand(engine):
    # Between people the score falls with time. Within them it rises by 1, 2 and 6, which have the
    # mean 3 and the variance 7. The baselines 9, 5 and 1 have the SD 4.
    result = pacebridge.within_change(THREE, scores="y", id="id", time="t", engine=engine)
    columns = ["estimate", "std_error", "classical_std_error", "estimate_per_sd", "n", "people"]
    assert list(result.table.iloc[0][columns]) == pytest.approx(
        [3, np.sqrt(7 / 3), np.sqrt(7 / 3), 0.75, 6, 3]
    )


def test_known_answer_for_framingham(reference_data):
    table = pd.read_csv(reference_data / "framingham_teaching.csv.gz").eval("t = TIME / 365.25")
    found = pacebridge.within_change(
        table, scores="SYSBP", id="RANDID", time="t", as_published=True
    ).table.iloc[0]
    assert [found["estimate"], found["std_error"]] == pytest.approx(
        [0.831669377, 0.025539546], abs=1e-9
    )


@pytest.mark.r
def test_within_coefficients_equal_those_of_plain_plm(r_code):
    theirs = r_code(
        """fit <- plm::plm(pace ~ age + I(age^2), table, model = "within", index = c("id", "month"))
        robust <- lmtest::coeftest(fit, plm::vcovHC(fit, type = "sss"))
        unname(c(lmtest::coeftest(fit)[, c(1, 2, 4)], robust[, 2]))""",
        table=COHORT,
    )
    ours = pacebridge.within_change(
        COHORT, scores="pace", id="id", time="age", quadratic=True, as_published=True
    )
    columns = ours["coefficients"][["estimate", "std_error", "p_value", "cluster_std_error"]]
    np.testing.assert_allclose(columns.to_numpy().T.ravel(), theirs, rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "sd"),
    [({}, np.std([9, 5, 1], ddof=1)), ({"as_published": True}, 8**0.5), ({"wave": "t"}, 8**0.5)],
)
def test_someone_who_joins_late_is_not_in_the_first_wave(options, sd, engine):
    table = pd.DataFrame(
        {"id": list("aaabbcc"), "t": [0, 1, 2, 0, 1, 1, 2], "y": [9, 10, 12, 5, 7, 1, 7]}
    )
    result = pacebridge.within_change(
        table, scores="y", id="id", time="t", engine=engine, **options
    )
    assert result.table["baseline_sd"][0] == pytest.approx(sd)


def test_quadratic_slope_does_not_depend_on_the_origin_of_time():
    def slope(origin):
        table = COHORT.assign(t=origin + COHORT["month"] / 12)
        return pacebridge.within_change(table, scores="pace", id="id", time="t", quadratic=True)

    pd.testing.assert_frame_equal(slope(1990).table, slope(0).table, rtol=1e-6)


def test_age_is_not_a_covariate_within_people(engine):
    options = {"scores": "y", "id": "id", "time": "t", "engine": engine}
    table = THREE.assign(age=[40, 41, 50, 52, None, 60])
    result = pacebridge.within_change(table, age="age", **options)
    pd.testing.assert_frame_equal(result.table, pacebridge.within_change(THREE, **options).table)
    assert "--age is not used" in result.notes[0]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (THREE.assign(t=[0, 1, 5, 5, 9, 10]), {}, "person 'b' has two rows with the same 't'"),
        (THREE.assign(id=list("abcdee")), {}, "Fewer than two people"),
        (THREE.assign(t=[0, 1] * 3), {"quadratic": True}, "varies too little"),
        (THREE.assign(y=[1, 1, 2, 2, 3, 3]), {}, "fits 'y' exactly"),
        (THREE.assign(a=[0, 1, 0, 0, 0, 0], b=[0, 0, 0, 1, 0, 0]), {"adjust": "a+b"}, "exactly"),
        (THREE, {"time": "id"}, "--id and --time are both"),
    ],
)
def test_within_refusals(table, options, message, engine):
    with pytest.raises(InputError, match=message):
        pacebridge.within_change(
            table, **{"scores": "y", "id": "id", "time": "t", "engine": engine} | options
        )
