"""Weights, subgroups, q-values, added concordance and `associate`, against plain R calls."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError
from pacebridge.parity.compare import compare

COX = {"time": "years", "event": "died", "age": "age"}
SURVEY = {"weights": "w", "psu": "psu", "survey_strata": "stratum"}
DESIGN = """
suppressMessages(library(survey))
d$z <- c(scale(resid(lm(a ~ age, d))))
design <- svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = d)
"""


@pytest.fixture(scope="module")
def d():
    """Simulated. One PSU has no woman, so the subgroup's own design would have a lonely one."""
    random, n = np.random.default_rng(1), 240
    truth, place = random.normal(size=n), np.arange(n) % 16
    death = 12 * random.exponential(size=n) / np.exp(0.5 * truth)
    return pd.DataFrame(
        {
            "a": truth + random.normal(size=n),
            "b": truth + 2 * random.normal(size=n),
            "age": random.integers(50, 80, n),
            "sex": np.where((random.random(n) < 0.5) & (place > 0), "female", "male"),
            "diet": random.choice(["fish", "meat", "plants"], n),
            "years": np.minimum(death, 10).round(1) + 0.1,
            "died": (death < 10).astype(int),
            "count": random.poisson(np.exp(0.3 * truth)),
            "w": random.lognormal(8, 1, n),
            "psu": place % 2,
            "stratum": place // 2,
        }
    )


def close(expected):
    return pytest.approx(list(expected), rel=1e-5)


@pytest.mark.r
def test_subgroups_of_a_survey_are_its_subsets_and_its_interaction(d, r_code):
    expected = r_code(
        DESIGN
        + """
        women <- svycoxph(Surv(years, died) ~ z + age, subset(design, sex == "female"))
        both <- svycoxph(Surv(years, died) ~ z + age + z:sex + age:sex + strata(sex), design)
        c(coef(women)[1], SE(women)[1], regTermTest(both, ~z:sex, df = degf(women$survey.design))$p)
        """,
        d=d,
    )
    found = pacebridge.cox(d, scores="a", adjust="sex", by="sex", **COX, **SURVEY)
    assert found.table["group"].tolist() == ["female", "male"]
    assert found.table["score_sd"].nunique() == 1
    assert not found.flags
    first = found.table.loc[0, ["estimate", "std_error", "interaction_p_value"]]
    assert first.tolist() == close(expected)


@pytest.mark.r
def test_every_stage_gives_svyglms_estimate_and_error(d, r_code):
    expected = r_code(
        DESIGN
        + """
        fits <- list(
          svyglm(count ~ z + age, design, family = quasipoisson, epsilon = 1e-14),
          svyglm(died ~ z + age, design, family = quasibinomial, epsilon = 1e-14),
          svyglm(a ~ age, design), svyglm(a ~ sex + age, design)
        )
        c(sapply(fits, \\(fit) coef(summary(fit, df.resid = degf(design)))[2, -3]))
        """,
        d=d,
    )
    given = {"scores": "a", "age": "age", **SURVEY}
    results = [
        pacebridge.poisson(d, outcome="count", **given),
        pacebridge.multinomial(d, outcome="died", **given),
        pacebridge.age_trend(d, **given),
        pacebridge.associate(d, exposure="sex", **given),
    ]
    found = pd.concat([one.table[["estimate", "std_error", "p_value"]] for one in results])
    assert found.to_numpy().ravel().tolist() == close(expected)


@pytest.mark.r
def test_concordances_are_paired_on_the_same_people(d, r_code, engine):
    d = d.assign(b=d["b"].where(d.index % 7 > 0))
    expected = r_code(
        """library(survival)
        paired <- function(one, two, rows) {
          first <- coxph(one, rows); second <- coxph(two, rows)
          both <- concordance(first, second)
          c(-diff(coef(both)), sqrt(c(1, -1) %*% vcov(both) %*% c(1, -1)))
        }
        c(paired(Surv(years, died) ~ a + age, Surv(years, died) ~ age, d),
          paired(Surv(years, died) ~ a + age, Surv(years, died) ~ b + age, na.omit(d)))""",
        d=d,
    )
    result = pacebridge.cox(d, scores=["a", "b"], engine=engine, **COX)
    added = result["models"].loc[0, ["added_concordance", "added_concordance_std_error"]]
    [(_, pair)] = result["comparisons"].iterrows()
    assert [*added, pair["estimate"], pair["std_error"]] == close(expected)
    assert (pair["score"], pair["other"], pair["n"]) == ("a", "b", d["b"].count())


