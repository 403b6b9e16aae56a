"""The Kaplan–Meier estimate, and its error.

At the time t_j, d_j is the weight of the events, and n_j that of the rows with entry < t_j ≤ time.

    S(t) = Π (1 − d_j/n_j)        G(t) = Σ d_j/(n_j(n_j − d_j)),   both over t_j ≤ t

G is Greenwood's variance of log S. The robust variance is the sum over clusters of the square of
their rows' influence on log S, where row i's is w_i [G(t ∧ time_i) − G(t ∧ entry_i)], less
w_i/(n_j − d_j) once it has failed at t_j.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.risk_sets import SAME_TIME, FollowUp


@dataclass(frozen=True, eq=False)
class Curve:
    """A value for each time at which a row ends."""

    time: Floats
    at_risk: Floats
    events: Floats
    censored: Floats
    survivors: Floats
    """n − d, and exactly zero where none is left."""
    weights: Floats
    failed: Floats
    first: Ints
    last: Ints
    """These four are by row: w, wδ, and the first and the last of the times that it is at risk."""

    @property
    def survival(self) -> Floats:
        return np.cumprod(1 - _share(self.events, self.events + self.survivors), dtype=np.float64)

    def at_events(self) -> dict[str, Floats | Ints]:
        """A row for each event time, as `summary(survfit(...))` gives."""
        shown = self.events > 0
        return {
            "time": self.time[shown],
            "at_risk": self.at_risk[shown].astype(int),
            "events": self.events[shown].astype(int),
            "survival": self.survival[shown],
        }

    def before(self, times: Floats) -> Floats:
        """S just before each of the times."""
        return np.append(1.0, self.survival)[np.searchsorted(self.time, times)]

    def greenwood(self) -> Floats:
        """The error of log S."""
        return np.sqrt(np.cumsum(_share(self.events, self.at_risk * self.survivors)))

    def jackknife(self, cluster: Ints) -> Floats:
        """The robust error of log S.

        A cluster's influence is a + b·G(t), where a and b change only as its rows come and go. So
        Σa², Σab and Σb² are running totals of those changes.
        """
        inverse = np.divide(1, self.survivors, np.zeros(len(self.time)), where=self.survivors > 0)
        g = np.append(0, np.cumsum(_share(self.events, self.at_risk) * inverse))
        w, when = self.weights, np.concatenate([self.first, self.last])
        at_exit = w * g[self.last + 1] - self.failed * inverse[self.last]
        changes = np.array([np.append(-w * g[self.first], at_exit), np.append(w, -w)]).T
        order = np.argsort(when, kind="stable")
        changes, members = changes[order], np.tile(cluster, 2)[order]
        a, b = pd.DataFrame(changes).groupby(members, sort=False).cumsum().to_numpy().T
        old_a, old_b = a - changes[:, 0], b - changes[:, 1]
        aa, ab, bb = (
            np.cumsum(np.bincount(when[order], change, len(self.time)))
            for change in (a * a - old_a * old_a, a * b - old_a * old_b, b * b - old_b * old_b)
        )
        return np.asarray(np.sqrt(np.maximum(aa + 2 * ab * g[1:] + bb * g[1:] ** 2, 0)))


def _share(events: Floats, whole: Floats) -> Floats:
    """Zero where there is no event, even if no weight is at risk."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.divide(events, whole, np.zeros(len(events)), where=events > 0))


def product_limit(follow_up: FollowUp, weights: Floats | None = None) -> Curve:
    times, last = np.unique(follow_up.time, return_inverse=True)
    entry, w = follow_up.entry, np.ones(len(last)) if weights is None else weights
    first = np.zeros_like(last) if entry is None else np.searchsorted(times, entry, "right")

    def at_risk(values: Floats) -> Floats:
        leaving = np.bincount(last, values) - np.bincount(first, values, len(times) + 1)[1:]
        return np.cumsum(leaving[::-1])[::-1]

    failed = w * follow_up.event
    events, censored = (np.asarray(np.bincount(last, one), float) for one in (failed, w - failed))
    total = at_risk(w)
    some = weights is None or at_risk(np.sign(w)) > np.bincount(last, np.sign(failed))
    return Curve(times, total, events, censored, (total - events) * some, w, failed, first, last)


def kaplan_meier(follow_up: FollowUp) -> pd.DataFrame:
    return pd.DataFrame(product_limit(follow_up).at_events(), copy=False)


@np.errstate(all="ignore")
def pointwise_interval(survival: Floats, log_error: Floats, scale: str, level: float) -> Floats:
    """Low and high: Wald's interval on one of R's scales, by the delta method."""
    s, margin = survival, np.outer([-1, 1], ndtri((1 + level) / 2) * log_error)
    inside = np.where(s > 0, s, np.nan)
    match scale:
        case "plain":
            return np.asarray(np.clip(s + s * margin, 0, 1))
        case "arcsin":
            angle = np.arcsin(np.sqrt(inside)) + margin * np.sqrt(inside / (1 - inside)) / 2
            return np.asarray(np.sin(np.clip(angle, 0, np.pi / 2)) ** 2)
        case "log":
            limits = np.minimum(inside * np.exp(margin), 1)
        case "log-log":
            limits = inside ** np.exp(margin / np.log(inside))
        case "logit":
            limits = expit(logit(inside) + margin / (1 - inside))
        case _:
            return margin * np.nan
    return np.where(log_error == 0, s, limits)


def median_time(time: Floats, survival: Floats) -> float:
    """When the curve first reaches a half; if it rests there, the middle of that stretch."""
    if not len(reached := np.flatnonzero(survival < 0.5 + SAME_TIME)):
        return np.nan
    height, lower = survival[reached[0]], reached[survival[reached] < survival[reached[0]]]
    rests = height > 0.5 - SAME_TIME and len(lower)
    return float((time[reached[0]] + time[lower[0]]) / 2 if rests else time[reached[0]])
