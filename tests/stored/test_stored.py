"""Results and clocks of format version 1 still open and still work. See README.md."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import pacebridge

STORED = Path(__file__).parent / "1"
PROBES = ["cg00000001", "cg00000002", "cg00000003", "cg00000004"]
BETAS = pd.DataFrame({"a": [0.2, 0.4, 0.6, 0.8], "b": [0.9, 0.7, 0.1, 0.3]}, PROBES)
# From R: two bags of glmnet(alpha = 0, lambda = 0.05), averaged. As published, the scores are their
# product with sort(training means)[rank(betas)].
WEIGHTS = [1.1054833594780, 0.2891737023453, -0.2317523880560, 0.0398738720246, -0.0265537079397]
PUBLISHED_SCORES = [1.12631870962, 1.14844863553]
TRAINED_SCORES = (WEIGHTS[0] + BETAS.T @ WEIGHTS[1:]).tolist()


@pytest.fixture
def added(monkeypatch, tmp_path):
    shutil.copytree(STORED / "clocks", tmp_path / "clocks")
    monkeypatch.setenv("PACEBRIDGE_HOME", str(tmp_path))


def scores(betas, clock, **options):
    return pacebridge.score(betas, clock=clock, **options).table["score"].tolist()


def test_slopes_are_those_of_nlme():
    result = pacebridge.load(STORED / "slopes")
    slopes = result.table.set_index("id")["slope"][["1", "2", "3"]].tolist()
    assert slopes == pytest.approx([0.168544920, 0.235690504, 0.906894829], abs=1e-6)
    assert result.summary["log_likelihood"] == pytest.approx(-206.116413955, abs=1e-8)


def test_a_pacemaker_predicts_the_ages_of_samples_on_its_true_lines():
    starts, rates = pd.Series([0.1, 0.9, 0.3, 0.6]), pd.Series([0.008, -0.006, 0.004, -0.002])
    betas = pd.DataFrame({f"aged {age}": starts + rates * age for age in (30, 85)}).set_axis(PROBES)
    predicted = pacebridge.predict_epm(betas, model=STORED / "epm").table["epigenetic_age"]
    assert predicted.tolist() == pytest.approx([30, 85], abs=1e-3)  # its betas had noise of 1e-6


def test_a_trained_clock_scores_as_r_does():
    weights = pacebridge.load(STORED / "train").table["weight"].tolist()
    assert weights == pytest.approx(WEIGHTS, abs=1e-10)
    assert scores(BETAS, STORED / "train") == pytest.approx(TRAINED_SCORES, abs=1e-10)


def test_added_clocks_score_by_name(added):
    assert scores(BETAS, "from-train") == pytest.approx(TRAINED_SCORES, abs=1e-10)
    by_hand = [12.5 + 3 * 0.2 - 0.5 * 0.4, 12.5 + 3 * 0.9 - 0.5 * 0.7]
    assert scores(BETAS, "from-weights") == pytest.approx(by_hand, abs=1e-12)


@pytest.mark.parametrize("clock", [STORED / "train", "from-train"], ids=["saved", "added"])
def test_as_published_a_trained_clock_normalises(added, clock):
    assert scores(BETAS, clock, as_published=True) == pytest.approx(PUBLISHED_SCORES, abs=1e-10)


def test_a_whole_study_opens_and_renders(tmp_path):
    folder = shutil.copytree(STORED / "study", tmp_path / "study")
    [study] = pacebridge.load_studies(folder)
    assert len({step.result.stage for step in study.steps}) == 18
    assert study.cohorts["People"].tolist() == ["60", "60"]
    html = pacebridge.write_report(folder).read_text("utf-8")
    steps = {step.step: position for position, step in reversed(list(enumerate(study.steps, 1)))}
    articles = re.findall(r'<article id="step-.*?</article>', html, re.S)
    assert ['<ul class="found"><li>' in article for article in articles] == [True] * len(steps)
    assert not re.search(r"\.</b>\s*</p>", html)
    assert "default procedure" not in html
    for name, position in steps.items():
        assert any((folder / "figures").glob(f"1.{position}-*.png")), name
