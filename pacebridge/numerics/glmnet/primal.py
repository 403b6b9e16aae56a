"""A sparse elastic net for several subsets at once, each on a small working set of probes.

Between changes of the support, θ and g are close to linear in λ, so the last two solutions forecast
the next. The working set is the probes that are forecast to be non-zero, or to have |g| near t.

Each round moves θ to the working set's optimum by a rounded Gram matrix, and then computes g from Z
itself: in double precision for the working set, and in single for the rest. A probe that has
|g| > t, or is within rounding of it, joins the set. Two rounds usually meet the KKT conditions.
The second moves θ so slightly that single precision serves for the change in g.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.errors import FitError
from pacebridge.numerics.glmnet.elimination import Elimination
from pacebridge.numerics.glmnet.gram import Gram
from pacebridge.numerics.glmnet.problem import Subset, combine_sparse, violations
from pacebridge.numerics.glmnet.products import inner_at
from pacebridge.numerics.glmnet.quadratic import NOT_CONVERGED

# These affect the speed alone.
_NEAR = 0.99
"""A probe joins the working set when |g| is forecast above this share of t."""
_NEAR_UNGUIDED = 0.9
"""The same, where there is no trend to go by."""
_LIFETIME = 0.7
"""An elimination serves until λ has fallen to this share."""
_MARGIN = 1.0
"""How far from zero a safe weight is forecast to stay, in typical moves."""
_FEWEST_SAFE = 150
_GAIN = 1e-7
"""A round aims at this share of its first violation: a rounded Gram matrix gives little more."""

_TOLERANCE = 1e-12
"""Of the KKT conditions, as a correlation with the outcome."""
_ROUNDING = 1e-5
"""Well above the error of a single-precision inner product, as a share of its two lengths."""
_SLIGHT = 1e-5
"""A move of θ, as a share of the outcome's SD, whose rounding stays below the tolerance."""
_MOST_ROUNDS = 500


class Point(NamedTuple):
    """A subset's θ at one λ, with its g and the residuals of all samples."""

    lambda_: float
    weights: Floats
    gradient: Floats
    residual: Floats


class Track:
    """One subset's way down the path."""

    def __init__(self, subset: Subset, start: Point) -> None:
        self.subset = subset
        self.before = self.point = start
        self.elimination: Elimination | None = None

    def arrive(self, point: Point) -> None:
        self.before, self.point = self.point, point

    def forecast(self, lambda_: float) -> Point:
        now, before = self.point, self.before
        if now.lambda_ == before.lambda_:
            return now._replace(lambda_=lambda_)
        steps = (lambda_ - now.lambda_) / (now.lambda_ - before.lambda_)
        pairs = zip(now[1:], before[1:], strict=True)
        return Point(lambda_, *(new + steps * (new - old) for new, old in pairs))


def tracks_from(subsets: Sequence[Subset], lambda_: float, guess: Floats) -> list[Track]:
    """Tracks that start at a guess, rather than at a solution."""
    weights = np.array([guess * (subset.scale > 0) for subset in subsets])
    residuals = _residuals(subsets, weights)
    used = residuals * [subset.used for subset in subsets]
    points = zip(weights, subsets[0].problem.inner(used, rough=True), residuals, strict=True)
    return [*map(Track, subsets, (Point(lambda_, *point) for point in points))]


def advance(tracks: Sequence[Track], lambdas: Sequence[float], gram: Gram) -> None:
    """Bring each track to the optimum at its λ."""
    pending = [_Step(*pair) for pair in zip(tracks, lambdas, strict=True)]
    for _ in range(_MOST_ROUNDS):
        gram.include(np.any([step.working for step in pending], axis=0))
        _evaluate(pending, np.array([step.solve(gram) for step in pending]))
        pending = [step for step in pending if not step.finish()]
        if not pending:
            return
    raise FitError(NOT_CONVERGED)


def _residuals(subsets: Sequence[Subset], weights: Floats) -> Floats:
    scores = combine_sparse(subsets[0].problem.probes, weights)
    return np.array([*map(Subset.residual, subsets, scores)])


