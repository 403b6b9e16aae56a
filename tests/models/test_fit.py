"""The `fit` stage as users meet it: its refusals, its inputs, and its place in a study."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.models import lm
from pacebridge.models.formula.vector import column_vector
from pacebridge.rbridge.calls import call_r
from pacebridge.rbridge.runtime import find_runtime

TABLE = Path(__file__).parents[2] / "fixtures/fit/table.csv"


@pytest.fixture
def table():
    return pd.read_csv(TABLE)


RUNS_CODE = [
    "file.create('ran')",
    "lm(pace ~ I(file.create('ran')), d)",
    "lm(pace ~ base::file.create('ran'), d)",
    "lm(pace ~ (file.create)('ran'), d)",
    "lm(pace ~ age, d, subset = file.create('ran'))",
    "lm(pace ~ age, data = file.create('ran'))",
    "lm(pace ~ age, d, na.action = 'file.create')",
    "lm(pace ~ age, d, method = 'file.create')",
    "lm(pace ~ smoker, d, contrasts = list(smoker = 'file.create'))",
    "lm(pace ~ age, d, weights = eval(parse(text = '1')))",
]


@pytest.mark.parametrize("call", RUNS_CODE)
def test_each_engine_refuses_by_itself_what_is_not_listed(call, table, engine):
    run = (
        pacebridge.fit
        if engine == "native"
        else lambda *_: call_r("fit.R", "pb_fit", {"table": table, "call": call})
    )
    with pytest.raises(
        pacebridge.InputError, match=r"not supported|not a supported|cannot be read"
    ):
        run(call, table)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("lm(pace ~ agee, d)", "Did you mean 'age'"),
        ("lm(pace ~ age, d, singular.ok = FALSE)", "`singular.ok` of lm"),
        ("lm(pace ~ poly(age, 2, simple = TRUE), d)", "`simple` of poly"),
        ("lm(pace ~ poly(age, 2), d)", "no value may be missing"),
        ("lm(pace ~ age, d[d$age > 50, ])", r"subset\(d, CONDITION"),
        ("lm(pace ~ I(smoker == “never”), d)", "word processor"),
        ("lm(pace ~ age", "unclosed parenthesis"),
        ("lm(smoker ~ age, d)", "The outcome must be one column of numbers"),
        ("lm(pace ~ log(visit), d)", "infinite in 39 rows|infinite in 40 rows"),
        ("lm(pace ~ I(visit == c(0, 1)), d)", "use %in%"),
        ("lm(pace ~ relevel(smoker, 'never'), d)", r"relevel\(factor"),
        ("lm(pace ~ smoker, d, subset = smoker == 'never')", "one level"),
        ("lm(d$pace ~ e$age)", "one whole table"),
        ("glmer(died ~ age + (1 | id), d)", r"glmer\(\) is not supported"),
        ("cv.glmnet(x, y)", "pacebridge.models.cv_glmnet"),
    ],
)
def test_a_refusal_names_its_cause(call, message, table):
    with pytest.raises(pacebridge.InputError, match=message):
        pacebridge.fit(call, table)


@pytest.mark.parametrize("name", ["file.create('ran')", "log", "a`b", "T"])
def test_a_columns_name_is_never_code(name, table, engine):
    written = name.replace("`", "\\`")
    fit = lm(f"pace ~ `{written}`", table.rename(columns={"visit": name}), engine=engine)
    means = table.groupby("visit")["pace"].mean()
    assert fit.coef.iloc[1] == pytest.approx(means[1] - means[0])


def test_a_frame_and_its_file_give_one_fit_and_the_frame_is_left_alone(table):
    frame = table.assign(smoker=pd.Categorical(table["smoker"]), old=table["age"] > 60)
    formula, before = "pace ~ smoker * age + I(age > 60)", frame.copy()
    fit = lm(formula, frame)
    pd.testing.assert_frame_equal(fit.table, lm(formula, TABLE).table)
    pd.testing.assert_frame_equal(frame, before)
    residuals, checksum = fit.residuals(), fit.provenance["inputs"]
    frame.loc[0, "pace"] = 9
    pd.testing.assert_series_equal(fit.residuals(), residuals)
    assert lm(formula, frame).provenance["inputs"] != checksum


def test_weights_can_be_an_array_and_follow_its_labels(table):
    weights = table["years"][::-1]
    assert lm("pace ~ age", table, weights=weights).coef.equals(
        lm("pace ~ age", table, weights="years").coef
    )


def test_a_name_can_be_as_read_csv_makes_it(table):
    fit = lm("pace ~ TNF.a + X1st", table.rename(columns={"age": "TNF-a", "visit": "1st"}))
    np.testing.assert_array_equal(fit.coef, lm("pace ~ age + visit", table).coef)


def test_a_thousand_terms_and_a_large_table():
    draw = np.random.default_rng(0)
    wide = pd.DataFrame(draw.normal(size=(5000, 1001))).add_prefix("cg")
    expected = np.linalg.lstsq(wide.assign(cg0=1), wide["cg0"])[0]
    fit = lm("cg0 ~ " + " + ".join(wide.columns[1:]), wide)
    np.testing.assert_allclose(fit.coef, expected, atol=1e-11)


def test_noise_is_found_significant_one_time_in_twenty(table):
    draw = np.random.default_rng(0)
    fits = (lm("y ~ smoker + ns(age, 2)", table.assign(y=draw.normal(size=80))) for _ in range(400))
    assert 0.025 < np.mean([fit.summary["p_value"] < 0.05 for fit in fits]) < 0.08


STUDY = """
[cohorts.main]
table = "table.csv"
id = "id"

