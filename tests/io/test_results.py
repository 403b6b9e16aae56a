"""Saving and loading results, and writing single tables."""

import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacebridge.core.errors import InputError
from pacebridge.core.result import Result
from pacebridge.io.outputs.atomic import TABLE_SUFFIXES
from pacebridge.io.outputs.results import load_result, save_report, save_result
from pacebridge.io.outputs.write import csv_text, write_table
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import read_table

STORED = Path(__file__).parents[1] / "stored" / "1"
AWKWARD = pd.DataFrame(
    {
        "id": ["007", "NA", "", None, '=é, "b"\nc'],
        "value": [0.1 + 0.2, np.inf, -np.inf, np.nan, 5e-324],
        "n": [1, 2, 3, 4, 2**53 + 1],
        "visit": pd.array([1, None, 3, 4, 5], "Int64"),
        "kept": [True, False, True, True, False],
        "arm": pd.Categorical(["low", "high", None, "low", "low"], ["low", "high", "unused"]),
        "seen": pd.to_datetime(["2015-04-03", None, "1969-12-31", "2000-02-29", "2015-04-03"]),
    }
)
EXAMPLE = Result(
    "example",
    {"values": AWKWARD, "empty": AWKWARD[:0], "alone": pd.DataFrame({"x": [np.nan, 1, np.nan]})},
    {"rss": 1 / 3, "limit": np.inf, "n": np.int64(5), "converged": np.True_, "none": None},
    ["Made-up values, one of each awkward kind."],
    {"engine": "native", "options": {"scores": ["a", "b"]}},
)


def assert_same(found, expected):
    assert list(found.tables) == list(expected.tables)
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(found[name], table, check_exact=True)
    for part in ("stage", "summary", "notes", "provenance"):
        assert getattr(found, part) == getattr(expected, part)


@pytest.fixture
def saved(tmp_path):
    return save_result(EXAMPLE, tmp_path / "out")


def test_round_trip_through_strict_json(saved):
    assert_same(load_result(saved), EXAMPLE)
    json.loads((saved / "result.json").read_text(), parse_constant=pytest.fail)


def test_format_version_1_still_opens():
    assert_same(load_result(STORED / "awkward-values"), EXAMPLE)


@given(
    st.lists(st.tuples(st.none() | st.text(), st.floats(), st.integers(-(2**63), 2**63 - 1))),
    st.text(min_size=1).filter(lambda name: name not in ("x", "n")),
    st.floats(allow_nan=False) | st.text() | st.integers() | st.booleans(),
)
def test_anything_survives(tmp_path, rows, name, scalar):
    types = {name: "str", "x": "float64", "n": "int64"}
    frame = pd.DataFrame(rows, columns=list(types), dtype=object).astype(types)
    result = Result("s", {"all": frame, "text": frame[[name]]}, {name: scalar}, [name], {})
    assert_same(load_result(save_result(result, tmp_path / "out")), result)


@pytest.mark.parametrize("cells", [[], [None], [None, "", 'a\r\n,"b"', "'=1", "NA", None, None]])
@pytest.mark.parametrize("name", ["", "two\nlines", '\ufeff"a'])
def test_a_lone_column_keeps_its_blank_lines(tmp_path, name, cells):
    numbers = [np.nan, 5e-324, -np.inf, np.nan][: len(cells)]
    tables = {
        "text": pd.DataFrame({name: pd.array(cells, dtype="str")}),
        "numbers": pd.DataFrame({name: np.array(numbers, float)}),
    }
    result = Result("s", tables, {}, [], {})
    assert_same(load_result(save_result(result, tmp_path / "out")), result)


def test_a_result_is_a_table_in_which_na_is_a_name(saved):
    for source in (EXAMPLE, saved):
        assert read_table(source, TableReading()).labels("id")[:2].tolist() == ["007", "NA"]


def test_windows_line_ends_do_no_harm(saved):
    for file in saved.iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert_same(load_result(saved), EXAMPLE)


def test_a_copy_without_hidden_files_loads(saved, tmp_path):
    shutil.copytree(saved, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    assert_same(load_result(tmp_path / "copy"), EXAMPLE)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("values.csv", lambda text: text.replace("007", "7"), r"values\.csv has changed"),
        ("values.csv", lambda text: text[:-30], r"values\.csv has changed"),
        ("values.csv", None, r"values\.csv: No such file"),
        ("result.json", None, "not a saved result"),
        ("result.json", lambda text: text[:-30], "damaged"),
        ("result.json", lambda _: "[]", "damaged"),
        ("result.json", lambda _: "[" * 100_000, "damaged"),
        ("result.json", lambda text: text.replace('"values"', '"../values"'), r"tables\.0\.name"),
        ("result.json", lambda text: text.replace('"text"', '"number"'), "damaged"),
        ("result.json", lambda _: '{"format_version": 2}', "version 2.*Upgrade"),
    ],
)
def test_damage_is_named(saved, name, damage, message):
    if damage:
        (saved / name).write_text(damage((saved / name).read_text("utf-8")), "utf-8")
    else:
        (saved / name).unlink()
    with pytest.raises(InputError, match=message):
        load_result(saved)


