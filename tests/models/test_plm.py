"""`plm` against plain R, on the package's own data sets."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.core.errors import InputError
from pacebridge.models import plm

GRUNFELD = "inv ~ value + capital, d"
PRODUC = 'log(gsp) ~ log(pcap) + log(pc) + log(emp) + unemp, data = d, index = c("state", "year")'
EMPLOYED = 'log(emp) ~ log(wage) + log(capital) + sector, d, index = c("firm", "year")'
SHUFFLED = "transform(EmplUK, wage = replace(wage, 4 * 1:40, NA))[order(sin(1:1031)), ]"
CALLS = [
    ("Grunfeld", f"plm({GRUNFELD})"),
    ("Grunfeld", f'plm({GRUNFELD}, effect = "twoways", model = "random")'),
    ("Grunfeld", f'plm({GRUNFELD}, model = "random", random.method = "swar")'),
    ("Grunfeld", 'plm(inv ~ 0 + value, d, model = "random", subset = capital > -1)'),
    ("Grunfeld", 'plm(inv ~ value + year, subset(d, year > 1947), index = c("firm", "year"))'),
    ("Grunfeld", 'plm(inv ~ value + year + capital, d, model = "fd", index = "firm")'),
    ("Grunfeld", 'plm(inv ~ value - 1, d, model = "fd")'),
    ("Grunfeld", 'plm(inv ~ 1, d, model = "pooling")'),
    ("Produc", f"plm::plm({PRODUC})"),
    ("Produc", f'plm({PRODUC}, effect = "twoways")'),
    ("Produc", f'plm({PRODUC}, effect = "twoways", model = "random")'),
    ("Produc", f'plm({PRODUC}, effect = "time")'),
    ("Hedonic", 'plm(mv ~ crim + zn + chas + nox + rm, d, model = "random", index = "townid")'),
    ("EmplUK", f'plm({EMPLOYED}, effect = "time", model = "random")'),
]  # fmt: skip
MODELS = ['"within"', '"within", effect = "twoways"', '"pooling"', '"random"', '"fd"']
KINDS = ["HC0", "HC1", "HC2", "HC3", "sss"]
CLUSTERS = {"firm": "group", "year": "time"}
TESTED = "lmtest::coeftest(fit, vcovHC(fit, type = '{}', cluster = '{}'))[, c(2, 4)]"
AFTER = {
    **{kind + by: TESTED.format(kind, r) for kind in KINDS for by, r in CLUSTERS.items()},
    "residuals": "c(residuals(fit))",
    "fitted": "c(fitted(fit))",
    "predicted": "c(predict(fit))",
    "new": "predict(fit, EmplUK[1:3, ])",
    "confint": "confint(fit)",
}
SETUP = 'library(plm); data(Grunfeld, Produc, EmplUK, Hedonic, package = "plm")'


@pytest.fixture(scope="module")
def answers(plain_r):
    formula = EMPLOYED.replace(" + sector", "")
    followed = [(SHUFFLED, f"plm({formula}, model = {model})", AFTER) for model in MODELS]
    constant = [("EmplUK", f"plm({EMPLOYED}, model = {model})") for model in MODELS]
    return plain_r([*CALLS, *constant, *followed], SETUP)


def same(ours, theirs):
    np.testing.assert_allclose(np.asarray(ours, float).ravel("F"), theirs, 1e-7, 1e-10)


@pytest.mark.r
@pytest.mark.parametrize("number", range(len(CALLS) + len(MODELS)))
def test_a_call_gives_plain_r_and_verifies(answers, number):
    answers[number].check(answers[number].ours(verify=True))


@pytest.mark.r
@pytest.mark.parametrize("model", MODELS)
def test_what_follows_a_fit_is_as_in_r(answers, model):
    answer = answers[MODELS.index(model) - len(MODELS)]
    same(answer.ours(vcov="sss", verify=True).table[["std_error", "p_value"]], answer["sssfirm"])
    fit = answer.check()
    for kind in KINDS:
        for by in CLUSTERS:
            same(fit.coeftest(kind, by)[["std_error", "p_value"]], answer[kind + by])
    same(fit.confint().drop(columns="term"), answer["confint"])
    table = fit.live.model.frame.scope.table.sort_values(["firm", "year"])
    same(fit.residuals()[table.index].dropna(), answer["residuals"])
    same(fit.predict()[table.index].dropna(), answer["predicted"])
    if model != '"fd"':  # R's fitted() leaves out the intercept of differences
        same(fit.fitted()[table.index].dropna(), answer["fitted"])
        same(fit.predict(table[:3]), answer["new"])


@pytest.mark.r("clubSandwich")
def test_cr2_is_that_of_clubsandwich(plain_r):
    within = [
        (f"effect = '{effect}'", by) for effect in ("individual", "twoways") for by in CLUSTERS
    ]
    cases = [*within, *((f"model = {model}", "firm") for model in MODELS[2:])]
    code = "clubSandwich::coef_test(fit, 'CR2', cluster = '{}')[c('SE', 'df_Satt')]"
    listed = [
        ("Grunfeld[-c(7, 8, 50), ]", f"plm({GRUNFELD}, {more})", {"tests": code.format(by)})
        for more, by in cases
    ]
    for answer, (_, by) in zip(plain_r(listed, SETUP), cases, strict=True):
        fit = answer.ours(vcov="CR2", cluster=by, verify=by == "year")
        same(fit.table[["std_error", "df"]], answer["tests"])


PANEL = pd.DataFrame(
    {
        "id": list("aabbcc"),
        "wave": [1, 2] * 3,
        "x": [0, 1, 0, 2, 5, 8],
        "y": [3, 5, 9, 12, 0, 7],
        "site": [1] * 4 + [2] * 2,
    }
)


def test_the_within_slope_of_two_waves_is_that_of_the_changes_by_hand(engine):
    fit = plm("y ~ x", PANEL, index="id", engine=engine)
    assert fit.coef["x"] == pytest.approx((1 * 2 + 2 * 3 + 3 * 7) / (1 + 4 + 9))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('plm(y ~ x, index = c("id", "site"))', "3 rows repeat"),
        ("plm(y ~ site)", "No term varies"),
        ("plm(y ~ x | site)", "instruments"),
        ("plm(y ~ x + offset(site))", "Offsets"),
        ("plm(y ~ lag(x))", "lag"),
        ("plm(y ~ x, index = 3)", "index = 3"),
        ('plm(y ~ x, model = "between")', "not supported"),
        ('plm(y ~ x + site, model = "random")', "more people"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        pacebridge.fit(call, PANEL)


def test_a_cluster_outside_the_index_is_refused(engine):
    with pytest.raises(InputError, match="only on a column of its `index`"):
        plm("y ~ x", PANEL, cluster="site", engine=engine)
