"""The HTML page, as text and in a real browser."""

import base64
import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import pacebridge
from pacebridge.core.labels import Labels
from pacebridge.engines import run_stage
from pacebridge.report.contents import SavedStudy, Step
from pacebridge.report.page import write_page
from pacebridge.stages import LISTINGS
from tests.recorded import CASES, load_case

MARKUP = "<img src=x onerror=alert(1)>$\\frac$ & <b>"


def with_downloads(page):
    html = page.read_text("utf-8")
    tables = re.findall(r"data:text/csv;base64,([^\"]+)", html)
    return re.sub(r"base64,[^\"]+", "", html) + "".join(
        base64.b64decode(t).decode() for t in tables
    )


@pytest.fixture(scope="module")
def every_stage():
    cases = [next(case for case in CASES if case.startswith(f"{name}/")) for name in LISTINGS]
    return [Step(case, run_stage(*load_case(case)), simulated=True) for case in cases]


@pytest.fixture(scope="module")
def page(every_stage, tmp_path_factory):
    people = pacebridge.simulate_biomarkers(200).people.rename(columns={"true_pace": MARKUP})
    cox = pacebridge.cox(people, scores=MARKUP, time="years_followed", event="died")
    names = {"pace", "clock", "died", "years", "age", "sex", "score", "visit", "arm", "status"}
    labels = Labels(columns={name: f"The {name}" for name in names})
    studies = [
        SavedStudy("Stages", every_stage, labels=labels),
        SavedStudy(MARKUP, [Step(MARKUP, cox)], MARKUP),
    ]
    return write_page(studies, tmp_path_factory.mktemp("report"))


def test_every_stage_has_a_finding_a_method_and_a_figure_or_a_table(page, every_stage):
    html = page.read_text("utf-8")
    articles = re.findall(r'<article id="step-1-.*?</article>', html, re.S)
    assert len(articles) == len(every_stage)
    assert not re.search(r"\.</b>\s*</p>", html)
    for position, article in enumerate(articles, 1):
        assert '<ul class="found"><li>' in article
        files = (page.parent / "figures").glob(f"1.{position}-*")
        assert {file.suffix for file in files} == {".png", ".svg"} or 'class="printed"' in article
    assert html.partition('id="study-1"')[0].count('<article id="finding-1-') == 3
    assert all("Simulated data" in svg.read_text() for svg in page.parent.glob("figures/1.*.svg"))


def test_participants_are_left_out_unless_asked_for(page, every_stage, tmp_path):
    named = {
        value
        for step in every_stage
        for table in step.result.tables.values()
        for column in {"id", "sample"} & set(table)
        for value in table[column]
        if len(value) > 5
    }
    text = with_downloads(page)
    assert len(named) > 100
    assert not [name for name in named if name in text]

    step = next(step for step in every_stage if step.result.stage == "epm-predict")
    asked = write_page([SavedStudy("One", [step])], tmp_path, include_ids=True)
    assert step.result.table["sample"][0] in with_downloads(asked)


def test_in_chromium_it_asks_for_nothing_fits_the_screen_and_shows_markup_as_text(page):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page()
        requested, complaints = [], []
        tab.on("request", lambda request: requested.append(request.url))
        tab.on("console", lambda message: complaints.append(message.text))
        tab.goto(page.as_uri())

        assert [url for url in requested if not url.startswith("data:")] == [page.as_uri()]
        assert not complaints
        for width in (375, 1280):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
        assert tab.locator("#study-2 td").first.inner_text() == MARKUP
        assert f"{MARKUP} and died: hazard ratio" in tab.locator("#findings").inner_text()
        with tab.expect_download() as download:
            tab.locator("#study-2 .downloads a").first.click()
        assert download.value.path().read_text().startswith("score,outcome,estimate")


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("pacebridge.report.gallery._plans", lambda *_: ())


@pytest.mark.r
def test_the_page_says_when_r_only_evaluated_the_fit(tmp_path, no_figures):
    result = pacebridge.fit_slopes(pacebridge.simulate_biomarkers(500).panel, verify=True)
    study = SavedStudy(
        "One", [Step("slopes", result)], parity=result["parity"].assign(step="slopes")
    )
    html = write_page([study], tmp_path).read_text("utf-8")
    assert "not an independent fit" in html.split('id="parity"')[1]


def test_a_parity_table_that_was_saved_without_remarks_opens(cli, tmp_path, no_figures):
    result = pacebridge.fit_slopes(pacebridge.simulate_biomarkers(60).panel)
    made_up = {"stage": "slopes", "quantity": "fixed.estimate", "difference": 0.0, "tolerance": 1.0}
    made_up |= {"unit": "absolute", "status": "agrees", "reason": "Any.", "checked_with": "R 4.5"}
    replace(result, tables=result.tables | {"parity": pd.DataFrame([made_up])}).save(tmp_path / "r")
    assert cli("report", tmp_path / "r").status == 0
    html = (tmp_path / "r" / "report.html").read_text("utf-8")
    assert "Checked with R 4.5" in html.split('id="parity"')[1]


def test_a_page_holds_no_id_that_was_a_covariate_and_no_event_time(engine, tmp_path, no_figures):
    people = pacebridge.simulate_biomarkers(200).people
    people["subject"] = people["twin"] = [f"patient{row % 20}" for row in range(200)]
    people.loc[people["subject"] == "patient3", "died"] = 0
    people["years_followed"] += 0.000123456
    model = {"scores": "true_pace", "time": "years_followed", "event": "died", "engine": engine}
    cox = pacebridge.cox(people, adjust=["subject", "twin"], reference="subject=patient7", **model)
    steps = [Step("cox", cox), Step("hazards", pacebridge.hazard_curves(people, knots=1, **model))]
    text = with_downloads(write_page([SavedStudy("One", steps)], tmp_path))
    assert "patient" not in text
    deaths = people.query("died == 1")["years_followed"]
    assert not [time for time in deaths if f"{time:.9f}"[:-1] in text]
    assert "patient" in with_downloads(write_page([SavedStudy("One", steps)], tmp_path, True))


def test_one_persons_score_is_not_shown_as_an_estimate(tmp_path):
    people = pacebridge.simulate_biomarkers(100).people  # simulated
    people["origin"] = ["lone", *["a", "b", "c"] * 33]
    people["score"] = people["true_pace"].mask(people.index == 0, 7777.7)
    result = pacebridge.associate(people, scores="score", exposure="origin")
    assert result.table["estimate"].max() > 7776
    text = with_downloads(write_page([SavedStudy("One", [Step("lone", result)])], tmp_path))
    assert not re.search(
        r"\b7,?77[67]\b|\b7,?780\b", re.sub(r"base64,[^\"]*|<svg.*?</svg>", "", text, flags=re.S)
    )
    assert "q-values are across the 2 estimates" in text


def test_the_verdict_names_a_step_of_which_nothing_was_checked(tmp_path):
    people = pacebridge.simulate_biomarkers(100).people  # simulated
    result = pacebridge.age_trend(people, scores="true_pace", age="age")
    parity = pd.DataFrame({"step": ["first", "second"], "status": ["agrees", "not checked"]})
    parity = parity.assign(quantity="x", difference=0.0, tolerance=0.0, unit="", remark="")
    steps = [Step(name, result) for name in parity["step"]]
    study = SavedStudy("One", steps, parity=parity.assign(checked_with="R"))
    assert "Nothing was checked of second." in write_page([study], tmp_path).read_text()
