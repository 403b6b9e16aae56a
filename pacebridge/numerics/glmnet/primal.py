"""A sparse elastic net for several subsets at once, each on a small working set of probes.

Between changes of the support, θ and g are close to linear in λ, so the last two solutions forecast
the next. The working set is the probes that are forecast to be non-zero, or to have |g| near t.

Each round moves θ to the working set's optimum by a rounded Gram matrix, and then computes g from Z
itself: in double precision for the working set, and in single for the rest. A probe that has
|g| > t, or is within rounding of it, joins the set. Two rounds usually meet the KKT conditions.
The second moves θ so slightly that single precision serves for the change in g.

A row of Z has length √n, so no g moves by more than √n times the residual's move. While that leaves
most probes short of t, only the others are computed again.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.errors import FitError
from pacebridge.core.jit import jit
from pacebridge.numerics.glmnet.elimination import Elimination
from pacebridge.numerics.glmnet.gram import Gram
from pacebridge.numerics.glmnet.problem import Subset, violations
from pacebridge.numerics.glmnet.quadratic import NOT_CONVERGED

# These affect the speed alone.
_NEAR = 0.99
"""A probe joins the working set when |g| is forecast above this share of t."""
_NEAR_UNGUIDED = 0.9
"""The same, where there is no trend to go by."""
_BEND = 4.5
"""Between the two, the share allows for an error of this times the square of λ's relative fall."""
_HORIZON = 0.75
"""A safe weight is forecast to keep its sign until λ has fallen to this share."""
_MID_LIFE = 0.75
"""A safe weight is factored with the ridge of this share of λ."""
_MARGIN = 0.8
"""How far from zero a safe weight is forecast to stay, in typical moves."""
_DOUBT = 0.7
"""A safe weight is released when forecast this near zero, in typical moves of one step."""
_FEWEST_SAFE = 150
_FEW_IN_DOUBT = 0.12
"""Up to this share of the probes, computing their g alone is faster than a pass over Z."""
_GAIN = 1e-6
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
        self.screened = start.residual * subset.used, start.gradient
        """The last residual whose g was computed for every probe, and that g."""

    def arrive(self, point: Point) -> None:
        self.before, self.point = self.point, point

    def steps_to(self, lambda_: float) -> float:
        """In lengths of the last step, if there was one."""
        last = self.point.lambda_ - self.before.lambda_
        return (lambda_ - self.point.lambda_) / last if last else 0.0

    def forecast(self, lambda_: float) -> Point:
        steps, pairs = self.steps_to(lambda_), zip(self.point[1:], self.before[1:], strict=True)
        return Point(lambda_, *(_ahead(new, old, steps) for new, old in pairs))


def tracks_from(subsets: Sequence[Subset], lambda_: float, guess: Floats) -> list[Track]:
    """Tracks that start at a guess, rather than at a solution."""
    weights = np.array([guess * (subset.scale > 0) for subset in subsets])
    scores = subsets[0].problem.combine(weights)
    residuals = np.array([*map(Subset.residual, subsets, scores)])
    used = residuals * [subset.used for subset in subsets]
    points = zip(weights, subsets[0].problem.inner(used, rough=True), residuals, strict=True)
    return [*map(Track, subsets, (Point(lambda_, *point) for point in points))]


def advance(tracks: Sequence[Track], lambdas: Sequence[float], gram: Gram) -> None:
    """Bring each track to the optimum at its λ."""
    pending = [_Step(*pair) for pair in zip(tracks, lambdas, strict=True)]
    for _ in range(_MOST_ROUNDS):
        gram.include(np.any([step.working for step in pending], axis=0))
        _evaluate(pending, [step.solve(gram) for step in pending])
        pending = [step for step in pending if not step.finish()]
        if not pending:
            return
    raise FitError(NOT_CONVERGED)


def _evaluate(steps: Sequence["_Step"], moves: Sequence[Floats]) -> None:
    """Give each step the g and residuals that go with its θ, which has made this move."""
    subsets, chosen = [step.track.subset for step in steps], [step.probes for step in steps]
    problem, masks = subsets[0].problem, np.array([subset.used for subset in subsets])
    points = [step.point for step in steps]
    if all(map(_Step.is_slight, steps, moves)):
        scores = problem.combine_at(moves, chosen, rough=True)
        changes = -np.array([*map(Subset.unexplained, subsets, scores)])
        residuals = changes + [point.residual for point in points]
        exact = problem.inner_at(changes * masks, chosen, rough=True)
        for gradient, point, probes in zip(exact, points, chosen, strict=True):
            gradient += point.gradient[probes]
    else:
        weights = [step.point.weights[step.probes] for step in steps]
        scores = problem.combine_at(weights, chosen)
        residuals = np.array([*map(Subset.residual, subsets, scores)])
        exact = problem.inner_at(residuals * masks, chosen)

    screened = _screen(steps, residuals * masks)
    for step, *found in zip(steps, residuals, screened, exact, strict=True):
        step.take(*found)


def _screen(steps: Sequence["_Step"], residuals: Floats) -> Iterator[Floats]:
    """Each step's g: right to single precision where it may be near t, and short of t elsewhere."""
    problem, doubtful = steps[0].track.subset.problem, [*map(_Step.in_doubt, steps, residuals)]
    if sum(map(len, doubtful)) > _FEW_IN_DOUBT * len(steps) * len(problem.probes):
        gradients = problem.inner(residuals, rough=True)
        for step, residual, gradient in zip(steps, residuals, gradients, strict=True):
            step.track.screened = residual, gradient
            yield gradient.copy()
        return
    found = problem.inner_at(residuals, doubtful, rough=True)
    for step, probes, fresh in zip(steps, doubtful, found, strict=True):
        gradient = step.track.screened[1].copy()
        gradient[probes] = fresh
        yield gradient


