"""The manual's examples run and print what they show, and the generated files are current."""

import gzip
import json
import re
import runpy
from decimal import Decimal
from pathlib import Path

import pytest

import pacebridge
from pacebridge.cli.main import build_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = runpy.run_path(ROOT / "tools/run_examples.py")
NUMBER = re.compile(r"(-?\d+\.\d+(?:e[-+]\d+)?)")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def having(*languages):
    pages = [page for page in PAGES if any(blocks(page, language) for language in languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def reads_as(shown, printed):
    """Spaces do not count, `...` stands for anything, and a decimal's last digit may differ."""
    parts = NUMBER.split(" ".join(shown.split()))
    words = [re.sub(r"(\\ )?(\\\.){3}(\\ )?", ".*?", re.escape(part)) for part in parts[::2]]
    found = re.fullmatch(NUMBER.pattern.join(words), " ".join(printed.split()))
    return bool(found) and all(
        abs(Decimal(ours) - Decimal(theirs)) <= Decimal(10) ** Decimal(theirs).as_tuple().exponent
        for ours, theirs in zip(found.groups(), parts[1::2], strict=True)
    )


@pytest.mark.parametrize(
    ("shown", "same"),
    [
        ("a 1.25\nb 3", True),
        ("a  1.26 ...", True),
        ("a 1.27 b 3", False),
        ("a 1.25 b 4", False),
        ("a 1.25", False),
    ],
)
def test_shown_output_must_be_what_was_printed(shown, same):
    assert reads_as(shown, "a 1.25\nb 3\n") == same


@having("python", "text")
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block, printed in EXAMPLES["run"](page.read_text("utf-8")):
        assert reads_as(block["shown"], printed), f"{block['code']}\nprints\n{printed}"


def test_the_geo_tutorial_suits_the_header_of_gse41169(reference_data, tmp_path, monkeypatch):
    """The real header of five samples, four times over, above simulated betas."""
    monkeypatch.chdir(tmp_path)
    page, begin = ROOT / "docs/tutorials/geo.md", "!series_matrix_table_begin"
    real = gzip.decompress((reference_data / "gse41169_series_matrix.txt.gz").read_bytes())
    simulated = pacebridge.simulate_series("simulated.txt", 20).read_text("utf-8")
    lines = [re.search("!Sample_geo_accession.*", simulated)[0]]
    for name, cells in re.findall(r"^(!Sample_(?!geo_)\w+)(.*)", real.decode(), re.M):
        lines.append(name + cells * 2 + cells.replace("patient): 2", "patient): 1") * 2)
    sexes = re.search("!Sample_characteristics_ch1\tgender.*", simulated)[0]
    header = "\n".join(sexes if "gender:" in line else line for line in lines)
    Path("series.txt").write_text(f"{header}\n{simulated[simulated.index(begin) :]}", "utf-8")
    study, exposure = blocks(page, "toml")
    Path("study.toml").write_text(study.replace('exposure = "group"\n', exposure), "utf-8")
    estimates = pacebridge.run_study("study.toml", report=False)["associate"].table
    assert estimates["n"].tolist() == [20, 20, 20]
    assert estimates["against"].tolist() == ["1", "1", "1"]


@pytest.mark.r
def test_the_porting_tutorial_agrees_with_its_r_script(r_code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = ROOT / "docs/tutorials/porting.md", {}
    script = f"back <- setwd(folder)\non.exit(setwd(back))\n{blocks(page, 'r')[0]}TRUE"
    r_code(script, folder=str(tmp_path))
    assert reads_as(blocks(page, "csv")[0], Path("cox-from-r.csv").read_text("utf-8"))
    exec("\n".join(blocks(page, "python") + blocks(page, "py")), names)
    statuses = pacebridge.compare(names["rise"], "rise.rds").columns.set_index("quantity")["status"]
    assert "DIFFERS" not in set(statuses)
    assert statuses["variances.covariance"] == statuses["model.log_likelihood"] == "agrees"
    assert set(names["checked"]["parity"]["status"]) == {"agrees"}


def test_the_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = json.loads((ROOT / "docs/tour.ipynb").read_text("utf-8"))["cells"]
    exec("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"), {})


@having("console")
def test_commands_are_ones_that_the_command_line_accepts(page):
    for words in EXAMPLES["commands"]("".join(blocks(page, "console"))):
        build_app().parse_args(words, exit_on_error=False, print_error=False)


@pytest.mark.r
def test_the_copied_scripts_run_in_plain_r(r_code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/r.md"
    exec(blocks(page, "python")[-1], {})
    script = f"back <- setwd(folder)\non.exit(setwd(back))\n{blocks(page, 'r')[-1]}"
    assert r_code(script, folder=str(tmp_path)).item() == pytest.approx(0.778986, abs=1e-6)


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