PLAIN = pd.DataFrame(
    {
        "id": ["007", "=1+1", "@SUM(A1)", "-cmd|x", "+/+", "'=é", "#REF!"],
        "value": [0.1 + 0.2, 1 / 3, np.nan, 1e-300, -2.0, 1.234, 1e22],
    }
)


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_each_format_is_exact(tmp_path, suffix):
    write_table(PLAIN, tmp_path / f"a{suffix}")
    found = read_table(tmp_path / f"a{suffix}", TableReading()).select(["value"], ["id"])
    pd.testing.assert_frame_equal(found[["id", "value"]], PLAIN, check_exact=True)


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_each_format_takes_awkward_and_empty_tables(tmp_path, suffix):
    write_table(AWKWARD[:0], tmp_path / f"a{suffix}")
    write_table(AWKWARD, tmp_path / f"a{suffix}")
    table = read_table(tmp_path / f"a{suffix}", TableReading())
    assert table.times("seen").equals(AWKWARD["seen"])
    assert table.events("kept").tolist() == [1, 0, 1, 1, 0]


def test_no_formula_reaches_a_spreadsheet(tmp_path):
    frame = PLAIN[["id"]].rename(columns={"id": "=id"})
    expected = ["'=id", "007", "'=1+1", "'@SUM(A1)", "'-cmd|x", "+/+", "''=é", "#REF!"]
    assert csv_text(frame).splitlines() == expected
    write_table(frame, tmp_path / "a.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert {cell.data_type for cell in cells} == {"s"}


@pytest.mark.r
def test_r_reads_what_we_write(tmp_path, r_code):
    write_table(AWKWARD, tmp_path / "a.rds")
    write_table(AWKWARD, tmp_path / "a.csv")
    write_table(AWKWARD.drop(columns="seen"), tmp_path / "plain.rds")
    write_table(ranked := AWKWARD[["arm"]].apply(lambda x: x.cat.as_ordered()), tmp_path / "b.rds")
    assert read_table(tmp_path / "b.rds", TableReading()).typed("arm").dtype == ranked["arm"].dtype
    checked = r_code(
        """
        rds <- readRDS(file.path(folder, "a.rds"))
        csv <- read.csv(file.path(folder, "a.csv"))
        stopifnot(
          identical(rds$id[1:4], c("007", "NA", "", NA)),
          identical(rds$value[1:4], c(0.1 + 0.2, Inf, -Inf, NA)),
          identical(rds$visit, c(1L, NA, 3:5)), identical(rds$n, c(1:4, 2^53)),
          identical(rds$seen, as.Date(csv$seen)), is.factor(rds$arm),
          identical(csv$value[1:4], c(0.1 + 0.2, Inf, -Inf, NA)),
          identical(as.integer(rds$arm), c(1L, 2L, NA, 1L, 1L)),
          identical(c(readRDS(file.path(folder, "plain.rds"))), c(rds[names(rds) != "seen"])),
          identical(readRDS(file.path(folder, "b.rds"))$arm, ordered(rds$arm, levels(rds$arm))),
          is.logical(csv$kept), identical(csv$kept, rds$kept)
        )
        TRUE""",
        folder=str(tmp_path),
    )
    assert checked.all()


def test_what_cannot_be_written(tmp_path):
    with pytest.raises(InputError, match="must end in"):
        write_table(PLAIN, tmp_path / "a.json")
    with pytest.raises(InputError, match="control characters"):
        write_table(pd.DataFrame({"x": ["\x01"]}), tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("version_1", [False, True])
def test_a_table_that_the_user_edited_outlives_any_number_of_runs(tmp_path, caplog, version_1):
    folder = tmp_path / "out"
    if version_1:
        shutil.copytree(STORED / "slopes", folder)
    else:
        save_result(load_result(STORED / "slopes"), folder)
    again = load_result(folder)
    for edit in ("mine", "mine too", None):
        if edit:
            (folder / "fixed.csv").write_text(edit)
        save_result(again if edit else EXAMPLE, folder)
    kept = {path.name: path.read_text() for path in folder.glob("*edited*")}
    assert kept == {"fixed.edited.csv": "mine", "fixed.edited-2.csv": "mine too"}
    assert "kept as fixed.edited.csv" in caplog.text
    assert list(load_result(folder).tables) == list(EXAMPLE.tables)


@pytest.mark.parametrize("replaced_by", ["page", "result"])
def test_an_edited_page_and_figure_are_kept(tmp_path, replaced_by):
    def make(figures):
        (figures / "trend.svg").write_text("ours")
        return "ours"

    folder = save_result(EXAMPLE, tmp_path / "out")
    save_report(folder, make)
    save_report(folder, make)
    assert not list(folder.rglob("*edited*"))
    for name in ("report.html", "figures/trend.svg"):
        (folder / name).write_text("mine")
    save_report(folder, make) if replaced_by == "page" else save_result(EXAMPLE, folder)
    assert (folder / "report.html").exists() == (replaced_by == "page")
    for name in ("report.edited.html", "figures/trend.edited.svg"):
        assert (folder / name).read_text() == "mine"
