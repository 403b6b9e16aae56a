"""`glm` and `rlm` against plain R, on the examples of their help pages and of MASS."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.core.errors import FitError, InputError
from pacebridge.models import glm, rlm

DOBSON = (
    "data.frame(counts = c(18,17,15,20,10,20,25,13,12), outcome = gl(3,1,9), treatment = gl(3,3))"
)
CLOTTING = "data.frame(u = c(5,10,15,20,30,40,60,80,100), lot1 = c(118,58,42,35,27,25,21,19,18))"
BUDWORM = "data.frame(ldose = rep(0:5, 2), dead = c(1,4,9,13,18,20,0,2,6,10,12,16), sex = gl(2, 6))"
STACK = "stack.loss ~ ., d"
CALLS = [
    (DOBSON, "glm(counts ~ outcome + treatment, family = poisson(), data = d)"),
    (DOBSON, "glm(counts ~ outcome * treatment, poisson, d)"),
    (DOBSON, "glm(counts ~ outcome + treatment, family = quasipoisson(), data = d)"),
    (DOBSON, 'glm(counts ~ outcome, poisson(link = "sqrt"), d, control = glm.control(epsilon = 1e-3))'),
    (CLOTTING, "glm(lot1 ~ log(u), data = d, family = Gamma)"),
    (CLOTTING, "glm(lot1 ~ log(u), data = d, family = Gamma(log), weights = sqrt(u))"),
    (CLOTTING, "glm(lot1 ~ log(u), data = d, family = inverse.gaussian)"),
    (CLOTTING, 'glm(lot1 ~ log(u), data = d, family = gaussian("log"))'),
    ("MASS::anorexia", "glm(Postwt ~ Prewt + Treat + offset(Prewt), family = gaussian, data = d)"),
    (BUDWORM, "glm(cbind(dead, 20 - dead) ~ sex * ldose, family = binomial, data = d)"),
    (BUDWORM, "glm(dead/20 ~ sex + ldose - 1, binomial(link = probit), d, 20 + 0 * dead)"),
    (BUDWORM, 'glm(cbind(dead, 20 - dead) ~ ldose, binomial("cauchit"), d, weights = ldose)'),
    ("esoph", 'glm(cbind(ncases, ncontrols) ~ agegp + tobgp * alcgp, data = d, family = "binomial")'),
    ("MASS::menarche", "glm(cbind(Menarche, Total - Menarche) ~ Age, quasibinomial(cloglog), d)"),
    ("infert", "stats::glm(case ~ age + parity + education + induced, data = d, family = stats::binomial())"),
    ("MASS::Pima.tr2", "glm(type ~ ., binomial, d)"),
    ("MASS::birthwt", "glm(bwt < 2500 ~ smoke + ht + I(1 - ht), binomial, d, subset = age > 17)"),
    ("MASS::birthwt", "glm(low ~ smoke + lwt, binomial(log), d, start = c(-1, 0, 0), maxit = 100)"),
    ("MASS::Insurance", "glm(Claims ~ District + Group + Age + offset(log(Holders)), poisson, d)"),
    ("MASS::ships", "glm(incidents ~ type + factor(year), quasipoisson, d, subset = service > 0, offset = log(service))"),
    ("warpbreaks", 'glm(breaks/7 ~ wool + tension, poisson(identity), d, contrasts = list(tension = "contr.sum"))'),
    ("stackloss", f"rlm({STACK})"),
    ("stackloss", f"MASS::rlm({STACK}, psi = psi.bisquare)"),
    ("stackloss", f'rlm({STACK}, psi = "psi.hampel", c = 6)'),
    ("stackloss", f'rlm({STACK}, scale.est = "Huber", k = 1.5, k2 = 1.5)'),
    ("as.data.frame(MASS::phones)", "rlm(calls ~ year, data = d)"),
    ("as.data.frame(MASS::phones)", "rlm(calls ~ year, d, maxit = 50, acc = 1e-6)"),
    ("MASS::hills", "rlm(time ~ dist + climb, d, weights = 1/dist^2)"),
    ("airquality", "rlm(Ozone ~ ns(Wind, 2) + factor(Month) + offset(Temp), d, subset = Day > 2)"),
]  # fmt: skip
NEW = "transform(d[c(3, 9), ], Holders = c(10, 5000))"
RESIDUALS = ["deviance", "pearson", "working", "response"]
AFTER = {
    **{kind: f"residuals(fit, '{kind}')" for kind in RESIDUALS},
    "fitted": "fitted(fit)",
    "link": f"predict(fit, {NEW})",
    "mean": f"do.call(cbind, predict(fit, {NEW}, type = 'response', se.fit = TRUE)[1:2])",
    "confint": "suppressMessages(confint(fit, level = 0.9))",
    "anova": "anova(fit)[-1, c(3, 4, 1, 2, ncol(anova(fit)))]",
    "nested": "anova(update(fit, . ~ . - Age), fit, test = 'LRT')[2, ]",
    "f": "anova(fit, update(fit, . ~ . - Age), test = 'F')[2, ]",
}
INSURANCE = "Claims ~ District{} + offset(log(Holders))"
FAMILIES = ["poisson", "quasipoisson"]
FOLLOWED = [
    *(("MASS::Insurance", f"glm({INSURANCE.format(' + Age')}, {one}, d)", AFTER) for one in FAMILIES),
    ("mtcars", "glm(am ~ factor(gear) + wt, binomial, d)"),
    (BUDWORM, "glm(cbind(dead, 20 - dead) ~ sex * I(ldose > 0), binomial, d)", {"confint": "confint(fit)"}),
    (
        "MASS::hills",
        "rlm(time ~ log(dist) + climb, d, weights = 1/dist)",
        {"w": "fit$w", "residuals": "resid(fit)", "pearson": "resid(fit, 'pearson')", "new": "predict(fit, d[1:3, ])"},
    ),
]  # fmt: skip


@pytest.fixture(scope="module")
def answers(plain_r):
    return plain_r([*CALLS, *FOLLOWED], "library(MASS); library(splines)")


def same(ours, theirs, limit=1e-8):
    np.testing.assert_allclose(np.asarray(ours, float).ravel("F"), theirs, limit, 1e-12)


@pytest.mark.r
@pytest.mark.parametrize("number", range(len(CALLS)))
def test_a_call_gives_plain_r_and_verifies(answers, number):
    fit = answers[number].check(answers[number].ours(verify=True))
    assert not any(one.kind == "separation" for one in fit.notes)


@pytest.mark.r
@pytest.mark.parametrize("family", FAMILIES)
def test_what_follows_a_glm_is_as_in_r(answers, family, tmp_path):
    answer = answers[len(CALLS) + FAMILIES.index(family)]
    fit = answer.check()
    table = fit.live.model.frame.scope.table
    for kind in RESIDUALS:
        same(fit.residuals(kind), answer[kind])
    same(fit.fitted(), answer["fitted"])
    same(fit.confint(0.9).drop(columns="term"), answer["confint"])
    columns = ["df_residual", "residual_deviance", "df", "deviance", "p_value"]
    same(fit.anova()[columns][1:], answer["anova"])
    smaller = glm(INSURANCE.format(""), table, family=family)
    same(smaller.anova(fit, test="LRT")[columns][1:], answer["nested"])
    same(fit.anova(smaller, test="F")[1:], answer["f"])

    new = table.iloc[[2, 8]].assign(Holders=[10, 5000])
    same(fit.predict(new, type="response", se_fit=True), answer["mean"])
    for one in (fit, pacebridge.load(fit.save(tmp_path / "fit"))):
        same(one.predict(new), answer["link"])
        same(one.predict(new, type="response"), answer["mean"][:2])


@pytest.mark.r
def test_separation_gives_the_huge_coefficients_of_r_with_a_note(answers):
    for answer in answers[-3:-1]:
        fit = answer.check(limit=1e-5)
        assert fit.notes[-1].kind == "separation"
    limits = fit.confint().drop(columns="term").to_numpy()
    assert list(np.isnan(limits.ravel("F"))) == list(np.isnan(answer["confint"]))


@pytest.mark.r
def test_what_follows_an_rlm_is_as_in_r(answers):
    answer = answers[-1]
    fit = answer.check()
    same(fit.robust_weights(), answer["w"])
    same(fit.residuals(), answer["residuals"])
    same(fit.residuals("pearson"), answer["pearson"])
    same(fit.predict(fit.live.model.frame.scope.table[:3]), answer["new"])


TABLE = pd.DataFrame({"y": [0, 1, 0, 3, 2, 5], "x": range(6), "text": list("ababba")})


def test_a_two_by_two_table_gives_the_odds_ratio_and_its_error_by_hand():
    table = pd.DataFrame({"ill": [10, 30], "well": [90, 70], "exposed": [False, True]})
    row = glm("cbind(ill, well) ~ exposed", table, family="binomial").table.iloc[1]
    assert row["estimate"] == pytest.approx(np.log(30 / 70 * 90 / 10))
    assert row["std_error"] == pytest.approx(np.sqrt(1 / 10 + 1 / 30 + 1 / 90 + 1 / 70))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("glm(y ~ x, binomial)", "not a binomial outcome"),
        ("glm(text ~ x, binomial)", "factor"),
        ("glm(y - 1 ~ x, poisson)", "negative in 2 rows"),
        ("glm(y ~ x, Gamma)", "zero or negative in 2 rows"),
        ("glm(y ~ x, negative.binomial(2))", "family = negative.binomial"),
        ("glm(y ~ x, poisson(power(2)))", "link power"),
        ("glm(y ~ x, poisson, start = 0)", "2 numbers, one for each"),
        ("glm(y ~ x, poisson, control = list(maxit = 5), epsilon = 1)", "R ignores"),
        ('glm(y ~ x, method = "brglmFit")', "not supported"),
        ('rlm(y ~ x, method = "MM")', "not supported"),
        ("rlm(y ~ x, psi = psi.bisquare, k = 2)", "goes with psi.huber"),
        ("rlm(y ~ x + I(2 * x))", "aliased"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        pacebridge.fit(call, TABLE)


def test_a_perfect_fit_says_so():
    assert "perfect" in glm("x/3 ~ x", TABLE.assign(x=np.arange(6) / 7)).notes[0]


def test_a_fit_that_cannot_start_or_finish_says_so():
    with pytest.raises(FitError, match="Give `start`"):
        glm("y ~ x", TABLE, family="gaussian(log)")
    for fit in (glm("y ~ x", TABLE, family="poisson", maxit=1), rlm("y^3 ~ x", TABLE, maxit=1)):
        assert "did not converge" in fit.notes[0]
