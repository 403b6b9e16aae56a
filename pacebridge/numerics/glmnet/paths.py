"""glmnet's path of λ, and cv.glmnet's error along it.

λ_max = max |g/s| / (m·v·max(α, 0.001)), with g the gradient after the covariates alone. The grid is
100 values, evenly spaced in log λ from λ_max to a given share of it, and may go on at that spacing.
Its first fit has no probes. From the fifth value on, a path ends once R² gains less than 10⁻⁵·R² or
passes 0.999.

Each fold has a grid of its own. Its held-out residuals are interpolated linearly in λ onto the grid
of the whole data set, and stay constant beyond its ends.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.numerics.glmnet.problem import Problem, Subset, reciprocal

STEPS = 100
SCREENED_FROM = 500
"""From this many columns on, glmnet screens them, and updates residuals rather than gradients."""


def default_depth(problem: Problem) -> float:
    """glmnet's `lambda.min.ratio`."""
    return 0.01 if len(problem.outcome) < problem.columns else 1e-4


def largest_lambda(subset: Subset, gradient: Floats) -> float:
    problem = subset.problem
    steepest = np.abs(gradient * reciprocal(subset.scale)).max()
    return float(steepest / (subset.size * problem.penalty_factor * max(problem.alpha, 1e-3)))


def grid(depth: float, steps: int = STEPS) -> Floats:
    """As shares of λ_max. The hundredth is `depth`."""
    return depth ** (np.arange(steps) / (STEPS - 1))


@dataclass(eq=False)
class Path:
    """What cross-validation needs of one subset's fits, as far down its grid as they have got."""

    grid: Floats
    errors: list[Floats] = field(default_factory=list)
    """The held-out residuals."""
    r_squared: list[float] = field(default_factory=list)
    selected: list[int] = field(default_factory=list)

    def add(self, subset: Subset, residual: Floats, selected: int | np.integer) -> None:
        self.errors.append(residual[subset.held_out])
        self.r_squared.append(1 - float(np.mean(residual[subset.used] ** 2)) / subset.outcome_sd**2)
        self.selected.append(int(selected))

    @property
    def lambdas(self) -> Floats:
        return self.grid[: len(self.errors)]

    @property
    def next_lambda(self) -> float:
        return float(self.grid[len(self.errors)])

    @property
    def ended(self) -> bool:
        if len(self.errors) < 5:
            return len(self.errors) == len(self.grid)
        before, now = self.r_squared[-2:]
        return len(self.errors) == len(self.grid) or now - before < 1e-5 * now or now > 0.999


class Curve(NamedTuple):
    """The cross-validation error, and its standard error, at each λ."""

    lambdas: Floats
    mse: Floats
    mse_se: Floats


def error_curve(whole: Path, folds: Sequence[Path]) -> Curve:
    """The curve at those λ of the whole data set that every fold has reached or ended before."""
    reached = max((fold.lambdas[-1] for fold in folds if not fold.ended), default=0)
    lambdas = whole.lambdas[whole.lambdas >= reached]
    squares = [_errors_at(fold, lambdas) ** 2 for fold in folds]
    sizes = np.array([square.shape[1] for square in squares])
    if sizes.mean() < 3:  # cv.glmnet then takes the samples, not the folds, as its units
        units, sizes = np.hstack(squares), np.ones(sizes.sum())
    else:
        units = np.column_stack([square.mean(axis=1) for square in squares])
    mse = units @ sizes / sizes.sum()
    variance = (units - mse[:, None]) ** 2 @ sizes / sizes.sum()
    return Curve(lambdas, mse, np.sqrt(variance / (len(sizes) - 1)))


def _errors_at(fold: Path, lambdas: Floats) -> Floats:
    errors = np.array(fold.errors)
    position = np.interp(-lambdas, -fold.lambdas, np.arange(len(errors)))
    above, below = np.floor(position).astype(int), np.ceil(position).astype(int)
    share = (position - above)[:, None]
    return np.asarray((1 - share) * errors[above] + share * errors[below])
