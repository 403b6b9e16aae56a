"""Royston and Parmar's (2002) spline model of proportional hazards, in flexsurv's basis.

With u = log t, knots k_min < k_1 < … < k_max, and λ_j = (k_max − k_j)/(k_max − k_min):

    log H(t | x) = s(u) + x'β          s(u) = γ_0 + γ_1 u + Σ_j γ_(j+1) v_j(u)
    v_j(u) = (u − k_j)₊³ − λ_j (u − k_min)₊³ − (1 − λ_j)(u − k_max)₊³
    h(t | x) = H(t | x) s′(u)/t
    ℓ = Σ δ log h(t) − H(t) + H(entry)

H is the cumulative hazard, h the hazard, and δ the indicator of an event.
"""

import numpy as np

from pacebridge.core.arrays import Bools, Floats
from pacebridge.numerics.sandwich import Sandwich


def place_knots(event_times: Floats, inner: int) -> Floats:
    """At equally spaced quantiles of the log times, from the first to the last."""
    return np.asarray(np.quantile(np.log(event_times), np.linspace(0, 1, inner + 2)))


def spline_basis(times: Floats, knots: Floats) -> tuple[Floats, Floats]:
    """The columns of s(u), and of s′(u)."""
    u = np.log(times)
    beyond = np.maximum(u - knots[:, None], 0)
    share = ((knots[-1] - knots[1:-1]) / (knots[-1] - knots[0]))[:, None]

    def restricted(powers: Floats) -> Floats:
        return np.asarray(powers[1:-1] - share * powers[0] - (1 - share) * powers[-1])

    ones, squares = np.ones_like(u), beyond * beyond
    values = np.vstack([ones, u, restricted(squares * beyond)])
    slopes = np.vstack([0 * ones, ones, restricted(3 * squares)])
    return values.T, slopes.T


def hazard(times: Floats, knots: Floats, gamma: Floats, predictor: float) -> Floats:
    """NaN where the spline falls, as it can between sparse events: no hazard is negative."""
    values, slopes = spline_basis(times, knots)
    rates = np.exp(values @ gamma + predictor) * (slopes @ gamma) / times
    return np.where(rates > 0, rates, np.nan)


class SplineLikelihood:
    """The parameters are θ, then β, where γ = `back @ θ`: the cubics are nearly collinear."""

    def __init__(self, time: Floats, event: Bools, entry: Floats, x: Floats, knots: Floats) -> None:
        values, slopes = spline_basis(time, knots)
        self._triangle = np.linalg.qr(values, mode="r") / np.sqrt(len(time))
        self.back: Floats = np.linalg.inv(self._triangle)
        late = entry > 0
        self._exit = np.column_stack([values @ self.back, x])
        self._entry = np.column_stack([spline_basis(entry[late], knots)[0] @ self.back, x[late]])
        self._slopes = np.column_stack([slopes[event] @ self.back, 0 * x[event]])
        self._events = self._exit[event].sum(axis=0)
        self._log_times = np.log(time[event]).sum()
        self._time, self._entry_time, self._event = time, entry, event

    def starts(self) -> list[Floats]:
        """Weibull hazards. Delayed entry can give ℓ several tops, and so needs several."""
        return [self._weibull(shape) for shape in ((1, 4, 12) if len(self._entry) else (1,))]

    def _weibull(self, shape: float) -> Floats:
        rate = self._event.sum() / (self._time**shape - self._entry_time**shape).sum()
        start = np.zeros(self._exit.shape[1])
        start[: len(self.back)] = self._triangle[:, :2] @ [np.log(rate), shape]
        return start

    def objective(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        """ℓ, g and I. Delayed entry can make I indefinite, and then its eigenvalues lose their
        signs, so that Newton's step still climbs."""
        at_exit, at_entry = np.exp(self._exit @ parameters), np.exp(self._entry @ parameters)
        slope = self._slopes @ parameters
        value = self._events @ parameters + np.log(slope).sum() - self._log_times
        value += at_entry.sum() - at_exit.sum()
        relative = self._slopes.T / slope
        gradient = self._events + relative.sum(axis=1)
        gradient += at_entry @ self._entry - at_exit @ self._exit
        information = relative @ relative.T + (self._exit.T * at_exit) @ self._exit
        information -= (self._entry.T * at_entry) @ self._entry
        if not np.isfinite([value, information.sum()]).all():
            return -np.inf, gradient, information
        curvature, axes = np.linalg.eigh(information)
        return value, gradient, (axes * np.abs(curvature)) @ axes.T

    def sandwich(self, parameters: Floats, covariance: Floats) -> Sandwich:
        """A row's Z is its share of I, with all its expected events put at its last time."""
        expected, late = np.exp(self._exit @ parameters), self._entry_time > 0
        at_entry = np.exp(self._entry @ parameters)
        relative = np.zeros_like(self._exit)
        relative[self._event] = self._slopes / (self._slopes @ parameters)[:, None]
        scores = self._exit * (self._event - expected)[:, None] + relative
        scores[late] += self._entry * at_entry[:, None]
        expected[late] -= at_entry
        roots = np.stack([self._exit * np.sqrt(np.maximum(expected, 0))[:, None], relative], axis=1)
        return Sandwich(scores, roots, covariance)