[steps.smoking]
stage = "fit"
call = 'lm(pace ~ smoker + ns(age, 2), data = d, subset = !id %in% c("p31", "p32"))'

[steps.people]
stage = "fit"
call = 'lm(pace ~ visit + factor(id), data = d, subset = age < 48)'
"""


@pytest.mark.r
def test_a_fit_is_a_step_of_a_study_whose_report_names_nobody(cli, table, tmp_path):
    table.to_csv(tmp_path / "table.csv", index=False)
    (study := tmp_path / "study.toml").write_text(STUDY)
    assert cli("verify", study).status == 0
    page = (tmp_path / "study-results/report.html").read_text("utf-8")
    assert "smokernever" in page
    assert "p31&#34;" not in page
    assert "(id)p" not in page

    assert cli("export-r", study).status == 0
    runtime = find_runtime()
    subprocess.run(
        [runtime.rscript(), tmp_path / "study-r/run.R"], env=runtime.environment(), check=True
    )
    assert cli("compare", tmp_path / "study-results", tmp_path / "study-r/results").status == 0


@pytest.mark.r
def test_text_sorts_as_r_sorts_it(r_code):
    draw = np.random.default_rng(3)
    signs = [*"aAbBeEoOsSzZ019 _-–,.:'()/&%+<=>~≤≥$éÉèöÖåñçøα"]
    texts = list({"".join(draw.choice(signs, draw.integers(1, 5))) for _ in range(3000)})
    texts += ["<25", "25-30", ">30", "18+", "18-24", "Cancer", "CVD", "État", "Other"]
    ours = column_vector(pd.Series(texts)).as_factor().labels
    assert list(ours) == list(r_code("levels(factor(texts))", texts=texts))


def test_a_csvs_labels_are_as_written(table, tmp_path, engine):
    sex = np.resize(["F", "female", "M", "M"], 80)
    table.assign(sex=sex, done=np.where(table["visit"], "T", "F")).to_csv(
        tmp_path / "t.csv", index=False
    )
    fit = lm("pace ~ sex", tmp_path / "t.csv", subset="sex != 'F' | done != TRUE", engine=engine)
    assert list(fit.coef.index) == ["(Intercept)", "sexfemale", "sexM"]
    assert any("several spellings" in note for note in fit.notes)
    assert (
        lm("pace ~ 1", tmp_path / "t.csv", subset="sex != 'F' & done", engine=engine).summary["n"]
        == 40
    )


def test_a_misspelt_level_is_noted(table):
    assert any(
        "no row has" in note for note in lm("pace ~ 1", table, subset="smoker != 'Never'").notes
    )


def test_dates_compare_with_text_and_date_times_have_no_hidden_unit(table, engine):
    start = pd.Series(pd.date_range("2020-01-01", periods=80))
    assert (
        lm(
            "pace ~ 1", table.assign(start=start), subset="start > '2020-01-31'", engine=engine
        ).summary["n"]
        == 49
    )
    timed = table.assign(start=start + pd.Timedelta(hours=9))
    timed["end"] = timed["start"] + pd.to_timedelta(table["years"], "D")
    with pytest.raises(pacebridge.InputError, match="R chooses the unit"):
        lm("pace ~ I(as.numeric(end - start))", timed, engine=engine)
    fit = lm(
        "years ~ I((as.numeric(end) - as.numeric(start)) / 86400) + pace", timed, engine=engine
    )
    assert fit.coef.iloc[1] == pytest.approx(1)


def test_a_fit_keeps_its_clusters(table):
    fit = lm("pace ~ age", table, cluster="id")
    assert fit.coeftest("HC3").equals(lm("pace ~ age", table, cluster="id", vcov="HC3").table)
    with pytest.raises(pacebridge.InputError, match="cannot be robust"):
        fit.predict(se_fit=True)


def test_a_random_effect_is_never_dropped_as_a_constant(table):
    with pytest.raises(pacebridge.InputError, match="needs lmer"):
        lm("pace ~ age + (1 | visit)", table)
    with pytest.raises(pacebridge.InputError, match="needs lmer"):
        pacebridge.cox(table, scores="pace", time="years", event="died", adjust="age + (1 | visit)")


def test_a_dot_leaves_out_the_index_and_a_note_names_no_id(table):
    assert list(lm("pace ~ .", table.set_index("id")[["pace", "age"]]).coef.index) == [
        "(Intercept)",
        "age",
    ]
    fit = lm("pace ~ I(id == 'p31'):visit + I(2 * visit) + visit", table.assign(visit=1))
    assert "aliased" in fit.flags
    assert "p31" not in " ".join(fit.notes)


def test_a_text_file_has_its_dates_in_days_even_with_a_time_of_day(tmp_path, engine):
    rows = ["0.5,2020-01-01 12:00", "1,2020-01-02", "2.25,2020-01-03 06:00", "4,2020-01-05"]
    (file := tmp_path / "visits.csv").write_text(
        "y,visit,born\n" + ",2020-01-01\n".join([*rows, ""])
    )
    for term in ("visit", "I(visit - born)"):
        fit = pacebridge.fit(f"lm(y ~ {term})", file, engine=engine)
        assert fit.table["estimate"][1] == pytest.approx(1)
