"""A sparse elastic net for several subsets at once, each on a small working set of probes.

Between changes of the support, θ and g are close to linear in λ, so the last two solutions forecast
the next. The working set is the probes that are forecast to be non-zero, or to have |g| near t.
Its optimum is the whole problem's if |g| ≤ t for all other probes, which one single-precision
product checks for all subsets. A probe that fails, or is within rounding of failing, joins the set.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array
from threadpoolctl import ThreadpoolController

from pacebridge.core.arrays import Bools, Floats
from pacebridge.numerics.glmnet.elimination import Elimination
from pacebridge.numerics.glmnet.gram import Gram
from pacebridge.numerics.glmnet.problem import Problem, Subset, padded

# These affect the speed alone.
_NEAR = 0.99
"""A probe joins the working set when |g| is forecast above this share of t."""
_NEAR_UNGUIDED = 0.9
"""The same, where there is no trend to go by."""
_LIFETIME = 0.65
"""An elimination serves until λ has fallen to this share."""
_MARGIN = 1.2
"""How far from zero a safe weight is forecast to stay, in typical moves."""
_FEWEST_SAFE = 150

_ROUNDING = 1e-5
"""Well above the error of a single-precision inner product, as a share of its two lengths."""


class Point(NamedTuple):
    """A subset's solution at one λ: θ, g, and the residuals of all samples."""

    lambda_: float
    weights: Floats
    gradient: Floats
    residual: Floats


class Track:
    """One subset's way down the path."""

    def __init__(self, subset: Subset, linear: Floats, start: Point) -> None:
        self.subset, self.linear = subset, linear
        self.before = self.point = start
        self.elimination: Elimination | None = None

    def arrive(self, point: Point) -> None:
        self.before, self.point = self.point, point

    def forecast(self, lambda_: float) -> Point:
        now, before = self.point, self.before
        if now.lambda_ == before.lambda_:
            return now
        steps = (lambda_ - now.lambda_) / (now.lambda_ - before.lambda_)
        weights, gradient, residual = (
            new + steps * (new - old) for new, old in zip(now[1:], before[1:], strict=True)
        )
        return Point(lambda_, weights * (weights * now.weights > 0), gradient, residual)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def advance(tracks: Sequence[Track], lambdas: Sequence[float], gram: Gram) -> None:
    """Bring each track to the optimum at its λ."""
    pending = [_Step(*pair) for pair in zip(tracks, lambdas, strict=True)]
    while pending:
        gram.include(np.any([step.working for step in pending], axis=0))
        # These many small calls alternate between numpy's BLAS and scipy's, whose threads compete.
        with _thread_pools().limit(limits=1):
            weights = np.array([step.solve(gram) for step in pending])
        points = evaluate([step.track.subset for step in pending], weights)
        pending = [
            step
            for step, gradient, residual in zip(pending, *points, strict=True)
            if not step.finish(gradient, residual)
        ]


def scores(problem: Problem, weights: Floats) -> Floats:
    """Z'θ for each row of sparse weights. By columns, each row of Z is read only once."""
    return np.asarray(csc_array(weights) @ problem.probes)


def evaluate(subsets: Sequence[Subset], weights: Floats) -> tuple[Floats, Floats]:
    """Each subset's g, in single precision, and its residuals."""
    problem = subsets[0].problem
    residuals = np.array([*map(Subset.residual, subsets, scores(problem, weights))])
    used = (residuals * [subset.used for subset in subsets]).astype(np.float32)
    probes = problem.rough_probes
    if len(used) <= 3:  # BLAS copies Z for a matrix product, which costs more than three passes
        return np.array([probes @ row for row in used], np.float64), residuals
    used = padded(used)
    gradients = np.hstack([used @ probes[some].T for some in problem.blocks], dtype=np.float64)
    return gradients[: len(subsets)], residuals


class _Step:
    """One track's search for its next solution."""

    def __init__(self, track: Track, lambda_: float) -> None:
        self.track, self.lambda_ = track, lambda_
        self.penalty = track.subset.penalty(lambda_)
        _, self.weights, gradient, _ = track.forecast(lambda_)
        self.guided = track.point.lambda_ != track.before.lambda_
        self.working: Bools = (track.point.weights != 0) | self._near(gradient)
        self.working &= track.subset.scale > 0
        self.flipped = np.zeros_like(self.working)
        if track.elimination and lambda_ < track.elimination.lambda_ * np.sqrt(_LIFETIME):
            track.elimination = None

    def _near(self, gradient: Floats) -> Bools:
        return (
            np.abs(gradient) > (_NEAR if self.guided else _NEAR_UNGUIDED) * self.penalty.threshold
        )

    def solve(self, gram: Gram) -> Floats:
        track = self.track
        while True:
            midway = self.lambda_ * np.sqrt(_LIFETIME)
            elimination = track.elimination or Elimination(
                track.subset, gram, self._safe_signs(), midway
            )
            elimination.include(self.working)
            self.weights = elimination.solve(track.linear, self.penalty, self.weights)
            flipped = elimination.flipped(self.weights)
            track.elimination = elimination if len(elimination.safe) and not len(flipped) else None
            if not len(flipped):
                self.working[elimination.members] = True
                return self.weights
            self.flipped[flipped] = True

    def _safe_signs(self) -> Floats:
        now = self.track.point.weights
        if not self.guided or np.count_nonzero(now) < _FEWEST_SAFE:
            return np.zeros_like(now)
        later = self.track.forecast(self.lambda_ * _LIFETIME).weights
        margin = _MARGIN * np.median(np.abs(later - now)[now != 0])
        safe = (np.minimum(np.abs(now), np.abs(later)) > margin) & ~self.flipped
        return np.where(safe, np.sign(now), 0.0)

    def finish(self, gradient: Floats, residual: Floats) -> bool:
        """Accept the solution, unless a probe outside the working set has to join it."""
        subset = self.track.subset
        rounding = _ROUNDING * np.sqrt(len(residual)) * np.linalg.norm(residual[subset.used])
        violators = ~self.working & (np.abs(gradient) > self.penalty.threshold - rounding)
        if violators.any():
            self.working |= violators | (np.abs(gradient) > _NEAR * self.penalty.threshold)
            return False
        self.track.arrive(Point(self.lambda_, self.weights, gradient, residual))
        return True