def _rounding(residual: Floats) -> float:
    """Well above the error of its g in single precision."""
    return float(_ROUNDING * np.sqrt(len(residual)) * np.linalg.norm(residual))


class _Step:
    """One track's search for its next solution. Its θ changes in place."""

    def __init__(self, track: Track, lambda_: float) -> None:
        self.track, self.point = track, track.forecast(lambda_)
        self.guided = track.point.lambda_ != track.before.lambda_
        near = 1 - _BEND * (1 - lambda_ / track.point.lambda_) ** 2 if self.guided else 0
        self.working = self._above(self.point.gradient, max(min(near, _NEAR), _NEAR_UNGUIDED))
        self.working |= self.point.weights != 0
        self.probes: Ints = np.flatnonzero(self.working)
        """The working set, as a list."""
        self.exact = False
        """Whether the point's g is known in double precision for the whole working set."""
        self._violation = self._largest_violation()
        self._is_first = True

    def solve(self, gram: Gram) -> Floats:
        """Move θ to the working set's optimum. Returns the move of the `probes`."""
        track, (lambda_, weights, gradient, _) = self.track, self.point
        aim = max(_TOLERANCE / 2, _GAIN * self._violation)
        track.elimination = elimination = track.elimination or Elimination(track.subset, gram)
        if self._is_first or elimination.is_spent:
            mid_life = lambda_ * _MID_LIFE if self.guided else lambda_
            elimination.secure(self._safe_signs(), self.working, mid_life)
            # Releasing the doubtful ones now saves solving again for each that flips.
            ahead = weights[elimination.safe]
            moves = np.abs(ahead - track.point.weights[elimination.safe])
            elimination.release(elimination.flipped(ahead, _DOUBT * moves.sum() / (1 + len(moves))))
        self.working[elimination.members] = True
        self._is_first = False
        while True:
            elimination.include(self.working)
            solved = elimination.solve(weights, gradient, lambda_, aim)
            flipped = elimination.flipped(solved)
            if not flipped.any():
                break
            elimination.release(flipped)
        self.probes = np.flatnonzero(self.working)
        start, weights[elimination.members] = weights[self.probes], solved
        return weights[self.probes] - start

    def _safe_signs(self) -> Floats:
        track, signs = self.track, np.zeros(len(self.working))
        if track.subset.problem.alpha == 0:  # ridge is linear, whatever the signs
            return np.sign(track.subset.scale)
        support = self.probes[track.point.weights[self.probes] != 0]
        if self.guided and len(support) >= _FEWEST_SAFE:
            now, before = track.point.weights[support], track.before.weights[support]
            later = _ahead(now, before, track.steps_to(self.point.lambda_ * _HORIZON))
            later *= later * now > 0
            margin = _MARGIN * np.abs(later - now).mean()
            signs[support] = np.sign(now) * (np.minimum(np.abs(now), np.abs(later)) > margin)
        return signs

    def _above(self, gradient: Floats, share: float, less: float = 0.0) -> Bools:
        """The probes with |g| > share·t − less."""
        subset = self.track.subset
        level = share * subset.threshold(self.point.lambda_)
        return _exceeding(gradient, subset.scale, level, less)

    def _largest_violation(self) -> float:
        """Among the `probes`, as a correlation."""
        subset, probes, (lambda_, weights, gradient, _) = self.track.subset, self.probes, self.point
        distances = violations(gradient[probes], weights[probes], *subset.penalty(lambda_, probes))
        return float((distances / subset.yardstick[probes]).max(initial=0))

    def is_slight(self, move: Floats) -> bool:
        """Whether single precision can follow this move of θ."""
        limit = _SLIGHT * self.track.subset.outcome_sd * self.track.subset.least_scale
        return self.exact and bool(np.linalg.norm(move) < limit)

    def in_doubt(self, residual: Floats) -> Ints:
        """The probes outside the working set whose |g| may reach t."""
        before, gradient = self.track.screened
        moved = float(np.sqrt(len(residual)) * np.linalg.norm(residual - before))
        slack = moved + _rounding(before) + _rounding(residual)
        return np.flatnonzero(self._above(gradient, 1.0, slack) & ~self.working)

    def take(self, residual: Floats, screened: Floats, exact: Floats) -> None:
        """Take the residuals, all of g, and its exact part. Widen the working set as needed."""
        screened[self.probes] = exact
        self.point = self.point._replace(gradient=screened, residual=residual)
        rounding = _rounding(residual * self.track.subset.used)
        violators = self._above(screened, 1.0, rounding) & ~self.working
        self.exact = not violators.any()
        if not self.exact:
            self.working |= violators | self._above(screened, _NEAR)
            self.probes = np.flatnonzero(self.working)
        self._violation = self._largest_violation()

    def finish(self) -> bool:
        """Accept the point if it is the optimum."""
        if not self.exact or self._violation > _TOLERANCE:
            return False
        track = self.track
        track.arrive(self.point)
        if track.elimination and not len(track.elimination.safe):
            track.elimination = None
        return True


@jit()
def _ahead(new: Floats, old: Floats, steps: float) -> Floats:
    ahead = np.empty(len(new))
    for j in range(len(new)):
        ahead[j] = new[j] + steps * (new[j] - old[j])
    return ahead


@jit()
def _exceeding(gradient: Floats, scale: Floats, level: float, less: float) -> Bools:
    found = np.empty(len(scale), np.bool_)
    for j in range(len(scale)):
        found[j] = (scale[j] > 0) & (abs(gradient[j]) > level * scale[j] - less)
    return found
