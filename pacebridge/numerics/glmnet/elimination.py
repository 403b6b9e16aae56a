"""Takes the weights that are safely non-zero out of the elastic net.

The safe weights S are assumed to keep their signs σ, so their conditions are linear. What remains
is a small elastic net in the unsure weights U. With G = Z·Π·Z' and c = Z·Π·y:

    L·L' = G_SS + diag ρ̃          B = L⁻¹·G_SU          q = L⁻¹(c_S − t·σ + (ρ̃ − ρ)·θ_S)

    θ_U  minimises  ½ θ'(G_UU − B'B + diag ρ)θ − (c_U − B'q)'θ + Σ t·|θ|
    θ_S = L'⁻¹(q − B·θ_U)

The factor L is the expensive part, so one ridge ρ̃ serves several neighbouring λ. The term
(ρ̃ − ρ)·θ_S makes up the difference: each round shrinks the error by |ρ̃ − ρ|/ρ̃ at least.
"""

import numpy as np
from scipy.linalg import blas

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.errors import FitError
from pacebridge.numerics.glmnet.gram import Gram
from pacebridge.numerics.glmnet.problem import Penalty, Subset
from pacebridge.numerics.glmnet.quadratic import DAMPING, Quadratic, cholesky

_TOLERANCE = 1e-12
"""Of the KKT conditions, as a correlation with the outcome."""
_MOST_ROUNDS = 200


class Elimination:
    """A working set of one subset, with its safe part factored."""

    def __init__(self, subset: Subset, gram: Gram, signs: Floats, lambda_: float) -> None:
        """`signs` is zero for all but the safe probes, and ρ̃ is the ridge at `lambda_`."""
        self._subset, self._gram, self.lambda_ = subset, gram, lambda_
        self.safe = np.flatnonzero(signs)
        self.unsure: Ints = np.empty(0, np.intp)
        self._signs = signs[self.safe]
        self._ridge = subset.penalty(lambda_).ridge[self.safe] + DAMPING * subset.size
        self._excess = gram.excess(subset, self.safe)
        self._room = np.empty((0, len(self.safe)))
        self._coupling = self._room  # B', in the first rows of the room
        self._reduced = np.empty((0, 0))
        self._factor = gram.block(self.safe, self.safe).T
        if len(self.safe):
            blas.dsyrk(-1, self._excess.T, 1, self._factor, trans=1, lower=1, overwrite_c=1)
            self._factor[np.diag_indices(len(self.safe))] += self._ridge
            self._factor = cholesky(self._factor)

    @property
    def members(self) -> Ints:
        return np.concatenate([self.safe, self.unsure])

    def include(self, wanted: Bools) -> None:
        """Add to U those of the wanted probes that are new."""
        new = np.setdiff1d(np.flatnonzero(wanted), self.members, assume_unique=True)
        if not len(new):
            return
        safe, old = len(self.safe), len(self.unsure)
        self.unsure = np.append(self.unsure, new)
        self._excess = np.vstack([self._excess, self._gram.excess(self._subset, new)])
        products = self._gram.block(new, self.members)
        own = self._excess[safe + old :]
        blas.dgemm(-1, self._excess.T, own.T, 1, products.T, trans_a=1, overwrite_c=1)
        if len(self.unsure) > len(self._room):
            self._room = np.empty((3 * len(self.unsure) // 2, safe))
            self._room[:old] = self._coupling
        border, coupling = products[:, safe:], self._room[old : len(self.unsure)]
        if safe:
            coupling[:] = products[:, :safe]
            blas.dtrsm(1, self._factor, coupling.T, lower=1, overwrite_b=1)
            border[:, :old] -= coupling @ self._coupling.T
            border[:, old:] -= coupling @ coupling.T
        self._coupling = self._room[: len(self.unsure)]
        self._reduced = np.block([[self._reduced, border[:, :old].T], [border]])

    def solve(self, linear: Floats, penalty: Penalty, start: Floats) -> Floats:
        """The optimum over the working set, provided that no safe weight has `flipped`."""
        safe, unsure, subset = self.safe, self.unsure, self._subset
        tolerance = _TOLERANCE * subset.size * subset.outcome_sd
        small = Penalty(penalty.threshold[unsure], penalty.ridge[unsure])
        quadratic = Quadratic(self._reduced, small, subset.size, tolerance)
        weights = np.zeros_like(start)
        weights[self.members] = start[self.members]
        if not len(safe):
            weights[unsure] = quadratic.minimise(linear[unsure], weights[unsure])
            return weights
        target = linear[safe] - penalty.threshold[safe] * self._signs
        surplus = self._ridge - penalty.ridge[safe]
        for _ in range(_MOST_ROUNDS):
            before = weights[safe]
            half = blas.dtrsv(self._factor, target + surplus * before, lower=1)
            weights[unsure] = quadratic.minimise(
                linear[unsure] - self._coupling @ half, weights[unsure]
            )
            half -= weights[unsure] @ self._coupling
            weights[safe] = blas.dtrsv(self._factor, half, lower=1, trans=1)
            error = np.abs(surplus * (weights[safe] - before)).max()
            if error <= tolerance or len(self.flipped(weights)):
                return weights
        raise FitError("The elastic net did not converge. Use a larger lambda or a smaller alpha.")

    def flipped(self, weights: Floats) -> Ints:
        """The safe probes that proved not to be."""
        return self.safe[weights[self.safe] * self._signs <= 0]
