"""The survival package's functions of formulas: `Surv`, `strata` and `cluster`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.models.formula.arithmetic import FALSE
from pacebridge.models.formula.memory import Memory
from pacebridge.models.formula.syntax import Call, parse
from pacebridge.models.formula.vector import Vector, matrix_vector


def _surv(
    time: Vector,
    time2: Vector | None = None,
    event: Vector | None = None,
    type: Vector | None = None,
    *,
    _memory: Memory,
) -> Vector:
    """The columns time and status, or start, stop and status."""
    given = [one for one in (time, time2, event) if one is not None]
    if len({len(one) for one in given}) > 1:
        raise InputError("each part must be a column.")
    kind = "counting" if len(given) == 3 else "right"
    if type is not None and type.texts() != [kind]:
        raise InputError(
            'only type = "right", with a time and a status, and type = "counting", with a start, '
            "a stop and a status, are supported."
        )
    status = _status(given.pop(), _memory) if len(given) > 1 else np.ones(len(time))
    if any(one.kind != "number" for one in given):
        raise InputError("a time must be a number. For dates, write as.numeric(end - start).")
    times = [one.values for one in given]
    if kind == "right":
        return matrix_vector(np.array([*times, status]).T, ("time", "status"))
    if (empty := times[0] >= times[1]).any():
        note.caution(
            f"In {_memory.call}, "
            f"{counted(empty.sum(), 'row(s) stops/stop no later than it/they starts/start')}: NA."
        )
    columns = np.array([np.where(empty, np.nan, times[0]), times[1], status])
    return matrix_vector(columns.T, ("start", "stop", "status"))


def _status(event: Vector, memory: Memory) -> Floats:
    if event.kind not in ("number", "logical"):
        raise InputError(
            'the status must be 0 and 1, 1 and 2, or a condition such as status == "dead". R '
            "takes a factor for several states, and those models are not supported."
        )
    censored = memory(lambda: float(np.fmax.reduce(event.values) == 2))
    status = event.values - censored
    if (invalid := (status != 0) & (status != 1) & ~event.missing).any():
        note.caution(
            f"In {memory.call}, {censored:.0f} is censored and {censored + 1:.0f} is an event, as "
            f"in R, and {counted(invalid.sum(), 'row(s) with another status is/are')} NA. To "
            "choose the event, write a condition such as status == 1."
        )
        status[invalid] = np.nan
    return status


def combinations(factors: list[Vector]) -> Vector:
    """A factor of the combinations that occur, with the first factor varying slowest."""
    found = Vector("factor", np.zeros(len(factors[0])), ("",))
    for position, factor in enumerate(factors):
        codes = found.values * (count := len(factor.labels)) + factor.values
        known = ~np.isnan(codes)
        distinct, codes[known] = np.unique(codes[known].astype(np.intp), return_inverse=True)
        labels = (
            found.labels[code // count] + ", " * bool(position) + factor.labels[code % count]
            for code in distinct.tolist()
        )
        found = Vector("factor", codes, tuple(labels))
    return found


def _strata(
    *variables: Vector,
    na_group: Vector = FALSE,
    shortlabel: Vector | None = None,
    _memory: Memory,
) -> Vector:
    if len({len(one) for one in variables}) != 1:
        raise InputError("one or more columns are needed.")
    factors = [one.as_factor() for one in variables]
    if na_group.number:
        factors = [
            Vector("factor", np.nan_to_num(f.values, nan=len(f.labels)), (*f.labels, "NA"))
            for f in factors
        ]
    if shortlabel.number if shortlabel else all(one.is_labelled for one in variables):
        return combinations(factors)
    call = parse(_memory.call)
    assert isinstance(call, Call)
    names = [n.text for key, n in zip(call.keywords, call.arguments, strict=True) if not key]
    return combinations(named_levels(names, factors, _memory(lambda: _widths(factors))))


def named_levels(
    names: list[str], factors: list[Vector], widths: list[int] | None = None
) -> list[Vector]:
    """With labels such as `sex=1`."""
    return [
        replace(factor, labels=tuple(f"{name}={one.ljust(width)}" for one in factor.labels))
        for name, factor, width in zip(names, factors, widths or _widths(factors), strict=True)
    ]


def _widths(factors: list[Vector]) -> list[int]:
    """R pads the labels of all but the first to one width, and names coefficients by them."""
    return [0, *(max(map(len, factor.labels), default=0) for factor in factors[1:])]


def _cluster(x: Vector) -> Vector:
    return x


FUNCTIONS: dict[str, Callable[..., Vector]] = {
    "Surv": _surv,
    "strata": _strata,
    "cluster": _cluster,
}
