"""Takes the weights that are safely non-zero out of the elastic net.

The safe weights S are assumed to keep their signs σ, so their conditions are linear. What remains
is a small elastic net in the unsure weights U. With G = Z·Π·Z', and g at the starting point:

    L·L' = G_SS + diag ρ̃          B = L⁻¹·G_SU          q = L⁻¹(g_S − ρ·θ_S − t·σ)

    θ_U  moves by δ_U, to the optimum for the Gram matrix G_UU − B'B and the gradient g_U − B'q
    θ_S  moves by δ_S = L'⁻¹(q − B·δ_U)

The factor L is the expensive part, so it grows as weights become safe, and each keeps the ridge ρ̃
that it came with. That leaves (ρ̃ − ρ)·δ_S for the next round, and each round shrinks the error by
|ρ̃ − ρ|/ρ̃ at least. A round aims further by what the last fell short. L is made anew once the extra
rounds have cost as much as that would.

A safe weight that changes sign after all is taken out of L, and joins U.
"""

import numpy as np

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.numerics.glmnet.gram import Gram
from pacebridge.numerics.glmnet.partial import PartialFactor
from pacebridge.numerics.glmnet.problem import Subset
from pacebridge.numerics.glmnet.quadratic import Quadratic

# These affect the speed alone.
_FEWEST_MOVED = 60
"""From U to S at one time."""
_USUAL_ROUNDS = 3
_MOST_SHORT = 0.3
_ROUNDS_PER_ROW = 0.025
"""What a new L costs."""


class Elimination:
    """A working set of one subset, with its safe part factored."""

    def __init__(self, subset: Subset, gram: Gram) -> None:
        self._subset, self._gram = subset, gram
        # A path seldom selects many more probes than it has samples.
        expected = min(len(subset.scale), int(1.2 * subset.size), 6000)
        self._factor = PartialFactor(gram.precision, expected)
        self.members: Ints = np.empty(0, np.intp)
        """S, then U."""
        self._signs, self._ridge = np.empty(0), np.empty(0)
        self._spare_rounds = 0
        self._shortfall = 0.0  # the share of its error that the last round left
        self._posed: float | None = None  # the λ of the quadratic, while the members stay

    @property
    def safe(self) -> Ints:
        return self.members[: len(self._signs)]

    def secure(self, signs: Floats, wanted: Bools, lambda_: float) -> None:
        """Put in S the probes that have a sign, with this λ's ridge. Unwanted ones may leave U."""
        unsure = self.members[len(self._signs) :]
        if self.is_spent:
            self._restart(signs, lambda_)
        elif len(chosen := np.flatnonzero(signs[unsure])) >= _FEWEST_MOVED:
            new, staying = unsure[chosen], np.flatnonzero((signs[unsure] == 0) & wanted[unsure])
            ridge = self._damped_ridge(lambda_, new)
            self._factor.eliminate(chosen, ridge, staying)
            self._keep(np.r_[: len(self._signs), len(self._signs) + np.append(chosen, staying)])
            self._signs = np.append(self._signs, signs[new])
            self._ridge = np.append(self._ridge, ridge)

    @property
    def is_spent(self) -> bool:
        return self._spare_rounds <= 0

    def _restart(self, signs: Floats, lambda_: float) -> None:
        self.members = safe = self._gram.in_order(np.flatnonzero(signs != 0))
        self._signs, self._ridge, self._posed = signs[safe], self._damped_ridge(lambda_, safe), None
        self._excess = excess = self._gram.excess(self._subset, safe)  # E, and later room for more
        self._lines, self._filled = np.arange(len(safe)), len(safe)  # the members' rows of it
        self._spare_rounds = 20 + int(_ROUNDS_PER_ROW * (len(safe) + 3 * excess.shape[1]))
        self._shortfall = 0.0
        self._factor.restart(self._gram.square(safe, excess), self._ridge)

    def _damped_ridge(self, lambda_: float, probes: Ints) -> Floats:
        return self._subset.penalty(lambda_, probes).ridge + self._subset.damping[probes]

    def _keep(self, places: Ints) -> None:
        self.members, self._lines, self._posed = self.members[places], self._lines[places], None

    def include(self, wanted: Bools) -> None:
        """Add to U those of the wanted probes that are new."""
        wanted = wanted.copy()
        wanted[self.members] = False
        new = np.flatnonzero(wanted)
        if not len(new):
            return
        own, old, filled = (
            self._gram.excess(self._subset, new),
            self._filled,
            self._filled + len(new),
        )
        if filled > len(self._excess):
            room = np.empty((3 * filled // 2, own.shape[1]), own.dtype)
            room[:old], self._excess = self._excess[:old], room
        self._excess[old:filled], self._filled = own, filled
        self.members, self._posed = np.append(self.members, new), None
        self._lines = np.append(self._lines, np.arange(old, filled))
        products = self._gram.block(new, self.members)
        products -= (own @ self._excess[:filled].T).take(self._lines, axis=1)
        self._factor.extend(products)

    def solve(self, start: Floats, gradient: Floats, lambda_: float, tolerance: float) -> Floats:
        """The members' optimum, unless a safe weight has `flipped` or L `is_spent`."""
        subset, safe, unsure = self._subset, self.safe, self.members[len(self._signs) :]
        if lambda_ != self._posed:
            small, self._posed = subset.penalty(lambda_, unsure), lambda_
            self._quadratic = Quadratic(self._factor.reduced, small, subset.damping[unsure])
        of_safe, of_unsure = (tolerance * subset.yardstick[part] for part in (safe, unsure))
        weights, pull = start[self.members], gradient[unsure]
        settled, moving = weights[: len(safe)], weights[len(safe) :]
        if not len(safe):
            self._quadratic.minimise(moving, pull, of_unsure)
            return weights
        threshold, ridge = subset.penalty(lambda_, safe)
        slope = gradient[safe] - ridge * settled - threshold * self._signs
        mismatch = self._ridge - ridge
        for done in range(_USUAL_ROUNDS + max(self._spare_rounds, 0)):
            self._spare_rounds -= done >= _USUAL_ROUNDS
            push = slope / (1 - self._shortfall)
            half, change = self._factor.forward(push)
            pull += change
            before = moving.copy()
            self._quadratic.minimise(moving, pull, of_unsure)
            move = self._factor.backward(half, moving - before)
            settled += move
            left = mismatch * move
            slope += left - push
            if done and (along := float(left @ push)):
                self._shortfall = min(max(float(left @ left) / along, -_MOST_SHORT), _MOST_SHORT)
            if (np.abs(slope) <= of_safe).all() or self.flipped(weights).any():
                break
        return weights

    def flipped(self, weights: Floats, margin: float = 0.0) -> Bools:
        """Which of the safe members are not, by this margin. In ridge, no sign matters."""
        safe = weights[: len(self._signs)]
        return (safe * self._signs <= margin) & (self._subset.problem.alpha > 0)

    def release(self, flipped: Bools) -> None:
        """Take these out of S, so that they can be included in U."""
        if not flipped.any():
            return
        self._factor.drop(flipped)
        self._keep(np.delete(np.arange(len(self.members)), np.flatnonzero(flipped)))
        self._signs, self._ridge = self._signs[~flipped], self._ridge[~flipped]
