"""Generalised linear models by iteratively reweighted least squares, started and stopped as R's.

With η = Xβ + offset, μ = g⁻¹(η), μ′ = dμ/dη and the rows' weights w, each step regresses

    z = η − offset + (y − μ)/μ′    on X, with the working weights    W = wμ′²/V(μ)

and is halved while it leaves the family's domain. It stops when the deviance D settles:
|D − D_before| < ε(|D| + 0.1). The covariance is φ(XᵀWX)⁻¹, with the W of that last step.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.errors import FitError
from pacebridge.numerics.aliasing import ALIASING
from pacebridge.numerics.families import Family, Outcome
from pacebridge.numerics.least_squares import least_squares
from pacebridge.numerics.sandwich import Sandwich

_MOST_INFLATION = 1e5  # the sum of the columns' variance inflation factors
_NO_START = "Give `start`, such as start = c(-1, 0, 0), or use another link."


@dataclass(frozen=True, eq=False)
class Glm:
    x: Floats
    outcome: Outcome
    family: Family
    offset: Floats | float = 0.0
    epsilon: float = 1e-8
    maxit: int = 25

    def fit(self, start: Floats | None = None, eta: Floats | None = None) -> "GlmFit":
        """From the coefficients `start`, or from `eta`, or else from the family's own guess."""
        with np.errstate(all="ignore"):
            if start is not None:
                eta = self.x @ start + self.offset
            elif eta is None:
                eta = self.family.link.function(self.family.start(self.outcome))
            return self._iterate(eta, start)

    def _iterate(self, eta: Floats, before: Floats | None) -> "GlmFit":
        mu, deviance = self._at(eta)
        if np.isnan(deviance):
            raise FitError(f"The fit has no valid starting point for this link. {_NO_START}")
        iterations, converged = 0, False
        while iterations < self.maxit and not converged:
            weights, residuals = self.working(eta, mu)
            z = np.where(weights > 0, eta - self.offset + residuals, 0)
            kept, solved, root = self._regress(z, np.sqrt(weights))
            beta = np.zeros(len(kept))
            beta[kept] = solved
            last_mu, last_deviance, halvings = mu, deviance, 0
            while True:
                eta = self.x @ beta + self.offset
                mu, deviance = self._at(eta)
                if not np.isnan(deviance):
                    break
                if before is None or halvings == 2 * self.maxit:
                    raise FitError(f"No coefficients were found that give valid means. {_NO_START}")
                beta, halvings = (beta + before) / 2, halvings + 1
            converged = abs(deviance - last_deviance) < self.epsilon * (abs(deviance) + 0.1)
            before, iterations = beta, iterations + 1
        return GlmFit(
            problem=self,
            kept=kept,
            coefficients=beta[kept],
            root=root,
            weights=weights,
            eta=eta,
            mu=mu,
            last_mu=last_mu,
            deviance=deviance,
            iterations=iterations,
            converged=converged,
            halved=halvings > 0,
        )

    def _regress(self, z: Floats, scale: Floats) -> tuple[Bools, Floats, Floats]:
        """By the normal equations where they lose few digits, which is faster than by QR."""
        x, z = self.x * scale[:, None], z * scale
        gram = x.T @ x
        with suppress(np.linalg.LinAlgError):
            root = np.linalg.inv(np.linalg.cholesky(gram).T)
            if np.diag(gram) @ np.sum(root**2, axis=1) < _MOST_INFLATION:
                return np.ones(len(root), dtype=bool), root @ (z @ x @ root), root
        fit = least_squares(x, z, min(ALIASING, self.epsilon / 1e3))
        return fit.kept, fit.coefficients, fit.root

    def working(self, eta: Floats, mu: Floats) -> tuple[Floats, Floats]:
        """W, and (y − μ)/μ′."""
        slope = self.family.link.slope(eta)
        weights = self.outcome.weights * slope**2 / self.family.variance(mu)
        if not np.isfinite(weights).all() or weights.min() < 0:
            raise FitError(f"The fit diverged. {_NO_START}")
        return weights, (self.outcome.y - mu) / slope

    def deviance(self, mu: Floats) -> float:
        return float(self.outcome.weights @ self.family.deviance(self.outcome.y, mu))

    def _at(self, eta: Floats) -> tuple[Floats, float]:
        """μ and D, which is NaN outside the domain."""
        link, (low, high) = self.family.link, self.family.limits
        mu = link.inverse(eta)
        deviance = self.deviance(mu)
        valid = np.isfinite(deviance + eta.sum()) and low < mu.min() and mu.max() < high
        return mu, deviance if valid and link.allows(eta) else np.nan


@dataclass(frozen=True, eq=False)
class GlmFit:
    problem: Glm
    kept: Bools
    """The columns that are not aliased. `coefficients` and `root` describe these alone."""
    coefficients: Floats
    root: Floats
    """(XᵀWX)⁻¹ is `root @ root.T`."""
    weights: Floats
    """The W of the last step, which began at `last_mu`."""
    eta: Floats
    mu: Floats
    last_mu: Floats
    deviance: float
    iterations: int
    converged: bool
    halved: bool
    """Whether the last step was, so that the fit ends at the edge of the domain."""

    @cached_property
    def working_residuals(self) -> Floats:
        return (self.problem.outcome.y - self.mu) / self.problem.family.link.slope(self.eta)

    @cached_property
    def df_residual(self) -> int:
        return int(np.count_nonzero(self.problem.outcome.weights)) - len(self.root)

    @cached_property
    def pearson_dispersion(self) -> float:
        squares = float(self.weights @ self.working_residuals**2)
        return squares / self.df_residual if self.df_residual else np.nan

    @property
    def dispersion(self) -> float:
        return self.pearson_dispersion if self.problem.family.dispersed else 1.0

    @cached_property
    def covariance(self) -> Floats:
        return self.dispersion * self.root @ self.root.T

    @cached_property
    def log_likelihood(self) -> float:
        problem = self.problem
        with np.errstate(all="ignore"):
            return problem.family.log_likelihood(
                problem.outcome, self.mu, np.float64(self.deviance)
            )

    def sandwich(self) -> Sandwich:
        """For errors that hold whatever the variance of the outcome."""
        x = self.problem.x[:, self.kept] * np.sqrt(self.weights)[:, None]
        residuals = self.working_residuals * np.sqrt(self.weights)
        return Sandwich(x * residuals[:, None], x[:, None], self.root @ self.root.T)

    @cached_property
    def separated(self) -> bool:
        """Whether some coefficient's estimate is infinite.

        Some means then approach their outcome, at a limit of the family, by a steady factor of
        about e at each step, however little the deviance still changes.
        """
        outcome = self.problem.outcome
        low, high = self.problem.family.limits
        at_limit = ((outcome.y == low) | (outcome.y == high)) & (outcome.weights > 0)
        left, before = (np.abs(outcome.y - mu)[at_limit] for mu in (self.mu, self.last_mu))
        return bool(((left < 0.6 * before) & (left < 1e-4)).any()) and not self.halved
