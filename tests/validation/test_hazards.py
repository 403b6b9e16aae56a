import numpy as np
import pytest

import pacebridge
from pacebridge import InputError
from tests.validation.cohorts import LOG_RATIO, cohort

MODEL = {"scores": "pace", "time": "years", "event": "died"}


@pytest.mark.parametrize("entry", [None, "entry"])
def test_recovers_a_simulated_weibull_hazard(entry):
    table = cohort(30_000, seed=1, decimals=4)
    curves = pacebridge.hazard_curves(
        table, age="age", times=[2, 5, 10], entry=entry, **MODEL
    ).table
    assert curves["value"].unique().tolist() == [0.5, 0.75, 1, 1.25, 1.5]
    risk = np.exp(LOG_RATIO * (curves["value"] - 1) / 0.2 + 0.02 * (table["age"].mean() - 60))
    np.testing.assert_allclose(curves["hazard"], 0.15 * np.sqrt(curves["time"] / 10) * risk, 0.06)


@pytest.mark.r
def test_without_knots_it_is_survreg(r_code):
    table = cohort(150, seed=2)
    weibull = """
    fit <- survival::survreg(survival::Surv(years, died) ~ pace + sex, table)
    unname(c(-coef(fit)[1], 1, -coef(fit)[-1]) / fit$scale)
    """
    result = pacebridge.hazard_curves(table, adjust="sex", knots=0, **MODEL)
    np.testing.assert_allclose(
        result["coefficients"]["estimate"], r_code(weibull, table=table), 1e-6
    )


@pytest.mark.r
def test_curves_are_those_of_a_plain_flexsurv_call(r_code):
    table = cohort(300, seed=3)
    plain = """
    fit <- flexsurv::flexsurvspline(survival::Surv(years, died) ~ pace + age, data = table, k = 3,
                                    control = list(reltol = 1e-15, maxit = 1000))
    summary(fit, newdata = data.frame(pace = 1.25, age = mean(table$age)), type = "hazard",
            t = c(1, 4, 9), ci = FALSE, tidy = TRUE)$est
    """
    result = pacebridge.hazard_curves(table, age="age", values=1.25, times=[1, 4, 9], **MODEL)
    np.testing.assert_allclose(result.table["hazard"], r_code(plain, table=table), 1e-4)


def test_a_score_that_is_no_pace_gets_curves_around_its_mean(engine):
    table = cohort(100, seed=4)
    result = pacebridge.hazard_curves(table, knots=1, engine=engine, **MODEL | {"scores": "clock"})
    z = (result.table["value"].unique() - table["clock"].mean()) / table["clock"].std()
    np.testing.assert_allclose(z, [-2, -1, 0, 1, 2], atol=1e-12)


def test_too_few_event_times_for_the_knots(engine):
    table = cohort(100, seed=5).assign(years=lambda rows: rows["visits"])
    with pytest.raises(InputError, match="fewer --knots"):
        pacebridge.hazard_curves(table, engine=engine, **MODEL)


@pytest.mark.r
def test_engines_reach_the_same_top_with_age_as_the_time_scale():
    """A flat likelihood, on which a single start runs off and optim() stalls."""
    table = cohort(60, seed=54, decimals=3).assign(years=lambda rows: rows["age"] + rows["years"])
    parity = pacebridge.hazard_curves(table, entry="age", verify=True, **MODEL)["parity"]
    assert set(parity["status"]) == {"agrees"}
