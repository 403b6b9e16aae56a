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

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import FitError, opt
from pacebridge.numerics.glmnet.paths import SCREENED_FROM, Path
from pacebridge.numerics.glmnet.problem import Fit, Subset, reciprocal, standardise
from pacebridge.numerics.glmnet.sweeps import sweep_columns

_THRESHOLD = 1e-7
_MOST_SWEEPS = 100_000
_INFINITE = 9.9e35


def fit(subset: Subset, lambda_: float, covariates_last: bool = False) -> Fit:
    """`glmnet(lambda = lambda_)`."""
    descent = _Descent(subset, covariates_last)
    descent.move_to(lambda_, 0)
    return descent.fit()


def path(subset: Subset, shares: Floats, covariates_last: bool = False) -> Path:
    """`glmnet(nlambda, lambda.min.ratio)`, whose grid is these shares of λ_max."""
    descent = _Descent(subset, covariates_last)
    descent.move_to(_INFINITE, 0)
    steps = Path(descent.largest_lambda() * shares)
    steps.add(subset, descent.residuals(), 0)
    while not steps.ended:
        descent.move_to(steps.next_lambda, steps.lambdas[-1])
        steps.add(subset, descent.residuals(), np.count_nonzero(descent.fit().weights))
    return steps


class _Descent:
    def __init__(self, subset: Subset, covariates_last: bool) -> None:
        problem, self.subset = subset.problem, subset
        cut = len(problem.probes if covariates_last else problem.covariates)
        first, last = slice(cut), slice(cut, None)
        self.probes: slice = first if covariates_last else last
        self.covariates: slice = last if covariates_last else first
        self.columns = np.empty((problem.columns, subset.size))
        self.columns[self.covariates] = problem.covariates[:, subset.used]
        rows = np.flatnonzero(subset.used)
        problem.probes.take(rows, axis=1, out=self.columns[self.probes], mode="clip")
        self.scaling = standardise(self.columns)
        self.columns /= np.sqrt(subset.size)
        self.factors = np.zeros(problem.columns)
        self.factors[self.probes] = problem.penalty_factor

        outcome = problem.outcome[subset.used]
        self.residual = (outcome - outcome.mean()) / (subset.outcome_sd * np.sqrt(subset.size))
        self.weights = np.zeros(problem.columns)
        self.gradient = np.abs(self.columns @ self.residual)
        self.screened = problem.columns >= SCREENED_FROM
        self.strong = (self.scaling.sd > 0) & (not self.screened)
        self.active: Ints = np.empty(0, np.intp)
        self.sweeps = 0

    def move_to(self, lambda_: float, before: float) -> None:
        alpha, per_lambda = self.subset.problem.alpha, self.factors / self.subset.outcome_sd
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
        problem, steepest = self.subset.problem, self.gradient[self.probes].max()
        return float(
            steepest * self.subset.outcome_sd / problem.penalty_factor / max(problem.alpha, 1e-3)
        )

    def fit(self) -> Fit:
        subset = self.subset
        slopes = self.weights * subset.outcome_sd * reciprocal(self.scaling.sd)
        intercept = subset.problem.outcome[subset.used].mean() - slopes @ self.scaling.mean
        return Fit(np.append(intercept, slopes[self.covariates]), slopes[self.probes])

    def residuals(self) -> Floats:
        problem, (unpenalised, weights) = self.subset.problem, self.fit()
        return problem.outcome - problem.design @ unpenalised - weights @ problem.probes
