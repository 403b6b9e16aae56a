"""`lm` and every feature of formulas, against plain R on R's own data sets."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.models import lm

pytestmark = pytest.mark.r

CALLS = [
    ("PlantGrowth", "lm(weight ~ group, data = d)"),
    ("PlantGrowth", "lm(weight ~ group - 1, d)"),
    ("LifeCycleSavings", "lm(sr ~ ., data = d)"),
    ("swiss", "stats::lm(Fertility ~ . - Examination, data = d)"),
    ("swiss", "lm(Fertility ~ .^2, data = d)"),
    ("longley", "lm(Employed ~ ., data = d)"),
    ("stackloss", "m <- lm(stack.loss ~ Air.Flow + Water.Temp + Acid.Conc., data = d, subset = -21)"),
    ("cars", "lm(log(dist) ~ log(speed), data = d)"),
    ("cars", "lm(dist ~ poly(speed, 3), data = d)"),
    ("cars", "lm(dist ~ poly(speed, degree = 2, raw = TRUE), data = d)"),
    ("cars", "lm(dist ~ 0 + speed + I(speed^2), data = d, weights = 1/speed)"),
    ("cars", "lm(d$dist ~ d$speed)"),
    ("women", "lm(weight ~ bs(height, df = 5), data = d)"),
    ("women", "lm(weight ~ splines::ns(height, df = 5), data = d)"),
    ("women", "lm(weight ~ ns(height, knots = c(62, 66), Boundary.knots = c(60, 70)), d)"),
    ("women", "lm(weight ~ bs(height, degree = 1, knots = 65), d)"),
    ("mtcars", "lm(mpg ~ ns(gear, 3) + ns(wt, 1), d)"),
    ("warpbreaks", "lm(breaks ~ wool * tension, data = d)"),
    ("warpbreaks", "lm(breaks ~ wool / tension, data = d)"),
    ("warpbreaks", "lm(breaks ~ tension %in% wool, data = d)"),
    ("warpbreaks", 'lm(breaks ~ wool + relevel(tension, ref = "M"), data = d)'),
    ("warpbreaks", 'lm(breaks ~ wool * tension, d, contrasts = list(tension = "contr.helmert", wool = contr.sum))'),
    ("warpbreaks", 'lm(sqrt(breaks) ~ tension, d, tension != "L")'),
    ("npk", "lm(yield ~ block + N * P * K, data = d)"),
    ("npk", "lm(yield ~ (N + P + K)^2, data = d)"),
    ("ToothGrowth", "lm(len ~ supp * ordered(dose), data = d)"),
    ("ToothGrowth", 'lm(len ~ factor(dose, levels = c(2, 1, 0.5), labels = c("hi", "mid", "lo")), d)'),
    ("esoph", "lm(ncases ~ agegp + tobgp * alcgp, data = d)"),
    ("airquality", "lm(scale(Ozone) ~ scale(Temp) + as.factor(Month), data = d, subset = Day > 3 & Month < 9)"),
    ("airquality", "lm(scale(Ozone) ~ scale(Temp, scale = FALSE), data = subset(d, Month %in% c(6, 7)))"),
    ("airquality", "lm(log1p(Ozone) ~ is.na(Solar.R) + cut(Temp, 4) + log2(Wind), d, na.action = na.exclude)"),
    ("airquality", "lm(Wind ~ cut(Temp, quantile(Temp), include.lowest = TRUE) + abs(Day - 15), d)"),
    ("airquality", "lm(Wind ~ cut(Temp, c(-Inf, 70, 80, Inf), right = FALSE) + I(Ozone > 40 | Day < 9), d)"),
    ("airquality", 'lm(Wind ~ ifelse(Temp > 80, "hot", "mild") * I((Day - mean(Day))/sd(Day)), d)'),
    ("iris", "lm(Sepal.Length ~ Species:Petal.Length + log10(Sepal.Width), data = d)"),
    ("iris", "lm(Sepal.Length ~ as.numeric(Species) + exp(-Petal.Width) + I(!(Sepal.Width > 3)), d)"),
    ("mtcars", "lm(mpg ~ wt + offset(-0.02 * hp), data = d, weights = carb - 1)"),
    ("mtcars", "lm(mpg ~ wt + I(2 * wt) + factor(cyl):factor(gear), data = d, offset = qsec)"),
    ("MASS::whiteside", "lm(Gas ~ Insul/Temp - 1, data = d)"),
    ("MASS::anorexia", "lm(Postwt ~ Prewt + Treat + offset(Prewt), data = d)"),
    ("transform(cars, day = as.Date('2020-01-01') + speed^2)", "lm(dist ~ day, d)"),
    ("setNames(cars, c('TNF-α (pg/ml)', 'if'))", "lm(`if` ~ `TNF-α (pg/ml)` + I(`TNF-α (pg/ml)` >= 1e1), d)"),
    ("transform(mtcars, site = as.character(carb * 5))", "lm(mpg ~ site, d)"),
    ("within(warpbreaks, contrasts(tension) <- contr.sum(3))", "lm(breaks ~ tension * wool, d)"),
]  # fmt: skip
NEW = "transform(d[c(3, 9, 20), ], wt = c(0.5, 3, 7))"
AFTER = {
    "predicted": f"predict(fit, {NEW}, interval = 'prediction', level = 0.9)",
    "se_fit": "predict(fit, se.fit = TRUE)$se.fit",
    "pearson": "residuals(fit, 'pearson')",
    "residuals": "residuals(fit)",
    "confint": "confint(fit, level = 0.8)",
    "vcov": "vcov(fit)",
    "anova": "anova(fit)[, c(1, 2, 4, 5)]",
    "nested": "anova(update(fit, . ~ 1), update(fit, . ~ . - factor(cyl)), fit)",
    "aic": "c(AIC(fit), BIC(fit))",
    "difference": "coef(summary(update(fit, data = transform(d, cyl = (cyl + 2) %% 8))))[8, ]",
}
SMOOTH = "ns(wt, 3) + poly(hp, 2) + scale(qsec)"


@pytest.fixture(scope="module")
def answers(plain_r):
    after = ("mtcars", f"lm(mpg ~ {SMOOTH} + factor(cyl), d, weights = gear)", AFTER)
    return plain_r([*CALLS, after], "library(splines)")


@pytest.mark.parametrize("number", range(len(CALLS)))
def test_a_call_gives_plain_r_and_verifies(answers, number):
    answers[number].check(answers[number].ours(verify=True))


def same(ours, theirs):
    np.testing.assert_allclose(np.asarray(ours, float).ravel("F"), theirs, rtol=1e-9, atol=1e-12)


def test_what_follows_a_fit_is_as_in_r(answers, tmp_path):
    answer = answers[-1]
    fit, cars = answer.check(), answer.ours().live.model.frame.scope.table
    new = cars.iloc[[2, 8, 19]].assign(wt=[0.5, 3, 7])
    predicted = fit.predict(new, interval="prediction", level=0.9)
    same(predicted[["fit", "lwr", "upr"]], answer["predicted"])
    assert list(predicted.index) == [2, 8, 19]
    same(fit.predict(se_fit=True)["se_fit"], answer["se_fit"])
    same(fit.residuals("pearson"), answer["pearson"])
    same(fit.residuals(), answer["residuals"])
    same(fit.anova().drop(columns="term"), answer["anova"])
    smaller = [lm(f"mpg ~ {terms}", cars, weights="gear") for terms in ("1", SMOOTH)]
    same(smaller[0].anova(smaller[1], fit), answer["nested"])

    for one in (fit, pacebridge.load(fit.save(tmp_path / "fit"))):
        same(one.predict(new), answer["predicted"][:3])
        same(one.confint(0.8).drop(columns="term"), answer["confint"])
        same(one.vcov(), answer["vcov"])
        same([one.aic, one.bic], answer["aic"])
        contrast = one.contrast({"factor(cyl)8": 1, "factor(cyl)6": -1})
        same(contrast[["estimate", "std_error", "statistic", "p_value"]], answer["difference"])
        assert repr(one) == repr(fit)


def test_residuals_line_up_with_the_rows_of_the_table():
    table = pd.DataFrame({"y": [1, 3, np.nan, 4, 9], "x": [0, 1, 2, 2, 7]}, index=list("vwxyz"))
    residuals = lm("y ~ x", table, subset="x < 7").residuals()
    expected = pd.Series([-1 / 6, 1 / 3, np.nan, -1 / 6, np.nan], table.index)
    pd.testing.assert_series_equal(residuals, expected)
