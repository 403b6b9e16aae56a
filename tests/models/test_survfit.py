"""`survfit` against plain R, on the survival package's data."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.models import survfit

CALLS = [
    ("aml", "survfit(Surv(time, status) ~ x, data = d)"),
    ("aml", 'survfit(Surv(time, status) ~ x, d, conf.type = "plain", conf.int = 0.9)'),
    ("aml", 'survfit(Surv(time) ~ 1, d, subset = -1, conf.type = "none")'),
    ("aml", "survfit(Surv(time, status) ~ x, d, robust = TRUE)"),
    ("ovarian", 'survfit(Surv(futime, 1 - fustat) ~ rx, d, conf.type = "log-log")'),
    ("ovarian", 'survfit(Surv(futime, 1 - fustat) ~ strata(rx), d, conf.type = "logit")'),
    ("ovarian", 'survfit(Surv(futime, 1 - fustat) ~ 1, d, conf.type = "arcsin")'),
    ("lung", "survival::survfit(Surv(time, status) ~ sex + I(age > 65) + ph.ecog, d)"),
    ("lung", "survfit(Surv(time, status) ~ sex, d, weights = ph.ecog)"),
    ("lung", "survfit(Surv(time, status) ~ sex, d, weights = age/60)"),
    ("lung", "survfit(Surv(age, age + time/365.25, status) ~ sex, d, subset = age > 58)"),
    ("heart", "survfit(Surv(start, stop, event) ~ surgery, d, weights = year + 1)"),
    ("cgd", "survfit(Surv(tstart, tstop, status) ~ treat, d, cluster = id)"),
]  # fmt: skip
ASKED = {
    "group": "as.character(rep(names(fit$strata), fit$strata))",
    "curves": "with(summary(fit, censored = TRUE), cbind(time, n.risk, n.event, n.censor, surv, std.err))",
    "limits": "if (is.null(fit$lower)) NA * fit$time %o% 1:2 else c(fit$lower, fit$upper)",
    "median": "rbind(summary(fit)$table)[, 'median']",
}


@pytest.fixture(scope="module")
def answers(plain_r):
    return plain_r(CALLS, "library(survival)", ASKED)


@pytest.mark.r
@pytest.mark.parametrize("number", range(len(CALLS)))
def test_a_call_gives_plain_r_and_verifies(answers, number):
    answer = answers[number]
    fit = answer.ours(verify=True)
    table = fit.table
    assert list(table["group"]) == (answer.values["group"] or ["all"] * len(table))
    curves = table.loc[:, "time":"std_error"].to_numpy(float).ravel("F")
    np.testing.assert_allclose(curves, answer["curves"], atol=1e-10)
    limits = table[["conf_low", "conf_high"]].to_numpy().ravel("F")
    np.testing.assert_allclose(limits, answer["limits"], atol=1e-10)
    np.testing.assert_allclose(fit["groups"]["median"], answer["median"])


def test_a_curve_worked_by_hand_saves_prints_and_draws(tmp_path):
    table = pd.DataFrame({"years": [1, 2, 2, 3], "died": [1, 1, 0, 1]})
    fit = pacebridge.load(survfit("Surv(years, died) ~ 1", table).save(tmp_path / "fit"))
    np.testing.assert_allclose(fit.table["survival"], [3 / 4, 1 / 2, 0])
    np.testing.assert_allclose(fit.table["std_error"], [np.sqrt(3) / 8, 1 / 4, np.nan])
    assert list(fit["groups"]["median"]) == [2.5]
    assert "median" in repr(fit)
    with pytest.raises(pacebridge.InputError, match="no coefficients"):
        fit.confint()
    axes = fit.plot().axes[0]
    assert list(axes.lines[0].get_ydata()) == pytest.approx([1, 3 / 4, 1 / 2, 0])
    assert axes.get_xlabel() == "years"
