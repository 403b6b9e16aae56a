"""A source that has types keeps them. All rows are made up."""

import gzip
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from pacebridge.core.errors import InputError
from pacebridge.core.notes import collect_notes
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import read_table

FRAME = pd.DataFrame(
    {
        "site": pd.Series(["01", "1", "2"], dtype="str"),
        "country": pd.Series(["NA", "F", "female"], dtype="str"),
        "smoker": [True, False, True],
        "asked": pd.array([True, None, False]),
        "grade": pd.Categorical(["low", "NA", None], ["none", "low", "NA"], ordered=True),
        "seen": pd.to_datetime(["2015-04-03", None, "1969-12-31"]).as_unit("us"),
        "crp": [1.5, np.nan, 3],
    }
)


def read(source, **options):
    return read_table(source, TableReading(**options))


@pytest.mark.parametrize("form", ["frame", "objects", "parquet", "feather"])
def test_every_type_comes_back_as_it_was(tmp_path, form):
    source = FRAME
    if form == "objects":
        source = FRAME.astype(dict.fromkeys(FRAME.columns.drop("grade"), object))
    elif form != "frame":
        getattr(FRAME, f"to_{form}")(source := tmp_path / "any name")
    table = read(source)
    for name in FRAME:
        pd.testing.assert_series_equal(table.typed(name), FRAME[name])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame])
def test_text_of_digits_is_a_factor_with_a_note_and_still_a_score(convert):
    table = read(convert({"x": ["1", "2", "NA"]}))
    with collect_notes() as notes:
        assert table.typed("x").tolist() == ["1", "2", "NA"]
    assert "not a quantity" in notes[0]
    assert "even 'NA'" in notes[1]
    np.testing.assert_array_equal(table.numbers("x"), [1, 2, np.nan])
    assert read(convert({"x": ["1", "NA"]}), missing_value="NA").typed("x").isna()[1]


def test_numbers_among_words_have_no_type_to_keep():
    frame = pd.DataFrame({"x": [1.5, 2, "NA", 4]})
    np.testing.assert_array_equal(read(frame).typed("x"), [1.5, 2, np.nan, 4])


def test_contrasts_are_kept_while_their_levels_are():
    frame = pd.DataFrame({name: pd.Categorical([*"abc"]) for name in "xy"})
    matrix = pd.DataFrame([[1, 0], [0, 1], [-1, -1]], [*"abc"])
    frame.attrs["contrasts"] = {"x": "contr.sum", "y": matrix}
    assert read(frame).typed("x").attrs == {"contrasts": "contr.sum"}
    assert read(frame).typed("y").attrs["contrasts"].equals(matrix)
    fewer = read(frame, missing_value="c").typed("y")
    assert (fewer.cat.categories.tolist(), fewer.attrs) == (["a", "b"], {})


CODES = pd.DataFrame({"school": [12, -9, 8, 16], "q": [2, 1, 8, 9], "died": [0, 1, 0, 1]})
LABELS = {
    "school": {-9: "refused"},
    "q": {2: "no", 1: "yes", 3: "maybe", 8: "missing", 9: "missing"},
    "died": {0: "alive", 1: "dead"},
}


@pytest.fixture(params=["dta", "sav", "haven"])
def labelled(request, tmp_path):
    if request.param == "haven":
        frame = CODES.astype(float)
        frame.attrs["labels"] = LABELS
        return frame
    write = getattr(pyreadstat, f"write_{request.param}")
    write(CODES, path := tmp_path / f"a.{request.param}", variable_value_labels=LABELS)
    return path


def test_a_partly_labelled_number_stays_a_number(labelled):
    with collect_notes() as notes:
        assert read(labelled).typed("school").tolist() == [12, -9, 8, 16]
    assert "'-9 (refused)'" in notes[0]
    for mark in ("-9", "school=-9", "refused"):
        found = read(labelled, missing_value=mark).typed("school")
        np.testing.assert_array_equal(found, [12, np.nan, 8, 16])


def test_a_wholly_labelled_number_is_a_factor_in_the_order_of_its_codes(labelled):
    q = read(labelled).typed("q")
    assert q.tolist() == ["no", "yes", "missing (8)", "missing (9)"]
    assert q.cat.categories.tolist()[:3] == ["yes", "no", "maybe"]
    q = read(labelled, missing_value="missing").typed("q")
    assert (q.count(), q.cat.categories.tolist()) == (2, ["yes", "no", "maybe"])
    assert read(labelled).numbers("q").tolist() == [2, 1, 8, 9]


def test_a_labelled_event_is_named_by_its_code_or_its_label(labelled):
    for value in (None, "1", "Dead"):
        assert read(labelled).events("died", value).tolist() == [0, 1, 0, 1]
    assert read(labelled).events("school", "refused").tolist() == [0, 1, 0, 0]


def test_every_code_with_the_events_label_is_an_event(labelled):
    assert read(labelled).events("q", "missing").tolist() == [0, 0, 1, 1]
    for value in ("9", "missing (9)"):
        assert read(labelled).events("q", value).tolist() == [0, 0, 0, 1]


