"""Chooses lambda by cross-validation."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.core.parallel import run_tasks
from pacebridge.core.progress import progress
from pacebridge.numerics.glmnet import cyclic, exact
from pacebridge.numerics.glmnet.paths import Path, default_depth, error_curve, grid
from pacebridge.numerics.glmnet.problem import Problem, Subset
from pacebridge.training.train_options import TrainOptions

_LABEL = "Cross-validating"
_EXTENSION = 50
_DEEPEST = 1e-8
_MARGIN = 5
"""Steps. Some folds' grids end that much sooner, and the error is then flat, but not least."""


def cross_validate(problem: Problem, folds: Sequence[Bools], options: TrainOptions) -> pd.DataFrame:
    """The table `cv`. Unless the user chose the grid, it grows until the least error is inside."""
    masks = [np.ones(len(problem.outcome), bool), *folds]
    fixed = options.as_published or options.lambda_min_ratio or options.lambda_
    depth = options.lambda_min_ratio or default_depth(problem)
    shares = grid(depth)
    while _least_at_end(cv := _along(shares, problem, masks, options), len(shares)):
        if fixed or shares[-1] < _DEEPEST:
            if options.lambda_ is None:
                note.caution(
                    "The least cross-validation error is at the end of the grid, so a smaller "
                    f"lambda may be better. A lower {opt('lambda_min_ratio')} extends the grid."
                )
            break
        shares = grid(depth, len(shares) + _EXTENSION)
    return cv


def _least_at_end(cv: pd.DataFrame, steps: int) -> bool:
    return len(cv) == steps and int(cv["mse"].argmin()) >= steps - _MARGIN


def _along(
    shares: Floats, problem: Problem, masks: list[Bools], options: TrainOptions
) -> pd.DataFrame:
    for whole, *others in _paths(shares, problem, masks, options):
        if options.patience and _given_up(error_curve(whole, others).mse, options.patience):
            break
    curve = error_curve(whole, others)
    table = pd.DataFrame({"lambda": curve.lambdas, "mse": curve.mse, "mse_se": curve.mse_se})
    table["selected"] = whole.selected[: len(table)]
    return table.iloc[: _given_up(curve.mse, options.patience or len(shares))]


def choose_lambda(cv: pd.DataFrame, options: TrainOptions) -> float:
    """The user's lambda, or else the largest with the least error."""
    if options.lambda_ is not None:
        return options.lambda_
    best = int(cv["mse"].argmin())
    if best == 0 and not options.as_published:  # the authors' bags may still weigh some
        raise InputError(
            "No probe is selected: cross-validation finds that none helps to predict "
            f"{options.outcome!r}. Check the outcome and the samples' names, or give "
            f"{opt('lambda')}."
        )
    return float(cv["lambda"].iloc[best])


def _paths(
    shares: Floats, problem: Problem, masks: list[Bools], options: TrainOptions
) -> Iterator[list[Path]]:
    if options.solver == "glmnet":
        yield run_tasks(
            _glmnet_path, (problem, shares, options.as_published), masks, options, _LABEL
        )
        return
    with progress(_LABEL, len(shares)) as advance:
        for paths in exact.paths(Subset.each(problem, masks), shares):
            advance(1)
            yield paths


def _glmnet_path(shared: tuple[Problem, Floats, bool], mask: Bools) -> Path:
    problem, shares, covariates_last = shared
    return cyclic.path(Subset.each(problem, [mask])[0], shares, covariates_last)


def _given_up(mse: Floats, patience: int) -> int | None:
    """How long the curve is when its best point first lies `patience` steps behind."""
    ends = (end for end in range(1, len(mse) + 1) if end - 1 - mse[:end].argmin() >= patience)
    return next(ends, None)
