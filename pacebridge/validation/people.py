"""What the stages with a score as the outcome share. `people.R` is its twin."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.design import ALIASING, independent_columns
from pacebridge.core.errors import InputError
from pacebridge.core.terms import Term, Variable, columns_of
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.tables import Table

_ROUNDING = "Rounding in the least-squares fit."
LEAST_SQUARES = (
    Tolerance("*.estimate|*conf_*", 1e-10, "std_error", _ROUNDING),
    Tolerance("*std_error|*.df", 1e-10, "relative", _ROUNDING),
    Tolerance("*p_value", 1e-10, "log", _ROUNDING),
)


def refuse_roles(terms: Iterable[Term], *columns: str) -> None:
    """Refuse covariates made of columns that the model already uses."""
    if taken := [column for column in columns_of(terms) if column in columns]:
        raise InputError(
            f"The column {taken[0]!r} has its own place in this model, so it cannot be part of a "
            "covariate too. Leave that term out."
        )


def other_terms(terms: Iterable[Term], column: str) -> list[Term]:
    """All but the bare column, which a user may well list among the covariates."""
    return [term for term in terms if term != (Variable(column),)]


def refuse_same_column(table: Table, **roles: str) -> None:
    seen: dict[str, str] = {}
    for role, column in roles.items():
        if (first := seen.setdefault(table.find(column), role)) != role:
            raise InputError(f"--{first} and --{role} are both {column!r}. Each needs its own.")


def refuse_repeats(table: Table, people: pd.Series, occasions: pd.Series) -> None:
    """Refuse a person who has two rows for one visit."""
    pairs = pd.DataFrame({"person": people, "occasion": occasions}).dropna()
    repeats = pairs.index[pairs.duplicated()]
    if len(repeats):
        row = repeats[0]
        first = ((people == people[row]) & (occasions == occasions[row])).argmax()
        raise InputError(
            f"In {table.origin}, {table.place(row)} repeats {table.place(int(first))}: person "
            f"{people[row]!r} has two rows with the same {occasions.name!r} "
            f"({len(repeats):,} repeated in all). Keep one row for each person and visit, or "
            "average technical replicates first."
        )


def refuse_exact_fit(residuals: Floats, values: Floats, df: int, score: str) -> None:
    if df < 1 or residuals.std() < ALIASING * values.std():
        raise InputError(
            f"The model fits '{score}' exactly, which leaves no error to estimate. "
            "It needs more rows, or fewer covariates."
        )


def demeaned(matrix: Floats, person: Ints) -> tuple[Floats, Bools]:
    """The columns less each person's means, and which of them are then not aliased."""
    sums = np.array([np.bincount(person, column) for column in matrix.T], dtype=float).T
    rest = matrix - (sums / np.bincount(person)[:, None])[person]
    varies = np.linalg.norm(rest, axis=0) > ALIASING * np.linalg.norm(matrix, axis=0)
    return rest, independent_columns(rest * varies)


def number_people(ids: pd.Series) -> Ints:
    """Each row's person, from zero in order of appearance. Results hold these, not IDs."""
    return np.asarray(pd.factorize(ids)[0], dtype=np.intp)
