"""CONTRIBUTING's example, added to a copy of the package: its own files, and one line."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
STUDY = """
[cohorts.main]
table = "people.csv"

[steps.score-mean]
scores = "{}"
where = {{ site = "a" }}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, guide = tmp_path_factory.mktemp("copy"), (ROOT / "CONTRIBUTING.md").read_text("utf-8")
    # The last two are caches that another process is in the middle of writing.
    left = shutil.ignore_patterns("*.gz", "*.pyc.*", "*.tmp.*")
    for part in ("pacebridge", "r_scripts"):
        shutil.copytree(ROOT / part, folder / part, ignore=left)
    files = re.findall(r"\*\*, `((?:pacebridge|r_scripts)/\S+)`.*?```\w+\n(.*?)```", guide, re.S)
    assert len(files) == 4
    for name, code in files:
        (folder / name).write_text(code, "utf-8")
    index, [line] = folder / "pacebridge/validation/__init__.py", re.findall(r"Listing\(.*", guide)
    index.write_text(index.read_text("utf-8").replace("STAGES = (", f"STAGES = ({line},"), "utf-8")
    (folder / "people.csv").write_text("site,pace\na,1\na,1.5\nb,4\n")
    return folder


def run(folder, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "pacebridge", *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder), "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )


@pytest.mark.r
def test_it_has_a_command_in_both_engines(folder):
    finished = run(folder, "score-mean", "people.csv", "--scores", "pace", "--verify")
    assert finished.returncode == 0, finished.stderr
    assert float(finished.stdout.split(",")[-1]) == pytest.approx(6.5 / 3)


def test_it_is_a_step_with_a_figure_findings_methods_and_a_citation(folder):
    (folder / "study.toml").write_text(STUDY.format("pase"))
    assert "`scores`: There is no column 'pase'" in run(folder, "run", "study.toml").stderr
    (folder / "study.toml").write_text(STUDY.format("pace"))
    assert run(folder, "run", "study.toml").returncode == 0
    page = (folder / "study-results/report.html").read_text("utf-8")
    for words in ("pace averages 1.25.", "Means were taken of pace.", 'alt="The mean of each'):
        assert words in page
    [reference] = re.findall("<li>(.*?)</li>", page.partition('id="references"')[2])
    assert reference.startswith("R Core Team")
    assert re.findall(r'download="score-mean-(\w+)', page) == ["estimates"]
