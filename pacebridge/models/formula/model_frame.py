"""R's model frame: the variables, computed on all rows, and then the rows that have them all."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import note
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Node
from pacebridge.models.formula.terms import Terms
from pacebridge.models.formula.vector import Vector


@dataclass(frozen=True, eq=False)
class ModelFrame:
    scope: Scope
    terms: Terms
    variables: dict[Node, Vector]
    rows: Ints
    """The position in the scope of each row that is used."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, node: Node) -> Vector:
        """A variable in the rows used. Any other expression is computed, and may have NA."""
        return self.variables[node] if node in self.variables else self.scope[node][self.rows]

    def numbers(self, node: Node, role: str) -> Floats:
        """One column of finite numbers. `role` is its name in a message, such as "The weights"."""
        vector = self[node]
        if vector.is_labelled or vector.kind == "matrix":
            raise InputError(f"{role} must be one column of numbers, and {node.text} is not.")
        return finite(vector.values, node)

    def response(self) -> Floats:
        if self.terms.response is None:
            raise InputError("The formula needs an outcome on the left of its ~.")
        return self.numbers(self.terms.response, "The outcome")

    def weights(self, node: Node | None) -> Floats | None:
        weights = None if node is None else self.numbers(node, "The weights")
        if weights is not None and ((weights < 0).any() or not weights.any()):
            raise InputError("No weight can be negative, and some must be above zero.")
        return weights

    def offset(self, argument: Node | None = None) -> Floats | float:
        """The sum of the formula's offsets and the call's own."""
        nodes = [*self.terms.offsets, *filter(None, [argument])]
        return sum((self.numbers(node, "An offset") for node in nodes), 0.0)

    @cached_property
    def positions(self) -> Ints:
        """Of the rows used, in the user's table."""
        return self.rows if self.scope.rows is None else self.scope.rows[self.rows]

    def aligned(
        self, values: Floats, columns: Iterable[str] | None = None
    ) -> pd.Series | pd.DataFrame:
        """A value for each row of the user's table, with NaN where the row was not used."""
        index = self.scope.table.index
        whole = np.full((len(index), *values.shape[1:]), np.nan)
        whole[self.positions] = values
        if columns is None:
            return pd.Series(whole, index)
        return pd.DataFrame(whole, index, list(columns))


def finite(values: Floats, node: Node) -> Floats:
    if np.isinf(values).any():
        raise InputError(
            f"{node.text} is infinite in {counted(np.isinf(values).sum(), 'row(s)')}, as the "
            "logarithm of zero is. Change the term, or leave those rows out with `subset`."
        )
    return values


def model_frame(
    scope: Scope,
    terms: Terms,
    subset: Node | None = None,
    also: Iterable[Node | None] = (),
    drop_levels: bool = True,
) -> ModelFrame:
    """A row must `also` have these, such as a weight. `lm` drops unused levels, `coxph` not."""
    nodes = filter(None, [terms.response, *terms.variables, *also])
    variables = {node: scope[node] for node in nodes}
    rows = np.arange(len(scope)) if subset is None else scope.chosen(subset)
    missing = {node: mask for node, one in variables.items() if (mask := one.missing).any()}
    if subset is not None:
        missing = {node: mask[rows] for node, mask in missing.items() if mask[rows].any()}
    if missing:
        incomplete = np.logical_or.reduce(list(missing.values()))
        where = name_some((node.text for node in missing), 10)
        if incomplete.all():
            raise InputError(f"No row is complete: values are missing in {where}.")
        note.dropped(
            f"{counted(incomplete.sum(), 'row(s) was/were', of=len(rows))} dropped for missing "
            f"values in {where}."
        )
        rows = rows[~incomplete]
    if not len(rows):
        raise InputError("No row is left by `subset`.")
    if missing or subset is not None:
        variables = {node: vector[rows] for node, vector in variables.items()}
    if drop_levels:
        variables = {node: _used(node, vector) for node, vector in variables.items()}
    return ModelFrame(scope, terms, variables, rows)


def _used(node: Node, vector: Vector) -> Vector:
    if vector.kind != "factor" or len(used := vector.used_levels()) == len(vector.labels):
        return vector
    if vector.contrasts is not None:
        note.changed(f"{node.text} has unused levels, so it loses its own contrasts, as in R.")
    return vector.with_levels(used)
