"""Random formulas over a simulated frame give `model.matrix`'s columns."""

import numpy as np
import pandas as pd
import pytest

from pacebridge.models.formula.design import design_of
from pacebridge.models.formula.model_frame import model_frame
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import parse
from pacebridge.models.formula.terms import terms_of

VARIABLES = [
    *("x", "z", "f", "g", "o", "flag", "text", "`a b`", "k") * 3,
    "log(z)", "scale(x)", "I(x^2)", "I(x>0&flag)", "I(-x^2/3+k%%2)", "factor(k)", "factor(k*1e5)",
    "poly(z,2)", "poly(z,1)", "ns(x,df=3)", "bs(z,4)", "cut(z,3)", "ordered(k)", "offset(z)",
    "relevel(f,'c')", "ifelse(flag,x,0.50)", "ifelse(k>1,text,'none')", "as.numeric(g)", "is.na(x)",
    "I(o>='mid')", "I(text %in% c('u','v'))", "pmax(x,0)", "cut(x,c(-Inf,.123456,.123499,Inf))",
    "factor(text,levels=c('w','u'))", "as.factor(o)", "factor(o)", "sqrt(z)",
]  # fmt: skip


def random_terms(draw, depth):
    if not depth or draw.random() < 0.2:
        return draw.choice(VARIABLES)
    left, right = random_terms(draw, depth - 1), random_terms(draw, depth - 1)
    shapes = ["{} + {}"] * 4 + ["{} * {}", "{}:{}", "({}):({})", "({})/{}", "{} %in% ({})"]
    return draw.choice([*shapes, "{} - {}", "({} + {})^2", "({})*({})"]).format(left, right)


@pytest.mark.r
def test_random_formulas_give_the_columns_of_model_matrix(r_code):
    draw, n = np.random.default_rng(16), 40
    table = pd.DataFrame(
        {
            "x": np.where(draw.random(n) < 0.1, np.nan, draw.normal(size=n)),
            "z": draw.uniform(1, 9, n),
            "k": draw.integers(0, 3, n),
            "a b": draw.normal(size=n),
            "f": pd.Categorical(draw.choice(["b", "c", "a", None], n), ["b", "unused", "c", "a"]),
            "g": pd.Categorical(draw.choice(["no", "yes"], n)),
            "o": pd.Categorical(draw.choice(["lo", "mid", "hi"], n), ["lo", "mid", "hi"], True),
            "flag": draw.random(n) < 0.5,
            "text": draw.choice(["w", "u", "v"], n),
        }
    )
    ends = ["", "", "", " - 1", " + 0", " - 1 + 1"]
    formulas = [
        f"~ {random_terms(draw, draw.integers(1, 4))}{draw.choice(ends)}" for _ in range(400)
    ]
    answers = r_code(
        """
        ns <- splines::ns; bs <- splines::bs
        lapply(formulas, function(text) tryCatch({
          frame <- model.frame(as.formula(text), table, drop.unused.levels = TRUE)
          x <- model.matrix(terms(frame), frame)
          list(names = as.character(colnames(x)), values = as.numeric(x))
        }, error = function(error) NULL))
        """,
        formulas=formulas,
        table=table,
    )
    assert sum(answer is not None for answer in answers) > 380
    for formula, answer in zip(formulas, answers, strict=True):
        if answer is not None:
            frame = model_frame(Scope(table), terms_of(parse(formula)))
            design = design_of(frame)
            assert design.names == list(answer["names"]), formula
            found = design.matrix(frame).ravel("F")
            np.testing.assert_allclose(found, answer["values"], atol=1e-11, err_msg=formula)
