"""The same small table, saved in the ways that people and programs save it."""

import bz2
import gzip
import os
import shutil
import threading
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pacebridge.core.errors import InputError
from pacebridge.io.files.text import read_text
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import read_table
from tests.io.open_document import write_ods

CLEAN = "id,site,age\n007,Zürich,41.5\n008,Malmö,\n010,Zürich,63.25\n"
EXPECTED = pd.DataFrame(
    {
        "age": [41.5, np.nan, 63.25],
        "id": ["007", "008", "010"],
        "site": ["Zürich", "Malmö", "Zürich"],
    }
)
HEADER, *ROWS = CLEAN.splitlines()


def read(source, **options):
    return read_table(source, TableReading(**options))


def assert_clean(source, **options):
    found = read(source, **options).select(numbers=["age"], labels=["id", "site"])
    pd.testing.assert_frame_equal(found, EXPECTED, check_exact=True)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="people.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "title": "Wave 3\n\n" + CLEAN,
    "title with a comma": "Wave 3, final\n" + CLEAN,
    "padded title": "Wave 3,,\n,,\n" + CLEAN,
    "comments": f"# made by, for, whom\n{HEADER}\n# first visit\n" + "\n".join(ROWS),
    "illumina": "[Header],,\nName,Ann,Lee\nDate,1/2/2020,\n[Data],,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "remark below": CLEAN + "\nExported by the registry\n",
    "padded remark below": CLEAN + ",,\nExported by the registry,,\n",
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": 'id, "site", age\n007, "Zürich", 41.5\n008, "Malmö",\n'
    '010, "Zürich", 63.25',
    "other case": CLEAN.replace(HEADER, "ID,Site ,AGE"),
    "separators end every line": CLEAN.replace("\n", ",,\n"),
    "separators end the rows": HEADER + "\n" + ",\n".join(ROWS) + ",\n",
    "separators end the header": CLEAN.replace("age", "age,,"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "excel's guard for zeros": CLEAN.replace("007", '="007"'),
    "write.csv": '"","id","site","age"\n"1","007","Zürich",41.5\n"2","008","Malmö",NA\n'
    '"3","010","Zürich",63.25\n',
    "write.table": '"id" "site" "age"\n"1" "007" "Zürich" 41.5\n"2" "008" "Malmö" NA\n'
    '"3" "010" "Zürich" 63.25\n',
    **{f"gap {gap}": CLEAN.replace("ö,", f"ö,{gap}") for gap in ("NA", "NaN", ".", "null", "#N/A")},
}


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_text_file_reads_like_a_clean_one(saved, form):
    assert_clean(saved(FORMS[form]))


def test_row_names_are_a_column(saved):
    table = read(saved("age\tbmi\nS1\t40\t22\nS2\t50\t31\n"))
    assert table.ids("row_names").tolist() == ["S1", "S2"]
    assert table.numbers("age").tolist() == [40, 50]


def test_one_column_is_not_split_at_its_spaces(saved):
    assert read(saved("site\nNew York\nSan Diego\n")).labels("site")[1] == "San Diego"


def test_quoted_cells_and_inch_marks(saved):
    table = read(saved('id,remark,age\n1,"a, ""b""\nc",4\n2,5\'10",6\n3,x,oops\n'))
    assert table.labels("remark").tolist() == ['a, "b"\nc', "5'10\"", "x"]
    with pytest.raises(InputError, match=r"people\.csv, line 5, column 'age': 'oops'"):
        table.numbers("age")


def test_lines_are_counted_past_titles_and_empty_rows(saved):
    assert read(saved("Title\n\na,b\n1,2\n\n,\n3,4\n")).place(1) == "line 7"


@given(st.text(st.characters(codec="utf-8", categories=["L", "N", "S"]), min_size=1))
@example("Âge (years) + 1\n" + "simulated_09\n" * 9 + "Zoë")
@example("encoding: cp1252 é")
def test_valid_utf8_is_never_read_as_anything_else(saved, text):
    assert read_text(saved(text.encode()), None) == text + "\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "UTF8", "utf-16-le", "latin1", "macroman"])
def test_any_name_of_an_encoding_will_do(saved, encoding):
    assert read_text(saved("Âge,µg\n".encode(encoding)), encoding) == "Âge,µg\n"


