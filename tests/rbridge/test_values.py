import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacebridge.core.named_matrix import NamedMatrix
from pacebridge.models.levels import as_factor
from pacebridge.rbridge.runtime import SCRIPTS

pytestmark = pytest.mark.r


@given(st.lists(st.floats(), min_size=1, max_size=20))
def test_numbers_cross_without_loss(r_code, numbers):
    np.testing.assert_array_equal(r_code("x", x=np.array(numbers)), numbers)


@given(st.lists(st.none() | st.text(st.characters(codec="utf-8", min_codepoint=1)), min_size=1))
def test_text_crosses_without_loss(r_code, texts):
    sent = pd.Series([*texts, "NA"], dtype="str")
    pd.testing.assert_series_equal(r_code("x", x=sent), sent)


def test_a_gap_of_any_type_is_na_in_r(r_code):
    frame = pd.DataFrame(
        {
            "number": [1.5, np.nan],
            "count": pd.array([1, None], "Int64"),
            "flag": pd.array([True, None], "boolean"),
            "text": ["NA", None],
            "group": pd.Categorical(["b", None], ["b", "a"]),
            "date": pd.to_datetime(["1970-01-03", None]),
        }
    )
    classes = ["numeric", "integer", "logical", "character", "factor", "Date"]
    assert r_code("sapply(x, class)", x=frame).tolist() == classes
    assert r_code("c(is.na(x))", x=frame).tolist() == [False, True] * 6
    assert not r_code("is.nan(x$number)", x=frame).any()
    assert r_code("levels(x$group)", x=frame).tolist() == ["b", "a"]
    assert r_code("format(x$date[1])", x=frame).item() == "1970-01-03"


def test_r_gaps_come_back_as_gaps(r_code):
    frame = r_code("data.frame(i = c(1L, NA), l = c(TRUE, NA), f = factor(c('u', NA)))")
    assert frame.iloc[0].tolist() == [1, True, "u"]
    assert frame.iloc[1].isna().all()


def test_an_empty_frame_keeps_its_columns(r_code):
    empty = pd.DataFrame({"a": [1.0], "b": ["x"], "c": [True]}).head(0)
    pd.testing.assert_frame_equal(r_code("x", x=empty), empty)


def test_a_matrix_keeps_its_layout_and_names(r_code):
    matrix = NamedMatrix(np.arange(6.0).reshape(2, 3), ["p", "q"], ["a", "b", "TNF-α"])
    assert r_code("c(x['p', 'b'], x['q', 3])", x=matrix).tolist() == [1, 5]


def test_a_name_that_looks_like_code_is_only_a_name(r_code):
    name = "stop('ran') `TNF-α` (pg/ml)"
    assert r_code("x[[name]]", x=pd.DataFrame({name: [2.0]}), name=name).item() == 2


@pytest.mark.parametrize(
    ("labels", "levels"),
    [
        (["10", "9", "007", "7"], ["007", "7", "9", "10"]),
        (["b", "B", "é", "10", "9"], ["10", "9", "B", "b", "é"]),
        (pd.Categorical(["low", "high"], ["low", "unused", "high"]), ["low", "high"]),
    ],
)
def test_both_engines_order_levels_alike(r_code, labels, levels):
    values = pd.Series(labels)
    assert as_factor(values).categories.tolist() == levels
    code = "source(common, local = TRUE); levels(as_factor(x))"
    assert r_code(code, x=values, common=str(SCRIPTS / "common.R")).tolist() == levels
