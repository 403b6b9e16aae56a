"""A small elastic net, given as a Gram matrix G and the gradient g at a starting point θ₀.

    minimise    ½ δ'G·δ − g'δ + ½ Σ ρ·θ² + Σ t·|θ|,        δ = θ − θ₀

Coordinate descent soon finds which weights are non-zero, and their signs, but is slow to finish.
With those known the problem is linear, and one Newton step finishes it. The two alternate, and
each lowers the objective, until the KKT conditions hold. G only ever multiplies a move, so its
rounding counts for less the closer the start is.
"""

import numpy as np

from pacebridge.core.arrays import Floats, Ints, Matrix
from pacebridge.core.errors import FitError
from pacebridge.numerics.glmnet.factor import Factor, times
from pacebridge.numerics.glmnet.problem import Penalty, violations
from pacebridge.numerics.glmnet.products import gather
from pacebridge.numerics.glmnet.sweeps import sweep_gram

WAYS_OUT = "Use a larger lambda or a smaller alpha."
NOT_CONVERGED = f"The elastic net did not converge. {WAYS_OUT}"
_MOST_ROUNDS = 2000
_MOST_SWEEPS = 30
_QUIET_SWEEPS = 4


class Quadratic:
    """One G and penalty. It keeps its last Cholesky factor, which often serves the next g."""

    def __init__(self, gram: Matrix, penalty: Penalty, damping: Floats) -> None:
        self._gram, self._penalty, self._damping = gram, penalty, damping
        self._curvature = np.maximum(gram.diagonal(), self._damping, dtype=np.float64)
        self._support: Ints = np.empty(0, np.intp)

    def minimise(self, weights: Floats, gradient: Floats, tolerance: Floats) -> None:
        """Move θ to the optimum, and g with it."""
        for _ in range(_MOST_ROUNDS):
            broken = violations(gradient, weights, *self._penalty) > tolerance
            if not broken.any():
                return
            if not self._is_factored(weights) or broken[weights == 0].any():
                self._descend(weights, gradient)
            if weights.any():
                self._newton(weights, gradient)
        raise FitError(NOT_CONVERGED)

    def _is_factored(self, weights: Floats) -> bool:
        count = np.count_nonzero(weights)
        return bool(count == len(self._support) == np.count_nonzero(weights[self._support]))

    def _descend(self, weights: Floats, gradient: Floats) -> None:
        quiet = 0
        for _ in range(_MOST_SWEEPS):
            changes = sweep_gram(self._gram, self._curvature, *self._penalty, weights, gradient)
            quiet = 0 if changes else quiet + 1
            if quiet == _QUIET_SWEEPS:
                return

    def _newton(self, weights: Floats, gradient: Floats) -> None:
        if not self._is_factored(weights):
            self._support = support = np.flatnonzero(weights)
            self._own = Penalty(*(part[support] for part in self._penalty))
            damped = self._own.ridge + self._damping[support]
            self._factor = Factor(gather(self._gram, support, support), damped)
        support, (threshold, ridge) = self._support, self._own
        now = weights[support]
        slope = gradient[support] - ridge * now - np.copysign(threshold, now)
        step = self._factor.backward(self._factor.forward(slope))

        # A weight that would change sign stops at zero. Halve the step until that is a gain; up to
        # the first such weight, it always is.
        crossing = (now * step < 0) & (threshold > 0)
        reach = np.divide(-now, step, out=np.full(len(now), np.inf), where=crossing)
        length, first, move = 1.0, reach.min(), np.zeros(len(weights))
        while True:
            move[support] = part = np.where(reach <= length, -now, length * step)
            change = times(self._gram, move)
            if length <= first or 2 * slope @ part > change @ move + ridge @ part**2:
                weights += move
                gradient -= change
                return
            length = max(length / 2, first)