def test_another_encoding_is_named(saved):
    path = saved("id,site\n1,Москва\n".encode("cp1251"))
    assert read(path, encoding="cp1251").labels("site")[0] == "Москва"
    with pytest.raises(InputError, match="--encoding"):
        read(path, encoding="utf-8")
    with pytest.raises(InputError, match="name a text encoding"):
        TableReading.parse({"encoding": "klingon"})


@pytest.mark.skipif(os.name == "nt", reason="needs a named pipe")
def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert_clean(pipe)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        (" \n\n", "it is empty"),
        (HEADER, "no rows"),
        (CLEAN + "011,Bern", "line 5: the header has 3 cells, but this row 2.*cut short"),
        (CLEAN + "01", "line 5: the header has 3 cells"),
        (CLEAN + "011,Bern,40,5\n", "line 5.*Put quotes"),
        ('a,b,c\n1,2,"x\n3,4,y\n5,6,z\n', "line 2: a quote is left open"),
        (CLEAN + "Total,,104.75\n", "line 5: 'Total' looks like a summary"),
        (CLEAN + CLEAN, "line 5: the header is repeated"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        ("<!DOCTYPE html>\n<p>Not found", "web page"),
        (bytes(range(256)) * 4, "not text"),
    ],
)
def test_a_broken_text_file_is_refused(saved, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "rds", "dta", "sas7bdat", "xpt", "xls"])
def test_a_file_is_read_as_what_it_is_whatever_its_name(saved, suffix):
    assert_clean(saved(CLEAN, f"people.{suffix}"))


@pytest.mark.parametrize("name", ["Mary Ann", "Mary Ann Smith", "Jan van Dijk"])
def test_a_row_of_data_is_no_footnote(saved, name):
    text = f"name,site,age\nBob,Bern,40\nAnn,Bern,50\n{name},,\n"
    for footnote in ("", "Source: the registry,,\n", "Exported by the registry,,\n"):
        assert read(saved(text + footnote)).labels("name").tolist() == ["Bob", "Ann", name]


def test_what_is_no_table(tmp_path):
    with pytest.raises(InputError, match=r"sample sheet .*absent\.csv: No such file"):
        read_table(tmp_path / "absent.csv", TableReading(), "sample sheet")
    with pytest.raises(InputError, match=r"no result\.json"):
        read(tmp_path)
    with pytest.raises(InputError, match="not list"):
        read([1, 2])


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.parquet", lambda path: EXPECTED.to_parquet(path)),
        ("indexed.parquet", lambda path: EXPECTED.set_index("id").to_parquet(path)),
        ("polars.parquet", lambda path: pl.from_pandas(EXPECTED).write_parquet(path)),
        ("a.XLSX", lambda path: EXPECTED.to_excel(path, engine="openpyxl", startrow=2, startcol=1)),
        ("a.feather", lambda path: EXPECTED.to_feather(path)),
        ("a.sav", lambda path: pyreadstat.write_sav(EXPECTED, path)),
        ("a.xls", lambda path: shutil.copy(Path(__file__).with_name("people.xls"), path)),
        ("a.ods", lambda path: write_ods(path, [EXPECTED.columns, *EXPECTED.to_numpy()])),
        ("a.dta", lambda path: EXPECTED.to_stata(path, version=118)),
        ("old.dta", lambda path: EXPECTED.to_stata(path, version=114)),
    ],
)
def test_typed_formats(tmp_path, name, write):
    write(tmp_path / name)
    assert_clean(tmp_path / name)


def test_a_sas_transport_file_has_true_zeros_and_dates():
    table = read(Path(__file__).with_name("people.xpt"))  # made-up rows, saved by pyreadstat
    assert table.ids("id").tolist() == ["007", "008", "010"]
    np.testing.assert_array_equal(table.numbers("age"), [41.5, np.nan, 0.1])
    assert table.events("died").tolist() == [0, 1, 0]
    assert table.times("seen")[0] == datetime(2015, 4, 3)


def test_long_numeric_ids_with_a_gap_survive_parquet(tmp_path):
    pl.DataFrame({"id": [2**60 + 1, None]}).write_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").labels("id")[0] == "1152921504606846977"


