"""Whatever a standard writer saves comes back exactly, and no file gives a traceback."""

import csv
import io
from contextlib import suppress
from datetime import date

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from pacebridge.core.errors import InputError
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import read_table

ROWS = st.lists(
    st.tuples(
        st.text("ab é,;|\t\"'#0", max_size=8).map(lambda text: f"x{text}x"),
        st.none() | st.floats(allow_nan=False, allow_infinity=False),
        st.dates(date(1900, 1, 1), date(2100, 1, 1)),
    ),
    min_size=1,
    max_size=12,
)


@settings(max_examples=100)
@given(
    rows=ROWS,
    separator=st.sampled_from(",;\t"),
    decimal=st.sampled_from(["point", "comma"]),
    order=st.sampled_from(["dmy", "mdy"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["", "Wave 3\r\n\r\n"]),
)
def test_round_trip(tmp_path, rows, separator, decimal, order, encoding, quoting, title):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerow(["label", "value", "seen"])
    for label, value, seen in rows:
        number = "NA" if value is None else repr(value)
        day = seen.strftime("%d/%m/%Y" if order == "dmy" else "%m/%d/%Y")
        writer.writerow([label, number.replace(".", ",") if decimal == "comma" else number, day])
    (path := tmp_path / "a.csv").write_bytes((title + text.getvalue()).encode(encoding))

    table = read_table(path, TableReading(decimal=decimal, date_order=order))
    labels, values, days = zip(*rows, strict=True)
    assert table.as_written("label").tolist() == list(labels)
    assert table.numbers("value").equals(pd.Series(values, dtype=float))
    assert table.times("seen").dt.date.tolist() == list(days)
    # Without the options: the same or a refusal, never another date.
    with suppress(InputError):
        assert read_table(path, TableReading()).times("seen").dt.date.tolist() == list(days)


PIECES = [*",,,;\t|\"\n\n\n\r #.-/:<='0123aé\0", "NA", "sep=", "[Data]", "2015", "Apr", "e9", "inf"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=60).map("".join))
def test_any_text_is_read_or_refused(tmp_path, text):
    (path := tmp_path / "a.csv").write_bytes(text.encode())
    with suppress(InputError):
        table = read_table(path, TableReading())
        assert table.place(len(table) - 1).startswith("line ")
        for name in table.columns[:3]:
            for read in (table.numbers, table.typed, table.times, table.events, table.ids):
                with suppress(InputError):
                    assert len(read(name)) == len(table)
