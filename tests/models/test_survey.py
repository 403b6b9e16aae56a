"""`svyglm` and `svycoxph` against plain R, on the survey package's data and on NHANES."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.core.errors import InputError
from pacebridge.models import coxph, svycoxph, svyglm
from pacebridge.numerics.design_variance import Sampling

SETUP = """
suppressMessages(library(survey)); data(api); data(nhanes); data(fpc)
nhanes <- nhanes[seq(1, 8591, 4), ]
pbc <- transform(pbc, w = 1 + age/40, centre = id %% 40, region = id %% 8)
lonely <- transform(apistrat, stratum = ifelse(snum < 300, snum, stype))
"""
STRATIFIED = "svydesign(id = ~1, strata = ~stype, weights = ~pw, data = d, fpc = ~fpc)"
NHANES = "svydesign(ids = ~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = d)"
PBC = "svydesign(~centre, strata = ~region, weights = ~w, data = d)"
DEATH = "Surv(time, status > 0)"
CALLS = [
    ("apistrat", f"svyglm(api00 ~ ell + meals + mobility, design = {STRATIFIED})"),
    ("apistrat", f"svyglm(sch.wide ~ ell + meals, {STRATIFIED}, family = quasibinomial())"),
    ("apistrat", f"svyglm(api00 ~ scale(ell) + I(2 * ell), {STRATIFIED}, subset = stype != 'H', rescale = FALSE)"),
    ("apistrat", "svyglm(api00 ~ ell, svydesign(ids = ~dnum, strata = ~stype, probs = ~I(1/pw), nest = TRUE, data = d))"),
    ("apiclus1", "survey::svyglm(api00 ~ stype * ell, survey::svydesign(id = ~dnum, weights = ~pw, data = d, fpc = ~fpc))"),
    ("apiclus1", "svyglm(api.stu ~ stype + offset(log(enroll)), svydesign(~dnum, data = d), family = 'quasipoisson')"),
    ("apiclus1", "svyglm(api00 ~ poly(ell, 6) + poly(meals, 5), svydesign(~cname, weights = ~pw, data = d))"),
    ("apiclus2", "svyglm(api00 ~ ell + enroll, svydesign(id = ~dnum + snum, fpc = ~fpc1 + fpc2, data = d))"),
    ("apiclus2", "svyglm(api00 ~ ell, svydesign(id = ~dnum + snum, weights = ~pw, data = d), family = Gamma(link = log))"),
    ("subset(apiclus2, fpc2 > 1)", "svyglm(api00 ~ ell, svydesign(~dnum + snum, weights = ~pw, fpc = ~fpc1, data = d))"),
    ("apisrs", "svyglm(enroll ~ api.stu - 1, svydesign(~1, fpc = ~I(200/fpc), data = d), weights = 1/api.stu)"),
    ("fpc", "svyglm(x ~ 1, svydesign(weights = ~weight, ids = ~psuid, strata = ~stratid, fpc = ~Nh, nest = TRUE, data = d))"),
    ("nhanes", f"svyglm(HI_CHOL ~ factor(race) + agecat + RIAGENDR, {NHANES}, family = binomial)"),
    ("nhanes", f"svyglm(HI_CHOL ~ RIAGENDR, subset({NHANES}, race == 4 & HI_CHOL >= 0))"),
    ("transform(nhanes, WTMEC2YR = WTMEC2YR * (race == 4))", f"svyglm(HI_CHOL ~ RIAGENDR, {NHANES})"),
    ("pbc", f"svycoxph({DEATH} ~ log(bili) + protime + albumin, svydesign(id = ~1, prob = ~I(1/w), strata = ~edema, data = subset(d, trt > 0)))"),
    ("pbc", f"svycoxph({DEATH} ~ scale(chol) + strata(sex), subset({PBC}, age > 55), method = 'breslow')"),
    ("pbc", f"svycoxph(Surv(age, age + time/365, status == 2) ~ bili + sex, {PBC}, subset = edema < 1)"),
    ("transform(pbc, w = w * (centre > 2))", f"svycoxph({DEATH} ~ bili, subset({PBC}, w > 0))"),
]  # fmt: skip
LONELY = "svyglm(api00 ~ ell, svydesign(~1, strata = ~stratum, weights = ~pw, data = d))"
TREATMENTS = ["remove", "certainty", "adjust", "average"]
ASKED = {
    "term": "names(fit$coefficients)",
    "estimate": "fit$coefficients",
    "std_error": "SE(fit)[names(fit$coefficients)]",
    "df": "c(fit$df.residual, fit$degf.resid)",
    "confint": "confint(fit)",
}
TESTS = {
    f"{method} {test}": f"with(anova(update(fit, . ~ . - factor(stage)), fit, '{test}', '{method}'), c(mget(c('chisq', 'Ftest'), ifnotfound = list(NULL)), p, recursive = TRUE))"
    for method in ("LRT", "Wald")
    for test in ("F", "Chisq")
}
AFTER = {
    "pearson": "residuals(fit, 'pearson')",
    "deviance": "residuals(fit)",
    "predicted": "as.data.frame(predict(fit, d[1:3, ], type = 'response'))",
    "aic": "AIC(fit)[['AIC']]",
}
STAGED = "subset(pbc, stage > 1)"
STUDIED = [
    (STAGED, f"svyglm(albumin ~ age + factor(stage), {PBC})", TESTS | AFTER),
    (STAGED, f"svyglm(sex ~ age + factor(stage), {PBC}, family = quasibinomial)", TESTS | AFTER),
    (STAGED, f"svycoxph({DEATH} ~ age + factor(stage), {PBC})", TESTS),
]


@pytest.fixture(scope="module")
def answers(plain_r):
    lonely = [(f"{{options(survey.lonely.psu = '{one}'); lonely}}", LONELY) for one in TREATMENTS]
    return plain_r([*CALLS, *STUDIED, *lonely], SETUP, ASKED)


def same(ours, theirs, rtol=1e-7):
    np.testing.assert_allclose(np.asarray(ours, float).ravel("F"), theirs, rtol=rtol, atol=1e-12)


@pytest.mark.r
@pytest.mark.parametrize("number", range(len(CALLS)))
def test_a_call_gives_plain_r_and_verifies(answers, number):
    answer = answers[number]
    fit = answer.check(answer.ours(verify=True))
    same(fit.summary["df_residual"], answer["df"])
    same(fit.confint()[fit.coef.notna().to_numpy()].drop(columns="term"), answer["confint"])


@pytest.mark.r
@pytest.mark.parametrize("number", range(len(STUDIED)))
def test_what_follows_a_fit_is_as_in_r(answers, number):
    answer = answers[len(CALLS) + number]
    fit = answer.check()
    smaller = pacebridge.fit(answer.call.replace(" + factor(stage)", ""), answer.file)
    for name in TESTS:
        method, test = name.split()
        found = smaller.anova(fit, method=method, test=test)
        same(found[["statistic", "p_value"]], answer[name], 1e-6)
    same(fit.reg_term_test("~ factor(stage)")[["statistic", "p_value"]], answer["Wald F"])
    if "aic" in answer.values:
        same(fit.residuals("pearson"), answer["pearson"])
        same(fit.residuals(), answer["deviance"])
        same(fit.predict(type="response", se_fit=True)[:3], answer["predicted"])
        same(fit.aic, answer["aic"])


@pytest.mark.r
def test_a_lonely_psu_is_refused_until_it_has_a_treatment(answers):
    with pytest.raises(InputError, match=r"only one PSU.*--lonely-psu"):
        answers[-1].ours()
    for treatment, answer in zip(TREATMENTS, answers[-len(TREATMENTS) :], strict=True):
        answer.check(answer.ours(lonely_psu=treatment, verify=True))


@pytest.mark.r
def test_grimage_in_nhanes_with_its_design(reference_data, plain_r):
    file = reference_data / "nhanes_dnam_600.csv.gz"
    design = "svydesign(ids = ~sdmvpsu, strata = ~sdmvstra, weights = ~survey_weight, nest = TRUE"
    formula = "Surv(followup_years, died) ~ scale(GrimAgeMort) + age + sex"
    call = f"svycoxph({formula}, {design}, data = d))"
    (answer,) = plain_r([(f"read.csv('{file}')", call)], "suppressMessages(library(survey))")
    answer.check(svycoxph(formula, file, design=f"{design})", verify=True))


def test_a_unit_without_rows_counts_as_a_zero():
    """Three units with the totals 3, 6 and 0 lie 0, 3 and 3 from their mean: V = 3/2 × 18."""
    sampling = Sampling.with_replacement(np.array([0, 0, 1, 2]), np.zeros(4, dtype=int))
    assert sampling[np.arange(3)].variance(np.array([[1.0], [2], [6]])).item() == pytest.approx(27)


@pytest.fixture
def simulated():
    random, rows = np.random.default_rng(5), np.arange(240)
    columns = {"t": random.exponential(size=240), "x": random.normal(size=240)}
    return pd.DataFrame(columns).assign(w=1 + rows % 7 / 3, psu=rows % 2, stratum=rows // 24)


def test_zero_weights_beside_missing_values_are_a_subset(simulated):
    simulated.loc[::5, "w"], simulated.loc[3::9, "x"] = 0, np.nan
    design = "svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE)"
    whole, part = (
        svycoxph("Surv(t) ~ x", simulated, design=one)
        for one in (design, f"subset({design}, w > 0)")
    )
    pd.testing.assert_frame_equal(whole.table, part.table)


def test_without_strata_it_is_the_clustered_error_but_for_the_count(simulated):
    survey = svycoxph("Surv(t) ~ x", simulated, design="svydesign(~stratum, weights = ~w)")
    clustered = coxph("Surv(t) ~ x", simulated, weights="w", cluster="stratum")
    same(survey.vcov(), clustered.vcov().to_numpy().ravel() * 10 / 9)


@pytest.mark.parametrize(
    ("design", "options", "message"),
    [
        ("my_design", {}, "Write the design out"),
        ("svydesign(~psu, strata = ~stratum, weights = ~w)", {}, "nest = TRUE"),
        ("svydesign(~psu, weights = ~wt)", {}, "no column 'wt'.*Did you mean"),
        ("svydesign(~psu, weights = ~ifelse(x > 0, w, NA))", {}, "is missing in"),
        ("svydesign(~psu, weights = ~x)", {}, "negative"),
        ("svydesign(~stratum, fpc = ~w)", {}, "each stratum one number"),
        ("svydesign(~psu, pps = 'brewer')", {}, "`pps`"),
        ("svydesign(~psu, weights = ~system(w))", {}, "system"),
        ("svydesign(~stratum, weights = ~w)", {"subset": "log(x) > 0"}, "missing in some rows"),
        ("svydesign(~stratum, weights = ~w)", {"vcov": "HC1"}, "from the design"),
    ],
)
def test_a_design_that_cannot_be_used(simulated, design, options, message):
    with pytest.raises(InputError, match=message):
        svyglm("t ~ x", simulated, design=design, **options)


def test_psus_that_a_spreadsheet_rounded_are_refused(simulated, tmp_path):
    rounded = [f"2.0{one}E+11" for one in simulated["stratum"]]
    simulated.assign(psu=rounded).to_csv(path := tmp_path / "survey.csv", index=False)
    with pytest.raises(InputError, match="rounded as a number"):
        svyglm("t ~ x", path, design="svydesign(~psu, weights = ~w)")
