"""Ridge, or an elastic net with many non-zero weights, solved for the residuals instead.

The KKT conditions give θ(r) = soft(Z·r, t)/ρ, and the optimum's r = Πr minimises

    φ(r) = ½‖r‖² − y'r + ½ Σ ρ·θ(r)²,        whose gradient is  r − Π(y − Z'θ(r)).

Conjugate gradients minimise φ for all subsets at once, in two matrix products a step. The Hessian
is I + Σ z·z'/ρ over the non-zero probes. It differs little between subsets, so the inverse H of
one such matrix preconditions all, once it is confined to residuals with E'r = 0:

    H ← H − H·E·(E'·H·E)⁻¹·E'·H

E is first D, for all subsets, and then the unit vectors of each subset's held-out samples.

Z only multiplies changes, which shrink, so single precision serves if g and Z'θ are computed afresh
in double precision half way. It serves for H too, which only guides the steps. A tiny ridge would
magnify the rounding, and takes double throughout.
"""

from collections.abc import Sequence

import numpy as np

from pacebridge.core.arrays import Floats, Matrix
from pacebridge.core.errors import FitError
from pacebridge.numerics.glmnet.factor import Factor
from pacebridge.numerics.glmnet.problem import Subset, combine_sparse, reciprocal
from pacebridge.numerics.glmnet.products import gather

_TOLERANCE = 1e-11
"""Of φ's gradient, as a share of the outcome's length."""
_HALF_WAY = 3e-5
_ROUGH_UP_TO = 1e5
"""The Hessian's trace over the number of samples, which bounds its condition number."""
_MOST_STEPS = 2000


def inverse_hessian(typical: Subset, lambda_: float, weights: Floats) -> Matrix:
    """H, up to a factor, for the probes whose weights are not zero and subsets like this one."""
    rows = typical.problem.rough_probes
    rows = rows if weights.all() else rows[weights != 0]
    hessian: Matrix = rows.T @ rows
    trace, ridge = float(hessian.trace()), typical.size * typical.ridge_share(lambda_)
    ridge = min(ridge, 1e6 * trace)  # more would only scale H, out of single precision's range
    if trace > _ROUGH_UP_TO * ridge:
        # The floor keeps the matrix positive definite in spite of its rounded products.
        hessian, ridge = hessian.astype(np.float64), max(ridge, 1e-6 * trace)
    inverse = Factor(hessian, ridge).inverse()
    design = typical.problem.design
    border = design.T @ inverse
    shares = np.linalg.solve(border @ design, border)
    inverse -= np.matmul(border.T, shares, dtype=inverse.dtype)
    return inverse


def solve(
    subsets: Sequence[Subset], lambdas: Sequence[float], inverse: Matrix, start: Floats | None
) -> tuple[Floats, Floats, Floats]:
    """Each subset's θ, g and score Z'θ, starting from these residuals or from zero."""
    problem, outcome = subsets[0].problem, subsets[0].problem.outcome
    penalties = [*map(Subset.penalty, subsets, lambdas)]
    thresholds = np.array([penalty.threshold for penalty in penalties])
    gains = reciprocal(np.array([penalty.ridge for penalty in penalties]))
    preconditioner = _Preconditioner(subsets, inverse)
    rough = bool(len(outcome) * gains.sum(axis=1).max() < _ROUGH_UP_TO)

    def project(vectors: Floats) -> Floats:
        return np.array([*map(Subset.project, subsets, vectors)])

    def descend(residuals: Floats, tolerance: float) -> tuple[Floats, Floats, Floats]:
        """Moves the residuals in place."""
        gradients = problem.inner(residuals) if residuals.any() else np.zeros_like(gains)
        weights = _soft(gradients, thresholds) * gains
        scores = problem.combine(weights) if weights.any() else np.zeros_like(residuals)
        direction, last_descent, last_size = np.zeros_like(residuals), 0 * residuals, np.zeros(1)
        limit = tolerance * np.linalg.norm(outcome - outcome.mean())
        for _ in range(_MOST_STEPS):
            descent = project(outcome - scores - residuals)
            if np.linalg.norm(descent, axis=1).max() <= limit:
                return weights, gradients, scores
            guided = project(preconditioner.apply(descent))
            polak_ribiere = np.vecdot(guided, descent - last_descent) * reciprocal(last_size)
            direction = guided + np.maximum(polak_ribiere, 0)[:, None] * direction
            last_descent, last_size = descent, np.vecdot(guided, descent)
            change = problem.inner(direction, rough)
            lines = zip(direction, descent, gradients, change, thresholds, gains, strict=True)
            lengths = np.array([[_line_search(*line)] for line in lines])
            residuals += lengths * direction
            gradients += lengths * change
            before, weights = weights, _soft(gradients, thresholds) * gains
            scores += problem.combine(weights - before, rough)
        raise FitError("The fit did not converge. Use a larger lambda.")

    residuals = np.zeros((len(subsets), len(outcome))) if start is None else project(start)
    if rough:
        descend(residuals, _HALF_WAY)
    return descend(residuals, _TOLERANCE)


def _soft(values: Floats, thresholds: Floats) -> Floats:
    return values - np.clip(values, -thresholds, thresholds)


def _line_search(
    direction: Floats,
    descent: Floats,
    gradient: Floats,
    change: Floats,
    threshold: Floats,
    gain: Floats,
) -> float:
    """The step to φ's minimum along a direction, by Newton's method within a bracket."""
    fall, own, pull = float(descent @ direction), float(direction @ direction), gain * change
    if fall <= 0:
        return 0.0
    start, length, low, high = _soft(gradient, threshold), 0.0, 0.0, fall / own
    now, slope = start, -fall
    for _ in range(20):
        length -= slope / (own + (pull * (now != 0)) @ change)
        if not low < length <= high:
            length = (low + high) / 2
        now = _soft(gradient + length * change, threshold)
        slope = length * own + float(pull @ (now - start)) - fall
        if abs(slope) <= 1e-3 * fall:
            break
        low, high = (length, high) if slope < 0 else (low, length)
    return float(length)


class _Preconditioner:
    """H, confined to each subset in turn."""

    def __init__(self, subsets: Sequence[Subset], inverse: Matrix) -> None:
        self._inverse, self._held_out = inverse, [subset.held_out for subset in subsets]
        # E'·H·E is singular where a covariate varies only among the held-out samples.
        floor = np.sqrt(np.finfo(inverse.dtype).eps) * inverse.diagonal().max()
        self._cores = {
            row: Factor(gather(inverse, held_out, held_out), floor)
            for row, held_out in enumerate(self._held_out)
            if len(held_out)
        }

    def apply(self, vectors: Floats) -> Floats:
        products = vectors.astype(self._inverse.dtype) @ self._inverse
        excess = np.zeros_like(vectors)
        for row, core in self._cores.items():
            held_out = self._held_out[row]
            excess[row, held_out] = core.backward(core.forward(products[row, held_out]))
        return products - combine_sparse(self._inverse, excess)
