"""Typed columns: the right value, or a refusal that names the cell and the way out."""

from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pacebridge.core.errors import InputError
from pacebridge.core.notes import collect_notes
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import read_table

GAP = np.nan


def column(cells, beside=None, **options):
    """A table whose column x holds the cells, which one string may give between bars."""
    frame = pd.DataFrame({"x": cells.split("|") if isinstance(cells, str) else cells})
    table = read_table(frame.assign(other=beside), TableReading(**options))
    if isinstance(cells, str):  # as if from a text file
        table._grid = replace(table._grid, interpreted=True)
    return table


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ("1| 2.5 |-3e2|+.5|NA|", {}, [1, 2.5, -300, 0.5, GAP, GAP]),
        ("1,5|1,234|−2|1,5E-1", {}, [1.5, 1.234, -2, 0.15]),
        ("0,123|4", {}, [0.123, 4]),
        ("1.234|5.678", {}, [1.234, 5.678]),
        ("1,234.5|2,000|12", {}, [1234.5, 2000, 12]),
        ("1.234,5|2.000|12", {}, [1234.5, 2000, 12]),
        ("1 234,5|1'000|1\u00a0000", {}, [1234.5, 1000, 1000]),
        ("1,234|5", {"decimal": "point"}, [1234, 5]),
        ("1,234|5", {"decimal": "comma"}, [1.234, 5]),
        ("1.234|5", {"decimal": "comma"}, [1234, 5]),
        ("1,234|5", {"beside": "0,5"}, [1.234, 5]),
        ("TRUE|false", {}, [1, 0]),
        ("-999|-999.0|ND|1", {"missing_value": ["-999", "ND"]}, [GAP, GAP, GAP, 1]),
        ([-999, 1], {"missing_value": "-999"}, [GAP, 1]),
        ("<0.2|> 9|1", {"beyond_limit": "limit"}, [0.2, 9, 1]),
        ("<0,2|>9|1", {"beyond_limit": "half"}, [0.1, 9, 1]),
        ("≤0.2|>9|1", {"beyond_limit": "missing"}, [GAP, GAP, 1]),
        ("9007199254740993|2.2250738585072011e-308", {}, [2.0**53, 2.225073858507201e-308]),
    ],
)
def test_numbers(cells, options, expected):
    np.testing.assert_array_equal(column(cells, **options).numbers("x"), expected)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ("5|1,234", {}, "row 2, column 'x': '1,234'.*--decimal point"),
        ("5.5|1,234", {}, "'1,234'.*--decimal"),
        ("5,5|1.234", {}, "'1.234'.*--decimal"),
        ("5|1.234", {"beside": "0,5"}, "'1.234'.*--decimal"),
        ("1.5|2.5|3,5", {}, "'3,5' is not written with a decimal point"),
        ("1.5", {"decimal": "comma"}, "as --decimal says"),
        ("1|<0.2", {}, "'<0.2'.*--beyond-limit"),
        ("1|dead|SAC|12%", {}, "'dead'.*--missing-value. Other such values: 'SAC', '12%'"),
        ("1|None", {}, "'None' is not a number"),
        ("1|Inf", {}, "infinite"),
        ("1|1e999", {}, "infinite"),
        ([1.0, -np.inf], {}, "infinite"),
        (pd.to_timedelta([1], "D"), {}, "Duration, not a number"),
        (pd.to_datetime(["2015-04-03"]), {}, "Datetime, not a number"),
    ],
)
def test_doubtful_numbers_are_refused(cells, options, message):
    with pytest.raises(InputError, match=message):
        column(cells, **options).numbers("x")


def test_semicolons_suggest_decimal_commas(tmp_path):
    (path := tmp_path / "a.csv").write_text("a;b\n1,234;1.234\n5;6\n")
    assert read_table(path, TableReading()).numbers("a").tolist() == [1.234, 5]
    with pytest.raises(InputError, match="--decimal"):
        read_table(path, TableReading()).numbers("b")


def test_a_detection_limit_is_noted():
    with collect_notes() as notes:
        column("<1|<1|2", beyond_limit="half").numbers("x")
    assert notes == ["Values of 'x' beyond a detection limit: 2, read by the rule 'half'."]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("007|7786915023_R02C02|1e5", ["007", "7786915023_R02C02", "1e5"]),
        ("Na|None|K", ["Na", "None", "K"]),
        ("7.0|8|0.5", ["7", "8", "0.5"]),
        ([7.0, 0.5, -0.0, 7786915023.0], ["7", "0.5", "0", "7786915023"]),
        ([7.0, "A", True], ["7", "A", "TRUE"]),
        ([True, False], ["TRUE", "FALSE"]),
        (pd.to_datetime(["2015-04-03"]), ["2015-04-03"]),
        ("Diet|diet |Diet|Usual care|Usual  care", ["Diet"] * 3 + ["Usual  care"] * 2),
        ("No|no|No|Yes", ["No", "No", "No", "Yes"]),
        ("F|female|F|f|M|Male|M|unknown", [*"FFFFMMM", "unknown"]),
        ("A|B|C|F|M|Man", ["A", "B", "C", "F", "M", "Man"]),
    ],
)
def test_labels(cells, expected):
    labels = column(cells).labels("x")
    assert labels.dtype == "str"
    assert labels.tolist() == expected


