"""Fits a Cox model by Newton's method, with the start and the stopping rule of R's `coxph`.

    β ← β + I⁻¹g,   until ℓ changes by no more than the share `eps`

A step that lowers ℓ is cut to a half, then to a third of that, and so on. A column that I cannot
tell from those before it takes no step, and is aliased if that is so at the end.
"""

from dataclasses import dataclass

import numpy as np

from pacebridge.core.arrays import Bools, Floats
from pacebridge.numerics.cox_likelihood import PartialLikelihood
from pacebridge.numerics.risk_sets import RiskSets

_ROUNDING = 1e-14  # of the information, for each event


@dataclass(frozen=True)
class CoxControl:
    """R's `coxph.control`."""

    eps: float = 1e-9
    toler_chol: float = float(np.finfo(float).eps ** 0.75)
    iter_max: int = 20
    toler_inf: float | None = None
    timefix: bool = True


@dataclass(frozen=True, eq=False)
class CoxFit:
    beta: Floats
    """An aliased column keeps the value that it had reached: zero, as a rule."""
    kept: Bools
    covariance: Floats
    """I⁻¹, with zeros for the aliased columns."""
    centre: Floats
    """What was taken from each column of `likelihood.x`."""
    likelihood: PartialLikelihood
    initial_value: float
    score_test: float
    converged: bool
    diverging: Bools
    """The coefficients that were still moving when ℓ had settled."""


@np.errstate(all="ignore")
def fit_cox(
    sets: RiskSets,
    x: Floats,
    offset: Floats | float,
    control: CoxControl,
    start: Floats | None = None,
) -> CoxFit:
    """`x` is rows by columns. It and `offset` are in the order in which the rows were given."""
    x = x.T.take(sets.order, axis=1)
    shift = offset[sets.order] - offset.mean() if isinstance(offset, np.ndarray) else 0.0
    centre, spread = _centre(x, sets)
    least = _ROUNDING * sets.event_weights.sum()

    def evaluate(beta: Floats) -> tuple[PartialLikelihood, Floats, Floats, Bools]:
        here = PartialLikelihood(sets, x, beta, shift)
        inverse, kept = generalised_inverse(here.information(), control.toler_chol, spread, least)
        return here, here.gradient(), inverse, kept

    beta = np.zeros(len(x)) if start is None else start
    here, gradient, inverse, kept = evaluate(beta)
    step = inverse @ gradient
    initial_value, score_test = here.value, float(gradient @ step)
    converged, failures = not kept.any(), 0
    for _ in range(0 if converged else control.iter_max):
        trial = evaluate(beta + step)
        value = trial[0].value if np.isfinite(trial[0].value + trial[2].sum()) else np.nan
        converged = abs(value - here.value) <= control.eps * abs(value)
        if (kept & ~trial[3]).any() and trial[0].information().diagonal().min() < -least:
            # A risk has grown so large that its entry leaves only rounding in the running sums.
            converged = abs(value - here.value) <= np.sqrt(control.eps) * abs(value)
            if converged:
                break
        if converged or value >= here.value:
            beta, (here, gradient, inverse, kept), failures = beta + step, trial, 0
            step = inverse @ gradient
        else:
            failures += 1
            step = step / (failures + 1)
        if converged:
            break
    limit = control.toler_inf or np.sqrt(control.eps)
    further = np.abs(inverse @ gradient)
    if sets.follow_up.entry is None:
        diverging = further > np.maximum(control.eps, limit * np.abs(beta))
    else:
        diverging = further > limit * (1 + np.abs(beta))
    return CoxFit(
        beta, kept, inverse, centre, here, initial_value, score_test, converged, diverging
    )


def _centre(x: Floats, sets: RiskSets) -> tuple[Floats, Floats]:
    """Centres the columns in place, and gives their means and mean deviations.

    As in R, a column of 0, 1 and −1 is left as it is.
    """
    size, shares = np.abs(x), sets.weights / sets.weights.sum()
    plain = ((size == 1) | (size == 0)).all(axis=1)
    centre = np.where(plain, 0, x @ shares if sets.follow_up.entry is None else x.mean(axis=1))
    x -= centre[:, None]
    spread = np.abs(x, out=size) @ shares
    return centre, np.where(plain | (spread == 0), 1, spread)


def generalised_inverse(
    matrix: Floats, tolerance: float, scale: Floats, least: float = 0
) -> tuple[Floats, Bools]:
    """Of a covariance or an information, with zeros for the columns that those before explain.

    Those are the columns whose pivot in Cholesky's decomposition is below `tolerance` times the
    largest of the diagonal, or below `least`, once each is divided by its `scale`.
    """
    units = scale[:, None] * scale
    scaled, kept = matrix / units, np.ones(len(matrix), dtype=bool)
    if not np.isfinite(scaled.sum()):
        return scaled * np.nan, kept
    least = max(least, tolerance * scaled.diagonal().max(initial=0))
    try:
        if np.linalg.cholesky(scaled).diagonal().min(initial=np.inf) ** 2 > least:
            return np.linalg.inv(scaled) / units, kept
    except np.linalg.LinAlgError:
        pass
    lower, inverse = np.zeros((2, *matrix.shape))
    for column in range(len(matrix)):
        rest = scaled[column:, column] - lower[column:, :column] @ lower[column, :column]
        kept[column] = rest[0] > least
        if kept[column]:
            lower[column:, column] = rest / np.sqrt(rest[0])
    inverse[np.ix_(kept, kept)] = np.linalg.inv(scaled[np.ix_(kept, kept)])
    return inverse / units, kept
