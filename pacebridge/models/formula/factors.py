"""R's functions that make factors."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.core.counts import agreed, counted
from pacebridge.core.errors import InputError, name_some
from pacebridge.models.formula.arithmetic import FALSE, TRUE
from pacebridge.models.formula.memory import Memory
from pacebridge.models.formula.vector import Vector, labelled, number_vector

_MOST_INTERVALS = 10_000


def _texts(x: Vector) -> list[str]:
    return [text for text in x.texts() if text is not None]


def _renamed(factor: Vector, labels: Vector) -> Vector:
    """Levels that get the same label become one."""
    if len(names := _texts(labels)) != len(factor.labels):
        raise InputError(
            f"there {agreed(len(names), 'is/are')} {counted(len(names), 'label(s)')} for "
            f"{counted(len(factor.labels), 'level(s)')}."
        )
    return replace(factor, labels=tuple(names)).with_levels(dict.fromkeys(names))


def _factor(
    x: Vector,
    levels: Vector | None = None,
    labels: Vector | None = None,
    *,
    ordered: Vector | None = None,
    _memory: Memory,
) -> Vector:
    factor = x.as_factor()
    if levels:
        if len(set(wanted := _texts(levels))) < len(wanted):
            raise InputError("a level is given twice.")
        factor = factor.with_levels(wanted)
    else:
        # New rows keep the levels of the fit. A new level goes last, for the prediction to refuse.
        used = factor.used_levels()
        factor = factor.with_levels(dict.fromkeys([*_memory(lambda: used), *used]))
    factor = replace(factor, ordered=bool(ordered.number) if ordered else x.ordered)
    return _renamed(factor, labels) if labels else factor


def _ordered(
    x: Vector, levels: Vector | None = None, labels: Vector | None = None, *, _memory: Memory
) -> Vector:
    return _factor(x, levels, labels, ordered=TRUE, _memory=_memory)


def _as_factor(x: Vector, *, _memory: Memory) -> Vector:
    return x if x.kind == "factor" else _factor(x, _memory=_memory)


def _relevel(x: Vector, ref: Vector, *, _memory: Memory) -> Vector:
    if x.kind != "factor" or x.ordered:
        raise InputError("only an unordered factor has a reference. Write relevel(factor(x), ...).")

    def first() -> str:
        if ref.kind != "text" and 1 <= ref.number <= len(x.labels):
            return x.labels[int(ref.number) - 1]
        if ref.kind == "text" and len(ref) == 1 and ref.labels[0] in x.labels:
            return ref.labels[0]
        raise InputError(f"`ref` must be one of {name_some(x.labels, 10)}, in quotes.")

    return x.with_levels(dict.fromkeys([_memory(first), *x.labels]))


def _cut(
    x: Vector,
    breaks: Vector,
    labels: Vector | None = None,
    include_lowest: Vector = FALSE,
    right: Vector = TRUE,
    dig_lab: Vector | None = None,
    ordered_result: Vector = FALSE,
    *,
    _memory: Memory,
) -> Vector:
    values = x.numbers
    ends = np.array(_memory(lambda: _breaks(values[~x.missing], breaks).tolist()))
    closed_right, count = bool(right.number), len(ends) - 1
    codes = np.searchsorted(ends, values, "left" if closed_right else "right") - 1
    names = _interval_names(ends, closed_right, int(dig_lab.number) if dig_lab else 3)
    if include_lowest.number and closed_right:
        codes[values == ends[0]], names[0] = 0, "[" + names[0][1:]
    elif include_lowest.number:
        codes[values == ends[-1]], names[-1] = count - 1, names[-1][:-1] + "]"
    factor = labelled("factor", np.where(codes < count, codes, -1), names)
    if labels and labels.kind == "logical" and not labels.number:
        return number_vector(factor.values + 1)
    factor = replace(factor, ordered=bool(ordered_result.number))
    return _renamed(factor, labels) if labels else factor


def _breaks(known: Floats, breaks: Vector) -> Floats:
    if len(breaks) > 1:
        if not (np.diff(ends := np.sort(breaks.numbers)) > 0).all():
            raise InputError("the breaks are not all different.")
        return ends
    if not (2 <= breaks.number <= _MOST_INTERVALS and len(known) and np.ptp(known)):
        raise InputError("two or more intervals are needed, and values that vary.")
    ends = np.linspace(known.min(), known.max(), int(breaks.number) + 1)
    ends[[0, -1]] += np.array([-1, 1]) * np.ptp(known) / 1000
    return ends


def _interval_names(ends: Floats, closed_right: bool, digits: int) -> list[str]:
    """With as many more digits as it takes to tell the breaks apart."""
    infinite = {"inf": " Inf" if ends[0] == -np.inf else "Inf", "-inf": "-Inf"}
    for shown in range(digits, max(12, digits) + 1):
        texts = [infinite.get(text := f"{end + 0.0:.{shown}g}", text) for end in ends]
        if len(set(texts)) == len(texts):
            return [f"({a},{b}]" if closed_right else f"[{a},{b})" for a, b in pairwise(texts)]
    return [f"Range_{number}" for number in range(1, len(ends))]


FUNCTIONS: dict[str, Callable[..., Vector]] = {
    "factor": _factor,
    "as.factor": _as_factor,
    "ordered": _ordered,
    "relevel": _relevel,
    "cut": _cut,
}
