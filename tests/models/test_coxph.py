"""`coxph` against plain R, on the survival package's data and the cases of its book tests."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.core.errors import InputError
from pacebridge.models import coxph
from pacebridge.numerics.compiled_later import CompiledLater

BOOK1 = "data.frame(time = c(9, 3, 1, 1, 6, 6, 8), status = c(1, NA, 1, 0, 1, 1, 0), x = c(0, 2, 1, 1, 1, 0, 0))"
BOOK2 = """data.frame(start = c(1, 2, 5, 2, 1, 7, 3, 4, 8, 8), stop = c(2, 3, 6, 7, 8, 9, 9, 9, 14, 17),
    event = c(1, 1, 1, 1, 1, 1, 1, 0, 0, 0), x = c(1, 0, 0, 1, 0, 1, 1, 1, 0, 0))"""
BOOK3 = """data.frame(time = c(1, 1, 2, 2, 2, 2, 3, 4, 5), status = c(1, 0, 1, 1, 1, 0, 0, 1, 0),
    x = c(2, 0, 1, 1, 0, 1, 0, 1, 0), wt = c(1, 2, 3, 4, 3, 2, 1, 2, 1))"""
CALLS = [
    (BOOK1, "coxph(Surv(time, status) ~ x, d)"),
    (BOOK1, 'coxph(Surv(time, status) ~ x, d, method = "breslow")'),
    (BOOK1, "coxph(Surv(time, status) ~ x, d, iter.max = 0)"),
    (BOOK1, "coxph(Surv(time, status) ~ x, d, iter = 1)"),
    (BOOK1, "coxph(Surv(time, status) ~ x, d, init = 1, control = coxph.control(iter.max = 2))"),
    (BOOK1, "coxph(Surv(time, status) ~ x, d, init = 8)"),
    (BOOK2, "coxph(Surv(start, stop, event) ~ x, d)"),
    (BOOK2, 'coxph(Surv(start, stop, event) ~ x, d, ties = "breslow", eps = 1e-4)'),
    (BOOK3, "coxph(Surv(time, status) ~ x, d, weights = wt)"),
    (BOOK3, 'coxph(Surv(time, status) ~ x, d, wt/3, ties = "breslow")'),
    ("aml", "coxph(Surv(time, status) ~ x - 1, data = d)"),
    ("ovarian", "coxph(Surv(futime, fustat) ~ ., data = d)"),
    ("ovarian", "coxph(Surv(d$futime, d$fustat) ~ d$age)"),
    ("ovarian", "coxph(Surv(futime) ~ age + offset(rx/2), d, robust = TRUE)"),
    ("lung", "fit <- survival::coxph(survival::Surv(time, status) ~ age + sex + wt.loss, data = d)"),
    ("lung", "coxph(Surv(time, status == 2) ~ ns(age, 3) + scale(meal.cal) + strata(sex), d)"),
    ("lung", "coxph(Surv(time, status) ~ age + ph.ecog + cluster(inst), d, na.action = na.exclude)"),
    ("lung", "coxph(Surv(time, status) ~ age + factor(ph.ecog), d, subset = ph.ecog < 3)"),
    ("lung", "coxph(Surv(time, status) ~ age * survival::strata(sex) + ph.ecog, d)"),
    ("lung", "coxph(Surv(time, status) ~ age:strata(sex, ph.karno > 80), d)"),
    ("lung", "coxph(Surv(time, status) ~ age + strata(inst, na.group = TRUE) + strata(sex), d)"),
    ("lung", "coxph(Surv(time, status) ~ age:factor(sex) + factor(sex) + strata(inst), d)"),
    ("lung", "coxph(Surv(time, status) ~ age:factor(sex) + factor(sex) + cluster(inst), d)"),
    ("lung", "coxph(Surv(time, status) ~ age + I(2 * age) + sex + strata(sex), d)"),
    ("lung", "coxph(Surv(age, age + time/365.25, status) ~ sex + ph.karno, d, weights = age/60)"),
    ("lung", "coxph(Surv(time = time/7 * 7 + age * 1e-12, event = status) ~ sex, subset(d, age > 55))"),
    ("lung", "coxph(Surv(time, status) ~ age + I(status == 1 & time > 800), d)"),
    ("veteran", "coxph(Surv(time, status) ~ trt * celltype + bs(age, 3) + diagtime, d)"),
    ("veteran", "coxph(Surv(time, status) ~ karno + karno:strata(celltype), d)"),
    ("pbc", "coxph(Surv(time, status == 2) ~ age + edema + log(bili) + log(protime) + ordered(stage), d)"),
    ("pbc", "coxph(Surv(time, status) ~ age + log(bili), d)"),
    ("bladder", "coxph(Surv(stop, event) ~ (rx + size + number) * strata(enum), cluster = id, d)"),
    ("bladder2", "coxph(Surv(start, stop, event) ~ rx + number + strata(enum), d, id = id)"),
    ("heart", "coxph(Surv(start, stop, event) ~ (age + surgery) * transplant, d, id = id)"),
    ("cgd", "coxph(Surv(tstart, tstop, status) ~ treat + inherit + steroids + cluster(id), d)"),
    ("retinopathy", "coxph(Surv(futime, status) ~ trt * type + strata(id), d)"),
    ("rats", "coxph(Surv(time, status) ~ rx + sex, d, cluster = litter, robust = FALSE)"),
]  # fmt: skip
TESTS = {
    "tests": "c(2 * diff(fit$loglik), fit$wald.test, fit$score, fit$rscore)",
    "summary": "c(summary(fit)$concordance, AIC(fit), BIC(fit))",
    "martingale": "na.omit(residuals(fit))",
}
RESIDUALS = ["martingale", "deviance", "score", "dfbeta", "dfbetas", "partial"]
NEW = "d[c(2, 9, 30, 70), ]"
AFTER = {
    **{kind: f"residuals(fit, '{kind}')" for kind in [*RESIDUALS, "schoenfeld", "scaledsch"]},
    **{f"zph {one}": f"cox.zph(fit, '{one}')$table" for one in ("km", "rank", "identity", "log")},
    **{
        f"{kind} {reference}": f"unlist(predict(fit, {NEW}, '{kind}', TRUE, reference = '{reference}'))"
        for kind in ("lp", "risk", "terms")
        for reference in ("strata", "sample", "zero")
    },
    "zph columns": "cox.zph(fit, terms = FALSE)$table",
    "lp": "predict(fit)",
    "fitted": "fitted(fit)",
    "expected": "predict(fit, type = 'expected')",
    "confint": "exp(confint(fit))",
    "vcov": "vcov(fit)",
}
SURVIVAL = {"survival": f"unlist(predict(fit, {NEW}, 'survival', se.fit = TRUE))"}
EPISODES = {"episodes": f"predict(fit, {NEW}, 'expected')"}
ANOVA = {
    "anova": "anova(fit)",
    "nested": "anova(update(fit, . ~ strata(trt)), update(fit, . ~ . - celltype), fit)",
    "clustered": "vcov(update(fit, cluster = diagtime))",
    "robust": "vcov(update(fit, robust = TRUE))",
}
STUDIED = [
    ("veteran", "coxph(Surv(time, status) ~ ns(karno, 2) + celltype + strata(trt), d)", AFTER | SURVIVAL | ANOVA),
    ("veteran", "coxph(Surv(time, status) ~ karno + celltype, d, weights = age/50)", AFTER | SURVIVAL),
    ("veteran", "coxph(Surv(time, status) ~ karno + prior + offset(age/50), d, ties = 'breslow')", AFTER),
    ("cgd", "coxph(Surv(tstart, tstop, status) ~ treat + age + strata(hos.cat), d, weights = height/99, cluster = id)", AFTER | EPISODES),
]  # fmt: skip


@pytest.fixture(scope="module")
def answers(plain_r):
    return plain_r(
        [*((*one, TESTS) for one in CALLS), *STUDIED], "library(survival); library(splines)"
    )


def same(ours, theirs, rtol=1e-7):
    np.testing.assert_allclose(np.asarray(ours, float).ravel("F"), theirs, rtol=rtol, atol=1e-9)


@pytest.mark.r
@pytest.mark.parametrize("number", range(len(CALLS)))
def test_a_call_gives_plain_r_and_verifies(answers, number):
    answer = answers[number]
    fit = answer.check(answer.ours(verify=True))
    same(
        [value for name, value in fit.summary.items() if "statistic" in name], answer["tests"], 1e-6
    )
    names = ["concordance", "concordance_std_error", "aic", "bic"]
    same([fit.summary[name] for name in names], answer["summary"])
    same(fit.residuals().dropna(), answer["martingale"])


@pytest.mark.r
@pytest.mark.parametrize("number", range(len(STUDIED)))
def test_what_follows_a_fit_is_as_in_r(answers, number):
    answer = answers[len(CALLS) + number]
    fit = answer.check()
    table = fit.live.model.frame.scope.table
    new = table.iloc[[1, 8, 29, 69]]
    for kind in RESIDUALS:
        same(fit.residuals(kind), answer[kind])
    for kind in ("schoenfeld", "scaledsch"):  # R has the events alone, by stratum and time
        ours = fit.residuals(kind).dropna().to_numpy()
        same(np.sort(ours, axis=0), np.sort(answer[kind].reshape(-1, len(ours))).ravel())
    for transform in ("km", "rank", "identity", "log"):
        same(fit.cox_zph(transform).drop(columns="term"), answer[f"zph {transform}"])
    same(fit.cox_zph(terms=False).drop(columns="term"), answer["zph columns"])
    for kind in ("lp", "risk", "terms"):
        for reference in ("strata", "sample", "zero"):
            ours = fit.predict(new, type=kind, se_fit=True, reference=reference)
            same(ours, answer[f"{kind} {reference}"])
    same(fit.predict(), answer["lp"])
    same(fit.fitted(), answer["fitted"])
    same(fit.predict(type="expected"), answer["expected"])
    same(fit.table[["ratio_low", "ratio_high"]], answer["confint"])
    same(fit.vcov(), answer["vcov"])
    if "survival" in answer.values:
        same(fit.predict(new, type="survival", se_fit=True), answer["survival"])
    if "episodes" in answer.values:
        same(fit.predict(new, type="expected"), answer["episodes"])


@pytest.mark.r
def test_nested_fits_and_clusters_are_as_in_r(answers):
    answer = answers[len(CALLS)]
    fit = answer.ours()
    same(fit.anova().drop(columns="term"), answer["anova"])
    null, smaller = (
        coxph(f"Surv(time, status) ~ {terms}strata(trt)", answer.file, verify=True)
        for terms in ("", "ns(karno, 2) + ")
    )
    same(null.anova(smaller, fit), answer["nested"])
    same(answer.ours(cluster="diagtime", verify=True).vcov(), answer["clustered"])
    same(answer.ours(vcov="HC0", verify=True).vcov(), answer["robust"])
    with pytest.raises(InputError, match="strata"):
        coxph("Surv(time, status) ~ celltype", answer.file).anova(fit)


@pytest.mark.r
def test_rounding_in_poly_decides_no_tied_pair(answers):
    file, terms = answers[len(CALLS)].file, ("poly(karno, 2)", "karno + I(karno^2)")
    orthogonal, raw = (coxph(f"Surv(time, status) ~ {one}", file, verify=True) for one in terms)
    assert orthogonal.summary["concordance"] == raw.summary["concordance"]


@pytest.fixture
def simulated():
    random = np.random.default_rng(4)
    x, site = random.normal(size=3000), random.integers(0, 500, 3000)
    death = random.exponential(np.exp(-0.5 * x - site / 250))
    return pd.DataFrame({"t": death.clip(max=1), "died": death < 1, "x": x, "site": site})


def test_a_planted_effect_is_found_among_500_strata(simulated):
    fit = coxph("Surv(t, died) ~ x + strata(site)", simulated)
    assert abs(fit.coef["x"] - 0.5) < 2 * fit.table["std_error"][0] < 0.07


def test_an_offset_stays_in_the_sequential_tests_and_in_predictions(simulated):
    fit = coxph("Surv(t, died) ~ x + I(x^2) + offset(site/250)", simulated)
    smaller = coxph("Surv(t, died) ~ x + offset(site/250)", simulated)
    same(fit.anova()["log_likelihood"][1:], smaller.anova(fit)["log_likelihood"])
    same(fit.predict(simulated, type="expected"), fit.predict(type="expected"))


def test_trouble_is_flagged_and_not_refused(simulated, engine):
    rows = simulated[:60]
    assert coxph("Surv(t, died) ~ x + I(!died)", rows).flags == {"separation"}
    assert coxph("Surv(t, t > 9) ~ x", rows, engine=engine).coef.isna().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("coxph(t ~ x, d)", "needs Surv"),
        ("coxph(Surv(t, died) ~ x, d, ties = 'exact')", "ties"),
        ("coxph(Surv(t, died) ~ pspline(x), d)", "pspline"),
        ("coxph(Surv(t, factor(died)) ~ x, d)", "several states"),
        ("coxph(Surv(t, died, type = 'left') ~ x, d)", "only type"),
        ("coxph(Surv(t, died) ~ x * cluster(site), d)", "interaction"),
        ("coxph(Surv(t, died) ~ x, d, weights = site)", "above zero"),
        ("coxph(Surv(0 * t, t, died) ~ x, d, robust = TRUE)", "needs cluster"),
        ("coxph(Surv(t, died) ~ x, d, init = c(1, 2))", "init"),
        ("coxph(Surv(t, died) ~ x + cluster(site < 0), d)", "only one cluster"),
        ("lm(t ~ x + cluster(site), d)", "survival model"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(simulated, call, message):
    with pytest.raises(InputError, match=message):
        pacebridge.fit(call, simulated)


def test_compiled_loops_give_the_same_bits(simulated, monkeypatch):
    monkeypatch.setattr("pacebridge.numerics.compiled_later.is_compiled", lambda *_: False)
    fits = []
    for patience in (10**9, 0):
        monkeypatch.setattr(CompiledLater, "patience", patience)
        formula = "Surv(t/3, ceiling(20 * t), died) ~ x + strata(site > 99)"
        fits.append(coxph(formula, simulated[:400], weights="1 + abs(x)"))
    pd.testing.assert_frame_equal(fits[0].table, fits[1].table, check_exact=True)
    assert fits[0].summary == fits[1].summary


def test_a_coefficient_that_runs_off_keeps_its_degree_of_freedom(r_code):
    """With delayed entry, rounding decides at which step its information turns negative."""
    rows = pd.DataFrame(
        {
            "x": [0.35, 0.82, 0.33, -1.3, 0.91, 0.45, -0.54, 0.58, 0.36, 0.29, 0.03, 0.55],
            "z": [1, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0],
            "s": [2, 1, 2, 1, 1, 0, 1, 1, 2, 2, 0, 1],
            "w": [2.49, 2.11, 2.4, 0.74, 2.45, 0.74, 0.43, 2.59, 2.61, 2.65, 1.52, 0.97],
            "a": [1.71, 1.39, 0.98, 11.8, 0.34, 5.1, 0, 0, 0.08, 1.58, 1.19, 0.31],
            "t": [2.7, 1.72, 2.88, 21.7, 1.75, 5.12, 0.49, 8.87, 1.09, 6.13, 1.56, 0.44],
            "e": [1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 0],
        }
    )
    call = "coxph(Surv(a, t, e) ~ x + z + strata(s), data = d, weights = w)"
    plain = f"library(survival); 2 * diff(suppressWarnings({call})$loglik)"
    statistic = r_code(plain, d=rows)[0]
    for seed in range(20):
        nudged = rows["x"] + np.random.default_rng(seed).normal(0, 1e-7, len(rows))
        found = pacebridge.fit(call, rows.assign(x=nudged))
        assert found.summary["lr_statistic"] == pytest.approx(statistic, 1e-5)
        assert found.summary["df"] == 2