@pytest.mark.r
@pytest.mark.parametrize(
    "call",
    [
        'saveRDS(d, f <- file.path(folder, "a.rds"))',
        'save(d, file = f <- file.path(folder, "a.RData"))',
        'write.csv2(d, f <- file.path(folder, "a.csv"))',
        'write.table(d, f <- file.path(folder, "a.txt"))',
        'write.table(d, f <- file.path(folder, "a.txt"), sep = "\\t", quote = FALSE)',
    ],
)
def test_files_that_r_wrote(tmp_path, r_code, call):
    r_code(
        f"""d <- data.frame(
          id = c("007", "008", "010"), age = c(41.5, NA, 63.25), dead = c(TRUE, NA, FALSE),
          seen = as.Date(c("2015-04-03", NA, "1969-12-31")), count = c(1L, NA, 3L),
          row.names = c("a", "b", "c"))
        {call}
        TRUE""",
        folder=str(tmp_path),
    )
    table = read(next(tmp_path.glob("a.*")))
    assert table.ids("row_names").tolist() == ["a", "b", "c"]
    assert table.ids("id").tolist() == ["007", "008", "010"]
    np.testing.assert_array_equal(table.numbers("age"), [41.5, np.nan, 63.25])
    np.testing.assert_array_equal(table.events("dead"), [1, np.nan, 0])
    assert table.typed("dead").dropna().tolist() == [True, False]
    assert table.labels("count").dropna().tolist() == ["1", "3"]
    assert table.times("seen").dropna().tolist() == [datetime(2015, 4, 3), datetime(1969, 12, 31)]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_as_people_type_it(tmp_path):
    rows = [["Wave 3"], [], ["id", "age", "seen"], [7.0, 1.234, datetime(2015, 4, 3)]]
    rows += [[], ["A8", "NA", "2015-05-06"], [9, " 50 ", "soon"]]
    table = read(workbook(tmp_path / "a.xlsx", people=rows))
    assert table.ids("id").tolist() == ["7", "A8", "9"]
    np.testing.assert_array_equal(table.numbers("age"), [1.234, np.nan, 50])
    with pytest.raises(InputError, match=r"a\.xlsx, row 7, column 'seen': 'soon'"):
        table.times("seen")


def test_zeros_that_a_cell_format_shows_are_kept(tmp_path):
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", people=[["id", "age"], [7, 40]]))
    book["people"]["A2"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx").ids("id").tolist() == ["007"]


def test_one_of_several_sheets_is_named(tmp_path):
    path = workbook(tmp_path / "a.xlsx", first=[["x"], [1]], second=[["x"], [2]])
    with pytest.raises(InputError, match=r"several sheets.*--worksheet.*'first', 'second'"):
        read(path)
    with pytest.raises(InputError, match="no sheet 'third'"):
        read(path, worksheet="third")
    assert read(path, worksheet="Second").numbers("x").tolist() == [2]


def test_a_sheet_of_notes_is_passed_over(tmp_path):
    notes = [["Read me"], ["Wave 3 of the study"]]
    path = workbook(tmp_path / "a.xlsx", notes=notes, people=[["id", "x"], ["a", 2]])
    assert read(path).numbers("x").tolist() == [2]


def test_a_table_in_a_zip_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
    assert_clean(tmp_path / "a.zip")


def test_a_formulas_error_is_not_an_empty_cell(tmp_path):
    path = workbook(tmp_path / "a.xlsx", people=[["id", "x"], [1, "#N/A"], [2, "#DIV/0!"]])
    with pytest.raises(InputError, match="row 3, column 'x': '#DIV/0!'"):
        read(path).numbers("x")


def test_a_series_matrix_is_a_sample_sheet(reference_data):
    table = read(reference_data / "gse41169_series_matrix.txt.gz")
    assert table.ids("geo_accession", unique=True).str.startswith("GSM").all()
    assert table.numbers("age").between(18, 65).all()


def test_the_mouse_cohort_has_month_first_dates(reference_data):
    census = reference_data / "slam" / "census.csv.gz"
    with pytest.raises(InputError, match="line 2585, column 'dob': 'TBD'"):
        read(census).times("dob")
    table = read(census, missing_value="TBD")
    expected = pd.to_datetime(pd.read_csv(census, na_values="TBD")["dob"], format="%m/%d/%Y")
    pd.testing.assert_series_equal(table.times("dob"), expected)
    assert table.labels("idno")[0] == "1"


def test_a_saved_series_keeps_its_header_and_first_row(tmp_path):
    pd.Series([0.5, 2, 3], ["cg1", "cg2", "cg3"], name="weight").to_csv(tmp_path / "two.csv")
    assert read_table(tmp_path / "two.csv", TableReading()).numbers("weight").tolist() == [
        0.5,
        2,
        3,
    ]
