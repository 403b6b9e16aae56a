"""Labels, models side by side, and the tables for Word and Excel."""

import re
from dataclasses import replace

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest

import pacebridge
from pacebridge.core.labels import Labels
from pacebridge.figures.effects import Effects
from pacebridge.figures.forest import forest_page, forest_pages
from pacebridge.figures.style import styled
from pacebridge.report.contents import SavedStudy, Step
from pacebridge.report.page import write_page
from pacebridge.report.side_by_side import effects_table
from pacebridge.study.preflight import open_study
from pacebridge.validation.cox_figures import comparisons
from tests.validation.cohorts import cohort

FORMULA = "=HYPERLINK(A1) <b> & $x$"
STUDY = f"""
findings = "deaths"
cohorts.main = {{table = "people.csv", age = "age"}}
covariate_sets = {{small = ["sex"], large = ["sex", "clock"]}}

[steps.table-one]
columns = ["age", "pace"]
by = "sex"

[steps.deaths]
stage = "cox"
scores = "pace"
time = "years"
event = "died"
covariate_sets = ["small", "large"]

[steps.women]
stage = "cox"
beside = "deaths"
where = {{sex = "female"}}
scores = "pace"
time = "years"
event = "died"

[labels]
steps = {{deaths = "Everyone", women = "Women alone"}}
covariate_sets = {{small = "Model 1", large = "Model 2"}}
levels.sex = {{female = "Women", male = "Men\\u0007"}}
columns = {{died = "Mortality", years = "Follow-up", pace = "{FORMULA}"}}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("journal")
    cohort(300, 1).to_csv(folder / "people.csv", index=False)
    (folder / "study.toml").write_text(STUDY)
    pacebridge.run_study(folder / "study.toml")
    return folder


def test_models_stand_side_by_side_in_word_and_excel_with_text_kept_as_text(folder):
    [study] = pacebridge.load_studies(results := folder / "study-results")
    expected = [FORMULA]
    for step in study.steps[1:]:
        ratio = step.result.table[["hazard_ratio", "ratio_low", "ratio_high"]].iloc[0]
        expected.append("{:.2f} ({:.2f}–{:.2f})".format(*ratio))
    first, second, *_ = docx.Document(results / "figures/tables.docx").tables
    assert [cell.text.split("\n")[0] for cell in first.rows[0].cells[1:]] == [
        "All",
        "Women",
        "Men ",
    ]
    above = dict.fromkeys(cell.text.split("\n")[0] for cell in second.rows[0].cells[1:])
    assert list(above) == ["Everyone, Model 1", "Everyone, Model 2", "Women alone"]
    in_word = [cell.text for cell in second.rows[-1].cells]
    assert [text for text in in_word if text == FORMULA or "(" in text] == expected

    sheet = openpyxl.load_workbook(results / "figures/tables.xlsx")["Table 2"]
    assert [(cell.value, cell.data_type) for cell in sheet[5]] == [(text, "s") for text in in_word]
    assert "Everyone, Model 2: adjusted for age, sex and clock." in {
        cell.value for cell in sheet["A"]
    }


def test_the_page_opens_with_the_chosen_finding_in_the_users_words(folder):
    html = (folder / "study-results/report.html").read_text("utf-8")
    findings = html.partition('id="study-1"')[0]
    assert (findings.count("<article"), findings.count("<img")) == (1, 1)
    assert "and Mortality:" in findings
    prose = re.sub(r'<details>.*?</details>|"data:[^"]*"', "", html, flags=re.S)
    assert "died" not in prose
    assert (folder / "study-results/figures/1.2-deaths-forest.pdf").read_bytes()[:4] == b"%PDF"
    saved = pacebridge.load(folder / "study-results/steps/deaths.small")
    assert saved.table["outcome"].tolist() == ["died"]


def test_a_new_label_fits_no_model_again(folder):
    (folder / "study.toml").write_text(STUDY.replace("Mortality", "Death"))
    lines = []
    pacebridge.run_study(folder / "study.toml", report=False, tell=lines.append)
    assert [line.endswith("unchanged") for line in lines] == [True] * 4
    assert not (folder / "study-results/report.html").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{died =", "{Died =", "no column 'Died'. Did you mean 'died'"),
        ("{female =", "{femal =", "no level 'femal'. Did you mean 'female'"),
        ('"Model 2"', '"Model 1"', "would both read 'Model 1'"),
        (f'"{FORMULA}"', '"age"', "'age' and 'pace' would both read 'age'"),
        ('{small = "M', '{smal = "M', "no covariate set 'smal'"),
        ("[labels]", "[labels]\ndied = 'Death'", r"'died' belongs under one of \[labels.columns\]"),
        ('beside = "deaths"', 'beside = "table-one"', "no earlier step of this stage"),
        ('findings = "deaths"', 'findings = "death"', "no step 'death'"),
    ],
)
def test_mistakes_are_named(folder, old, new, message):
    (file := folder / "wrong.toml").write_text(STUDY.replace(old, new))
    with pytest.raises(pacebridge.InputError, match=message):
        open_study(file)


def made_up(rows, series, **columns):
    keys = pd.MultiIndex.from_product([rows, series], names=["row", "series"]).to_frame(index=False)
    numbers = {"middle": 1.2, "low": 1.0, "high": 1.44, "p_value": 0.0496, "n": 600, "events": 60}
    numbers |= dict.fromkeys(["q_value", "interaction_p_value"], np.nan)
    table = keys.assign(heading="Death", **numbers | columns)
    return Effects(table, "Hazard ratio", "per SD", is_ratio=True)


def test_subgroups_share_a_row_and_one_test_of_interaction():
    table = effects_table(made_up(["A"], ["F", "M"], middle=[1.1, 1.3], interaction_p_value=0.25))
    assert table.spans[1] == ("F\n(n = 600, 60 events)", 2)
    assert table.rows[0].cells == [
        "A",
        "1.10 (1.00–1.44)",
        "0.050",
        "1.30 (1.00–1.44)",
        "0.050",
        "0.25",
    ]


def test_a_long_forest_plot_comes_in_pages_that_keep_their_text_inside():
    names = [f"A clock with a long name, in years since birth, number {one}" for one in range(100)]
    effects, pages = forest_pages(made_up(names, ["1", "2", "3"], high=[np.inf, 1e9, 2] * 100))
    assert sum(map(len, pages)) == 300
    with styled():
        figure = forest_page(effects, max(pages, key=len))
        drawn = figure.get_tightbbox()
    assert figure.get_figheight() * 25.4 < 240
    assert (drawn.min >= 0).all()
    assert (drawn.max <= figure.get_size_inches()).all()


def test_a_large_study_draws_few_figures_unless_asked(monkeypatch, tmp_path):
    for name, value in {"_MANY_MODELS": 1, "_MOST_OF_MAIN": 1, "_MOST_OF_OTHERS": 0}.items():
        monkeypatch.setattr(f"pacebridge.report.gallery.{name}", value)
    step = Step(
        "a", pacebridge.poisson(cohort(300, 1), scores="pace", outcome="count"), simulated=True
    )
    study = SavedStudy("Large", [step, replace(step, name="b")])
    for all_figures, images in ((False, 1), (True, 2)):
        html = write_page([study], tmp_path, all_figures=all_figures).read_text("utf-8")
        assert (html.count("<img"), html.count('class="printed"')) == (images, 2)
        assert ("--all-figures" in html) != all_figures


def test_a_joint_test_is_cited_and_no_heading_stands_over_no_references(tmp_path, monkeypatch):
    monkeypatch.setattr("pacebridge.report.gallery._plans", lambda *_: ())
    people = cohort(90, 1).assign(site=["a", "b", "c"] * 30)
    for exposure, is_joint in ("site", True), ("age", False):
        linear = pacebridge.associate(people, scores="pace", exposure=exposure)
        html = write_page([SavedStudy("A", [Step("a", linear)])], tmp_path).read_text("utf-8")
        assert ("Korn EL, Graubard BI" in html) == ("References" in html) == is_joint


def test_subgroups_of_a_survey_say_so_and_use_the_labels(tmp_path, monkeypatch):
    monkeypatch.setattr("pacebridge.report.gallery._plans", lambda *_: ())
    people = cohort(300, 1).assign(w=np.arange(300) % 3 + 1, smokes=["yes", "no", "no", "no"] * 75)
    design = {"scores": ["clock", "pace"], "weights": "w", "by": "sex"}
    cox = pacebridge.cox(people, time="years", event="died", **design)
    linear = pacebridge.associate(people, exposure=["smokes", "smokes + age"], **design)
    levels = {"sex": {"female": "women"}, "smokes": {"yes": "daily"}}
    labels = Labels(columns={"smokes": "smoking"}, levels=levels)
    study = SavedStudy("Survey", [Step("cox", cox), Step("linear", linear)], labels=labels)
    before, _, methods = write_page([study], tmp_path).read_text("utf-8").partition('id="methods"')
    assert methods.count("survey-weighted by w.") == methods.count("in subgroups by sex") == 2
    for words in (
        "subgroup women:",
        "survey-weighted hazard ratio",
        "Smoking (daily vs no), in smoking<",
    ):
        assert words in before

    # `pace` is the true cause, so `clock` trails it, by the difference of their concordances.
    women = cox["models"].query("group == 'female'").set_index("score")["concordance"]
    best, other = comparisons(cox).rows[1:3]
    assert (best.cells[:2], other.cells[0]) == (["Pace", "Highest"], "Clock")
    assert other.cells[1].startswith(f"−{women['pace'] - women['clock']:.4f} (−")