def test_short_labels_that_differ_in_case_may_be_genotypes():
    with pytest.raises(InputError, match="--letter-case"):
        column("AA|Aa|aa|AA").labels("x")
    assert column("AA|Aa|aa|AA", letter_case="keep").labels("x").nunique() == 3
    assert column("AA|Aa|aa|AA", letter_case="ignore").labels("x").tolist() == ["AA"] * 4


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas])
def test_a_factor_keeps_its_order(convert):
    frame = pd.DataFrame({"x": pd.Categorical(["low", None, "high"], ["low", "high"])})
    source = convert(frame)
    if isinstance(source, pl.DataFrame):
        source = source.cast(pl.Enum(["low", "high"]))
    pd.testing.assert_series_equal(read_table(source, TableReading()).typed("x"), frame["x"])


def test_a_factor_of_numbers_is_read_by_its_labels():
    table = column(pd.Categorical([10, 2.5], [10, 2.5]))
    assert table.typed("x").cat.categories.tolist() == ["10", "2.5"]
    assert table.numbers("x").tolist() == [10, 2.5]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1|2,5", [1, 2.5]),
        ("True|FALSE", [True, False]),
        ([True, False], [True, False]),
        ("boy|girl|man|woman", ["boy", "girl", "man", "woman"]),
        ("2015-04-03|13/04/2015", [datetime(2015, 4, 3), datetime(2015, 4, 13)]),
        ("batch 1 2|batch 1 3", ["batch 1 2", "batch 1 3"]),
        ("<40|40-60|>60", ["<40", "40-60", ">60"]),
        ("0|0|0|1-10|11+", ["0", "0", "0", "1-10", "11+"]),
        ("5 mg|10 mg", ["5 mg", "10 mg"]),
    ],
)
def test_typed(cells, expected):
    assert column(cells).typed("x").tolist() == expected


@pytest.mark.parametrize(
    "cells",
    [
        "1.5|<0.2|<0.2|<0.2",
        "0|1|1|n/a?",
        "1|2|3|4" + "|not done" * 20,
        "|".join(f"{percent}%" for percent in range(20)),
    ],
)
def test_strays_do_not_turn_numbers_into_a_factor(cells):
    with pytest.raises(InputError, match="column 'x'"):
        column(cells).typed("x")


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        *((cell, {}) for cell in ("2015-04-03", "2015/4/3", "20150403", "03APR2015", "3-Apr-15")),
        *((cell, {}) for cell in ("April 3rd, 2015", "Fri, 3 Apr 2015", "2015-04-03T00:00:00Z")),
        ("2015-04-03 02:00:00+02:00", {}),
        ("4/3/2015 12:00 AM", {"date_order": "mdy"}),
        ("03.04.2015", {"date_order": "dmy"}),
        ("15/04/03", {"date_order": "ymd"}),
        ("03/04/2015", {"beside": "25/12/2015"}),
        ("04/03/15", {"beside": "12/25/15"}),
        (date(2015, 4, 3), {}),
        (20150403, {}),
        (pd.Timestamp("2015-04-03 02:00", tz="Europe/Paris"), {}),
    ],
)
def test_dates(cell, options):
    found = column([cell, None], **options).times("x")
    assert found.dtype == "datetime64[us]"
    assert found.tolist() == [datetime(2015, 4, 3), pd.NaT]


def test_one_date_shows_the_order_of_all():
    assert column("03/04/2015|13/04/2015").times("x")[0] == datetime(2015, 4, 3)
    assert column("03/04/2015 1:30 pm|04/13/2015").times("x")[0] == datetime(2015, 3, 4, 13, 30)


def test_two_digit_years():
    with collect_notes() as notes:
        years = column("13/1/45|13/1/15", latest_year=2010).times("x").dt.year
    assert years.tolist() == [1945, 1915]
    assert "1911 to 2010" in notes[0]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("01/01/2015|03/04/2015", "row 2.*'03/04/2015'.*--date-order"),
        ("13/04/2015|14/04/2015|04/15/2015", "'04/15/2015' is not in the order dmy"),
        ("2015-02-27|2015-02-28|2015-02-30", "not a date"),
        ("2015-02-27|2015-02-28|42097", "not a date"),
    ],
)
def test_doubtful_dates_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        column(cells).times("x")


def test_times_can_be_numbers():
    assert column("0|1.5|2015").times("x").tolist() == [0, 1.5, 2015]


def test_sex():
    found = column("F|woman| Female|m|MALE|other|").sex("x")
    assert found.fillna("").tolist() == ["female"] * 3 + ["male"] * 2 + ["other", ""]
    assert column([1, 2]).sex("x").tolist() == ["1", "2"]


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        ("1|0|NA", None),
        ("1.0|0,0|", None),
        ("TRUE|false|", None),
        ([True, False, None], None),
        ("Dead|alive|", "dead"),
        ([2.0, 1.0, None], "2"),
        ([False, True, None], "0"),
    ],
)
def test_events(cells, value):
    np.testing.assert_array_equal(column(cells).events("x", value), [1, 0, GAP])