def test_a_label_that_is_also_another_code_is_refused_with_ways_out(tmp_path):
    encoded = {"stage": {1: "0", 2: "1", 3: "2"}}
    path = tmp_path / "a.dta"
    pyreadstat.write_dta(pd.DataFrame({"stage": [1, 2, 3]}), path, variable_value_labels=encoded)
    with pytest.raises(InputError, match=r"1 is a code, and also .* written 1\.0 or 2\.0"):
        read(path).events("stage", "1")
    assert read(path).events("stage", "1.0").tolist() == [1, 0, 0]
    assert read(path).events("stage", "2.0").tolist() == [0, 1, 0]
    assert read(path).events("stage", "0").tolist() == [1, 0, 0]
    with pytest.raises(InputError, match=r"--missing-value .* written 2\.0 or 3\.0"):
        read(path, missing_value="2").typed("stage")
    assert read(path, missing_value="2.0").typed("stage").dropna().tolist() == ["0", "2"]
    assert read(path, missing_value="3.0").typed("stage").dropna().tolist() == ["0", "1"]


@pytest.mark.parametrize("days", [5e6, 1.7e9])
def test_a_date_past_the_year_9999_is_refused_by_its_row(tmp_path, days):
    frame, path = pd.DataFrame({"seen": [20_000, days, days + 400]}), tmp_path / "a.xpt"
    pyreadstat.write_xport(frame, path, variable_format={"seen": "DATE9."})
    with pytest.raises(InputError, match=r"row 2, column 'seen': .* is no date of a study"):
        read(path).times("seen")


def test_declared_missing_values_are_missing(tmp_path):
    haven = pd.DataFrame({"crp": [1.5, -9, 998]})
    ranges = {"crp": [-9, {"lo": 990, "hi": 999}]}
    pyreadstat.write_sav(haven, sav := tmp_path / "a.sav", missing_ranges=ranges)
    haven.attrs = {"missing": {"crp": ([-9.0], (990, 999))}, "labels": {"crp": {-9.0: "refused"}}}
    pyreadstat.write_dta(
        pd.DataFrame({"crp": [1.5, "a", "b"]}),
        dta := tmp_path / "a.dta",
        missing_user_values={"crp": ["a", "b"]},
        variable_value_labels={"crp": {"a": "refused", 7: "seven"}},
    )
    for source in (haven, sav, dta):
        np.testing.assert_array_equal(read(source).typed("crp"), [1.5, np.nan, np.nan])


def test_statas_dates_empty_text_and_rounded_ids(tmp_path):
    kinds = {"td": "04-03", "tc": "04-03", "tw": "04-02", "tm": "04-01", "tq": "04-01"}
    frame = pd.DataFrame(dict.fromkeys(kinds, pd.to_datetime(["2015-04-03", None])))
    frame = frame.assign(site=["a", ""], id=np.float32([123456789, 1]))
    frame.to_stata(path := tmp_path / "a.dta", convert_dates={kind: kind for kind in kinds})
    table = read(path)
    for kind, day in kinds.items():
        assert table.times(kind).tolist() == [pd.Timestamp(f"2015-{day}"), pd.NaT]
    assert table.typed("td")[0] == pd.Timestamp("2015-04-03")
    counts = [table.typed(kind)[0] for kind in ("tw", "tm", "tq")]
    assert counts == [55 * 52 + 13, 55 * 12 + 3, 55 * 4 + 1]
    assert table.typed("site").isna().tolist() == [False, True]
    with pytest.raises(InputError, match="rounded"):
        table.ids("id")


@pytest.mark.parametrize("version", [5, 8])
def test_dates_in_any_format_of_sas(tmp_path, version):
    days = (date(2015, 4, 3) - date(1960, 1, 1)).days
    formats = {"a": "MONYY7.", "b": "WORDDATE18.", "c": "DATETIME20.", "d": "DATEGRP."}
    frame = pd.DataFrame({"a": [days], "b": days, "c": 86_400.0 * days, "d": 2})
    path = tmp_path / "a.xpt"
    pyreadstat.write_xport(frame, path, file_format_version=version, variable_format=formats)
    assert [read(path).typed(name)[0] for name in "abcd"] == [datetime(2015, 4, 3)] * 3 + [2]


def test_an_spss_file_has_dates_and_is_unpacked_by_its_user(tmp_path):
    frame = pd.DataFrame({"seen": [date(2015, 4, 3)], "site": "Malmö"})
    pyreadstat.write_sav(frame, path := tmp_path / "a.zsav", compress=True)
    assert read(path).select(typed=frame).iloc[0].tolist() == [datetime(2015, 4, 3), "Malmö"]
    (packed := tmp_path / "a.gz").write_bytes(gzip.compress(path.read_bytes()))
    with pytest.raises(InputError, match=r"compressed SPSS file\. Unpack it"):
        read(packed)


@pytest.mark.parametrize("kind", ["sav", "dta", "xport", "feather", "parquet", "excel"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, kind):
    path = tmp_path / "cut.xlsx"
    if hasattr(pyreadstat, f"write_{kind}"):
        getattr(pyreadstat, f"write_{kind}")(CODES, path)
    else:
        getattr(CODES, f"to_{kind}")(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"cut\.xlsx.*damaged"):
        read(path)


@pytest.mark.parametrize("write", ["write_parquet", "write_ipc"])
def test_an_enum_is_the_same_factor_once_saved(tmp_path, write):
    frame = pl.DataFrame({"x": pl.Series(["b", "a"], dtype=pl.Enum(["b", "z", "a"]))})
    getattr(frame, write)(tmp_path / "saved")
    for source in (frame, tmp_path / "saved"):
        assert read(source).typed("x").dtype == pd.CategoricalDtype(["b", "z", "a"], ordered=False)


def test_dates_as_groups_are_levels():
    assert read(FRAME).groups("seen").fillna("").tolist() == ["2015-04-03", "", "1969-12-31"]
