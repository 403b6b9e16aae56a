"""The closed grammar of model terms. Nothing is evaluated as code. `terms.R` is its twin.

    terms     = product {"+" product}
    product   = term {"*" term}              a*b is a + b + a:b
    term      = variable {":" variable}
    variable  = column | factor(column) | log(column) | I(column^2)
    column    = a column's name, bare or in backticks

The longest column name that fits is tried first, so a column called `a:b` is only a name.
`design.py` turns terms into a model matrix.
"""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from pacebridge.core.errors import InputError, name_some, opt

_OPERATOR = r" *([:*+]|\Z)"
# What opens and closes each kind of variable. The group is the power, if any.
_WRAPPERS = {
    "": ("", "()"),
    "factor": (r"factor *\( *", r"() *\)"),
    "log": (r"log *\( *", r"() *\)"),
    "I": (r"I *\( *", r" *\^ *([2-9]) *\)"),
}


class Variable(NamedTuple):
    """A column, or a function of one."""

    column: str
    function: str = ""
    power: int = 1

    @property
    def name(self) -> str:
        inside = f"{self.column}^{self.power}" if self.function == "I" else self.column
        return f"{self.function}({inside})" if self.function else inside


Term = tuple[Variable, ...]


def parse_terms(texts: Iterable[str], columns: Iterable[str]) -> tuple[Term, ...]:
    """The distinct terms in R's order: by degree, then as they came."""
    longest_first = sorted(filter(None, columns), key=len, reverse=True)
    products = [product for text in texts for product in _products(text, longest_first)]
    variables = variables_of(term for product in products for term in product)
    terms = dict.fromkeys(
        tuple(variable for variable in variables if variable in term)
        for product in products
        for term in _cross(product)
    )
    return tuple(sorted(terms, key=len))


def variables_of(terms: Iterable[Term]) -> list[Variable]:
    return list(dict.fromkeys(variable for term in terms for variable in term))


def columns_of(terms: Iterable[Term]) -> list[str]:
    return list(dict.fromkeys(variable.column for variable in variables_of(terms)))


def quoted(column: str) -> str:
    """A name in backticks, to build a term from: `f"{quoted(visit)}*{quoted(arm)}"`."""
    return "`" + re.sub(r"([`\\])", r"\\\1", column) + "`"


def _cross(product: Sequence[Term]) -> list[Term]:
    terms: list[Term] = []
    for right in product:
        terms += [right, *(left + right for left in terms)]
    return terms


def _products(text: str, columns: Sequence[str]) -> list[list[Term]]:
    products: list[list[Term]] = []
    rest, operator = text, "+"
    while operator:
        found = _variable(rest, columns) or _variable(rest.lstrip(" "), columns)
        if found is None:
            raise _refusal(text, rest, columns)
        if operator == "+":
            products.append([])
        if operator != ":":
            products[-1].append(())
        variable, operator, rest = found
        products[-1][-1] += (variable,)
    return products


def _variable(text: str, columns: Sequence[str]) -> tuple[Variable, str, str] | None:
    """The variable that starts the text, the operator after it, and the rest."""
    for function, (opening, closing) in _WRAPPERS.items():
        if not (opened := re.match(opening, text)):
            continue
        inside = text[opened.end() :]
        for column in columns:
            for spelling in filter(inside.startswith, (column, quoted(column))):
                after = inside[len(spelling) :]
                if closed := re.match(closing + _OPERATOR, after):
                    variable = Variable(column, function, int(closed[1] or 1))
                    return variable, closed[2], after[closed.end() :]
    return None


def _refusal(text: str, rest: str, columns: Sequence[str]) -> InputError:
    piece = re.split(r"[:*+]", rest)[0].strip()
    name = re.sub(r"^(?:factor|log|I) *\((.*?)(?:\^.*)?\)$", r"\1", piece).strip("` ")
    if not name or name in columns:
        cause = f"The term {text!r} cannot be read."
    elif special := re.match(r"(strata|cluster|offset) *\(", name):
        cause = f"{name!r} is not a term here. Use {opt(special[1])}, if this command has it."
    elif all(part.strip() in columns for part in name.split(",")):
        cause = f"The term {text!r} is a list. Join its columns with +, or give each separately."
    else:
        folded = {column.lower(): column for column in columns}
        near = get_close_matches(name.lower(), folded, n=1)
        cause = f"The term {text!r} needs a column {name!r}, but there is none. " + (
            f"Did you mean {folded[near[0]]!r}?"
            if near
            else f"The columns are {name_some(sorted(columns), 10)}."
        )
    return InputError(f"{cause} A term is a column, a:b, a*b, factor(x), log(x) or I(x^2).")
