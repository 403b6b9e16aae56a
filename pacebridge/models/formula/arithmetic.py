"""R's operators, and its functions of numbers."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.models.formula.memory import Memory
from pacebridge.models.formula.syntax import Call, Name, parse
from pacebridge.models.formula.vector import (
    Vector,
    column_vector,
    labelled,
    logical_vector,
    matrix_vector,
    number_vector,
)
from pacebridge.numerics.r_mean import accurate_mean

TRUE, FALSE = (Vector("logical", np.array([value])) for value in (1.0, 0.0))
_LONGEST_SEQUENCE = 10**7


def _together(*vectors: Vector) -> list[Floats]:
    """R would recycle a short vector along a column, which is never what a model means."""
    if len({len(one) for one in vectors} - {1}) > 1:
        raise InputError("its parts have different lengths. To test for several values, use %in%.")
    wide = any(one.kind == "matrix" for one in vectors)
    return [one.values[:, None] if wide and one.kind != "matrix" else one.values for one in vectors]


def _elementwise(function: Callable[..., Floats], *vectors: Vector) -> Vector:
    values = function(*_together(*(replace(one, values=one.numbers) for one in vectors)))
    matrices = [one for one in vectors if one.kind == "matrix"]
    return matrix_vector(values, matrices[0].labels) if matrices else number_vector(values)


def _unary(function: Callable[[Floats], Floats]) -> Callable[[Vector], Vector]:
    def apply(x: Vector) -> Vector:
        return _elementwise(function, x)

    return apply


def _binary(function: Callable[..., Floats]) -> Callable[..., Vector]:
    def apply(x: Vector, y: Vector | None = None) -> Vector:
        return _elementwise(function, FALSE, x) if y is None else _elementwise(function, x, y)

    return apply


def _as_texts(*vectors: Vector) -> list[Vector]:
    """As text, all coded by the same labels."""
    factors = [one.as_factor() for one in vectors]
    labels = list(dict.fromkeys(label for one in factors for label in one.labels))
    return [replace(one.with_levels(labels), kind="text", ordered=False) for one in factors]


def _like(x: Vector, other: Vector) -> Vector:
    """Beside a date, text such as "2020-01-31" is a date."""
    if not (x.kind == "text" and other.kind == "date"):
        return x
    days = pd.to_datetime(pd.Series([*x.labels, None]), format="%Y-%m-%d", errors="coerce")
    if days[:-1].isna().any():
        raise InputError('a date is written as in "2020-01-31".')
    return column_vector(days)[x.codes]


def _note_absent(*sides: Vector) -> None:
    """A misspelt level makes a condition constant. It may be an ID, so it is not named."""
    short, long = sorted(sides, key=len)
    if len(short) < len(long) and set(short.texts()) - {*long.as_factor().labels, None}:
        note.caution("A condition names a value that no row has. Check its spelling.")


def _comparison(compare: Callable[[Floats, Floats], Any]) -> Callable[..., Vector]:
    def apply(x: Vector, y: Vector) -> Vector:
        x, y = _like(x, y), _like(y, x)
        if not (x.is_labelled or y.is_labelled):
            pass
        elif compare in (operator.eq, operator.ne):
            _note_absent(x, y)
            x, y = _as_texts(x, y)
        elif x.ordered or y.ordered:
            levels = x.labels if x.ordered else y.labels
            x, y = (one.as_factor().with_levels(levels) for one in (x, y))
        else:
            raise InputError("only numbers and ordered factors can be larger or smaller.")
        left, right = _together(x, y)
        return logical_vector(compare(left, right), np.isnan(left) | np.isnan(right))

    return apply


def _logic(decisive: bool) -> Callable[..., Vector]:
    """One TRUE decides `|`, and one FALSE decides `&`, even beside NA."""

    def apply(x: Vector, y: Vector) -> Vector:
        sides = _together(number_vector(x.numbers), number_vector(y.numbers))
        left, right = ((np.abs(side) > 0) if decisive else (side == 0) for side in sides)
        unknown = (np.isnan(sides[0]) | np.isnan(sides[1])) & ~(left | right)
        return logical_vector((left | right) == decisive, unknown)

    return apply


def _not(x: Vector) -> Vector:
    return logical_vector(x.numbers == 0, x.missing)


def _among(x: Vector, table: Vector) -> Vector:
    table = _like(table, x)
    if x.is_labelled or table.is_labelled:
        _note_absent(x, table)
        x, table = _as_texts(x, table)
    return logical_vector(np.isin(x.values, table.values) | (x.missing & table.missing.any()))


def _same(x: Vector) -> Vector:
    return x


def _is_na(x: Vector) -> Vector:
    return logical_vector(x.missing)


def _of_one_kind(*vectors: Vector) -> list[Vector]:
    """As R combines them: text before numbers before TRUE and FALSE. A factor gives its codes."""
    plain = [number_vector(one.values + 1) if one.kind == "factor" else one for one in vectors]
    if any(one.kind == "text" for one in plain):
        return _as_texts(*plain)
    if all(one.kind == "logical" for one in plain):
        return plain
    return [number_vector(one.values) for one in plain]


def _combine(*parts: Vector) -> Vector:
    if not parts or any(part.kind in ("factor", "matrix") for part in parts):
        raise InputError("c() takes numbers or text.")
    alike = _of_one_kind(*parts)
    return replace(alike[0], values=np.concatenate([part.values for part in alike]))


def _ifelse(test: Vector, yes: Vector, no: Vector) -> Vector:
    yes, no = _of_one_kind(yes, no)
    condition, first, second = _together(number_vector(test.numbers), yes, no)
    chosen = np.where(np.isnan(condition), np.nan, np.where(condition != 0, first, second))
    return replace(yes, values=chosen)


def _cbind(*columns: Vector, _memory: Memory) -> Vector:
    values = _together(*(number_vector(column.numbers) for column in columns))
    matrix, call = np.column_stack(np.broadcast_arrays(*values)), parse(_memory.call)
    assert isinstance(call, Call)
    names = [one.name if isinstance(one, Name) else "" for one in call.arguments]
    return matrix_vector(matrix, names if any(names) and len(names) == matrix.shape[1] else None)


def _as_numeric(x: Vector, *, _memory: Memory) -> Vector:
    if x.kind == "factor":
        return number_vector(x.with_levels(_memory(lambda: list(x.labels))).values + 1)
    if x.kind == "text":
        read = pd.to_numeric(pd.Series([*x.labels, None]), errors="coerce")
        return number_vector(read.to_numpy(float)[x.codes])
    return number_vector(x.values.ravel())


def _as_integer(x: Vector, *, _memory: Memory) -> Vector:
    return number_vector(np.trunc(_as_numeric(x, _memory=_memory).values))


def _as_character(x: Vector) -> Vector:
    factor = x.as_factor()
    return labelled("text", factor.codes, factor.labels)


def _log(x: Vector, base: Vector | None = None) -> Vector:
    return _elementwise(lambda values: np.log(values) / (np.log(base.number) if base else 1), x)


def _round(x: Vector, digits: Vector = FALSE) -> Vector:
    if digits.number:
        raise InputError("round() is supported only to whole numbers.")
    return _elementwise(np.rint, x)


def _parallel(function: Callable[..., Floats]) -> Callable[..., Vector]:
    def apply(*vectors: Vector) -> Vector:
        return _elementwise(lambda *values: reduce(function, values), *vectors)

    return apply


def _seq(from_: Vector, to: Vector, by: Vector | None = None) -> Vector:
    start, end = from_.number, to.number
    step = by.number if by else 1 if end >= start else -1
    if not step or not 0 <= (steps := (end - start) / step) < _LONGEST_SEQUENCE:
        raise InputError("those steps do not reach the end.")
    values = start + step * np.arange(int(steps + 1e-10) + 1)
    return number_vector(np.minimum(values, end) if step > 0 else np.maximum(values, end))


def _known(x: Vector, na_rm: Vector) -> Floats:
    values = x.numbers[~x.missing]
    if len(values) < len(x) and not na_rm.number:
        raise InputError("some values are missing, so it is NA. Add na.rm = TRUE.")
    if not len(values):
        raise InputError("all its values are missing.")
    return values


def _statistic(function: Callable[[Floats], Any]) -> Callable[..., Vector]:
    def apply(x: Vector, *, na_rm: Vector = FALSE, _memory: Memory) -> Vector:
        return number_vector([_memory(lambda: float(function(_known(x, na_rm))))])

    return apply


def quantiles(values: Floats, shares: Floats) -> Floats:
    """R's type 7, rounded as R rounds it: a break that is a bit off would move a row in `cut`."""
    ordered, index = np.sort(values), 1 + (len(values) - 1) * shares
    low, high = (ordered[side(index).astype(np.intp) - 1] for side in (np.floor, np.ceil))
    return np.where(low == high, low, (1 - index % 1) * low + index % 1 * high)


