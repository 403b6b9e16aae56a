"""Fits the bags at one lambda, and averages them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.errors import FitError
from pacebridge.core.parallel import run_tasks
from pacebridge.numerics.glmnet import cyclic, exact
from pacebridge.numerics.glmnet.problem import Fit, Problem, Subset, violations
from pacebridge.numerics.glmnet.quadratic import WAYS_OUT
from pacebridge.training.holdout import squared_correlation
from pacebridge.training.train_options import TrainOptions

# Fixed, so that the rounding is the same on any number of cores.
_BAGS_AT_ONCE = {"exact": 50, "glmnet": 1}
_CERTIFIED = 1e-8
"""The most by which an exact fit may break the KKT conditions, as a correlation."""


@dataclass(frozen=True)
class Ensemble:
    fit: Fit
    """The mean of the bags, on the problem's standardised scale."""
    selection_frequency: Floats
    bags: pd.DataFrame
    out_of_bag: Floats
    """By sample, over the bags that lack it: the mean prediction, and the mean score alone."""
    kkt_violation: float
    """The largest over all bags and probes."""


class _Batch(NamedTuple):
    total: Fit
    selections: Floats
    rows: list[dict[str, float]]
    out_of_bag: Floats
    """Summed."""
    kkt_violation: float


def fit_bags(
    problem: Problem, bags: Sequence[Bools], lambda_: float, options: TrainOptions
) -> Ensemble:
    start = None
    if options.solver == "exact":
        whole, typical = Subset.each(problem, [np.ones(len(problem.outcome), bool), bags[0]])
        start = exact.start_at(whole, typical, lambda_)
    size = _BAGS_AT_ONCE[options.solver]
    tasks = [bags[first : first + size] for first in range(0, len(bags), size)]
    shared = problem, lambda_, start, options.as_published
    batches = run_tasks(_fit_batch, shared, tasks, options, "Fitting bags")

    worst = float(np.max([batch.kkt_violation for batch in batches]))
    if start is not None and not worst <= _CERTIFIED:
        raise FitError(f"A bag is {worst:.1g} from its optimum. {WAYS_OUT}")
    totals = zip(*(batch.total for batch in batches), strict=True)
    table = pd.DataFrame([row for batch in batches for row in batch.rows])
    table.insert(0, "bag", range(1, len(bags) + 1))
    left_out = np.count_nonzero(~np.array(bags), axis=0)
    return Ensemble(
        Fit(*(np.sum(parts, axis=0) / len(bags) for parts in totals)),
        np.sum([batch.selections for batch in batches], axis=0) / len(bags),
        table,
        np.sum([one.out_of_bag for one in batches], axis=0) / np.where(left_out, left_out, np.nan),
        worst,
    )


def _fit_batch(
    shared: tuple[Problem, float, exact.Start | None, bool], bags: Sequence[Bools]
) -> _Batch:
    problem, lambda_, start, covariates_last = shared
    subsets = Subset.each(problem, bags)
    if start is None:
        fits = [cyclic.fit(subset, lambda_, covariates_last) for subset in subsets]
    else:
        fits = exact.fits(subsets, start)
    unpenalised, weights = (np.array(parts) for parts in zip(*fits, strict=True))
    scores = problem.combine(weights)
    predictions = scores + unpenalised @ problem.design.T
    # Not outcome − predictions, whose rounded mean would count against a probe with a small SD.
    gradients = problem.inner(np.array([*map(Subset.residual, subsets, scores)]) * np.array(bags))
    return _Batch(
        Fit(unpenalised.sum(axis=0), weights.sum(axis=0)),
        np.count_nonzero(weights, axis=0),
        [*map(_describe, subsets, weights, scores, predictions)],
        # The covariates are centred, so each bag's constant holds them at their means.
        (np.array([predictions, scores + unpenalised[:, :1]]) * ~np.array(bags)).sum(axis=1),
        max(map(_kkt_violation, subsets, weights, gradients, [lambda_] * len(bags))),
    )


def _kkt_violation(subset: Subset, weights: Floats, gradient: Floats, lambda_: float) -> float:
    broken = violations(gradient, weights, *subset.penalty(lambda_))
    return float((broken / subset.yardstick).max())


def _describe(
    subset: Subset, weights: Floats, score: Floats, prediction: Floats
) -> dict[str, float]:
    outcome = subset.problem.outcome[subset.held_out]
    return {
        "n": subset.size,
        "selected": int(np.count_nonzero(weights)),
        "r_squared": squared_correlation(prediction[subset.held_out], outcome),
        "r_squared_score": squared_correlation(score[subset.held_out], outcome),
    }
