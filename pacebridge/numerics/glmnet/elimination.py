"""Takes the weights that are safely non-zero out of the elastic net.

The safe weights S are assumed to keep their signs σ, so their conditions are linear. What remains
is a small elastic net in the unsure weights U. With G = Z·Π·Z', and g at the starting point:

    L·L' = G_SS + diag ρ̃          B = L⁻¹·G_SU          q = L⁻¹(g_S − ρ·θ_S − t·σ)

    θ_U  moves by δ_U, to the optimum for the Gram matrix G_UU − B'B and the gradient g_U − B'q
    θ_S  moves by δ_S = L'⁻¹(q − B·δ_U)

The factor L is the expensive part, so one ridge ρ̃ serves several neighbouring λ. That leaves
(ρ̃ − ρ)·δ_S for the next round, and each round shrinks the error by |ρ̃ − ρ|/ρ̃ at least.

A safe weight that changes sign after all is taken out of L, and joins U.
"""

import numpy as np
from scipy.linalg import get_blas_funcs

from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.errors import FitError
from pacebridge.numerics.glmnet.factor import Factor, times
from pacebridge.numerics.glmnet.gram import Gram
from pacebridge.numerics.glmnet.problem import Penalty, Subset
from pacebridge.numerics.glmnet.quadratic import NOT_CONVERGED, Quadratic

_MOST_ROUNDS = 200


class Elimination:
    """A working set of one subset, with its safe part factored."""

    def __init__(self, subset: Subset, gram: Gram, signs: Floats, lambda_: float) -> None:
        """`signs` is zero for all but the safe probes, and ρ̃ is the ridge at `lambda_`."""
        self._subset, self._gram, self.lambda_ = subset, gram, lambda_
        self.members = self.safe = gram.in_order(np.flatnonzero(signs != 0))
        self._signs = signs[self.safe]
        self._ridge = subset.penalty(lambda_).ridge[self.safe] + subset.damping[self.safe]
        self._excess = gram.excess(subset, self.safe)
        precision = self._excess.dtype
        self._gemm, syrk = get_blas_funcs(("gemm", "syrk"), dtype=precision)
        self._room = np.empty((0, len(self.safe)), precision)
        self._coupling = self._room  # B', in the first rows of the room
        self._reduced = np.empty((0, 0), precision)
        self._penalty: Penalty | None = None  # of the last quadratic
        if len(self.safe):
            products = gram.block(self.safe, self.safe)
            syrk(-1, self._excess.T, 1, products.T, trans=1, lower=1, overwrite_c=1)
            self._factor = Factor(products, self._ridge)

    def include(self, wanted: Bools) -> None:
        """Add to U those of the wanted probes that are new."""
        wanted = wanted.copy()
        wanted[self.members] = False
        new = np.flatnonzero(wanted)
        if not len(new):
            return
        safe, old = len(self.safe), len(self._reduced)
        unsure = old + len(new)
        self.members, self._penalty = np.append(self.members, new), None
        own = self._gram.excess(self._subset, new)
        self._excess = np.vstack([self._excess, own])
        products = self._gram.block(new, self.members)
        self._gemm(-1, self._excess.T, own.T, 1, products.T, trans_a=1, overwrite_c=1)
        if unsure > len(self._room):
            self._room = np.empty((3 * unsure // 2, safe), own.dtype)
            self._room[:old] = self._coupling
        self._coupling, border = self._room[:unsure], products[:, safe:]
        if safe:
            coupling = self._coupling[old:]
            coupling[:] = products[:, :safe]
            self._factor.forward_rows(coupling)
            border[:, :old] -= coupling @ self._coupling[:old].T
            border[:, old:] -= coupling @ coupling.T
        reduced = np.empty((unsure, unsure), own.dtype)
        reduced[:old, :old], reduced[:old, old:] = self._reduced, border[:, :old].T
        reduced[old:], self._reduced = border, reduced

    def solve(self, start: Floats, gradient: Floats, penalty: Penalty, tolerance: float) -> Floats:
        """The optimum over the working set, provided that no safe weight has `flipped`."""
        safe, unsure = self.safe, self.members[len(self.safe) :]
        if penalty is not self._penalty:
            small = Penalty(penalty.threshold[unsure], penalty.ridge[unsure])
            self._quadratic = Quadratic(self._reduced, small, self._subset.damping[unsure])
            self._penalty = penalty
        of_safe, of_unsure = (tolerance * self._subset.yardstick[part] for part in (safe, unsure))
        weights, moving, pull = start.copy(), start[unsure], gradient[unsure]
        if not len(safe):
            self._quadratic.minimise(moving, pull, of_unsure)
            weights[unsure] = moving
            return weights
        ridge = penalty.ridge[safe]
        slope = gradient[safe] - ridge * start[safe] - penalty.threshold[safe] * self._signs
        for _ in range(_MOST_ROUNDS):
            half = self._factor.forward(slope)
            pull -= times(self._coupling, half)
            self._quadratic.minimise(moving, pull, of_unsure)
            move = self._factor.backward(half - times(self._coupling.T, moving - weights[unsure]))
            weights[unsure] = moving
            weights[safe] += move
            slope = (self._ridge - ridge) * move
            if (np.abs(slope) <= of_safe).all() or self.flipped(weights).any():
                return weights
        raise FitError(NOT_CONVERGED)

    def flipped(self, weights: Floats) -> Bools:
        """Which of the safe probes proved not to be. In ridge, a sign is of no consequence."""
        return (weights[self.safe] * self._signs <= 0) & (self._subset.problem.alpha > 0)

    def release(self, flipped: Bools) -> None:
        """Take these out of S, so that they can be included in U."""
        kept, places = ~flipped, np.flatnonzero(flipped)
        self._coupling, lost = self._factor.drop(kept, self._coupling)
        self._room, self._reduced = self._coupling, self._reduced + lost @ lost.T
        self.safe, self._signs, self._ridge = self.safe[kept], self._signs[kept], self._ridge[kept]
        self.members = np.delete(self.members, places)
        self._excess = np.delete(self._excess, places, axis=0)
        self._penalty = None
