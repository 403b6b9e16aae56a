"""Computes a formula's variables from a table. Only the functions listed here exist."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError
from pacebridge.models.formula import arithmetic, bases, factors, survival_terms
from pacebridge.models.formula.arguments import match_arguments
from pacebridge.models.formula.memory import Memory
from pacebridge.models.formula.syntax import Call, Constant, Name, Node, walk
from pacebridge.models.formula.vector import Vector, column_vector, number_vector

FUNCTIONS = arithmetic.FUNCTIONS | factors.FUNCTIONS | bases.FUNCTIONS | survival_terms.FUNCTIONS
CONSTANTS = {"T": arithmetic.TRUE, "F": arithmetic.FALSE, "pi": number_vector([np.pi])}
"""A column of the same name comes first."""
PACKAGES = {"base", "stats", "splines", "survival", "MASS", "nnet", "plm", "survey"}
PACKAGES |= {"lme4", "lmerTest", "nlme", "rptR"}
_OF_FORMULAS = ("~", "||", "$")


@dataclass(frozen=True, eq=False)
class Scope:
    """A table, as the `data` of a model. `table.attrs["contrasts"]` has its factors' own."""

    table: pd.DataFrame
    rows: Ints | None = None
    """The positions of the rows in sight; None for all."""
    learnt: dict[str, Any] = field(default_factory=dict)
    _values: dict[str, Vector] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.table if self.rows is None else self.rows)

    def __getitem__(self, node: Node) -> Vector:
        """The value of an expression, which has a value for each row."""
        value = self.evaluate(node)
        if len(value) != len(self):
            raise InputError(
                f"{node.text} has {counted(len(value), 'value(s)')} for "
                f"{counted(len(self), 'row(s)')}. It must be made of columns."
            )
        return value

    def evaluate(self, node: Node) -> Vector:
        if node.text not in self._values:
            with np.errstate(all="ignore"):
                self._values[node.text] = self._compute(node)
        return self._values[node.text]

    def adopt(self, name: str, column: pd.Series) -> None:
        """Keep a column that the caller has taken from the table already."""
        self._values[Name(name).text] = column_vector(column)

    def chosen(self, subset: Node) -> Ints:
        """The positions that R's `subset` picks: by a condition, or by row numbers."""
        if self.evaluate(subset).kind == "logical":
            return np.flatnonzero(self[subset].values == 1)
        numbers = self.evaluate(subset)
        if numbers.kind == "number" and (np.abs(numbers.values) <= len(self)).all():
            if (numbers.values < 0).all():
                return np.delete(np.arange(len(self)), -numbers.codes - 1)
            if (numbers.values >= 1).all() and len(np.unique(numbers.codes)) == len(numbers):
                return numbers.codes - 1
        raise InputError(f"subset = {subset.text} must be a condition, such as age > 50.")

    def subset(self, condition: Node) -> "Scope":
        """R's `subset(data, condition)`: variables are then computed on those rows alone."""
        if self.evaluate(condition).kind != "logical":
            raise InputError(f"In subset(), {condition.text} must be a condition.")
        chosen = self.chosen(condition)
        return replace(self, rows=chosen if self.rows is None else self.rows[chosen], learnt={})

    def _compute(self, node: Node) -> Vector:
        if isinstance(node, Constant):
            return _constant(node)
        if isinstance(node, Name):
            return self._column(node.name)
        if node.function == "$":
            return self.evaluate(node.arguments[1])
        function = _function(node)
        rest, named = match_arguments(node, function)
        values: dict[str, object] = {name: self.evaluate(one) for name, one in named.items()}
        listed = [self.evaluate(one) for one in rest]
        if _remembers(function):
            values["_memory"] = Memory(self.learnt, node.text)
        try:
            return function(*listed, **values)
        except InputError as error:
            raise InputError(f"In {node.text}, {error}") from None

    def _column(self, name: str) -> Vector:
        if name not in self.table.columns:
            if name in CONSTANTS:
                return CONSTANTS[name]
            raise InputError(f"There is no column {name!r}.", column=name)
        vector = column_vector(self.table[name], self.table.attrs.get("contrasts", {}).get(name))
        return vector if self.rows is None else vector[self.rows]


def _constant(node: Constant) -> Vector:
    if node.value is None:
        raise InputError("NULL has no place in a variable.")
    if isinstance(node.value, str):
        return Vector("text", np.zeros(1), (node.value,))
    logical = isinstance(node.value, bool) or node.text == "NA"
    return Vector("logical" if logical else "number", np.array([float(node.value)]))


@cache
def _remembers(function: Callable[..., Vector]) -> bool:
    return "_memory" in signature(function).parameters


def _function(call: Call) -> Callable[..., Vector]:
    if call.function not in FUNCTIONS or call.package not in ("", *PACKAGES):
        name = f"{call.package}::" * bool(call.package) + call.function
        known = ", ".join(sorted((one for one in FUNCTIONS if one[0].isalpha()), key=str.lower))
        shown = f"{name}()" if name[0].isalpha() else f"`{name}`"
        raise InputError(
            f"{shown} is not supported here. Compute it as a column of the table, or use: {known}."
        )
    return FUNCTIONS[call.function]


def check_expression(expression: Node) -> None:
    """Refuse any function or argument that is not supported, before anything is computed."""
    for node in walk(expression):
        if isinstance(node, Call) and node.function not in _OF_FORMULAS:
            match_arguments(node, _function(node))
            if node.function == "offset" and node.package:
                raise InputError("R takes stats::offset() for a covariate. Write offset().")
