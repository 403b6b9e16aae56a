"""The optimum of glmnet's problem, by the method that suits the number of non-zero weights."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pacebridge.core.arrays import Floats, Matrix
from pacebridge.numerics.glmnet import dual, primal
from pacebridge.numerics.glmnet.gram import Gram
from pacebridge.numerics.glmnet.lanczos import ridge_scores
from pacebridge.numerics.glmnet.paths import SCREENED_FROM, Path, largest_lambda
from pacebridge.numerics.glmnet.primal import Point, Track
from pacebridge.numerics.glmnet.problem import Fit, Subset

_STRIDE = 0.8
"""The ratio between successive λ on the way to a single one."""
_MOST_HELD = 25_000_000
"""Elements of G and E, over the subsets that are fitted together."""


def paths(subsets: Sequence[Subset], shares: Floats) -> Iterator[list[Path]]:
    """Each subset's path, at these shares of its λ_max.

    The list is yielded after every step, so the caller may stop early.
    """
    if subsets[0].problem.alpha == 0:
        yield _ridge_paths(subsets, shares)
        return
    tracks = _from_the_top(subsets)
    # Ten folds select about three probes a sample between them, by the end of the default grid.
    expected = min(int(3.3 * subsets[0].size), 8000)
    gram = Gram(subsets, min(track.point.lambda_ for track in tracks), expected)
    walks = [(track, Path(track.point.lambda_ * shares)) for track in tracks]
    every = [path for _, path in walks]
    while True:
        for track, path in walks:
            path.add(track.subset, track.point.residual, np.count_nonzero(track.point.weights))
        yield every
        walks = [(track, path) for track, path in walks if not path.ended]
        if not walks:
            return
        lambdas = [path.next_lambda for _, path in walks]
        if not gram.serves(min(lambdas)):
            gram = Gram(subsets, min(lambdas), expected)
            for track in tracks:
                track.elimination = None
        _advance([track for track, _ in walks], lambdas, gram)


class Start(NamedTuple):
    """What the fits at one λ share: the whole data set's θ and, for the dual, its H."""

    lambda_: float
    weights: Floats
    inverse_hessian: Matrix | None


def start_at(whole: Subset, typical: Subset, lambda_: float) -> Start:
    """For subsets of the typical one's size."""
    if whole.problem.alpha == 0:
        weights = np.full(len(whole.scale), np.finfo(float).tiny)  # all are selected
    else:
        [track], gram = _from_the_top([whole]), Gram([whole], lambda_)
        while track.point.lambda_ > lambda_:
            _advance([track], [max(_STRIDE * track.point.lambda_, lambda_)], gram)
        weights = track.point.weights
    # Without a trend to tell the safe weights, the primal method is slower than along a path.
    if _suits_dual(whole, lambda_, weights, share=0.5):
        return Start(lambda_, weights, dual.inverse_hessian(typical, lambda_, weights))
    return Start(lambda_, weights, None)


def fits(subsets: Sequence[Subset], start: Start) -> list[Fit]:
    """Each subset's optimum at the start's λ."""
    if start.inverse_hessian is not None:
        lambdas = [start.lambda_] * len(subsets)
        weights, _, scores = dual.solve(subsets, lambdas, start.inverse_hessian, None)
    else:
        weights = np.array([*_primal_weights(subsets, start)])
        scores = subsets[0].problem.combine(weights)
    return [*map(Fit, map(Subset.unpenalised, subsets, scores), weights)]


def _primal_weights(subsets: Sequence[Subset], start: Start) -> Iterator[Floats]:
    """Each subset holds its working set's G and E, so those of a large model go a few at a time."""
    selected = 1 + int(np.count_nonzero(start.weights))
    at_once = 1 + _MOST_HELD // (selected * (selected + len(subsets[0].held_out)))
    gram = Gram(subsets, start.lambda_)
    for first in range(0, len(subsets), at_once):
        tracks = primal.tracks_from(subsets[first : first + at_once], start.lambda_, start.weights)
        primal.advance(tracks, [start.lambda_] * len(tracks), gram)
        yield from (track.point.weights for track in tracks)


def _suits_dual(subset: Subset, lambda_: float, weights: Floats, share: float) -> bool:
    """The dual needs a ridge, and pays once the non-zero weights pass a share of the samples."""
    selected = int(np.count_nonzero(weights))
    if subset.problem.alpha == 1 or selected <= max(500, share * subset.size):
        return False
    return subset.ridge_share(lambda_) > 0.02 or selected > 2 * subset.size


def _advance(tracks: Sequence[Track], lambdas: Sequence[float], gram: Gram) -> None:
    first = tracks[0]
    if not _suits_dual(first.subset, lambdas[0], first.point.weights, share=1.3):
        primal.advance(tracks, lambdas, gram)
        return
    inverse = dual.inverse_hessian(tracks[-1].subset, lambdas[0], first.point.weights)
    start = np.array([point.residual for point in map(Track.forecast, tracks, lambdas)])
    solved = dual.solve([track.subset for track in tracks], lambdas, inverse, start)
    for track, lambda_, weights, gradient, score in zip(tracks, lambdas, *solved, strict=True):
        track.elimination = None
        track.arrive(Point(lambda_, weights, gradient, track.subset.residual(score)))


def _linear_terms(subsets: Sequence[Subset]) -> Floats:
    """Z·Π·y, which is also g before any probe is in."""
    problem = subsets[0].problem
    return problem.inner(np.array([subset.project(problem.outcome) for subset in subsets]))


def _from_the_top(subsets: Sequence[Subset]) -> list[Track]:
    tracks = []
    for subset, linear in zip(subsets, _linear_terms(subsets), strict=True):
        residual = subset.residual(np.zeros(len(subset.used)))
        top = Point(largest_lambda(subset, linear), np.zeros_like(linear), linear, residual)
        tracks.append(Track(subset, top))
    return tracks


def _ridge_paths(subsets: Sequence[Subset], shares: Floats) -> list[Path]:
    problem = subsets[0].problem
    if problem.columns < SCREENED_FROM:
        gradients = _linear_terms(subsets)
    else:  # glmnet then takes λ_max from the outcome before the covariates are fitted
        outcome = problem.outcome
        centred = [(outcome - outcome[subset.used].mean()) * subset.used for subset in subsets]
        gradients = problem.inner(np.array(centred))
    every = [Path(top * shares) for top in map(largest_lambda, subsets, gradients)]
    all_scores = ridge_scores(subsets, [path.grid for path in every])
    for subset, path, scores in zip(subsets, every, all_scores, strict=True):
        path.add(subset, subset.residual(np.zeros(len(subset.used))), 0)
        while not path.ended:
            residual = subset.residual(scores[len(path.lambdas)])
            path.add(subset, residual, np.count_nonzero(subset.scale))
    return every