def test_events_are_never_guessed():
    with pytest.raises(InputError, match=r"'2' is neither 0 nor 1.*--event-value"):
        column([1, 2]).events("x", None)
    with pytest.raises(InputError, match=r"never holds 'died'.*'alive', 'dead'"):
        column("dead|alive").events("x", "died")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("a|NA", "row 2.*has no ID"),
        ("a|b|a|b", "row 3.*Repeated: 'a', 'b'"),
        ("P001|p001", "--letter-case"),
        ("7.78692E+09", "rounded as a number"),
        ([2.0**60], "rounded as a number"),
        (np.array([123456789], "float32"), "rounded as a number"),
    ],
)
def test_bad_ids_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        column(cells).ids("x", unique=True)


def test_finding_columns():
    frame = pd.DataFrame([range(5)], columns=["Body Mass ", "age", "Age", "twin", "twin"])
    table = read_table(frame, TableReading(), "people")
    assert table.numbers("body_mass").name == "body_mass"
    assert table.numbers("Age")[0] == 2
    assert not table.has("height")
    for name in ("AGE", "twin"):
        with pytest.raises(InputError, match="2 columns could be"):
            table.find(name)
    with pytest.raises(InputError, match=r"the people data frame\. Did you mean 'Body Mass'"):
        table.find("bodymas")


PANDAS_TYPES = ["float32", "float16", "Float64", "Int8", "UInt64", "object", "string", "category"]
PANDAS_TYPES += ["double[pyarrow]", "int64[pyarrow]", "Sparse[float]", "str"]
POLARS_TYPES = [pl.Float32, pl.Int16, pl.UInt64, pl.String, pl.Decimal(5, 0)]


@pytest.mark.parametrize(
    "frame",
    [
        *(
            pd.DataFrame({"x": [7, None, 12]}, index=[5, 5, 1]).astype(kind)
            for kind in PANDAS_TYPES
        ),
        *(pl.DataFrame({"x": [7, None, 12]}).cast(kind) for kind in POLARS_TYPES),
        pd.DataFrame({"x": [Decimal(7), pd.NA, Decimal(12)]}),
        pd.DataFrame({"y": 0}, index=pd.Index([7, None, 12], name="x")),
        pl.DataFrame({"x": ["7", "NA", "12"]}).cast(pl.Categorical),
        pl.LazyFrame({"x": [7, GAP, 12]}, strict=False),
    ],
)
def test_every_ordinary_dtype_gives_the_same(frame):
    table = read_table(frame, TableReading())
    pd.testing.assert_series_equal(table.numbers("x"), pd.Series([7, GAP, 12], name="x"))
    assert table.as_written("x").dropna().tolist() == ["7", "12"]
    assert "row_names" not in table.columns


def test_the_callers_frame_is_never_modified():
    frame = pd.DataFrame({"x": [1.5, 2.5], "y": [" a", "b"]}, index=["S1", "S2"])
    before = frame.copy(deep=True)
    table = read_table(frame, TableReading())
    numbers, labels = table.numbers("x"), table.labels("y")
    numbers[0], labels[0] = 9, "z"
    pd.testing.assert_frame_equal(frame, before)
    assert table.ids("row_names").tolist() == ["S1", "S2"]
    assert not np.shares_memory(table.numbers("x").to_numpy(), frame["x"].to_numpy())


@pytest.mark.parametrize("kind", ["str", "category"])
def test_a_label_with_decomposed_accents_is_the_one_that_the_user_types(kind):
    frame = pd.DataFrame({"status": ["de\u0301ce\u0300s", "vivant"]}, dtype=kind)
    people = read_table(frame, TableReading())
    assert people.labels("status").tolist() == ["d\u00e9c\u00e8s", "vivant"]
    assert people.events("status", "d\u00e9c\u00e8s").tolist() == [1, 0]


@pytest.mark.parametrize("dtype", [int, float, str])
def test_a_missing_value_for_one_column_leaves_the_others(dtype):
    frame = pd.DataFrame({"Died": [1, 9, 0], "years": [9, 2, 3]}).astype(dtype)
    table = read_table(frame, TableReading(missing_value="died=9"))
    assert table.events("Died").isna().tolist() == [False, True, False]
    assert table.numbers("years").tolist() == [9, 2, 3]


def test_a_persons_rows_may_not_differ_in_leading_zeros():
    with pytest.raises(InputError, match=r"'007' differs from another ID only in leading zeros"):
        column("008|007|7|008").ids("x")
    assert column("008|a007|7|008").ids("x").tolist() == ["008", "a007", "7", "008"]
    assert column("007|7").ids("x", unique=True).tolist() == ["007", "7"]


@pytest.mark.parametrize("typed", ["female.", "\uff46\uff45\uff4d\uff41\uff4c\uff45"])
def test_a_full_stop_or_wide_letters_make_no_new_level(typed):
    labels = column(f"female|male|{typed}|female").labels("x")
    assert labels.tolist() == ["female", "male", "female", "female"]
