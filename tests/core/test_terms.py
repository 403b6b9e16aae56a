"""The term grammar: both engines, against each other and against R's own formulas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pacebridge.core.errors import InputError
from pacebridge.core.notes import collect_notes
from pacebridge.models.model_matrix import build_design
from pacebridge.models.terms import parse_terms, quoted
from pacebridge.rbridge.runtime import SCRIPTS

_random = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {
        "x": _random.uniform(1, 3, 60),
        "n": _random.integers(1, 4, 60) * 4,
        "f": _random.choice(["a", "b", "c"], 60),
        "g": _random.choice(["u", "v:w"], 60),
        "b": _random.random(60) < 0.5,
    }
).assign(twice=lambda table: 2 * table["x"])
VARIABLES = ["x", "n", "f", "g", "b", "twice", "factor(n)", "log(x)", "I(n^2)", "I(x^3)"]

IN_TERMS_R = """
source(script, local = TRUE, chdir = TRUE)
x <- build_design(parse_terms(texts, names(table)), table, reference)
list(names = colnames(x), values = c(x))
"""
IN_PLAIN_R = """
x <- model.matrix(reformulate(texts), table)
x <- x[, !is.na(lm.fit(x, seq_len(nrow(x)))$coefficients), drop = FALSE]
list(names = colnames(x), values = c(x))
"""


@pytest.fixture
def designs(r_code):
    def native(texts, table, reference=None):
        design = build_design(parse_terms(texts, table), table, reference or {})
        return design.names, design.matrix

    def in_r(texts, table, reference=None, code=IN_TERMS_R):
        script = str(SCRIPTS / "validation.R")
        reply = r_code(code, script=script, texts=texts, table=table, reference=reference)
        return list(reply["names"]), reply["values"].to_numpy().reshape(-1, len(table)).T

    return {"native": native, "r": in_r}


@pytest.fixture
def design(designs, engine):
    return designs[engine]


@st.composite
def formulas(draw, variables):
    text = draw(variables)
    for _ in range(draw(st.integers(0, 3))):
        text += draw(st.sampled_from([":", "*", "+", " : ", " * ", " + "])) + draw(variables)
    return text


def assert_same(ours, theirs):
    assert ours[0] == theirs[0]
    np.testing.assert_allclose(ours[1], theirs[1], rtol=1e-14)


@pytest.mark.r
@given(st.lists(formulas(st.sampled_from(VARIABLES)), min_size=1, max_size=3))
@example(["f:g"])
@example(["x:f", "x:g"])  # R takes x to be in the model already, through x:f
@example(["f:x", "g*x*f"])
@example(["x:x", "twice*f"])
def test_both_engines_build_what_model_matrix_builds(designs, texts):
    expected = designs["r"](texts, TABLE, code=IN_PLAIN_R)
    for design in designs.values():
        assert_same(design(texts, TABLE), expected)


PIECES = [*"ab:*+ `\\()^2é\n", "log(", "I(", "factor(", "^2)", "v1_", "NA", "(Intercept)"]
odd_text = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join)


@pytest.mark.r
@given(st.lists(odd_text, min_size=2, max_size=4, unique=True), st.data())
def test_engines_read_any_text_alike(designs, names, data):
    table = TABLE[["x", "f", "n", "g"][: len(names)]].set_axis(names, axis="columns")
    forms = ["{}", "{}", "log({})", "factor( {} )", "I({} ^2)"]
    columns = st.sampled_from([*names, *map(quoted, names)])
    variables = st.builds(str.format, st.sampled_from(forms), columns | columns | odd_text)
    texts = [data.draw(formulas(variables).filter(lambda text: text.count("factor") < 2))]
    try:
        ours = designs["native"](texts, table[:12])
    except InputError:
        with pytest.raises(InputError):
            designs["r"](texts, table[:12])
    else:
        assert_same(ours, designs["r"](texts, table[:12]))


@pytest.mark.parametrize(
    "name", ["x:f", "x*f", "x + f", "log(x)", "stop('ran')", "__import__('os')", "TNF-α", "`", "."]
)
def test_a_name_that_looks_like_code_is_only_a_name(design, name):
    table = TABLE[["x", "f", "n"]].rename(columns={"n": name})
    names, matrix = design([name], table)
    assert names == ["(Intercept)", name]
    np.testing.assert_array_equal(matrix[:, 1], TABLE["n"])


def test_backticks_reach_the_interaction_that_a_name_hides(design):
    table = TABLE.assign(**{"x:n": 1.0})
    np.testing.assert_array_equal(design(["`x`:`n`"], table)[1][:, 1], TABLE["x"] * TABLE["n"])


@pytest.mark.parametrize("text", ["", "x:", "x**n", "x - 1", "exp(x)", "I(x^0.5)", "(x+n):f", "y"])
def test_anything_else_is_refused(design, text):
    with pytest.raises(InputError, match="A term is a column"):
        design([text], TABLE)


def test_the_reference_level_is_left_out(design):
    names, _ = design(["f", "factor(n)"], TABLE, {"f": "b", "n": "12"})
    assert names == ["(Intercept)", "fa", "fc", "factor(n)4", "factor(n)8"]


def test_a_categorical_keeps_its_order_and_loses_unused_levels(design):
    table = pd.DataFrame({"f": pd.Categorical(TABLE["f"], ["z", "c", "a", "b"], ordered=True)})
    assert design(["f"], table)[0] == ["(Intercept)", "fa", "fb"]


def test_aliased_and_constant_columns_are_named(design):
    with collect_notes() as notes:
        names, _ = design(["x", "twice", "country"], TABLE.assign(country="UK"))
    assert names == ["(Intercept)", "x"]
    dropped = "'twice' (1 column), 'country' (1 column)"
    assert notes == [f"Dropped as constant, or aliased with other terms: {dropped}."]


@pytest.mark.parametrize(
    ("text", "reference", "message"),
    [
        ("log(zero)", None, "above zero"),
        ("I(f^2)", None, "'f' holds text"),
        ("f", {"f": "q"}, "Choose from 'a', 'b', 'c'"),
    ],
)
def test_terms_that_do_not_suit_their_column(design, text, reference, message):
    with pytest.raises(InputError, match=message):
        design([text], TABLE.assign(zero=0.0), reference)


def test_other_rows_get_the_same_columns():
    design = build_design(parse_terms(["f*x", "twice"], TABLE), TABLE, {"f": "c"})
    chosen = (TABLE["f"] == "a").to_numpy()
    np.testing.assert_array_equal(design.matrix_for(TABLE[chosen]), design.matrix[chosen])
