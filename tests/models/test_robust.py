"""Robust errors against plain calls to sandwich, lmtest and clubSandwich."""

import numpy as np
import pandas as pd
import pytest

from pacebridge.core.errors import InputError
from pacebridge.models import glm, lm, rlm

AIR = "transform(airquality, g = Day)"
CHICKS = "transform(as.data.frame(ChickWeight)[seq(1, 578, 3), ], g = as.character(Chick))"
SEIZURES = "transform(MASS::epil, g = subject %% 23)"
MODELS = [
    (AIR, "lm(Ozone ~ Wind + I(2 * Wind) + factor(Month), d, subset = Temp > 60, na.action = na.exclude)"),
    (CHICKS, "lm(weight ~ Time * Diet, d, weights = 1/(Time + 1))"),
    (SEIZURES, "glm(y ~ lbase * trt + V4, poisson, d)"),
    (SEIZURES, "glm(y > 4 ~ lage + trt, binomial(probit), d, weights = period)"),
    (AIR, "glm(Ozone ~ Wind + Temp, Gamma(log), d)"),
    (AIR, "rlm(Ozone ~ Wind + Temp, d)"),
]  # fmt: skip
KINDS = ["HC0", "HC1", "HC2", "HC3"]
USED = "d[rownames(model.frame(fit)), 'g']"


def asked(call):
    clustered = [None, *KINDS[: 2 if call.startswith("rlm") else 4]]
    return {
        **{(kind, None): f"sandwich::vcovHC(fit, type = '{kind}')" for kind in KINDS},
        **{
            (kind, "g"): f"sandwich::vcovCL(fit, {USED}, type = {repr(kind) if kind else 'NULL'})"
            for kind in clustered
        },
    }


@pytest.fixture(scope="module")
def answers(plain_r):
    tested = "{{t <- lmtest::coeftest(fit, {}); t[!is.na(t[, 1]), c(2, 4)]}}"
    cases = [
        (data, call, {str(key): tested.format(code) for key, code in asked(call).items()})
        for data, call in MODELS
    ]
    return plain_r(cases, "library(MASS)")


def same(table, theirs, columns=("std_error", "p_value")):
    ours = table.dropna(subset="estimate")[list(columns)].to_numpy()
    np.testing.assert_allclose(ours.ravel("F"), theirs, rtol=1e-7)


@pytest.mark.r
@pytest.mark.parametrize("number", range(len(MODELS)))
def test_errors_and_p_values_are_those_of_sandwich_and_coeftest(answers, number):
    answer = answers[number]
    fit = answer.ours(cluster="g", verify=True)
    same(fit.table, answer[str((None, "g"))])
    unclustered = answer.ours(vcov="HC3", verify=True)
    same(unclustered.table, answer[str(("HC3", None))])
    for kind, cluster in asked(answer.call):
        same(
            (fit if cluster else unclustered).coeftest(kind, cluster), answer[str((kind, cluster))]
        )


@pytest.mark.r("clubSandwich")
def test_cr2_is_that_of_clubsandwich(plain_r):
    covariance = f"clubSandwich::vcovCR(fit, {USED}, 'CR2')"
    contrast = "t(c(0, 1, -2, numeric(fit$rank - 3)))"
    code = {"tests": f"clubSandwich::coef_test(fit, {covariance})[c('SE', 'df_Satt')]"}
    models = [
        (data, call.replace(", na.action = na.exclude", ""), code) for data, call in MODELS[:-1]
    ]
    more = {
        "contrast": f"clubSandwich::linear_contrast(fit, {covariance}, {contrast})[c('SE', 'df')]"
    }
    last = (AIR, "lm(Ozone ~ Wind + Temp + factor(g %/% 2), d)", code | more)
    for answer in plain_r([*models, last]):
        fit = answer.ours(vcov="CR2", cluster="g", verify=True)
        same(fit.table, answer["tests"], ["std_error", "df"])
    same(fit.contrast({"Wind": 1, "Temp": -2}), answer["contrast"], ["std_error", "df"])


def simulated(people=40):
    draw = np.random.default_rng(3)
    table = pd.DataFrame(
        {"id": np.repeat(np.arange(people), 3), "w": draw.integers(0, 4, 3 * people)}
    )
    return table.assign(x=draw.normal(size=len(table)), y=draw.poisson(3, len(table)))


def test_a_row_of_zero_weight_counts_for_nothing(engine):
    table = simulated()
    for function, options in ((lm, {}), (glm, {"family": "poisson"})):
        for errors in ({"vcov": "HC3"}, {"cluster": "id"}):
            whole, rest = (
                function("y ~ x", rows, weights="w", engine=engine, **options, **errors)
                for rows in (table, table[table["w"] > 0])
            )
            pd.testing.assert_frame_equal(whole.table, rest.table)


def test_a_level_of_one_row_leaves_hc3_undefined_and_says_so():
    fit = lm("y ~ x + I(x == max(x))", simulated(), vcov="HC3")
    assert fit.table["std_error"].isna().all()
    assert "rests on one row" in fit.notes[0]


def test_few_clusters_get_a_note():
    assert "only 8 clusters" in lm("y ~ x", simulated(8), cluster="id").notes[0]


@pytest.mark.parametrize(
    "options",
    [
        {"vcov": "CR2", "cluster": "id"},
        {"vcov": "HC3", "cluster": "id"},
        {"vcov": "HC0", "weights": "w"},
    ],
)
def test_rlm_refuses_the_errors_that_r_has_no_sound_form_of(options):
    with pytest.raises(InputError):
        rlm("y ~ x", simulated(), **options)
