"""A page and its Word tables say which rows, events, levels and conditions an estimate is of."""

import re
from html import unescape

import docx
import numpy as np
import pytest

import pacebridge
from pacebridge.core.labels import Labels
from pacebridge.report.term_names import TermNames
from tests.validation.cohorts import cohort

STUDY = """
findings = "product"
cohorts.main = {table = "people.csv", id = "person"}

[steps.people]
stage = "table-one"
columns = ["smokes"]
by = "sex"
where = {person = PEOPLE}

[steps.product]
stage = "cox"
scores = "pace"
time = "years"
event = "cause"
event_value = 2
adjust = ["sex", "pace:sex"]
where = {site = [1, 2]}

[steps.exposures]
stage = "associate"
scores = "clock"
exposure = ["smokes", "ns(age,3)", "factor(site) * sex"]
reference = {smokes = "never"}

[labels]
columns = {site = "clinic", age = "years lived"}
levels.site = {1 = "North", 2 = "South", 3 = "West"}
levels.sex = {male = "men", female = "women"}
levels.smokes = {never = "never", former = "once", current = "now"}
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("fitted"), np.random.default_rng(1)
    people = cohort(300, 1).assign(
        person=[f"secret{one}" for one in range(300)],
        site=random.integers(1, 4, 300),
        smokes=random.choice(["never", "former", "current"], 300),
        cause=lambda table: table["died"] * random.integers(1, 3, 300),
    )
    people.to_csv(folder / "people.csv", index=False)
    (folder / "study.toml").write_text(STUDY.replace("PEOPLE", str(list(people["person"][:200]))))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pacebridge.report.gallery._plans", lambda *_: ())
        pacebridge.run_study(folder / "study.toml")
    html = (folder / "study-results/report.html").read_text("utf-8")
    word = docx.Document(folder / "study-results/figures/tables.docx")
    return {
        "people": people,
        "folder": folder / "study-results",
        "page": " ".join(unescape(re.sub(r'"data:[^"]*"', "", html)).split()),
        "notes": " ".join(one.text for one in word.paragraphs),
        "tables": [
            {row.cells[0].text: [cell.text for cell in row.cells[1:]] for row in table.rows}
            for table in word.tables
        ],
    }


def test_the_rows_and_the_event_are_stated_and_nobody_is_named(report):
    findings, methods = (
        report["page"].split('id="study-1"')[0],
        report["page"].split('"methods"')[1],
    )
    for text in (findings, methods, report["notes"]):
        assert "rows where clinic is North or South were used" in text
    for text in (methods, report["notes"]):
        assert "rows where person is among those listed were used" in text
        assert "An event is a row where cause is 2" in text
    assert "SDs are those of the selected rows alone" in report["notes"]
    assert "secret" not in report["page"] + report["notes"]
    assert "secret" not in (report["folder"] / "study.json").read_text("utf-8")


def test_an_effect_at_a_reference_level_is_not_passed_off_as_overall(report):
    assert "Pace and cause (2), at the reference level of sex: hazard ratio" in report["page"]
    assert "its estimate is not an overall effect. It holds only" in report["page"]
    assert "Pace, at the reference level of sex" in report["tables"][1]

    north = report["people"].query("site == 1").groupby("sex")["clock"].mean()
    cells = report["tables"][-1]["Sex (men vs women), where clinic is North"]
    shown = float(cells[0].split()[0].replace("−", "-"))
    assert shown == pytest.approx(north["male"] - north["female"], abs=0.05)


def test_levels_have_their_reference_and_the_order_of_their_labels(report):
    first, *_, per_sd, _ = report["tables"]
    assert [text.split()[0] for text in first["Characteristic"]] == ["All", "Men", "Women"]
    assert list(first)[2:] == ["never", "once", "now"]
    people = report["people"][:200]
    assert first["now"][1].split()[0] == str(
        len(people.query("sex == 'male' & smokes == 'current'"))
    )
    assert list(per_sd)[1:3] == ["Smokes (once vs never)", "Smokes (now vs never)"]
    assert re.match(r"−?\d\.\d\d+ \(", per_sd["Smokes (once vs never)"][0])


def test_a_spline_has_its_joint_test_and_no_coefficients(report):
    per_sd = report["tables"][-2]
    assert [name for name in per_sd if "ns(" in name] == ["ns(years lived,3), joint test"]
    # The simulated clock rises with age.
    assert per_sd["ns(years lived,3), joint test"][:2] == ["–", "<0.001"]


def test_the_findings_count_and_link_the_other_steps(report):
    [line] = re.findall(r'<p class="others">.*?</p>', report["page"])
    assert "2 more steps" in line
    assert re.findall(r'href="#(.*?)">(\w+)', line) == [
        ("step-1-1", "people"),
        ("step-1-3", "exposures"),
    ]


@pytest.mark.parametrize(
    ("others", "condition"),
    [
        (["age", "x2", "age:sexmale", "log(x2)"], ""),
        (["age:x"], "where age is 0"),
        (["I(x^2)"], "apart from I(x^2)"),
        (["x:grade.L", "x:grade.Q"], "averaged over the levels of grade"),
        (["x:time10:30"], "at the reference level of time"),
    ],
)
def test_conditions_are_read_from_the_coefficients(others, condition):
    names = TermNames.of(["x", "x2", "age*sex", "(grade + time)^2"], Labels())
    assert names.condition("x", ["(Intercept)", "x", *others], {}) == condition
