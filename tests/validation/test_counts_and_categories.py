"""The poisson and multinomial stages, on two groups, where the answers are in closed form."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, chi2

import pacebridge
from pacebridge import InputError
from tests.validation.cohorts import LOG_RATIO, cohort

COUNTS = pd.DataFrame({"x": [0, 0, 1, 1], "count": [1, 3, 2, 10], "years": [2, 2, 3, 3]})
PER_UNIT = {"scores": "x", "standardise": False}


def test_rate_ratio_worked_by_hand(engine):
    """4 events in 4 years against 12 in 6, with residuals of ±1 and ±4."""
    result = pacebridge.poisson(
        COUNTS, outcome="count", offset="log(years)", as_published=True, engine=engine, **PER_UNIT
    )
    effect = result.table.iloc[0]
    assert effect["rate_ratio"] == pytest.approx(2)
    assert effect["std_error"] == pytest.approx(np.sqrt(1 / 4 + 1 / 12))
    assert effect["robust_std_error"] == pytest.approx(np.sqrt(2 / 4**2 + 32 / 12**2))
    assert result["models"]["dispersion"][0] == pytest.approx((2 / 2 + 32 / 6) / 2)

    # The profile likelihood is the binomial one of how the 16 events divide.
    for limit in effect[["ratio_low", "ratio_high"]]:
        fall = binom.logpmf(12, 16, 0.75) - binom.logpmf(12, 16, 6 * limit / (6 * limit + 4))
        assert 2 * fall == pytest.approx(
            chi2.ppf(0.95, 1), abs=1e-8 if engine == "native" else 1e-3
        )


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"count": [1, 2.5, 0, 1]}, {}, "row 2, column 'count': '2.5' is not a count"),
        ({"count": [1, 2, -9, 1]}, {}, "row 3, column 'count': '-9' is not a count"),
        ({"years": [0, 1, 1, 1]}, {"offset": "log(years)"}, "above zero"),
        ({"years": list("abab")}, {"offset": "years"}, "--offset"),
        ({}, {"offset": "years*x"}, "--offset"),
        ({}, {"offset": "x"}, "--offset"),
        ({}, {"baseline": ["years", "x"]}, "one --baseline for each"),
    ],
)
def test_counts_that_cannot_be_used(engine, changes, options, message):
    with pytest.raises(InputError, match=message):
        pacebridge.poisson(
            COUNTS.assign(**changes), outcome="count", engine=engine, **PER_UNIT | options
        )


def test_relative_risk_ratios_worked_by_hand(engine):
    """In a table of counts, each is a ratio of odds, with Woolf's standard error."""
    cells = {(0, "well"): 8, (0, "frail"): 4, (0, "ill"): 2}
    cells |= {(1, "well"): 5, (1, "frail"): 5, (1, "ill"): 10}
    table = pd.DataFrame([c for c, n in cells.items() for _ in range(n)], columns=["x", "status"])
    effects = pacebridge.multinomial(
        table, outcome="status", reference="status=well", engine=engine, **PER_UNIT
    ).table
    assert effects[["level", "reference", "events"]].to_numpy().tolist() == [
        ["frail", "well", 9],
        ["ill", "well", 12],
    ]
    np.testing.assert_allclose(effects["relative_risk_ratio"], [2, 8], 1e-6)
    woolf = np.sqrt(1 / 8 + 1 / 5 + np.array([1 / 4 + 1 / 5, 1 / 2 + 1 / 10]))
    np.testing.assert_allclose(effects["std_error"], woolf, 1e-6)


def test_classical_errors_that_mislead_get_a_note(engine):
    table = pd.concat([COUNTS.assign(count=[0, 20, 1, 40])] * 5)
    result = pacebridge.poisson(
        table, outcome="count", as_published=True, engine=engine, **PER_UNIT
    )
    assert "do not rely on the interval" in result.notes[0]


def test_a_measurement_is_not_taken_for_categories():
    with pytest.raises(InputError, match="too many for categories"):
        pacebridge.multinomial(cohort(100, seed=1), scores="pace", outcome="bmi")


def test_both_recover_a_simulated_effect():
    table, options = cohort(20_000, seed=2), {"scores": "pace", "age": "age"}
    rates = pacebridge.poisson(table, outcome="count", **options)
    assert rates.table["estimate"][0] == pytest.approx(LOG_RATIO, abs=0.02)
    assert rates["models"]["dispersion"][0] == pytest.approx(1, abs=0.04)
    risks = pacebridge.multinomial(table, outcome="status", reference="status=healthy", **options)
    np.testing.assert_allclose(risks.table["estimate"], [0, LOG_RATIO], atol=0.05)


def test_robust_errors_worked_by_hand(engine):
    """Each row is half its group, so HC2 doubles the squared residuals. The groups have 1/4 and
    1/12 of the variance, on one degree of freedom each, which Welch's formula combines."""
    result = pacebridge.poisson(COUNTS, outcome="count", engine=engine, **PER_UNIT)
    effect = result.table.iloc[0]
    assert effect["std_error"] == pytest.approx(np.sqrt(4 / 4**2 + 64 / 12**2))
    assert effect["df"] == pytest.approx((1 / 4 + 1 / 12) ** 2 / (1 / 4**2 + 1 / 12**2))
    assert effect["classical_std_error"] == pytest.approx(np.sqrt(1 / 4 + 1 / 12))
    assert "1.4 times the classical one" in result.notes[0]


@pytest.mark.parametrize(("published", "prefix"), [(False, ""), (True, "robust_")])
def test_a_sandwich_of_no_residuals_is_a_gap(engine, published, prefix):
    options = {"outcome": "count", "as_published": published, "engine": engine} | PER_UNIT
    effect = pacebridge.poisson(COUNTS[1:3], **options).table
    assert effect["rate_ratio"][0] == pytest.approx(2 / 3)
    assert effect[[f"{prefix}std_error", f"{prefix}p_value"]].isna().all(axis=None)
