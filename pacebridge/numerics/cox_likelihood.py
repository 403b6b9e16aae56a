"""Cox's partial likelihood.

Row i has covariates x_i, the weight w_i, the indicator δ_i of an event, and the risk
r_i = exp(η_i), where η_i = x_i'β + offset_i. With Y_ji its share in the risk set of event j (see
`risk_sets.py`), and w̄_j the mean weight of the events at that time:

    s_j = Σ_i Y_ji w_i r_i              h_j = w̄_j/s_j, the step of the baseline hazard
    m_j = Σ_i Y_ji w_i r_i x_i / s_j    the mean of those at risk
    e_i = r_i Σ_j Y_ji h_j              the events expected of row i

    ℓ = Σ w_i δ_i η_i − Σ w̄_j log s_j
    g = Σ w_i (δ_i − e_i) x_i           I = Σ w_i e_i x_i x_i' − Σ w̄_j m_j m_j'

The test of proportional hazards is cox.zph's (Grambsch and Therneau, 1994): the score test of
θ = 0 in β(t) = β + θ·u(t), where u is a function of time.
"""

from collections.abc import Iterable

import numpy as np

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.numerics.kaplan_meier import product_limit
from pacebridge.numerics.risk_sets import RiskSets
from pacebridge.numerics.sandwich import Sandwich

_SINGULAR = 1e-9
_CACHED_ROWS = 4096


class PartialLikelihood:
    """The model at one value of β. `x` is columns by rows, and rows are in the order of `sets`.

    Centre the columns, so that I keeps its digits.
    """

    def __init__(self, sets: RiskSets, x: Floats, beta: Floats, offset: Floats | float = 0) -> None:
        self.sets, self.x = sets, x
        predictor = beta @ x + offset
        self.risk: Floats = np.exp(predictor)
        self.at_risk, self.mean = sets.over_rows(self.risk * sets.weights, x)
        self.step = sets.event_weights / self.at_risk
        self.expected = self.risk * sets.over_events(self.step)
        own = predictor @ sets.failing
        self.value = float(own - sets.event_weights @ np.log(self.at_risk))

    def gradient(self) -> Floats:
        return self.x @ (self.sets.failing - self.sets.weights * self.expected)

    def information(self, u: Floats | None = None) -> Floats:
        """With `u`, each event's part is multiplied by its value."""
        sets, expected, weights = self.sets, self.expected, self.sets.event_weights
        if u is not None:
            expected, weights = self.risk * sets.over_events(self.step * u), weights * u
        return _squares(self.x, sets.weights * expected) - _squares(self.mean, weights)

    def schoenfeld(self) -> Floats:
        """Columns by events."""
        return self.x[:, self.sets.failed] - self.sets.tied_mean(self.mean)

    def scores(self) -> Floats:
        """Columns by rows. Their weighted sum is g."""
        scores = -self.x * self.expected
        for score, mean in zip(scores, self.mean, strict=True):
            score += self.risk * self.sets.over_events(self.step * mean)
        scores[:, self.sets.failed] += self.schoenfeld()
        return scores

    def sandwich(self, covariance: Floats) -> Sandwich:
        """Lin and Wei's (1989), with an intercept in front of β, which stands for the baseline.

        Leverage is that of the Poisson regression of δ with the means e, centred in each stratum.
        Its rows are in the order in which they were given.
        """
        sets = self.sets
        expected = sets.weights * self.expected
        stratum = np.zeros_like(sets.order) if sets.stratum is None else sets.stratum[sets.order]
        totals = np.maximum(np.bincount(stratum, expected), np.finfo(float).tiny)
        centred = [x - (np.bincount(stratum, x * expected) / totals)[stratum] for x in self.x]
        roots = np.vstack([np.ones(len(expected)), *centred]) * np.sqrt(np.maximum(expected, 0))
        scores = np.vstack([sets.event - self.expected, self.scores()]) * sets.weights
        padded = np.pad(covariance, (1, 0))
        return Sandwich(sets.restored(scores), sets.restored(roots)[:, None], padded)

    def proportionality(self, u: Floats, kept: Bools, tested: Iterable[Ints]) -> Floats:
        """χ² for each set of columns, which are counted among those `kept`. `u` is by event.

        NaN where the events are too few, or too tied, to tell θ from β.
        """
        u, inner = (u - u.mean()) / (np.ptp(u) or 1), np.ix_(kept, kept)
        score = (self.schoenfeld() @ (u * self.sets.weights[self.sets.failed]))[kept]
        whole, cross, own = (self.information(one)[inner] for one in (None, u, u * u))
        information = own - cross @ np.linalg.solve(whole, cross)

        def statistic(columns: Ints) -> float:
            part = np.ix_(columns, columns)
            relative = np.linalg.eigvals(np.linalg.solve(whole[part], information[part]))
            if relative.real.min() < _SINGULAR:
                return np.nan
            return float(score[columns] @ np.linalg.solve(information[part], score[columns]))

        return np.array([statistic(columns) for columns in tested])


def _squares(columns: Floats, weights: Floats) -> Floats:
    """A block at a time, which stays in the cache and needs no copy of the whole."""
    total = (columns[:, :_CACHED_ROWS] * weights[:_CACHED_ROWS]) @ columns[:, :_CACHED_ROWS].T
    for start in range(_CACHED_ROWS, len(weights), _CACHED_ROWS):
        block = columns[:, start : start + _CACHED_ROWS]
        total += (block * weights[start : start + _CACHED_ROWS]) @ block.T
    return total


def time_scale(sets: RiskSets, kind: str = "km") -> Floats:
    """cox.zph's u for each event. Its default, 1 − S, is one that late events cannot dominate."""
    times = sets.follow_up.time[sets.order[sets.failed]]
    if kind == "km":
        return 1 - product_limit(sets.follow_up).before(times)
    if kind == "rank":
        ordered = np.sort(sets.follow_up.time)
        return (np.searchsorted(ordered, times) + np.searchsorted(ordered, times, "right")) / 2
    with np.errstate(all="ignore"):
        return np.log(times) if kind == "log" else times