def _quantile(
    x: Vector, probs: Vector | None = None, na_rm: Vector = FALSE, *, _memory: Memory
) -> Vector:
    shares = probs.numbers if probs else np.linspace(0, 1, 5)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise InputError("probs must lie between 0 and 1.")
    return number_vector(_memory(lambda: quantiles(_known(x, na_rm), shares).tolist()))


FUNCTIONS: dict[str, Callable[..., Vector]] = {
    "+": _binary(np.add),
    "-": _binary(np.subtract),
    "*": _binary(np.multiply),
    "/": _binary(np.divide),
    "^": _binary(np.power),
    "%%": _binary(np.mod),
    "%/%": _binary(np.floor_divide),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "&": _logic(False),
    "|": _logic(True),
    "!": _not,
    "%in%": _among,
    ":": _seq,
    "(": _same,
    "I": _same,
    "offset": _same,
    "c": _combine,
    "cbind": _cbind,
    "seq": _seq,
    "ifelse": _ifelse,
    "is.na": _is_na,
    "as.numeric": _as_numeric,
    "as.integer": _as_integer,
    "as.character": _as_character,
    "log": _log,
    "log2": _unary(np.log2),
    "log10": _unary(np.log10),
    "log1p": _unary(np.log1p),
    "exp": _unary(np.exp),
    "sqrt": _unary(np.sqrt),
    "abs": _unary(np.abs),
    "floor": _unary(np.floor),
    "ceiling": _unary(np.ceil),
    "round": _round,
    "pmin": _parallel(np.minimum),
    "pmax": _parallel(np.maximum),
    "mean": _statistic(accurate_mean),
    "median": _statistic(np.median),
    "sd": _statistic(lambda values: np.std(values, ddof=1)),
    "min": _statistic(np.min),
    "max": _statistic(np.max),
    "quantile": _quantile,
}
