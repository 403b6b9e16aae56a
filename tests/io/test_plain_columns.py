"""A column that is spared the reader's tests comes out as if it had been through them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pacebridge.core.errors import InputError
from pacebridge.core.notes import collect_notes
from pacebridge.io.columns import column
from pacebridge.io.columns.plain import are_words
from pacebridge.io.reading import TableReading
from pacebridge.io.tables import table
from pacebridge.io.tables.table import read_table

WORDS = ["never", "Never", "site2", "a b", "x ", "NA", "n.a.", "true", "Inf", "e5", "apr2015", "T"]
OTHERS = ["Apr 3 2015", "7", "5 years", "2.00E+11", "", "é", "a\nb", None]
TEXT = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3) | st.lists(
    st.sampled_from(WORDS + OTHERS), min_size=1, max_size=3
)
NUMBERS = st.lists(st.sampled_from([0, 1, -999, 2.5, np.nan, np.inf, 2**53]), min_size=1)
COLUMNS = st.one_of(
    TEXT.map(lambda cells: pd.Series(cells, dtype="str")),
    TEXT.map(lambda cells: pd.Series(cells, dtype="str").astype("category").cat.as_ordered()),
    NUMBERS.map(pd.Series),
)


def outcome(values, method):
    sheet = read_table(pd.DataFrame({"x": values}), TableReading())
    with collect_notes() as notes:
        try:
            found = getattr(sheet, method)("x")
        except InputError as error:
            return str(error)
    return repr(found.dtype), repr(found.tolist()), notes


@settings(max_examples=60, derandomize=True, deadline=None)
@given(COLUMNS)
def test_the_answer_is_that_of_the_whole_reader(values):
    methods = "numbers", "ages", "labels", "typed", "groups", "as_written"
    quick = [outcome(values, method) for method in methods]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "if_plain", lambda _: None)
        patch.setattr(column, "are_words", lambda _: False)
        assert quick == [outcome(values, method) for method in methods]


def test_what_could_be_a_value_is_no_word():
    assert are_words(["never", "site2", "ex-smoker", "not known"])
    for value in ("NA", "True", "inf", "x ", "Apr 3 2015", "7", ""):
        assert not are_words(["never", value])


def test_what_is_read_is_a_copy():
    frame = pd.DataFrame({"x": [1.0, 2.0], "group": pd.Categorical(["a", "b"])})
    before, sheet = frame.copy(), read_table(frame, TableReading())
    numbers, groups = sheet.numbers("x"), sheet.typed("group")
    numbers[0], groups[0] = 9, "b"
    pd.testing.assert_frame_equal(frame, before)
    assert sheet.numbers("x")[0] == 1
