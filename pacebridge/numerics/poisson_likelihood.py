"""Poisson regression, with counts y, covariates X and the offset o.

μ = exp(Xβ + o)     ℓ = Σ y log μ − μ − log y!     g = X'(y − μ)     I = X' diag(μ) X
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from pacebridge.core.arrays import Floats
from pacebridge.numerics.sandwich import Sandwich


@dataclass(frozen=True)
class Poisson:
    """The first column of `x` is the intercept."""

    x: Floats
    counts: Floats
    offset: Floats

    def start(self) -> Floats:
        """The same rate for everybody."""
        start = np.zeros(self.x.shape[1])
        start[0] = np.log(self.counts.sum()) - np.logaddexp.reduce(self.offset)
        return start

    def objective(self, beta: Floats) -> tuple[float, Floats, Floats]:
        """ℓ less its saturated value, which keeps the digits of large counts; g and I."""
        mean = self.mean(beta)
        residuals = self.counts - mean
        value = (residuals - xlogy(self.counts, self.counts / np.maximum(mean, 1e-300))).sum()
        return value, self.x.T @ residuals, (self.x.T * mean) @ self.x

    def mean(self, beta: Floats) -> Floats:
        return np.asarray(np.exp(self.x @ beta + self.offset))

    def log_likelihood(self, beta: Floats) -> float:
        mean = self.mean(beta)
        return float((xlogy(self.counts, mean) - mean - gammaln(self.counts + 1)).sum())

    def dispersion(self, beta: Floats) -> float:
        """Pearson's χ² over its degrees of freedom: 1 for Poisson counts."""
        mean, df = self.mean(beta), len(self.counts) - len(beta)
        squares = (self.counts - mean) ** 2 / np.maximum(mean, np.finfo(float).tiny)
        return float(squares.sum() / df) if df else np.nan

    def sandwich(self, beta: Floats, covariance: Floats) -> Sandwich:
        """For errors that hold whatever the variance of the counts."""
        mean = self.mean(beta)[:, None]
        scores = self.x * (self.counts[:, None] - mean)
        return Sandwich(scores, (self.x * np.sqrt(mean))[:, None], covariance)
