"""glmnet's own algorithm, step for step, so that it stops where glmnet stops.

The covariates and the probes are columns x of length 1, as is the centred outcome. Which of them
come first changes where the descent stops. At each λ:

1. Columns with |x'r| > α·v·(2λ − λ_before)/s_y join the strong set, for good.
2. The active columns are swept, in the order in which they first moved, until the largest squared
   step is under 10⁻⁷.
3. The strong set is swept once, in column order. A step that large leads back to 2.
4. Other columns that break the KKT conditions join the strong set, and lead back to 3.

With fewer than 500 columns, all are in the strong set from the start.
"""

from collections.abc import Iterator

import numpy as np

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.errors import FitError, opt
from pacebridge.numerics.glmnet.paths import SCREENED_FROM, Path
from pacebridge.numerics.glmnet.problem import Fit, Subset, reciprocal, standardise
from pacebridge.numerics.glmnet.sweeps import sweep_columns

_THRESHOLD = 1e-7
_MOST_SWEEPS = 100_000
_INFINITE = 9.9e35


def fit(subset: Subset, lambda_: float, covariates_last: bool = False) -> Fit:
    """`glmnet(lambda = lambda_)`."""
    descent, penalised = _on_subset(subset, covariates_last)
    descent.move_to(lambda_, 0)
    return _split(descent, penalised)


def path(subset: Subset, shares: Floats, covariates_last: bool = False) -> Path:
    """`glmnet(nlambda, lambda.min.ratio)`, whose grid is these shares of λ_max."""
    problem, (descent, penalised) = subset.problem, _on_subset(subset, covariates_last)
    for steps in descent.walk(shares):
        unpenalised, weights = _split(descent, penalised)
        residuals = problem.outcome - problem.design @ unpenalised - weights @ problem.probes
        steps.add(subset, residuals, np.count_nonzero(weights) if steps.errors else 0)
    return steps


def _on_subset(subset: Subset, covariates_last: bool) -> tuple["Descent", Bools]:
    problem, rows = subset.problem, np.flatnonzero(subset.used)
    first = 0 if covariates_last else len(problem.covariates)
    probes, penalised = slice(first, first + len(problem.probes)), np.zeros(problem.columns, bool)
    penalised[probes] = True
    columns = np.empty((problem.columns, subset.size))
    columns[~penalised] = problem.covariates[:, rows]
    problem.probes.take(rows, axis=1, out=columns[probes], mode="clip")
    factors = penalised * problem.penalty_factor
    return Descent(columns, problem.outcome[rows], factors, problem.alpha), penalised


def _split(descent: "Descent", penalised: Bools) -> Fit:
    intercept, slopes = descent.coefficients()
    return Fit(np.append(intercept, slopes[~penalised]), slopes[penalised])


class Descent:
    """`columns` has a row for each column of x, and is overwritten. `factors` are the v."""

    def __init__(self, columns: Floats, outcome: Floats, factors: Floats, alpha: float) -> None:
        self.columns, self.factors, self.alpha = columns, factors, alpha
        self.scaling = standardise(columns)
        self.columns /= np.sqrt(len(outcome))
        self.outcome_mean, self.outcome_sd = outcome.mean(), float(outcome.std())
        self.residual = (outcome - self.outcome_mean) / (self.outcome_sd * np.sqrt(len(outcome)))
        self.weights = np.zeros(len(columns))
        self.gradient = np.abs(self.columns @ self.residual)
        self.screened = len(columns) >= SCREENED_FROM
        self.strong = (self.scaling.sd > 0) & (not self.screened)
        self.active: Ints = np.empty(0, np.intp)
        self.sweeps = 0

    def walk(self, shares: Floats) -> Iterator[Path]:
        """Down these shares of λ_max. At each, the caller adds the fit to the path."""
        self.move_to(_INFINITE, 0)
        steps = Path(self.largest_lambda() * shares)
        yield steps
        while not steps.ended:
            self.move_to(steps.next_lambda, steps.lambdas[-1])
            yield steps

    def move_to(self, lambda_: float, before: float) -> None:
        alpha, per_lambda = self.alpha, self.factors / self.outcome_sd
        penalty = alpha * lambda_ * per_lambda, (1 - alpha) * lambda_ * per_lambda
        self.strong |= self.gradient > alpha * (2 * lambda_ - before) * per_lambda
        settled = not len(self.active)
        while True:
            while not settled:
                settled = self._sweep(self.active, *penalty)
            settled = self._sweep(np.flatnonzero(self.strong), *penalty)
            entered = np.setdiff1d(np.flatnonzero(self.weights), self.active, assume_unique=True)
            self.active = np.append(self.active, entered)
            if settled and not self._admit_violators(penalty[0]):
                return

    def _sweep(self, order: Ints, threshold: Floats, ridge: Floats) -> bool:
        self.sweeps += 1
        if self.sweeps > _MOST_SWEEPS:
            raise FitError(
                f"glmnet's algorithm did not converge in {_MOST_SWEEPS:,} sweeps. Use "
                f"{opt('solver')} exact."
            )
        step = sweep_columns(self.columns, order, threshold, ridge, self.weights, self.residual)
        return bool(step < _THRESHOLD)

    def _admit_violators(self, threshold: Floats) -> bool:
        # glmnet leaves the strong set's gradients stale, and ridge's λ_max shows it.
        stale = self.strong & self.screened
        if not stale.all():
            self.gradient = np.where(stale, self.gradient, np.abs(self.columns @ self.residual))
        violators = ~self.strong & (self.gradient > threshold)
        self.strong |= violators
        return bool(violators.any())

    def largest_lambda(self) -> float:
        steepest = (self.gradient * reciprocal(self.factors)).max()
        return float(steepest * self.outcome_sd / max(self.alpha, 1e-3))

    def coefficients(self) -> tuple[float, Floats]:
        """The intercept and the slopes, on the scale of the data."""
        slopes = self.weights * self.outcome_sd * reciprocal(self.scaling.sd)
        return float(self.outcome_mean - slopes @ self.scaling.mean), slopes
