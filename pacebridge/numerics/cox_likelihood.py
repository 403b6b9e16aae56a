"""Cox's partial likelihood, with Efron's treatment of ties.

Row i has covariates x_i, the indicator δ_i of an event, and the risk w_i = exp(x_i'β). With Y_ji
its weight in the risk set of event j (see `risk_sets.py`):

    h_j = 1 / Σ_i Y_ji w_i          the step of the baseline hazard
    m_j = h_j Σ_i Y_ji w_i x_i      the mean of those at risk
    e_i = w_i Σ_j Y_ji h_j          the events expected of row i

    ℓ = Σ δ_i x_i'β + Σ log h_j     g = Σ (δ_i − e_i) x_i     I = Σ e_i x_i x_i' − Σ m_j m_j'

The test of proportional hazards is cox.zph's (Grambsch and Therneau, 1994): the score test of
θ = 0 in β(t) = β + θ·u(t), where u is a function of time.
"""

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.risk_sets import RiskSets
from pacebridge.numerics.sandwich import Sandwich

_SINGULAR = 1e-9


class PartialLikelihood:
    """The model at one value of β. Centre the columns of `x`, so that I keeps its digits."""

    def __init__(self, sets: RiskSets, x: Floats, beta: Floats) -> None:
        self._sets, self._x = sets, x
        self._predictor = x @ beta
        self._risk = np.exp(self._predictor)
        self._step = 1 / sets.over_rows(self._risk)
        self._evenly = np.ones(len(self._step))
        self._mean = (np.array([sets.over_rows(self._risk * c) for c in x.T]) * self._step).T

    def objective(self) -> tuple[float, Floats, Floats]:
        """ℓ, g and I."""
        value = self._predictor[self._sets.failed].sum() + np.log(self._step).sum()
        finite = value if np.isfinite(value) else -np.inf
        return finite, self._gradient(self._evenly), self._information(self._evenly)

    def sandwich(self, covariance: Floats, stratum: Ints) -> Sandwich:
        """Lin and Wei's (1989), with an intercept in front of β, which stands for the baseline.

        Leverage is that of the Poisson regression of δ with the means e, centred in each stratum.
        """
        sets = self._sets
        expected = self._risk * sets.over_events(self._step)
        totals = np.maximum(np.bincount(stratum, expected), np.finfo(float).tiny)
        scores, centred = [sets.event - expected], [np.ones(len(expected))]
        for x, mean in zip(self._x.T, self._mean.T, strict=True):
            residuals = self._risk * sets.over_events(self._step * mean) - x * expected
            residuals[sets.failed] += x[sets.failed] - sets.tied_mean(mean)
            scores.append(residuals)
            centred.append(x - (np.bincount(stratum, x * expected) / totals)[stratum])
        roots = np.column_stack(centred) * np.sqrt(np.maximum(expected, 0))[:, None]
        return Sandwich(np.column_stack(scores), roots[:, None], np.pad(covariance, (1, 0)))

    def proportionality(self, u: Floats, direction: Floats) -> tuple[float, float]:
        """χ² for the covariate x'direction alone, and for all together. `u` is by event.

        NaN where the events are too few, or too tied, to tell θ from β.
        """
        u = u - u.mean()
        score, cross, whole = (
            self._gradient(u),
            self._information(u),
            self._information(self._evenly),
        )
        information = self._information(u * u) - cross @ np.linalg.solve(whole, cross)
        smallest = np.linalg.eigvals(np.linalg.solve(whole, information)).real.min()
        if smallest < _SINGULAR:
            return np.nan, np.nan
        alone = (direction @ score) ** 2 / (direction @ information @ direction)
        return float(alone), float(score @ np.linalg.solve(information, score))

    def _gradient(self, weight: Floats) -> Floats:
        by_row = np.bincount(self._sets.failed, weight, len(self._x))
        return np.asarray(by_row @ self._x - weight @ self._mean)

    def _information(self, weight: Floats) -> Floats:
        expected = self._risk * self._sets.over_events(self._step * weight)
        x, mean = self._x, self._mean
        return np.asarray((x.T * expected) @ x - (mean.T * weight) @ mean)
