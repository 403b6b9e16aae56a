"""R's `scale`, `poly`, `bs` and `ns`.

poly   p₀ = 1,   pₖ₊₁ = (x − aₖ)·pₖ − (nₖ/nₖ₋₁)·pₖ₋₁,   nₖ = Σpₖ²,   aₖ = Σx·pₖ²/nₖ
       Column k is pₖ/√nₖ
bs     the B-splines on the knots, without the first
ns     the combinations of cubic B-splines whose second derivative is zero at both boundaries, and
       straight lines beyond them
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.models.formula.arithmetic import FALSE, TRUE, quantiles
from pacebridge.models.formula.memory import Memory
from pacebridge.models.formula.vector import Vector, matrix_vector, number_vector
from pacebridge.numerics.r_mean import accurate_mean

_MOST_COLUMNS = 100


def _column(x: Vector) -> Floats:
    if x.kind == "matrix":
        raise InputError("one column is needed, not a matrix.")
    return x.numbers


def _count(setting: Vector, name: str) -> int:
    if not 1 <= setting.number <= _MOST_COLUMNS or setting.number % 1:
        raise InputError(f"`{name}` must be a whole number from 1 to {_MOST_COLUMNS}.")
    return int(setting.number)


def _scale(x: Vector, center: Vector = TRUE, scale: Vector = TRUE, *, _memory: Memory) -> Vector:
    def learn() -> list[float]:
        known = _column(x)[~x.missing]
        middle, spread = center.number, scale.number
        if center.kind == "logical" and middle:
            # In R's precision, so that a constant is exactly 0/0 and not rounding magnified.
            middle = accurate_mean(known)
        if scale.kind == "logical":
            rest = known - middle
            spread = float(np.sqrt(rest @ rest / max(len(known) - 1, 1))) if spread else 1.0
        if not spread:
            raise InputError("the values do not vary.")
        return [middle, spread]

    middle, spread = _memory(learn)
    return number_vector((_column(x) - middle) / spread)


def polynomials(
    x: Floats, degree: int, known: list[list[float]] | None = None
) -> tuple[Floats, list[list[float]]]:
    """The orthonormal columns, and each step's aₖ and nₖ. Give those as `known` for new rows."""
    steps, columns = known or [], []
    before, current, previous_norm = np.zeros_like(x), np.ones_like(x), 1.0
    for k in range(degree + 1):
        if known is None:
            norm = float(current @ current)
            steps.append([float((x * current) @ current) / norm, norm])
        centre, norm = steps[k]
        columns.append(current / np.sqrt(norm))
        before, current = current, (x - centre) * current - norm / previous_norm * before
        previous_norm = norm
    return np.array(columns[1:]).T, steps


def _poly(x: Vector, degree: Vector = TRUE, *, raw: Vector = FALSE, _memory: Memory) -> Vector:
    values, count = _column(x), _count(degree, "degree")
    if raw.number:
        return matrix_vector(values[:, None] ** np.arange(1, count + 1))

    def learn() -> list[list[float]]:
        if x.missing.any():
            raise InputError("as in R, no value may be missing. Use raw = TRUE, or ns().")
        if len(np.unique(values)) <= count:
            raise InputError("the degree must be less than the number of distinct values.")
        return polynomials(values, count)[1]

    return matrix_vector(polynomials(values, count, _memory(learn))[0])


def _knots(x: Vector, inner: int, knots: Vector | None, boundary: Vector | None) -> list[float]:
    """All the knots, the boundaries first and last. Inner ones that are not given are quantiles."""
    known = _column(x)[~x.missing]
    ends = np.sort(boundary.numbers) if boundary else known[[known.argmin(), known.argmax()]]
    if len(ends) != 2 or not ends[0] < ends[1]:
        raise InputError("two different boundary knots are needed, or values that vary.")
    if knots:
        if not ((knots.numbers > ends[0]) & (knots.numbers < ends[1])).all():
            raise InputError(f"the knots must lie between {ends[0]:g} and {ends[1]:g}.")
        return [ends[0], *np.sort(knots.numbers).tolist(), ends[1]]
    inside = known[(known >= ends[0]) & (known <= ends[1])]
    found = quantiles(inside, np.linspace(0, 1, max(inner, 0) + 2)[1:-1])
    for end in ends:
        if (tied := found == end).any():
            if tied.all():
                raise InputError("most values are the same, so the knots are too. Give `knots`.")
            nearest = found[~tied][np.abs(found[~tied] - end).argmin()]
            found[tied] += (nearest - end) / 8
            note.caution("A spline's knot fell on its boundary, and was moved inside, as in R.")
    return [ends[0], *found.tolist(), ends[1]]


def _b_splines(knots: list[float], degree: int, intercept: Vector) -> Any:
    from scipy.interpolate import BSpline

    padded = np.array([knots[0]] * degree + knots + [knots[-1]] * degree)
    chosen = np.eye(len(padded) - degree - 1)[:, 0 if intercept.number else 1 :]
    return BSpline(padded, chosen, degree)


def _bs(
    x: Vector,
    df: Vector | None = None,
    knots: Vector | None = None,
    degree: Vector | None = None,
    intercept: Vector = FALSE,
    Boundary_knots: Vector | None = None,
    *,
    _memory: Memory,
) -> Vector:
    power = _count(degree, "degree") if degree else 3
    inner = _count(df, "df") - power - int(intercept.number) if df else 0
    found = _memory(lambda: _knots(x, inner, knots, Boundary_knots))
    return matrix_vector(_b_splines(found, power, intercept)(_column(x)))


def _ns(
    x: Vector,
    df: Vector | None = None,
    knots: Vector | None = None,
    intercept: Vector = FALSE,
    Boundary_knots: Vector | None = None,
    *,
    _memory: Memory,
) -> Vector:
    inner = _count(df, "df") - 1 - int(intercept.number) if df else 0
    found = _memory(lambda: _knots(x, inner, knots, Boundary_knots))
    splines, ends = _b_splines(found, 3, intercept), [found[0], found[-1]]
    splines.c = splines.c @ np.linalg.qr(splines(ends, 2).T + 0.0, "complete")[0][:, 2:]
    clipped = np.clip(_column(x), ends[0], ends[1])
    beyond = (x.values - clipped)[:, None]
    left, right = splines(ends, 1)
    return matrix_vector(splines(clipped) + beyond * np.where(beyond < 0, left, right))


FUNCTIONS: dict[str, Callable[..., Vector]] = {"scale": _scale, "poly": _poly, "bs": _bs, "ns": _ns}
