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
        c(coef(women)[1], SE(women)[1], regTermTest(both, ~z:sex, df = degf(design))$p)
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


@pytest.mark.r
def test_a_small_subgroup_does_not_hide_that_two_large_ones_differ(d, r_code, engine):
    small = d.index.isin([0, 1, 2, 3, 16, 17, 18, 19])
    d = d.assign(y=d["a"] + 2 * d["b"] * (d.index < 128), g=np.where(d.index < 128, "one", "two"))
    d.loc[small, ["g", "y"]] = pd.DataFrame({"g": "small", "y": d["a"] + d["b"]})
    expected = r_code(
        DESIGN
        + """p <- regTermTest(svyglm(y ~ b * g, subset(design, g != "small")), ~b:g, df = 8)$p
        c(1 - (1 - p)^3)""",
        d=d,
    )
    found = pacebridge.associate(d, scores="y", exposure="b", by="g", engine=engine, **SURVEY).table
    assert found["df"].tolist() == [8, 2, 8]
    assert found["interaction_p_value"].tolist() == close(np.repeat(expected, 3))
    assert found["interaction_p_value"][0] < 1e-4


@pytest.mark.r
def test_an_exposure_of_several_coefficients_has_one_test_of_interaction(d, r_code, engine):
    expected = r_code(
        DESIGN
        + """wald <- regTermTest(svyglm(a ~ diet * sex, design), ~diet:sex, df = Inf)$chisq
        c(pf(wald * 7 / 16, 2, 7, lower.tail = FALSE))""",
        d=d,
    )
    result = pacebridge.associate(d, scores="a", exposure="diet", by="sex", engine=engine, **SURVEY)
    assert result["models"]["joint_interaction_p_value"].tolist() == close(np.repeat(expected, 2))


def test_a_rare_level_does_not_hide_the_others_from_the_joint_test(d):
    d = d.assign(y=d["a"] + 3 * (d["sex"] == "male"), g=d["sex"].where(d.index > 2, "rare"))
    assert pacebridge.associate(d, scores="y", exposure="g")["models"]["joint_p_value"][0] < 1e-3


def test_a_covariate_that_is_part_of_the_exposure_gives_way(d, engine):
    d = d.assign(a=d["a"] + d["age"] / 5)
    given = {"scores": "a", "exposure": ["ns(age, 3)", "I(age / 10)", "diet"]}
    beside = pacebridge.associate(d, age="age", engine=engine, **given)
    alone = pacebridge.associate(d, **given)
    assert beside.table["estimate"][:4].tolist() == close(alone.table["estimate"][:4])
    assert beside.table["estimate"][3] == pytest.approx(10 * np.polyfit(d["age"], d["a"], 1)[0])
    assert beside["models"]["joint_p_value"][0] < 1e-20
    assert beside["coefficients"].query("term == 'age'")["exposure"].tolist() == ["diet"]
    assert "caution" not in {note.kind for note in beside.notes}


@pytest.mark.parametrize(("exposure", "adjust"), [("log(age)", "age"), ("diet", "fish")])
def test_a_covariate_that_overlaps_the_exposure_gets_a_caution(d, engine, exposure, adjust):
    d = d.assign(fish=d["diet"] == "fish")
    result = pacebridge.associate(d, scores="a", exposure=exposure, adjust=adjust, engine=engine)
    assert any("part of the exposure" in note for note in result.notes if note.kind == "caution")


@pytest.mark.r
def test_compare_finds_the_model_and_checks_a_surveys_errors(d, r_code, tmp_path):
    d = d.assign(ill=(d["count"] > 0).astype(int))
    r_code(
        DESIGN.replace("d$z", "d$a")
        + """
        men <- subset(design, sex == "male")
        flat <- svydesign(~1, weights = ~w, data = subset(d, sex == "male"))
        keep <- \\(fit, name) {
          saveRDS(structure(fit[c("coefficients", "var", "cov.unscaled")], class = class(fit)),
                  file.path(folder, name))
        }
        keep(svycoxph(Surv(years, ill) ~ a + age, men), "right.rds")
        keep(svycoxph(Surv(years, ill) ~ a + age, flat), "wrong.rds")
        keep(svyglm(b ~ age + I(2 * age) + diet, men), "right-glm.rds")
        keep(svyglm(b ~ age + diet, flat), "wrong-glm.rds")
        1""",
        d=d,
        folder=str(tmp_path),
    )
    given = {"scores": ["a", "b"], "by": "sex", **SURVEY}
    cox = pacebridge.cox(d, **COX | {"event": ["died", "ill"]}, **given)
    linear = pacebridge.associate(d, exposure=["count", "diet"], age="age", **given)
    for ours, kind, model in ((cox, "", "a | ill | male"), (linear, "-glm", "b | male | diet")):
        right, wrong = (compare(ours, tmp_path / f"{one}{kind}.rds") for one in ("right", "wrong"))
        assert right, right
        assert f"Theirs is a model of {model!r}." in right.notes
        differing = wrong.columns.query("status == 'DIFFERS'")["quantity"]
        assert differing.tolist() == ["coefficients.std_error"]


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
