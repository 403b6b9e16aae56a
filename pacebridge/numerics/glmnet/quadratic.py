"""A small elastic net, given as a Gram matrix G and solved to rounding error.

    minimise    ½ θ'(G + diag ρ)θ − c'θ + Σ t·|θ|

Coordinate descent soon finds which weights are non-zero, and their signs, but is slow to finish.
With those known the problem is linear, and one Newton step finishes it. The two alternate, and
each lowers the objective, until the KKT conditions hold.
"""

import numpy as np
from scipy.linalg import blas, lapack

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import FitError
from pacebridge.numerics.glmnet.problem import Penalty, violations

DAMPING = 1e-10
"""Added to a curvature of 1, so that a singular lasso has a Newton step. The optimum stays put."""
_MOST_ROUNDS = 2000
_MOST_SWEEPS = 30
_QUIET_SWEEPS = 4


def cholesky(matrix: Floats) -> Floats:
    """The lower factor of a matrix in Fortran order, which it overwrites."""
    factor, failed = lapack.dpotrf(matrix, lower=1, overwrite_a=1, clean=0)
    if failed:
        raise FitError("The selected probes are collinear. Use a larger lambda or a smaller alpha.")
    return np.asarray(factor)


class Quadratic:
    """One G and penalty. It keeps its last Cholesky factor, which often serves the next c."""

    def __init__(self, gram: Floats, penalty: Penalty, size: int, tolerance: float) -> None:
        self._gram, self._penalty, self._tolerance = gram, penalty, tolerance
        self._damping = DAMPING * size
        self._curvature = np.maximum(gram.diagonal(), self._damping)
        self._support: Ints = np.empty(0, np.intp)
        self._factor: Floats = np.empty((0, 0))

    def minimise(self, linear: Floats, start: Floats) -> Floats:
        weights = start.copy()
        for _ in range(_MOST_ROUNDS):
            gradient = linear - self._gram @ weights
            broken = violations(gradient, weights, self._penalty) > self._tolerance
            if not broken.any():
                return weights
            factored = np.array_equal(np.flatnonzero(weights), self._support)
            if not factored or broken[weights == 0].any():
                self._descend(weights, gradient)
            if weights.any():
                self._newton(weights, gradient)
        raise FitError("The elastic net did not converge. Use a larger lambda or a smaller alpha.")

    def _descend(self, weights: Floats, gradient: Floats) -> None:
        from pacebridge.numerics.glmnet.sweeps import sweep_gram

        quiet = 0
        for _ in range(_MOST_SWEEPS):
            changes = sweep_gram(self._gram, self._curvature, *self._penalty, weights, gradient)
            quiet = 0 if changes else quiet + 1
            if quiet == _QUIET_SWEEPS:
                return

    def _newton(self, weights: Floats, gradient: Floats) -> None:
        support = np.flatnonzero(weights)
        threshold, ridge = (part[support] for part in self._penalty)
        if not np.array_equal(support, self._support):
            hessian = self._gram.take(support, axis=0).take(support, axis=1)
            hessian[np.diag_indices(len(support))] += ridge + self._damping
            self._support, self._factor = support, cholesky(hessian.T)
        now = weights[support]
        slope = gradient[support] - ridge * now - np.copysign(threshold, now)
        step = lapack.dpotrs(self._factor, slope, lower=1)[0]

        # A weight that would change sign stops at zero. Halve the step until that is a gain; up to
        # the first such weight, it always is.
        reach = np.where((now * step < 0) & (threshold > 0), -now / np.where(step, step, 1), np.inf)
        length = 1.0
        while True:
            move = np.where(reach <= length, -now, length * step)
            if length <= reach.min() or self._gain(move, slope) > 0:
                weights[support] += move
                return
            length = max(length / 2, reach.min())

    def _gain(self, move: Floats, slope: Floats) -> float:
        rotated = blas.dtrmv(self._factor, move, lower=1, trans=1)
        return float(slope @ move - rotated @ rotated / 2)
