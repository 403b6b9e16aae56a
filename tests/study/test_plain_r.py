"""Regressions are exported as plain R calls, which give the same numbers."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.parity.compare import compare
from pacebridge.study.export import export_r
from pacebridge.study.r_calls import wrapped
from tests.study.test_export import rscript

pytestmark = [pytest.mark.usefixtures("pages"), pytest.mark.r]
ROOT = Path(__file__).parents[2]
COX = 'stage = "cox"\ntime = "years"\nevent = "died"\n'
SURVEY = 'weights = "bmi"\npsu = "family"\nsurvey_strata = "smoker"\n'
REGRESSIONS = [
    COX + 'adjust = ["site", "ns(bmi, 2)", "log(months)"]\nstrata = "smoker"\nage = false',
    COX.replace('"died"', '["died", "stroke"]') + 'by = "sex"',
    COX + SURVEY + 'by = "sex"\nwhere = { site = ["west", "south"] }',
    'stage = "poisson"\noutcome = "count"\noffset = "log(years)"\nid = "family"',
    'stage = "poisson"\noutcome = "count"\nbaseline = "before"\nby = "sex"\n' + SURVEY,
    'stage = "multinomial"\noutcome = "status"\nreference = { status = "healthy" }\nby = "sex"',
    'stage = "age-trend"\nadjust = "sex"\nby = "clinic"',
    'stage = "associate"\nexposure = ["clinic", "ns(bmi, 2)"]\nadjust = "sex"',
    'stage = "associate"\nexposure = "factor(died)"\nby = "third"\n' + SURVEY,
    'stage = "within"\nid = "family"\ntime = "order"',
    COX + 'adjust = ["ns(ifelse(visits > 1, bmi, 25), 2)", "I(site %in% \'west\')"]',
]
OTHERS = [
    'stage = "table-one"\ncolumns = ["age", "bmi", "died"]\nby = "known"',
    'stage = "fit"\ncall = "lm(score ~ age + sex, subset(mine, age > 45))"\nvcov = "HC3"',
    'stage = "fit"\ncall = "coxph(Surv(years, died) ~ ns(age, 2))"',
    'stage = "fit"\ncall = "svyglm(score ~ age, svydesign(~family, weights = ~I(1 + died)))"',
]


def exported(project):
    """The lines of all its R, and the comparison of its results with ours."""
    folder = export_r(project.file)
    finished = rscript(folder)
    assert finished.returncode == 0, finished.stderr
    lines = [line for file in folder.rglob("*.R") for line in file.read_text().splitlines()]
    assert not any("pb_" in line for line in lines)
    comparison = compare(project.results, folder / "results")
    assert comparison, comparison
    return lines, set(comparison.columns.query("status == 'agrees'")["quantity"])


def test_every_kind_of_regression(project):
    people = pd.read_csv(ROOT / "fixtures/cox/cohort.csv").rename(columns={"pace": "score"})
    order = np.arange(len(people))
    people.loc[::9, "clock"] = np.nan
    project.save(people.assign(order=order, third=order % 3, known=people["sex"][5:]))
    steps = [f'scores = "score"\n{step}' for step in REGRESSIONS] + OTHERS
    steps[0] = steps[0].replace('"score"', '["score", "clock"]')
    project.write(
        '[cohorts.main]\ntable = "people.csv"\nage = "age"\n'
        + "".join(f"[steps.s{at}]\n{step}\n" for at, step in enumerate(steps))
    )
    agreeing = exported(project)[1]
    for at, step in enumerate(REGRESSIONS):
        tests = ["std_error", "q_value", *["interaction_p_value"] * ("by =" in step)]
        assert {f"s{at}/estimates.{name}" for name in tests} <= agreeing
    assert {
        "s0/comparisons.p_value",
        *(f"s{at}/estimates.{name}_per_sd" for at in (7, 8) for name in ("estimate", "conf_low")),
        "s11/characteristics.q3",
        *(f"s{at}/coefficients.p_value" for at in (12, 13, 14)),
    } <= agreeing


def test_the_manuals_study_of_nhanes(project, reference_data):
    file = reference_data / "nhanes_dnam_600.csv.gz"
    (project.folder / file.name).symlink_to(file)
    page = (ROOT / "docs/reports.md").read_text("utf-8")
    study = re.search(r"```toml\n(title.*?)```", page, re.S)[1]
    # Two of its clocks, for speed. The names of the others take one more line.
    study = re.sub(r'(scores = \[(?:"\w+", ){2})[^]]*', r"\1", study)
    project.write(study)
    lines, agreeing = exported(project)
    assert len(lines) + 1 < 150
    assert "    fit <- svycoxph(Surv(followup_years, died) ~ z + age + sex, design)" in lines
    assert agreeing >= {
        "table-one/characteristics.median",
        "mortality.clinical/estimates.q_value",
        "mortality.cells/models.added_concordance_p_value",
        "mortality.basic/comparisons.p_value",
        "by_sex/estimates.interaction_p_value",
    }
    hannum = pacebridge.load(project.results / "steps/mortality.basic").table.iloc[1]
    assert hannum["hazard_ratio"] == pytest.approx(1.31, abs=0.005)


def test_long_lines_break_outside_text():
    text = '"' + "a, b + " * 30 + '\\", "'
    assert wrapped(f"  f(x, {text}, `c, d`)").split("\n") == [
        "  f(x,",
        f"      {text},",
        "      `c, d`)",
    ]
