"""The manual's examples run, and what is generated from the Stage records is current."""

import json
import re
import runpy
import shlex
from pathlib import Path

import pytest

from pacebridge.cli.main import build_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def having(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@having("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page, "exec"), {})


def test_the_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = json.loads((ROOT / "docs/tour.ipynb").read_text("utf-8"))["cells"]
    exec("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"), {})


@having("console")
def test_commands_are_ones_that_the_command_line_accepts(page):
    for line in "".join(blocks(page, "console")).replace("\\\n", " ").splitlines():
        if line.startswith("pacebridge "):
            words = shlex.split(re.split(r" [|>] ", line)[0], comments=True)[1:]
            build_app().parse_args(words, exit_on_error=False, print_error=False)


@pytest.mark.r
def test_the_ported_cox_model_is_the_r_one(r_code, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = ROOT / "docs/porting.md", {}
    in_r = r_code(
        blocks(page, "r")[0].replace('"cox.rds"', "file") + "coef(fit)",
        file=str(tmp_path / "cox.rds"),
    )
    exec(blocks(page, "python")[0], names)
    coefficients = names["fit"]["coefficients"]
    assert coefficients["estimate"].tolist() == pytest.approx(in_r.tolist(), abs=1e-7)
    assert cli(*blocks(page, "console")[0].split()[1:]).status == 0


def test_generated_files_are_current():
    for path, text in runpy.run_path(ROOT / "tools/generate.py")["generated"]().items():
        assert path.read_text("utf-8") == text, f"{path.name} is stale: run make generated"
