"""`compare` passes a right model and fails a wrong one, in each form that R users save."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError, compare
from pacebridge.rbridge.calls import call_r

pytestmark = pytest.mark.r

RIGHT = {
    "cox": "coxph(Surv(years, died) ~ scale(x) + sex + z, d)",
    "clustered": "coxph(Surv(years, died) ~ x + z + twice, d, cluster = family)",
    "lm": "lm(y ~ z + twice + x + sex, d, weights = w)",
    "logistic": "glm(died ~ x + sex, binomial, d)",
    "poisson": "glm(count ~ scale(x) + sex, poisson, d)",
    "quasi": "glm(count ~ scale(x) + sex, quasipoisson, d)",
    "lmer": "lmer(y ~ x + z + (z | family), d)",
    "lme4": "lme4::lmer(y ~ x + z + (1 | family), d, REML = FALSE, weights = w)",
}
WRONG = {  # each with the right one that it is mistaken for
    "breslow": ("cox", "coxph(Surv(years, died) ~ scale(x) + sex + z, d, ties = 'breslow')"),
    "per_unit": ("cox", "coxph(Surv(years, died) ~ x + sex + z, d)"),
    "covariate": ("cox", "coxph(Surv(years, died) ~ scale(x) + sex + w, d)"),
    "naive": ("clustered", "coxph(Surv(years, died) ~ x + z + twice, d)"),
    "unweighted": ("lm", "lm(y ~ z + twice + x + sex, d)"),
    "probit": ("logistic", "glm(died ~ x + sex, binomial('probit'), d)"),
    "fewer_rows": ("poisson", "glm(count ~ scale(x) + sex, poisson, d[-(1:30), ])"),
    "by_ml": ("lmer", "lmer(y ~ x + z + (z | family), d, REML = FALSE)"),
    "no_slope": ("lmer", "lmer(y ~ x + z + (1 | family), d)"),
}


@pytest.fixture(scope="module")
def cohort():
    """Simulated, with follow-up in whole years, so that many deaths tie."""
    random, family = np.random.default_rng(4), np.arange(300) // 10
    x, z = random.normal(0, 2, 300), random.normal(size=300)
    level, slope = random.normal(size=(2, 30))[:, family]
    time = random.exponential(6 * np.exp(-0.25 * x - 0.3 * z + 0.5 * level))
    columns = {"family": family, "x": x, "z": z, "twice": 2 * z, "w": random.uniform(0.2, 3, 300)}
    return pd.DataFrame(columns).assign(
        sex=random.choice(["f", "m"], 300),
        years=np.ceil(time.clip(max=8)),
        died=(time < 8) * 1.0,
        count=random.poisson(np.exp(0.2 * x + 0.3 * level)),
        y=0.3 * x + level + slope * z + random.normal(size=300),
    )


@pytest.fixture(scope="module")
def saved(cohort, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    calls = RIGHT | {name: call for name, (_, call) in WRONG.items()}
    calls["doubled"] = RIGHT["lme4"].replace("= w", "= 2 * w")
    arguments = {"d": cohort, "calls": calls, "folder": str(folder)}
    call_r(Path(__file__).with_name("saved_fits.R"), "save_all", arguments)
    return folder


@pytest.fixture(scope="module")
def ours(cohort):
    """Each model from `fit` and, where there is one, from a stage."""
    found = {name: [pacebridge.fit(call, cohort)] for name, call in RIGHT.items()}
    survival = {"scores": "x", "time": "years", "event": "died"}
    found["cox"].append(pacebridge.cox(cohort, **survival, adjust=["sex", "z"]))
    unit = {"standardise": False, "as_published": True}
    found["clustered"].append(
        pacebridge.cox(cohort, **survival, **unit, adjust=["z", "twice"], cluster="family")
    )
    found["poisson"].append(
        pacebridge.poisson(cohort, scores="x", outcome="count", adjust="sex", as_published=True)
    )
    return found


def coefficients(ours, theirs, **options):
    """Quicker than letting `compare` find the table."""
    return compare(ours, theirs, table="coefficients", **options)


def having(comparison, status):
    quantities = comparison.columns["quantity"][comparison.columns["status"] == status]
    return {quantity.removeprefix("coefficients.") for quantity in quantities}


@pytest.mark.parametrize("name", RIGHT)
def test_the_right_fitted_model_agrees(ours, saved, name):
    for result in ours[name]:
        comparison = coefficients(result, saved / f"{name}-fit.rds")
        assert comparison, comparison
        tested = "statistic" if name == "lme4" else "p_value"
        assert {"estimate", "std_error", tested} <= having(comparison, "agrees")


@pytest.mark.parametrize(
    ("file", "agreeing"),
    [
        ("cox-summary.rds", {"estimate", "std_error", "ratio_low"}),
        ("cox-limits.rds", {"hazard_ratio", "ratio_low"}),
        ("lmer-summary.rds", {"estimate", "df", "p_value"}),
        ("clustered-tidy-exp.rds", {"estimate", "std_error", "conf_low"}),
        ("clustered-ratios.rds", {"hazard_ratio"}),
        ("logistic-ratios.rds", {"estimate"}),
        ("logistic-or.csv", {"estimate", "conf_high"}),
        ("lmer-tidy.csv", {"estimate", "std_error"}),
        ("lm-signif.csv", {"estimate", "std_error", "statistic", "p_value"}),
        ("poisson-round.csv", {"estimate", "std_error"}),
        ("cox-journal.csv", {"estimate", "conf_low", "conf_high"}),
    ],
)
def test_the_right_table_agrees(ours, saved, file, agreeing):
    comparison = coefficients(ours[file.partition("-")[0]][-1], saved / file)
    assert comparison, comparison
    assert agreeing <= having(comparison, "agrees")


@pytest.mark.parametrize(
    "file",
    [
        *(f"{name}-fit.rds" for name in WRONG),
        *("breslow-journal.csv", "breslow-round.csv", "per_unit-tidy-exp.rds", "naive-tidy.csv"),
    ],
)
def test_a_wrong_model_differs(ours, saved, file):
    result = ours[WRONG[file.partition("-")[0]][0]][-1]
    assert not coefficients(result, saved / file)


@pytest.mark.parametrize("name", ["lmer", "lme4"])
def test_a_saved_lmer_has_its_variances_and_likelihood_checked(ours, saved, name):
    comparison = compare(ours[name][0], saved / f"{name}-fit.rds")
    assert comparison, comparison
    checked = {"variances.covariance", "variances.sd", "model.sigma", "model.log_likelihood"}
    assert checked <= having(comparison, "agrees")


def test_an_lmer_with_the_same_coefficients_and_other_variances_differs(ours, saved):
    """Doubled weights double the residual variance, and change nothing else."""
    fit, theirs = ours["lme4"][0], saved / "doubled-fit.rds"
    assert coefficients(fit, theirs)
    differing = {"variances.covariance", "variances.sd", "model.sigma"}
    assert having(compare(fit, theirs), "DIFFERS") == differing
    assert having(compare(fit, theirs, table="model"), "DIFFERS") == {"model.sigma"}


@pytest.mark.parametrize(("times", "agrees"), [(1.001, True), (1.005, False)])
def test_variances_may_be_as_far_off_as_r_stops(ours, saved, times, agrees):
    fit = ours["lmer"][0]
    moved = fit["variances"].assign(covariance=fit["variances"]["covariance"] * times)
    result = replace(fit, tables={**fit.tables, "variances": moved})
    assert bool(compare(result, saved / "lmer-fit.rds")) == agrees


def test_coarse_rounding_is_never_agreement(ours, saved, cli, tmp_path):
    finished = cli("compare", ours["cox"][0].save(tmp_path / "ours"), saved / "cox-coarse.csv")
    assert finished.status == 2
    assert "so coarsely" in finished.err


def test_only_a_users_own_script_may_stop_early_or_be_exponentiated(ours):
    result = ours["poisson"][1]
    table = result["coefficients"]
    early = table.assign(std_error=table["std_error"] * (1 + 1e-4))
    assert compare(result, early, table="coefficients")
    ratios = {"coefficients": table.assign(estimate=np.exp(table["estimate"]))}
    assert not coefficients(result, replace(result, tables=ratios))
    assert not compare(
        result, replace(result, tables={"coefficients": early}), table="coefficients"
    )
    assert not compare(
        result, table.assign(std_error=table["std_error"] * 1.002), table="coefficients"
    )


def test_a_rounded_table_says_so_and_its_last_digit_counts(ours, saved):
    fit, table = ours["cox"][0], pd.read_csv(saved / "cox-journal.csv")
    assert "could hide" in repr(coefficients(fit, table))
    assert not coefficients(fit, table, tolerance=1e-6)
    assert not coefficients(fit, table.assign(P="<0.001"))
    rounded = fit.table[["term", "estimate"]].round(3)
    for step, agrees in ((0, True), (0.001, False)):
        off = rounded.assign(estimate=(rounded["estimate"] + [0, step, 0]).round(3))
        assert bool(coefficients(fit, off)) == agrees


def test_profile_intervals_are_not_checked_and_other_levels_differ(ours, saved):
    fit, table = ours["logistic"][0], pd.read_csv(saved / "logistic-tidy.csv")
    assert {"conf_low", "conf_high"} <= having(coefficients(fit, table), "not checked")
    for limit in ("conf.low", "conf.high"):
        table[limit] = table["estimate"] + (table[limit] - table["estimate"]) * 1.645 / 1.96
    assert having(coefficients(fit, table), "DIFFERS") == {"conf_low", "conf_high"}


def test_profile_intervals_alone_are_refused(ours, saved):
    with pytest.raises(InputError, match=r"only intervals.*saveRDS"):
        compare(ours["logistic"][0], saved / "logistic-limits.rds")


@pytest.mark.parametrize("form", ["fit", "summary", "coef", "ratios"])
def test_a_multinomial_model_agrees_only_with_its_own(cohort, saved, form):
    table = cohort.assign(three=cohort["count"].clip(upper=2), two=cohort["died"])
    for outcome in ("two", "three"):
        fit = pacebridge.fit(f"multinom(factor({outcome}) ~ scale(x) + sex, d)", table)
        stage = pacebridge.multinomial(table, scores="x", outcome=outcome, adjust="sex")
        for result in (fit, stage):
            comparison = compare(result, saved / f"{outcome}-{form}.rds")
            assert comparison, comparison
            assert having(comparison, "agrees") & {"estimate", "relative_risk_ratio"}
    assert not compare(fit, saved / f"other-{form}.rds")


def test_one_row_of_a_table_is_matched_by_its_term(ours, saved):
    row = pd.read_csv(saved / "lm-tidy.csv").query("term == 'x'")
    assert "estimate" in having(compare(ours["lm"][0], row, shared_rows=True), "agrees")


def test_models_in_a_list_or_a_workspace(ours, saved):
    result = ours["cox"][0]
    assert "std_error" in having(coefficients(result, saved / "workspace.RData"), "agrees")
    assert "breslow/coefficients.estimate" in having(
        coefficients(result, saved / "list.rds"), "DIFFERS"
    )
    assert compare(result, f"{saved / 'list.rds'}:cox")


def test_a_class_that_extends_lm_is_not_given_its_errors(cohort, saved):
    comparison = compare(pacebridge.fit("rlm(y ~ x + sex, d)", cohort), saved / "rlm.rds")
    assert comparison
    assert having(comparison, "agrees") == {"estimate"}


def test_rounded_scores_agree_only_if_the_digits_can_tell_people_apart():
    scores = pd.DataFrame({"id": [f"p{n}" for n in range(50)]})
    scores["pace"] = np.random.default_rng(1).normal(1, 0.1, 50)
    assert compare(scores, scores.round(3))
    with pytest.raises(InputError, match="so coarsely"):
        compare(scores, scores.round(1))
