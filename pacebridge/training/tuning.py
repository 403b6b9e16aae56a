"""Chooses lambda by cross-validation."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.core.parallel import run_tasks
from pacebridge.core.progress import progress
from pacebridge.numerics.glmnet import cyclic, exact
from pacebridge.numerics.glmnet.paths import STEPS, Path, default_depth, error_curve
from pacebridge.numerics.glmnet.problem import Problem, Subset
from pacebridge.training.options import TrainOptions

_LABEL = "Cross-validating"


def cross_validate(problem: Problem, folds: Sequence[Bools], options: TrainOptions) -> pd.DataFrame:
    """The table `cv`."""
    masks = [np.ones(len(problem.outcome), bool), *folds]
    for whole, *others in _paths(problem, masks, options):
        if options.patience and _given_up(error_curve(whole, others).mse, options.patience):
            break
    curve = error_curve(whole, others)
    table = pd.DataFrame({"lambda": curve.lambdas, "mse": curve.mse, "mse_se": curve.mse_se})
    table["selected"] = whole.selected[: len(table)]
    return table.iloc[: _given_up(curve.mse, options.patience or STEPS)]


def choose_lambda(cv: pd.DataFrame, options: TrainOptions) -> float:
    """The user's lambda, or else the largest with the least error."""
    if options.lambda_ is not None:
        return options.lambda_
    best = int(cv["mse"].argmin())
    if best == 0:
        raise InputError(
            f"No probe is selected: cross-validation finds that none helps to predict "
            f"{options.outcome!r}. Check the outcome and the samples' names, or give --lambda."
        )
    if best == STEPS - 1:
        note(
            "The least cross-validation error is at the grid's last lambda, so a smaller one may "
            "be better. A lower --lambda-min-ratio extends the grid."
        )
    return float(cv["lambda"].iloc[best])


def _paths(problem: Problem, masks: list[Bools], options: TrainOptions) -> Iterator[list[Path]]:
    depth = options.lambda_min_ratio or default_depth(problem)
    if options.solver == "glmnet":
        yield run_tasks(_glmnet_path, (problem, depth), masks, options, _LABEL)
        return
    with progress(_LABEL, STEPS) as advance:
        for paths in exact.paths(Subset.each(problem, masks), depth):
            advance(1)
            yield paths


def _glmnet_path(shared: tuple[Problem, float], mask: Bools) -> Path:
    problem, depth = shared
    return cyclic.path(Subset.each(problem, [mask])[0], depth)


def _given_up(mse: Floats, patience: int) -> int | None:
    """How long the curve is when its best point first lies `patience` steps behind."""
    ends = (end for end in range(1, len(mse) + 1) if end - 1 - mse[:end].argmin() >= patience)
    return next(ends, None)
