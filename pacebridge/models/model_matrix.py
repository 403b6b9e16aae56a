"""Model matrices as R's `model.matrix` builds them: an intercept, and treatment contrasts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from math import prod

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import note
from pacebridge.models.levels import as_factor
from pacebridge.models.terms import Term, Variable, variables_of
from pacebridge.numerics.aliasing import ALIASING, independent_columns, triangular  # noqa

INTERCEPT = "(Intercept)"
Levels = Mapping[Variable, list[str]]


@dataclass(frozen=True)
class Design:
    """A model matrix of full rank. Names can repeat, as in R, so find columns by position."""

    matrix: Floats
    names: list[str]
    terms: Sequence[Term]
    levels: Levels
    """Of each factor, with the reference first."""
    kept: Bools
    """Which columns of the whole matrix are not aliased."""

    def matrix_for(self, table: pd.DataFrame) -> Floats:
        """The same columns for other rows, as for a prediction."""
        return model_matrix(self.terms, table, self.levels)[0][:, self.kept]

    def column_terms(self) -> list[str]:
        return list(compress(column_terms(self.terms, self.levels), self.kept))


def build_design(
    terms: Sequence[Term], table: pd.DataFrame, reference: Mapping[str, str]
) -> Design:
    """For rows without gaps. Aliased columns are dropped, and named in a note."""
    levels = factor_levels(terms, table, reference)
    matrix, names = model_matrix(terms, table, levels)
    kept = independent_columns(matrix)
    note_aliased(compress(column_terms(terms, levels), ~kept))
    return Design(matrix[:, kept], list(compress(names, kept)), terms, levels, kept)


def note_aliased(
    terms: Iterable[str], cause: str = "constant, or aliased with other terms"
) -> None:
    """Given each dropped column's term. A level is never named, since it may be a person's ID."""
    if counts := Counter(terms):
        listed = (f"{term!r} ({n} column{'s' * (n > 1)})" for term, n in counts.items())
        note.aliased(f"Dropped as {cause}: {', '.join(listed)}.")


def is_number(values: pd.Series) -> bool:
    return is_numeric_dtype(values) and not is_bool_dtype(values)


def as_labelled_factor(values: pd.Series, reference: str | None = None) -> "pd.Categorical[str]":
    """A factor whose levels are text, with the reference first."""
    positions, distinct = values.factorize()
    factor = as_factor(pd.Series(distinct))
    labels = [_label(level) for level in factor.categories]
    levels = list(dict.fromkeys(labels))
    if reference is not None:
        if reference not in levels:
            raise InputError(
                f"The reference level {reference!r} of {values.name!r} is not among the rows "
                f"used. Choose from {name_some(levels, 10)}."
            )
        levels.sort(key=lambda level: level != reference)
    codes = pd.Index(levels).get_indexer(pd.Index(labels))[factor.codes]
    return pd.Categorical.from_codes(np.append(codes, -1)[positions], pd.Index(levels))


def factor_levels(
    terms: Sequence[Term], table: pd.DataFrame, reference: Mapping[str, str]
) -> Levels:
    return {
        variable: list(
            as_labelled_factor(values.drop_duplicates(), reference.get(variable.column)).categories
        )
        for variable in variables_of(terms)
        if is_factor(variable, values := table[variable.column])
    }


def is_factor(variable: Variable, values: pd.Series) -> bool:
    return variable.function == "factor" or not (variable.function or is_number(values))


def model_matrix(
    terms: Sequence[Term], table: pd.DataFrame, levels: Levels
) -> tuple[Floats, list[str]]:
    """Every column, aliased or not, and their names."""
    coded = {
        variable: list(_code(variable, table[variable.column], levels.get(variable)))
        for variable in variables_of(terms)
    }
    columns = [(INTERCEPT, np.ones(len(table)))]
    for position, term in enumerate(terms):
        crossed: list[tuple[tuple[str, ...], Floats]] = [((), np.ones(len(table)))]
        for variable in term:
            parts = coded[variable][_omitted(variable, terms, position, levels) :]
            crossed = [
                ((*names, name), left * right) for name, right in parts for names, left in crossed
            ]
        columns += [(":".join(names), values) for names, values in crossed]
    return np.array([values for _, values in columns]).T, [name for name, _ in columns]


def column_terms(terms: Sequence[Term], levels: Levels) -> list[str]:
    """The name of the term that each column of `model_matrix` belongs to."""
    names = [INTERCEPT]
    for position, term in enumerate(terms):
        widths = (len(levels.get(v, [""])) - _omitted(v, terms, position, levels) for v in term)
        names += [":".join(variable.name for variable in term)] * prod(widths)
    return names


def _omitted(variable: Variable, terms: Sequence[Term], position: int, levels: Levels) -> int:
    """A factor loses its reference level if the term without it is already in the model."""
    margin = set(terms[position]) - {variable}
    covered = any(margin.issubset(earlier) for earlier in [(), *terms[:position]])
    return int(covered and len(levels.get(variable, [])) > 1)


def _code(
    variable: Variable, values: pd.Series, levels: list[str] | None
) -> Iterator[tuple[str, Floats]]:
    if levels is None:
        yield variable.name, _numbers(variable, values)
    elif len(levels) == 1:  # R stops here, but a constant can simply be dropped as aliased
        yield variable.name, np.ones(len(values))
    else:
        positions, distinct = values.factorize()
        labels = np.array([_label(value) for value in distinct], dtype=object)
        for level in levels:
            yield variable.name + level, (labels == level).astype(float)[positions]


def _numbers(variable: Variable, values: pd.Series) -> Floats:
    if not is_number(values):
        raise InputError(f"{variable.name} needs numbers, but {variable.column!r} holds text.")
    numbers: Floats = np.asarray(values, dtype=float)
    if variable.function != "log":
        return numbers**variable.power
    if (numbers <= 0).any():
        raise InputError(
            f"{variable.name} needs numbers above zero, but {variable.column!r} goes down to "
            f"{numbers.min():.6g}. Transform the column yourself, or use it as it is."
        )
    return np.log(numbers)


def _label(level: object) -> str:
    if isinstance(level, bool | np.bool_):
        return str(level).upper()
    return f"{level + 0.0:.15g}" if isinstance(level, float) else str(level)
