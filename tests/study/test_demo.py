"""The bundled studies, held to their known answers and planted truths."""

import numpy as np
import pytest

from pacebridge import InputError
from pacebridge.cli.main import main
from pacebridge.study.saved_study import load_studies
from pacebridge.study.simulate_study import simulate_study


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", "-o", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module")
def results(demo):
    return {step.name: step.result for study in load_studies(demo) for step in study.steps}


def test_one_page_shows_all_three_studies_and_no_ids(demo):
    (path,) = demo.rglob("*.html")
    page, studies = path.read_text("utf-8"), load_studies(demo)
    assert all(study.title in page for study in studies)
    assert [{step.simulated for step in study.steps} for study in studies] == [
        {False},
        {False},
        {True},
    ]
    assert "GSM1914004" not in page
    assert "simH0001" not in page


def test_the_brain_ages_logarithmically(results):
    assert "logarithmic" in results["epm"].summary["best_trend"]


def test_pbcseq_gives_nlmes_answer(results):
    assert results["slopes"].summary["log_likelihood"] == pytest.approx(-12767.839964, abs=1e-6)
    slopes = results["slopes"].table["slope"][:3]
    assert slopes.tolist() == pytest.approx([-0.03388, 0.49122, 0.31122], abs=1e-5)


@pytest.mark.parametrize(
    ("step", "column", "planted", "widest"),
    [
        ("cox.smoking", "estimate", np.log(1.5), 0.2),
        ("reliability", "icc", 0.9, 0.08),
        ("trial", "estimate", np.tile([-0.25, -0.35], 2), 0.3),
        ("poisson", "estimate", np.log(1.3), 0.1),
        ("multinomial", "estimate", np.log(np.tile([1.4, 2.0], 2)), 0.35),
    ],
)
def test_the_simulated_study_recovers_what_was_planted(results, step, column, planted, widest):
    table = results[step].table
    assert ((table["conf_low"] < planted) & (planted < table["conf_high"])).all(), table[column]
    assert (table["conf_high"] - table["conf_low"] < widest).all()


def test_the_simulated_pace_rises_with_age(results):
    assert (results["age-trend"].table["conf_low"] > 0).all()
    assert (results["within"].table["conf_low"] > 0).all()


def test_a_second_demo_keeps_an_edited_study(demo, cli, pages):
    file = demo / "pbcseq.toml"
    original, page = file.read_text(), (demo / "report.html").read_bytes()
    edited = original.replace("Biomarker slopes", "My slopes")
    file.write_text(edited)
    finished = cli("demo", "-o", demo)
    assert (finished.status, file.read_text()) == (0, edited)
    assert f"Kept {file}" in finished.err
    assert finished.err.count("unchanged") == finished.err.count("\n[")
    file.write_text(original)
    assert cli("run", file).status == 0
    assert [studies[1].title[:2] for studies, _ in pages] == ["My", "Bi"]
    (demo / "report.html").write_bytes(page)


def test_neither_the_demo_nor_a_simulation_replaces_other_files(tmp_path, cli):
    (tmp_path / "simulated.toml").write_text("mine")
    assert cli("demo", "-o", tmp_path).status == 2
    with pytest.raises(InputError, match="already there"):
        simulate_study(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["simulated.toml"]
