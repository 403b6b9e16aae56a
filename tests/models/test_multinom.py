"""`multinom` against plain R, whose search is made to finish."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.core.errors import InputError
from pacebridge.models import multinom

TIGHT = "trace = FALSE, reltol = 1e-16, maxit = 5000"
CALLS = [
    ("MASS::housing", "multinom(Sat ~ Infl + Type + Cont, weights = Freq, data = d"),
    ("MASS::housing", "nnet::multinom(Type ~ Sat * Cont - 1, d, Freq, Hess = TRUE"),
    ("MASS::birthwt", "multinom(low ~ scale(lwt) + factor(race) + smoke, d"),
    ("MASS::birthwt", "multinom(race ~ scale(age) + smoke, d, subset = ftv < 3"),
    ("MASS::survey", "multinom(Exer ~ Sex + scale(Pulse), d"),
    ("esoph", "multinom(cbind(ncontrols, ncases) ~ alcgp, d"),
]  # fmt: skip
ASKED = {
    "term": "rownames(vcov(fit))",
    "estimate": "c(t(coef(fit)))",
    "std_error": "sqrt(diag(vcov(fit)))",
    "fitted": "fitted(fit)",
    "residuals": "residuals(fit)",
}
AFTER = {
    "class": "as.character(predict(fit, d[1:9, ]))",
    "probs": "predict(fit, d[1:9, ], 'probs')",
    "confint": "apply(confint(fit), 2, c)",
    "anova": "anova(update(fit, . ~ . - Cont), fit)[2, c(2, 3, 5, 6, 7)]",
}


@pytest.fixture(scope="module")
def answers(plain_r):
    cases = [(data, f"{call}, {TIGHT})") for data, call in CALLS]
    return plain_r([(*cases[0], AFTER), *cases[1:]], "library(nnet)", ASKED)


def same(ours, theirs):
    np.testing.assert_allclose(np.asarray(ours, float).ravel("F"), theirs, 1e-6, 1e-6)


@pytest.mark.r
@pytest.mark.parametrize("number", range(len(CALLS)))
def test_a_call_gives_plain_r_and_verifies(answers, number):
    answer = answers[number]
    fit = answer.check(answer.ours(verify=True))
    same(fit.fitted().dropna(), answer["fitted"])
    same(fit.residuals().dropna(), answer["residuals"])


@pytest.mark.r
def test_what_follows_a_fit_is_as_in_r(answers):
    answer = answers[0]
    fit = answer.ours()
    table = fit.live.model.frame.scope.table
    assert list(fit.table.columns[:2]) == ["level", "term"]
    assert list(fit.predict(table[:9])) == answer.values["class"]
    same(fit.predict(table[:9], type="probs"), answer["probs"])
    same(fit.confint().drop(columns="term"), answer["confint"])
    same(fit.anova(multinom("Sat ~ Infl + Type", table, weights="Freq"))[1:], answer["anova"])


@pytest.mark.r
def test_covariates_of_unlike_scales_keep_their_errors_in_both_engines(answers):
    """A linear change of units cannot change a statistic."""
    births = answers[2].file
    raw = multinom("race ~ bwt + I(bwt^2)", births, verify=True)
    scaled = multinom("race ~ scale(bwt) + I(scale(bwt)^2)", births)
    same(raw.table["statistic"][2::3], scaled.table["statistic"][2::3])
    assert "unlike in scale" in raw.notes[0]


COUNTS = pd.DataFrame({"y": list("abcabc"), "x": [0, 0, 0, 1, 1, 1], "n": [40, 10, 5, 20, 30, 25]})


def test_a_saturated_model_gives_the_log_odds_ratios_by_hand_and_no_aliased_one(engine):
    fit = multinom("y ~ x + I(1 - x)", COUNTS, weights="n", engine=engine)
    expected = [np.log(10 / 40), np.log(6), np.nan, np.log(5 / 40), np.log(10), np.nan]
    np.testing.assert_allclose(fit.coef, expected, 1e-6)
    assert fit.table["std_error"][1] == pytest.approx(np.sqrt(1 / 40 + 1 / 10 + 1 / 20 + 1 / 30))


def test_an_empty_cell_is_fitted_with_a_note_and_leaves_the_other_level_right():
    fit = multinom("y ~ x", COUNTS[:5], weights="n")
    assert [one.kind for one in fit.notes] == ["separation"]
    assert fit.coef["c:x"] < -15
    assert fit.coef["b:x"] == pytest.approx(np.log(6))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('multinom(y ~ x, subset = y == "a")', "two or more categories"),
        ("multinom(y ~ x + offset(n))", "offset"),
        ("multinom(y ~ x, decay = 1)", "decay"),
        ("multinom(cbind(n, -x) ~ 1)", "plain columns"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        pacebridge.fit(call, COUNTS)
