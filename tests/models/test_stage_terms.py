"""The term grammar: both engines, against each other and against R's own formulas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pacebridge.core.errors import InputError
from pacebridge.core.notes import collect_notes
from pacebridge.models.stage_design import build_design
from pacebridge.models.stage_terms import model_terms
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
VARIABLES += ["ns(x, 3)", "scale(n)", "cut(x, c(0, 2, 4))", "I(n > 4)"]

IN_TERMS_R = """
source(script, local = TRUE, chdir = TRUE)
x <- build_design(model_terms(table, NULL, texts), table, reference)
list(names = colnames(x), values = c(x))
"""
IN_PLAIN_R = """
ns <- splines::ns
x <- model.matrix(reformulate(texts), table)
x <- x[, !is.na(lm.fit(x, seq_len(nrow(x)))$coefficients), drop = FALSE]
list(names = colnames(x), values = c(x))
"""


@pytest.fixture
def designs(r_code):
    def native(texts, table, reference=None):
        design = build_design(model_terms(table, [], texts), table, reference or {})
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
    np.testing.assert_allclose(ours[1], theirs[1], rtol=1e-14, atol=1e-14)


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


@pytest.mark.parametrize("name", ["TNF-α (pg/ml)", "a:b", "1st visit", "it's", "NA"])
def test_a_name_needs_no_backticks_within_a_term(design, name):
    table = TABLE.rename(columns={"n": name})
    names, matrix = design([f"log({name}) + {name}:x + I({name}^2)"], table)
    assert names == ["(Intercept)", f"log({name})", f"I({name}^2)", f"{name}:x"]
    np.testing.assert_array_equal(matrix[:, 3], TABLE["n"] * TABLE["x"])


@pytest.mark.parametrize(
    "name", ["x:f", "x*f", "x + f", "log(x)", "stop('ran')", "__import__('os')", "TNF-α", "`"]
)
def test_a_name_that_looks_like_code_is_only_a_name(design, name):
    table = TABLE[["x", "f", "n"]].rename(columns={"n": name})
    names, matrix = design([name], table)
    assert names == ["(Intercept)", name]
    np.testing.assert_array_equal(matrix[:, 1], TABLE["n"])


def test_backticks_reach_the_interaction_that_a_name_hides(design):
    table = TABLE.assign(**{"x:n": 1.0})
    np.testing.assert_array_equal(design(["`x`:`n`"], table)[1][:, 1], TABLE["x"] * TABLE["n"])


@pytest.mark.parametrize("text", ["", "x:", "x - 1", "y", ".", "x ~ n", "stop('ran')", "offset(x)"])
def test_what_is_not_a_covariate_is_refused(text):
    with pytest.raises(InputError, match=r"term|not supported"):
        model_terms(TABLE, [], [text])


@pytest.mark.r
def test_r_runs_no_other_function(designs):
    with pytest.raises(InputError, match=r"stop\(\) is not supported"):
        designs["r"](["I(stop('ran'))"], TABLE)


def test_the_reference_level_is_left_out(design):
    names, _ = design(["f", "factor(n)"], TABLE, {"f": "b", "n": "12"})
    assert names == ["(Intercept)", "fa", "fc", "factor(n)4", "factor(n)8"]


def test_a_categorical_keeps_its_order_and_loses_unused_levels(design):
    table = pd.DataFrame({"f": pd.Categorical(TABLE["f"], ["z", "c", "a", "b"])})
    assert design(["f"], table)[0] == ["(Intercept)", "fa", "fb"]


def test_an_ordered_factor_has_polynomial_contrasts_unless_it_is_given_a_reference(design):
    table = pd.DataFrame({"f": pd.Categorical(TABLE["f"], ordered=True)})
    assert design(["f"], table)[0] == ["(Intercept)", "f.L", "f.Q"]
    assert design(["f"], table, {"f": "b"})[0] == ["(Intercept)", "fa", "fc"]


def test_a_factor_keeps_its_own_contrasts(design):
    table = TABLE.astype({"f": "category"})
    table.attrs["contrasts"] = {"f": "contr.sum"}
    names, matrix = design(["f"], table)
    assert names == ["(Intercept)", "f1", "f2"]
    np.testing.assert_array_equal(matrix[:, 1], TABLE["f"].map({"a": 1, "b": 0, "c": -1}))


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
        ("f", {"f": "q"}, "Choose from 'a', 'b', 'c'"),
    ],
)
def test_terms_that_do_not_suit_their_column(design, text, reference, message):
    with pytest.raises(InputError, match=message):
        design([text], TABLE.assign(zero=0.0), reference)


def test_other_rows_get_the_same_columns():
    design = build_design(
        model_terms(TABLE, [], ["f*x", "twice", "ns(x, 3)", "I(x - mean(x)):n"]), TABLE, {"f": "c"}
    )
    chosen = (TABLE["f"] == "a").to_numpy()
    np.testing.assert_array_equal(design.matrix_for(TABLE[chosen]), design.matrix[chosen])