def _evaluate(steps: Sequence["_Step"], weights: Floats) -> None:
    """Give each step its new θ, and the g and residuals that go with it."""
    subsets = [step.track.subset for step in steps]
    problem, masks = subsets[0].problem, np.array([subset.used for subset in subsets])
    working = np.array([step.working for step in steps])
    if all(map(_Step.is_slight, steps, weights)):
        rough, points = problem.rough_probes, [step.point for step in steps]
        scores = combine_sparse(rough, weights - [point.weights for point in points])
        changes = -np.array([*map(Subset.unexplained, subsets, scores)])
        residuals = changes + [point.residual for point in points]
        exact = inner_at(rough, changes * masks, working) + [point.gradient for point in points]
    else:
        residuals = _residuals(subsets, weights)
        exact = inner_at(problem.probes, residuals * masks, working)

    used = residuals * masks
    stale = [row for row, step in enumerate(steps) if step.screen_is_stale(used[row])]
    if stale:
        for row, gradient in zip(stale, problem.inner(used[stale], rough=True), strict=True):
            steps[row].screen = used[row], gradient
    for row, step in enumerate(steps):
        gradient = np.where(step.working, exact[row], step.screen[1])
        step.point = Point(step.point.lambda_, weights[row], gradient, residuals[row])


class _Step:
    """One track's search for its next solution."""

    def __init__(self, track: Track, lambda_: float) -> None:
        subset = track.subset
        self.track, self.point = track, track.forecast(lambda_)
        self.penalty = subset.penalty(lambda_)
        self.guided = track.point.lambda_ != track.before.lambda_
        near = (_NEAR if self.guided else _NEAR_UNGUIDED) * self.penalty.threshold
        self.working: Bools = (self.point.weights != 0) | (np.abs(self.point.gradient) > near)
        self.exact = False
        """Whether the point's g is known in double precision for the whole working set."""
        self.screen = np.zeros(len(subset.used)), np.zeros(len(self.working))
        """A residual, and its g in single precision."""
        if track.elimination and lambda_ < track.elimination.lambda_ * np.sqrt(_LIFETIME):
            track.elimination = None

    def solve(self, gram: Gram) -> Floats:
        track, (lambda_, start, gradient, _) = self.track, self.point
        aim = max(_TOLERANCE / 4, _GAIN * self._violation())
        mid_life = lambda_ * np.sqrt(_LIFETIME) if self.guided else lambda_
        track.elimination = elimination = track.elimination or Elimination(
            track.subset, gram, self._safe_signs(), mid_life
        )
        self.working[elimination.members] = True
        while True:
            elimination.include(self.working)
            weights = elimination.solve(start, gradient, self.penalty, aim)
            flipped = elimination.flipped(weights)
            if not flipped.any():
                return weights
            elimination.release(flipped)

    def _safe_signs(self) -> Floats:
        now = self.track.point.weights
        if self.track.subset.problem.alpha == 0:  # ridge is linear, whatever the signs
            return np.sign(self.track.subset.scale)
        if not self.guided or np.count_nonzero(now) < _FEWEST_SAFE:
            return np.zeros_like(now)
        later = self.track.forecast(self.point.lambda_ * _LIFETIME).weights
        later *= later * now > 0
        margin = _MARGIN * np.median(np.abs(later - now)[now != 0])
        return np.where(np.minimum(np.abs(now), np.abs(later)) > margin, np.sign(now), 0.0)

    def _violation(self) -> float:
        """The largest in the working set, as a correlation."""
        distances = violations(self.point.gradient, self.point.weights, *self.penalty)
        return float((distances * self.working / self.track.subset.yardstick).max())

    def is_slight(self, weights: Floats) -> bool:
        """Whether single precision can follow the move to this θ."""
        limit = _SLIGHT * self.track.subset.outcome_sd * self.track.subset.least_scale
        return self.exact and bool(np.linalg.norm(weights - self.point.weights) < limit)

    def screen_is_stale(self, residual: Floats) -> bool:
        """Whether g can have moved by more than half of what is allowed for rounding."""
        moved = np.linalg.norm(residual - self.screen[0])
        return bool(moved > _ROUNDING / 2 * np.linalg.norm(residual))

    def finish(self) -> bool:
        """Accept the point if it is the optimum. Otherwise, widen the working set as needed."""
        track, size, threshold = self.track, np.abs(self.point.gradient), self.penalty.threshold
        rounding = _ROUNDING * np.sqrt(len(self.screen[0])) * np.linalg.norm(self.screen[0])
        violators = ~self.working & (size > threshold - rounding)
        self.exact = not violators.any()
        if not self.exact:
            self.working |= violators | (size > _NEAR * threshold)
            return False
        if self._violation() > _TOLERANCE:
            return False
        track.arrive(self.point)
        if track.elimination and not len(track.elimination.safe):
            track.elimination = None
        return True