def test_scores_that_nobody_has_together_are_fitted_and_not_compared(d, engine):
    apart = d.assign(a=d["a"].where(d.index < 120), b=d["b"].where(d.index >= 120))
    result = pacebridge.cox(apart, scores=["a", "b"], engine=engine, **COX)
    assert result["models"]["added_concordance"].notna().all()
    assert result["comparisons"]["p_value"].isna().all()


@pytest.mark.r
def test_associate_has_hc2_errors_and_q_values(d, r_code):
    result = pacebridge.associate(d, scores=["a", "b"], exposure="diet", age="age")
    expected = r_code(
        """fit <- lm(a ~ diet + age, d)
        c(coef(fit)[2:3], sqrt(diag(sandwich::vcovHC(fit, "HC2")))[2:3],
          coef(fit)[2:3] / sd(resid(lm(a ~ age, d))), p.adjust(p, "BH"))""",
        d=d,
        p=result.table["p_value"].to_numpy(),
    )
    first = result.table[["estimate", "std_error", "estimate_per_sd"]][:2].to_numpy().T.ravel()
    assert [*first, *result.table["q_value"]] == close(expected)
    assert result.table["term"].tolist() == ["dietmeat", "dietplants"] * 2


def test_a_studys_where_keeps_the_design_and_names_its_sd(d, tmp_path):
    d.to_csv(tmp_path / "d.csv", index=False)
    settings = "".join(f"{key} = {value!r}\n" for key, value in (COX | SURVEY).items())
    (tmp_path / "study.toml").write_text(
        f"[cohorts.d]\ntable = 'd.csv'\n[steps.cox]\nscores = 'a'\n{settings}where.sex = 'female'"
    )
    chosen = pacebridge.run_study(tmp_path / "study.toml", report=False)["cox"]
    subgroup = pacebridge.cox(d, scores="a", by="sex", **COX, **SURVEY).table.iloc[0]
    assert chosen.table.loc[0, ["p_value", "n"]].tolist() == close(subgroup[["p_value", "n"]])
    assert any("`by`" in note for note in chosen.notes if note.kind == "caution")
    with pytest.raises(InputError) as refusal:
        pacebridge.cox(d[d["sex"] == "female"], scores="a", **COX, **SURVEY)
    assert refusal.value.option == "lonely_psu"


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"w": -1.0}, SURVEY, "negative weight"),
        ({"w": 0.0}, SURVEY, "above zero"),
        ({"psu": [None, 1] * 120}, SURVEY, "the design needs it"),
        ({}, {"psu": "psu"}, "need --weights"),
        ({}, {"by": "b"}, "two or more subgroups"),
        ({}, {"adjust": "diet", "exposure": "I(diet == 'fish')"}, "fixed by the covariates"),
        ({"fish": lambda d: d["diet"] == "fish"}, {"by": "fish"}, "lacks a level"),
    ],
)
def test_refusals(d, columns, options, cause):
    with pytest.raises(InputError, match=cause):
        pacebridge.associate(d.assign(**columns), scores="a", **{"exposure": "diet"} | options)


def test_an_earlier_releases_result_is_compared_on_what_it_has():
    old = pacebridge.load(Path(__file__).parents[1] / "stored/1/study/steps/cox.sex")
    tables = old.tables | {"estimates": old.table.assign(q_value=1.0), "comparisons": old.table}
    new = pacebridge.Result("cox", tables, old.summary, [], old.provenance)
    for comparison in (compare(old, new), compare(new, old)):
        assert comparison
        unchecked = comparison.columns.query("status != 'agrees'")["quantity"]
        assert set(unchecked) == {"estimates.q_value", "comparisons"}
