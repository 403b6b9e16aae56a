"""The curves and the tests of trend, against R's own functions and exact data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

import pacebridge
from pacebridge.epm.trends import best_curve, fit_trends
from pacebridge.numerics.mann_kendall import kendall_s, mann_kendall

AGES = np.linspace(1, 90, 40)


@pytest.mark.parametrize(
    ("trend", "values", "coefficients"),
    [
        ("linear", 3 + 2 * AGES, [3, 2, np.nan]),
        ("quadratic", 3 + 2 * AGES - 0.01 * AGES**2, [3, 2, -0.01]),
        ("logarithmic", 3 + 2 * np.log(AGES), [3, 2, np.nan]),
        ("shifted_logarithmic", 3 + 2 * np.log(AGES - 0.7), [3, 2, -0.7]),
        ("shifted_logarithmic", 3 + 2 * np.log(AGES + 40), [3, 2, 40]),
        ("exponential", 3 - 2 * np.exp(-0.05 * AGES), [3, -2, -0.05]),
        ("exponential", 3 + 2 * np.exp(0.03 * AGES), [3, 2, 0.03]),
    ],
)
def test_an_exact_curve_is_named_and_recovered(trend, values, coefficients):
    name, *found = best_curve(fit_trends(AGES, values))
    assert name == trend
    assert found == approx(coefficients, rel=1e-8, nan_ok=True)


def test_the_simpler_trend_wins_within_two_units_of_aic():
    trends = fit_trends(AGES, AGES + (-1) ** np.arange(40) + 4.5e-4 * (AGES - 45.5) ** 2)
    aic = trends.set_index("trend")["aic"]
    assert 0 < aic["linear"] - aic.min() < 2
    assert best_curve(trends).trend == "linear"


def test_two_distinct_ages_allow_only_two_parameters():
    trends = fit_trends(np.repeat([20.0, 70.0], 3), np.array([19.0, 20, 22, 68, 70, 73]))
    assert trends.dropna(subset="aic")["trend"].tolist() == ["linear", "logarithmic"]


@pytest.mark.r
def test_trends_and_tests_are_those_of_lm_nls_anova_and_cor_test(fit, r_code):
    cohort = pacebridge.simulate_epm(80, 60, age_noise=3)
    sheet = cohort.samples.assign(age=cohort.samples["age"] // 5 * 5 + 5)
    result = fit(cohort.betas, sheet, as_published=True)
    r = r_code(
        """
        fits <- list(
          lm(e ~ t), lm(e ~ t + I(t^2)), lm(e ~ log(t)),
          nls(e ~ cbind(1, log(t + c)), start = list(c = 10), algorithm = "plinear"),
          nls(e ~ cbind(1, exp(c * t)), start = list(c = -0.02), algorithm = "plinear")
        )
        kendall <- cor.test(~ t + I(t / e), subset = e > 0, alternative = "greater",
                            method = "kendall", exact = FALSE, continuity = TRUE)
        f <- anova(fits[[1]], fits[[2]])
        list(aic = sapply(fits, AIC), adjusted = sapply(fits[1:3], \\(m) summary(m)$adj.r.squared),
             statistic = unname(c(kendall$statistic, f$F[2])), p = c(kendall$p.value, f[2, 6]),
             residuals = c(residuals(fits[[best]])))
        """,
        t=result.table["age"],
        e=result.table["epigenetic_age"],
        best=int(result["trends"]["best"].argmax()) + 1,
    )
    assert result["trends"]["aic"].tolist() == approx(r["aic"].tolist(), abs=1e-6)
    assert result["trends"]["adjusted_r_squared"][:3].tolist() == approx(r["adjusted"].tolist())
    assert result["tests"]["statistic"][2:].tolist() == approx(r["statistic"].tolist())
    assert result["tests"]["p_value"][2:].tolist() == approx(r["p"].tolist(), rel=1e-6, abs=0)
    assert result.table["acceleration"].tolist() == approx(r["residuals"].tolist(), abs=1e-3)


@pytest.mark.r
def test_the_default_tests_are_those_of_plain_r_on_the_held_out_ages(fit, r_code):
    cohort = pacebridge.simulate_epm(50, 40, trend=0.8, age_noise=6)
    result = fit(cohort.betas, cohort.samples, sites=20)
    r = r_code(
        """
        curve <- lm(e ~ t + I(t^2))
        young <- rank(t) <= 10
        pace <- (e - mean(e[young])) / (t - mean(t[young]))
        z <- function(y, used) cor.test(t[used], y[used], method = "kendall", exact = FALSE,
                                        continuity = TRUE)$statistic
        f <- anova(lm(e ~ t), curve)$F[2]
        list(ours = unname(c(z(-pace, !young), f)), papers = unname(c(z(t / e, e > 0), f)))
        """,
        t=result.table["age"],
        e=result.table["cv_age"],
    )
    assert result["tests"]["statistic"][2:4].tolist() == approx(r["ours"].tolist())
    assert result["tests"]["classical_statistic"][2:4].tolist() == approx(r["papers"].tolist())


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=3, max_size=6))
def test_mann_kendall_with_ties_matches_a_count_over_all_orders(points):
    from itertools import permutations

    x, y = np.array(points, dtype=float).T
    orders = np.array(list(permutations(y)))
    signs = np.sign(x[:, None] - x) * np.sign(orders[:, :, None] - orders[:, None, :])
    every_s = signs.sum(axis=(1, 2)) / 2
    assert mann_kendall(x, y) == approx((every_s[0], every_s.var()), abs=1e-9)
    assert kendall_s(x, orders).tolist() == every_s.tolist()
