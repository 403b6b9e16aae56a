"""Model matrices, with the columns and the names of R's `model.matrix`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, product
from math import prod

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import InputError, name_some
from pacebridge.models.formula.collation import collation_key
from pacebridge.models.formula.contrasts import contrast_matrix
from pacebridge.models.formula.model_frame import ModelFrame, finite
from pacebridge.models.formula.syntax import Name, Node, is_call
from pacebridge.models.formula.terms import Terms
from pacebridge.models.formula.vector import Contrasts, Vector

INTERCEPT = "(Intercept)"
_MOST_CELLS = 10**9


@dataclass(frozen=True)
class Coding:
    """How one variable becomes columns."""

    labels: tuple[str, ...]
    """A factor's levels, or what follows the variable's name in each column of numbers."""
    contrasts: Contrasts | None = None
    """None for numbers."""


@dataclass(frozen=True)
class _Part:
    """One variable's share in a term."""

    variable: Node
    names: list[str]
    by_level: Floats | None
    """Columns by levels."""


@dataclass(frozen=True, eq=False)
class Design:
    """Makes the matrix of the fitted rows, and the same columns for any others."""

    terms: Terms
    codings: Mapping[Node, Coding]

    @cached_property
    def _parts(self) -> list[list[_Part]]:
        """A factor gets contrasts if its term without it is in the model, else a column a level.

        Without an intercept, the first factor has a column for each level.
        """
        found, earlier = [], [frozenset[Node]()]
        lacks_constant = not self.terms.intercept
        for term in self.terms.terms:
            parts = []
            for variable in term:
                coding, by_level = self.codings[variable], None
                labels = list(coding.labels)
                if coding.contrasts is not None:
                    margin = frozenset(term) - {variable}
                    if lacks_constant or not any(margin <= one for one in earlier):
                        by_level, lacks_constant = np.eye(len(labels)), False
                    else:
                        matrix, labels = contrast_matrix(coding.contrasts, labels)
                        by_level = np.ascontiguousarray(matrix.T)
                parts.append(_Part(variable, [variable.text + one for one in labels], by_level))
            found.append(parts)
            earlier.append(frozenset(term))
        return found

    @cached_property
    def names(self) -> list[str]:
        """They can repeat, as in R, so find columns by position."""
        return [INTERCEPT] * self.terms.intercept + [
            ":".join(reversed(names))
            for parts in self._parts
            for names in product(*(part.names for part in reversed(parts)))
        ]

    @cached_property
    def _widths(self) -> list[int]:
        widths = (prod(len(part.names) for part in parts) for parts in self._parts)
        return [int(self.terms.intercept), *widths]

    @cached_property
    def assign(self) -> Ints:
        """Each column's term, counted from 1. The intercept's is 0."""
        return np.repeat(np.arange(len(self._widths)), self._widths)

    def column_terms(self) -> list[str]:
        labels = [INTERCEPT, *self.terms.labels]
        return [labels[term] for term in self.assign]

    def matrix(self, frame: ModelFrame) -> Floats:
        """Every column, aliased or not. Each is contiguous in memory."""
        if (width := sum(self._widths)) * max(len(frame), width) > _MOST_CELLS:
            raise InputError(
                f"The model has {width:,} columns for {len(frame):,} rows, which is too large. "
                "Look for IDs or numbers that were read as text, and so became a factor."
            )
        columns = np.empty((width, len(frame)))
        columns[: self._widths[0]] = 1
        values = {variable: self._values(variable, frame[variable]) for variable in self.codings}
        blocks = (columns[start:end] for start, end in pairwise(accumulate(self._widths)))
        for parts, block in zip(self._parts, blocks, strict=False):
            if len(parts) == 1 and parts[0].by_level is not None:
                np.take(parts[0].by_level, values[parts[0].variable], 1, block, "clip")
                continue
            first, *others = (
                values[one.variable]
                if one.by_level is None
                else one.by_level[:, values[one.variable]]
                for one in parts
            )
            for other in others:
                first = (other[:, None] * first).reshape(-1, len(frame))
            block[:] = first
        return columns.T

    def _values(self, variable: Node, vector: Vector) -> np.ndarray:
        """A factor's codes, or the columns of numbers as rows."""
        coding = self.codings[variable]
        if coding.contrasts is None:
            if vector.is_labelled:
                raise InputError(f"{variable.text} was fitted as numbers, and is now text.")
            return np.atleast_2d(finite(vector.values, variable).T)
        factor = vector if vector.is_labelled else vector.as_factor()
        if factor.labels == coding.labels:
            return factor.codes
        if unknown := sorted(set(factor.used_levels()) - set(coding.labels)):
            raise InputError(
                f"{variable.text} has levels that the fit did not see: {name_some(unknown)}."
            )
        return factor.with_levels(coding.labels).codes


def design_of(
    frame: ModelFrame, terms: Terms | None = None, contrasts: Mapping[str, str] | None = None
) -> Design:
    """For the frame's own terms, or for others of its variables."""
    terms, stated = terms or frame.terms, dict(contrasts or {})
    variables = dict.fromkeys(variable for term in terms.terms for variable in term)
    codings = {one: _coding(one, frame[one], stated) for one in variables}
    if stated:
        raise InputError(f"`contrasts` names {name_some(stated)}, which is no factor of the model.")
    return Design(terms, codings)


def refuse_bar(variable: Node) -> None:
    """R would take the bar for `or`, and drop the term as a constant."""
    if is_call(variable, "|", "||"):
        raise InputError(
            f"({variable.text}) is a random effect, which needs lmer(). For `or`, write it in I()."
        )


def _coding(variable: Node, vector: Vector, stated: dict[str, str]) -> Coding:
    refuse_bar(variable)
    if not (vector.is_labelled or vector.kind == "logical"):
        return Coding(vector.labels if len(vector.labels) > 1 else ("",))
    if vector.kind == "text":
        levels = tuple(sorted(vector.used_levels(), key=collation_key))
    else:
        levels = vector.labels or ("FALSE", "TRUE")
    if len(levels) < 2:
        raise InputError(
            f"{variable.text} has one level in the rows used, so it has no effect to estimate. "
            "Leave it out of the formula."
        )
    own = stated.pop(
        variable.name if isinstance(variable, Name) else variable.text, vector.contrasts
    )
    usual = "contr.poly" if vector.ordered else "contr.treatment"
    return Coding(levels, usual if own is None else own)
