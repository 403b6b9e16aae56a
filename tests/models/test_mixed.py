"""`lmer` and `lme`, against plain R on the data sets of lme4 and nlme."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.core.errors import FitError, InputError
from pacebridge.models import lme, lmer

# R's searches stop early, so each plain call is given a tighter one.
SETUP = """
suppressMessages({library(nlme); library(lmerTest); library(splines)})
tight <- lmerControl("bobyqa", optCtrl = list(rhobeg = 0.05, rhoend = 1e-9), calc.derivs = FALSE)
tighter <- lmeControl(niterEM = 200, msMaxIter = 500, rel.tol = 1e-14, sing.tol = 1e-30, returnObject = TRUE)
holed <- function(d) d[seq_len(nrow(d))^2 %% 7 != 1 | seq_len(nrow(d)) %% 5 == 0, ]
sleep <- transform(holed(sleepstudy), w = 1 + Days %% 3, late = Days > 4, site = as.integer(Subject) %% 4)
sleep$Days[3] <- NA
plain <- function(d) data.frame(lapply(d, function(x) if (is.factor(x)) factor(x, ordered = FALSE) else x))
"""
LMER = [
    ("sleepstudy", "lmer(Reaction ~ Days + (Days | Subject), d)"),
    ("sleepstudy", "lmer(Reaction ~ Days + (Days || Subject), d)"),
    ("sleepstudy", "lmer(Reaction ~ Days + (1 | Subject) + (0 + Days | Subject), d, REML = FALSE)"),
    ("sleepstudy", "lmerTest::lmer(Reaction ~ Days + (Days | Subject), d, subset = Days >= 2)"),
    ("sleepstudy", "lmer(Reaction ~ poly(Days, 2) + (poly(Days, 2) | Subject), d)"),
    ("sleepstudy", "lmer(log(Reaction) ~ ns(Days, 3) + (1 | Subject) + (1 | Days), d)"),
    ("sleep", "lmer(Reaction ~ Days + (Days | Subject), d, weights = w)"),
    ("sleep", "lmer(Reaction ~ Days + offset(3 * w) + (1 | Subject), d, FALSE, offset = Days)"),
    ("sleep", "lmer(scale(Reaction) ~ scale(Days) + (late | Subject), d)"),
    ("sleep", "lmer(Reaction ~ Days + I(2 * Days) + w + (1 | Subject), d)"),
    ("sleep", "lmer(Reaction ~ 0 + late + (0 + Days | Subject), d, na.action = na.exclude)"),
    ("sleep", "lmer(Reaction ~ Days + (Days | Subject) + (1 | Days), d, REML = F, weights = w)"),
    ("Dyestuff", "lmer(Yield ~ 1 + (1 | Batch), d)"),
    ("Dyestuff", "lmer(Yield ~ 1 | Batch, d, REML = FALSE)"),
    ("Dyestuff2", "lmer(Yield ~ (1 | Batch), d)"),
    ("Penicillin", "lmer(diameter ~ (1 | plate) + (1 | sample), d)"),
    ("holed(Penicillin)", "lmer(diameter ~ (1 | sample) + (1 | plate), d, REML = FALSE)"),
    ("Pastes", "lmer(strength ~ (1 | batch/cask), d)"),
    ("holed(Pastes)", "lmer(strength ~ (1 | batch) + (1 | sample), d, REML = FALSE)"),
    ("cake", "lmer(angle ~ recipe * temperature + (1 | recipe:replicate), d, REML = FALSE)"),
    ("cake", "lmer(angle ~ recipe + temp + (1 | replicate/recipe), d, contrasts = list(recipe = contr.sum))"),
    ("plain(Orthodont)", "lmer(distance ~ age * Sex + (age | Subject), d)"),
    ("plain(Machines)", "lmer(score ~ Machine + (0 + Machine | Worker), d)"),
    ("plain(Oats)", "lmer(yield ~ nitro + Variety + (1 | Block/Variety), d)"),
    ("plain(Oats)", "lmer(yield ~ nitro + (1 | Block:Variety) + (nitro | Block), d)"),
    ("plain(Oxide)", "lmer(Thickness ~ 1 + (1 | Source/Lot/Wafer), d)"),
    ("plain(Pixel)", "lmer(pixel ~ day + I(day^2) + (day | Dog) + (1 | Dog:Side), d)"),
    ("plain(ChickWeight)", "lmer(weight ~ Time * Diet + (Time | Chick) + (as.numeric(Diet) || Time), d)"),
    ("carrots", "lmer(Preference ~ sens2 + Homesize + (1 + sens2 | Consumer) + (sens1 | Income), d)"),
    ("ham", "lmer(Informed.liking ~ Gender + Information * Product + (1 | Consumer) + (1 | Consumer:Product), d)"),
]  # fmt: skip
LME = [
    ("Orthodont", "lme(distance ~ age + Sex, data = d, random = ~ 1 | Subject)"),
    ("Orthodont", 'nlme::lme(distance ~ age * Sex, d, ~ age | Subject, method = "ML")'),
    ("Rail", "lme(travel ~ 1, d, ~ 1 | Rail)"),
    ("ergoStool", "lme(effort ~ Type - 1, d, list(Subject = ~ 1))"),
    ("Oats", "lme(yield ~ ordered(nitro) * Variety, d, ~ 1 | Block/Variety)"),
    ("Pixel", "lme(pixel ~ day + I(day^2), d, list(Dog = ~ day, Side = ~ 1))"),
    ("sleep", "lme(Reaction ~ scale(Days) + site, d, ~ 1 | Subject, subset = w < 3, na.action = na.omit)"),
]  # fmt: skip
OF_LMER = {
    "term": "names(fixef(fit, add.dropped = TRUE))",
    "estimate": "fixef(fit, add.dropped = TRUE)",
    "std_error": "sqrt(diag(as.matrix(vcov(fit))))[names(fixef(fit, add.dropped = TRUE))]",
    "df": "coef(summary(fit))[, 'df']",
    "variances": "as.data.frame(VarCorr(fit))$vcov",
    "singular": "isSingular(fit)",
    "criteria": "c(logLik(fit), AIC(fit), BIC(fit))",
}
OF_LME = {
    "term": "names(fixef(fit))",
    "estimate": "fixef(fit)",
    "std_error": "coef(summary(fit))[, 'Std.Error']",
    "df": "coef(summary(fit))[, 'DF']",
    "criteria": OF_LMER["criteria"],
}
NEW = "data.frame(Days = c(1, 12, 4), Subject = c('309', '372', 'new'), w = 1, late = TRUE)"
AFTER_LMER = {
    "fitted": "fitted(fit)",
    "residuals": "residuals(fit)",
    "pearson": "residuals(fit, 'pearson')",
    "ranef": "as.data.frame(ranef(fit))$condval",
    "levels": "as.character(as.data.frame(ranef(fit))$grp)",
    "correlation": "as.data.frame(VarCorr(fit))$sdcor[3]",
    "predicted": f"predict(fit, {NEW}, allow.new.levels = TRUE)",
    "population": f"predict(fit, {NEW}, re.form = NA)",
    "partial": "predict(fit, na.omit(d), re.form = ~ (1 | Days))",
    "contrast": "contest1D(fit, c(1, 4))[1:3]",
    "anova": "anova(fit, lmer(Reaction ~ Days - Days + (1 | Subject), d, weights = w, control = tight))",
}
PROFILED = {
    "confint": "confint(fit, 'beta_', level = 0.9, quiet = TRUE)",
}
AFTER_LME = {
    "fitted": "fitted(fit)",
    "pearson": "residuals(fit, type = 'pearson')",
    "outer": "predict(fit, d[1:9, ], level = 1)",
    "anova": "anova(lme(pixel ~ day + I(day^2), d, ~ 1 | Dog, control = tighter), fit)[2, c('L.Ratio', 'p-value')]",
}


CROSSED = "lmer(Reaction ~ Days + (Days | Subject) + (1 | Days), d, weights = w)"
CASES = [
    *((d, call, OF_LMER) for d, call in LMER),
    ("sleep", CROSSED, AFTER_LMER),
    ("sleep", "lmer(Reaction ~ Days + (1 | Subject), d)", OF_LMER | PROFILED),
    *((d, call, OF_LME | (AFTER_LME if d == "Pixel" else {})) for d, call in LME),
]


@pytest.fixture(scope="module")
def answers(plain_r):
    tightened = [
        (d, f"{call[:-1]}, control = {'tight' if 'lmer' in call else 'tighter'})", asked)
        for d, call, asked in CASES
    ]
    found = plain_r(tightened, SETUP, {})
    for answer, (_, call, _) in zip(found, CASES, strict=True):
        answer.call = call
    return found


@pytest.fixture
def of_lmer(answers):
    return answers[: -len(LME)]


@pytest.fixture
def of_lme(answers):
    return answers[-len(LME) :]


def same(ours, theirs, limit=1e-4):
    ours = np.asarray(ours, float).ravel("F")
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=limit * np.nanmax(np.abs(theirs)))


def check(answer):
    fit = answer.check(answer.ours(verify=True), 1e-4)
    np.testing.assert_allclose(fit.table["df"].dropna(), answer["df"], rtol=1e-3)
    same([fit.summary["log_likelihood"], fit.aic, fit.bic], answer["criteria"], 1e-8)
    return fit


@pytest.mark.r
@pytest.mark.parametrize("number", range(len(LMER)))
def test_lmer_gives_plain_r_and_verifies(of_lmer, number):
    answer = of_lmer[number]
    fit = check(answer)
    same(fit["variances"]["covariance"], answer["variances"])
    assert ("singular" in fit.flags) == bool(answer["singular"].item())


@pytest.mark.r
@pytest.mark.parametrize("number", range(len(LME)))
def test_lme_gives_plain_r_and_verifies(of_lme, number):
    check(of_lme[number])


def table_of(fit):
    return fit.live.model.frame.scope.table


@pytest.mark.r
def test_what_follows_lmer_is_as_in_r(of_lmer, tmp_path):
    answer = of_lmer[-2]
    fit = answer.ours()
    assert list(np.flatnonzero(fit.fitted().isna())) == [2]
    same(fit.fitted().dropna(), answer["fitted"], 1e-6)
    same(fit.residuals().dropna(), answer["residuals"], 1e-5)
    same(fit.residuals("pearson").dropna(), answer["pearson"], 1e-5)
    same(fit.ranef()["estimate"], answer["ranef"])
    assert list(fit.ranef()["level"]) == answer.values["levels"]
    same(fit.VarCorr()["correlation"].dropna(), answer["correlation"])
    new = pd.DataFrame({"Days": [1, 12, 4], "Subject": ["309", "372", "new"]})
    same(fit.predict(new, allow_new_levels=True), answer["predicted"], 1e-6)
    same(fit.predict(new[["Days"]], re_form="NA"), answer["population"], 1e-6)
    same(fit.predict(re_form="~ (1 | Days)").dropna(), answer["partial"], 1e-6)
    with pytest.raises(InputError, match="allow_new_levels"):
        fit.predict(new)
    contrast = fit.contrast({"(Intercept)": 1, "Days": 4})[["estimate", "std_error", "df"]]
    np.testing.assert_allclose(contrast.iloc[0], answer["contrast"], rtol=1e-4)
    smaller = lmer("Reaction ~ (1 | Subject)", table_of(fit), weights="w", subset="!is.na(Days)")
    columns = ["parameters", "aic", "bic", "log_likelihood", "statistic", "df", "p_value"]
    theirs = np.delete(answer["anova"].reshape(-1, 2).T, 4, axis=1)
    np.testing.assert_allclose(fit.anova(smaller)[columns], theirs, rtol=1e-5)
    with pytest.raises(InputError, match="only if the fixed effects are the same"):
        fit.anova(smaller, refit=False)
    assert repr(pacebridge.load(fit.save(tmp_path / "fit"))) == repr(fit)

    answer = of_lmer[-1]
    limits = answer.ours().confint(0.9).drop(columns="term").to_numpy()
    assert np.abs((limits.T - answer["confint"].reshape(2, 2)) / answer["std_error"]).max() < 1e-4


@pytest.mark.r
def test_what_follows_lme_is_as_in_r(of_lme):
    answer = of_lme[5]
    fit = answer.ours()
    same(fit.fitted(), answer["fitted"], 1e-6)
    same(fit.residuals("pearson"), answer["pearson"])
    same(fit.predict(table_of(fit)[:9], level=1), answer["outer"], 1e-6)
    smaller = lme("pixel ~ day + I(day^2)", table_of(fit), random="~ 1 | Dog")
    found = smaller.anova(fit).iloc[1][["statistic", "p_value"]]
    np.testing.assert_allclose(found.to_numpy(float), answer["anova"], rtol=1e-5)


def cohort(people=40, seed=1):
    """Simulated, with unequal follow-up, families and plates."""
    random = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), random.integers(1, 7, people))
    family = np.sort(random.integers(people // 3, size=people))[person]
    time, plate = random.uniform(0, 4, len(person)), random.integers(people // 4, size=len(person))
    level, slope, of_family, of_plate = random.normal(size=(4, people))
    y = level[person] + (1 + slope[person] / 2) * time + of_family[family] + of_plate[plate] / 2
    columns = {"id": person, "family": family, "time": time, "plate": plate, "arm": person % 2}
    return pd.DataFrame({**columns, "y": y + random.normal(size=len(y))})


@pytest.mark.r("clubSandwich")
def test_cr2_is_clubsandwichs(r_code):
    table = cohort()
    theirs = r_code(
        """fit <- lme4::lmer(y ~ time * arm + (time | id), table, control = lme4::lmerControl("bobyqa"))
        c(unlist(clubSandwich::coef_test(fit, "CR2")[c("SE", "df_Satt")]),
          unlist(clubSandwich::linear_contrast(fit, "CR2", rbind(c(0, 0, 1, 2)))[c("SE", "df")]))""",
        table=table,
    )
    formula = "y ~ time * arm + (time | id)"
    fit = lmer(formula, table, vcov="CR2", cluster="id")
    contrast = fit.contrast({"arm": 1, "time:arm": 2})
    ours = [one[column] for one in (fit.table, contrast) for column in ("std_error", "df")]
    np.testing.assert_allclose(np.concatenate(ours), theirs, rtol=1e-4)
    pd.testing.assert_frame_equal(lmer(formula, table).coeftest("CR2"), fit.table)
    holed = table.assign(y=table["y"].mask(table.index == 4))
    lmer("y ~ time + (1 | family/id)", holed, vcov="CR2", cluster="family", verify=True)


def test_balanced_groups_give_the_analysis_of_variance():
    # Mean squares of 18 between and 2 within, so the variances are 8 and 2, on 2 df between.
    table = pd.DataFrame({"id": list("aabbcc"), "y": [1, 3, 4, 6, 7, 9]})
    control = 'lmerControl("bobyqa", optCtrl = list(maxfun = 2e5))'
    fit = pacebridge.fit(f"lme4::lmer(y ~ (1 | id), control = {control})", table)
    assert list(fit["variances"]["covariance"]) == pytest.approx([8, 2])
    assert list(fit.table.loc[0, ["estimate", "std_error", "df"]]) == pytest.approx([5, 3**0.5, 2])
    assert list(fit["ranef"]["estimate"]) == pytest.approx([-8 / 3, 0, 8 / 3])
    assert fit.provenance["diagnostics"]["optimiser"]["decrement"] < 1e-10


def test_units_and_origins_change_nothing():
    table, formula = cohort(), "y ~ time + (time | id) + (1 | plate)"
    moved = table.assign(time=2000 * 365 + 365 * table["time"], y=1e6 + table["y"] / 100)
    first, second = (lmer(formula, one).table.loc[1, ["statistic", "df"]] for one in (table, moved))
    np.testing.assert_allclose(first.to_numpy(float), second.to_numpy(float), rtol=1e-5)


def test_a_variance_that_the_data_cannot_show_is_noted():
    fit = lmer("y ~ time + factor(plate) + (1 | id) + (1 | plate)", cohort())
    assert [one.kind for one in fit.notes].count("caution") == 1
    same(
        fit.table["std_error"][1],
        lmer("y ~ time + factor(plate) + (1 | id)", cohort()).table["std_error"][1],
    )


def test_an_outcome_that_is_copied_within_people_has_no_fit():
    with pytest.raises(FitError, match="leave no residual"):
        lmer("sqrt(id) ~ time + (1 | id)", cohort())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("lmer(y ~ time)", "needs a random term"),
        ("lmer(y ~ (1 | y))", "some level with several rows"),
        ("lmer(y ~ (1 | id), subset = id == 1)", "id has 1 level in"),
        ("lmer(y ~ (poly(time, 4) | id))", "check.nobs.vs.nRE"),
        ("lmer(y ~ time:(1 | id))", "is added to the others"),
        ("lmer(y ~ (1 | id + plate))", "cannot be a grouping factor"),
        ("lmer(y ~ (1 | id), weights = arm)", "no weight can be zero"),
        ("lmer(y ~ (1 | id), family = binomial)", "`family` of lmer"),
        ("lmer(y ~ (1 | id), control = lmerControl(autoscale = TRUE))", "`autoscale`"),
        ("lme(y ~ time, random = ~ 1 | id, correlation = corAR1())", "`correlation` of lme"),
        ("lme(y ~ time, random = list(id = pdDiag(~ time)))", "is not supported. Give ~ 1"),
        ("lme(y ~ time + I(-time), random = ~ 1 | id)", "aliased"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        pacebridge.fit(call, cohort())


def test_cr2_refuses_effects_that_cross_clusters():
    with pytest.raises(InputError, match="each level of plate"):
        lmer("y ~ (1 | id) + (1 | plate)", cohort(), vcov="CR2", cluster="id")
