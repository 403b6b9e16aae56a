"""R's vectors. All are held as doubles, so that NaN is NA for every kind."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.errors import InputError
from pacebridge.core.r_numbers import r_numbers
from pacebridge.models.formula.collation import collation_key

Kind = Literal["number", "date", "logical", "text", "factor", "matrix"]
Contrasts = str | pd.DataFrame
"""The name of R's function, such as contr.sum, or a table with a row for each level."""


@dataclass(frozen=True, eq=False)
class Vector:
    kind: Kind
    values: Floats
    """A date is in days. Text and factors are positions in `labels`, counted from 0."""
    labels: tuple[str, ...] = ()
    """A factor's levels, the distinct texts, or a matrix's column names."""
    ordered: bool = False
    contrasts: Contrasts | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Ints | Bools) -> "Vector":
        return replace(self, values=self.values[rows])

    @property
    def is_labelled(self) -> bool:
        return self.kind in ("text", "factor")

    @cached_property
    def missing(self) -> Bools:
        missing = np.isnan(self.values)
        return np.asarray(missing.any(axis=1)) if self.kind == "matrix" else missing

    @cached_property
    def codes(self) -> Ints:
        """Positions in `labels`, with -1 for NA."""
        return (
            np.where(self.missing, -1, self.values) if self.missing.any() else self.values
        ).astype(np.intp)

    @property
    def numbers(self) -> Floats:
        if self.is_labelled:
            raise InputError(
                f"numbers are needed, not {'a factor' if self.kind == 'factor' else 'text'}."
            )
        return self.values

    @property
    def number(self) -> float:
        """A setting, such as a spline's `df`."""
        if self.numbers.size != 1 or np.isnan(self.values).any():
            raise InputError("a single number is needed.")
        return float(self.values.item())

    def texts(self) -> list[str | None]:
        """`as.character`, for short vectors."""
        factor = self.as_factor()
        return [None if code < 0 else factor.labels[code] for code in factor.codes]

    def as_factor(self) -> "Vector":
        """R's `as.factor`."""
        if self.kind == "factor":
            return self
        if self.kind == "matrix":
            raise InputError("a matrix cannot be a factor.")
        codes, distinct = pd.factorize(self.values, sort=True)
        if self.kind == "text":
            labels = [self.labels[int(code)] for code in distinct]
        elif self.kind == "logical":
            labels = ["TRUE" if value else "FALSE" for value in distinct]
        elif self.kind == "date":
            labels = [str(np.datetime64(int(day), "D")) for day in distinct]
        else:
            labels = r_numbers(distinct.tolist())
            if len(set(labels)) == len(labels):
                return labelled("factor", codes, labels)
        levels = sorted(labels, key=collation_key) if self.kind == "text" else dict.fromkeys(labels)
        return labelled("factor", codes, labels).with_levels(levels)

    def with_levels(self, levels: Iterable[str]) -> "Vector":
        """The same labels, coded by these levels. Any other label becomes NA."""
        position = {level: float(code) for code, level in enumerate(levels)}
        recoded = np.array([*(position.get(label, np.nan) for label in self.labels), np.nan])
        return Vector(self.kind, recoded[self.codes], tuple(position), self.ordered)

    def used_levels(self) -> list[str]:
        counts = np.bincount(self.codes + 1, minlength=len(self.labels) + 1)[1:].tolist()
        return [label for label, count in zip(self.labels, counts, strict=True) if count]


def labelled(kind: Kind, codes: Ints, labels: Sequence[str]) -> Vector:
    values = codes.astype(float)
    values[codes < 0] = np.nan
    return Vector(kind, values, tuple(labels))


def number_vector(values: Floats | Sequence[float]) -> Vector:
    return Vector("number", np.asarray(values, dtype=float))


def logical_vector(truth: Bools, missing: Bools | bool = False) -> Vector:
    return Vector("logical", np.where(missing, np.nan, truth))


def matrix_vector(values: Floats, names: Sequence[str] | None = None) -> Vector:
    """Without `names`, the columns are numbered from 1."""
    numbered = map(str, range(1, values.shape[1] + 1))
    return Vector("matrix", values, tuple(numbered if names is None else names))


def column_vector(column: pd.Series, contrasts: Contrasts | None = None) -> Vector:
    """A table's column, as R would hold it."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels = list(map(str, dtype.categories.tolist()))
        factor = labelled("factor", column.array.codes, levels)
        return replace(factor, ordered=bool(dtype.ordered), contrasts=contrasts)
    if dtype.kind == "M":
        days = (column - pd.Timestamp(0)) / pd.Timedelta(days=1)
        return Vector("date", np.asarray(days, dtype=float))
    if dtype.kind not in "biuf":
        codes, distinct = column.factorize()
        return labelled("text", codes, list(map(str, distinct.tolist())))
    plain = isinstance(dtype, np.dtype)
    values = np.asarray(column.values, float) if plain else column.to_numpy(float, na_value=np.nan)
    return Vector("logical" if dtype.kind == "b" else "number", values)
