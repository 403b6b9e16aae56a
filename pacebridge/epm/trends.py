"""Curves of epigenetic age e against chronological age t, by least squares.

    linear                a + b·t
    logarithmic           a + b·ln t
    quadratic             a + b·t + c·t²
    shifted_logarithmic   a + b·ln(t + c)
    exponential           a + b·exp(c·t)

The last two are a + b·f(t, c), which is linear once c is known. The best c of a wide grid is
refined to the root of dRSS/dc = −2b·Σ residual·∂f/∂c. Data that are straight, or bend the other
way, leave c at the end of the grid, where the curve is all but a line.
"""

from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial

from pacebridge.core.arrays import Floats

PARAMETERS = {
    "linear": 2,
    "quadratic": 3,
    "logarithmic": 2,
    "shifted_logarithmic": 3,
    "exponential": 3,
}
_GRID = 60
EXACT = 1e-18
"""Curves that leave less than this share of the variance fit equally well."""

Shape = Callable[[float], tuple[Floats, Floats]]
"""From c to f(t, c) and ∂f/∂c."""


class Curve(NamedTuple):
    trend: str
    a: float = np.nan
    b: float = np.nan
    c: float = np.nan

    @classmethod
    def from_table(cls, trends: pd.DataFrame) -> list["Curve"]:
        return [cls(*row) for row in trends[list(cls._fields)].itertuples(index=False)]

    def __call__(self, ages: Floats) -> Floats:
        match self.trend:
            case "linear":
                return self.a + self.b * ages
            case "quadratic":
                return self.a + self.b * ages + self.c * ages**2
            case "logarithmic":
                return self.a + self.b * np.log(ages)
            case "shifted_logarithmic":
                return self.a + self.b * np.log(ages + self.c)
        return self.a + self.b * np.exp(self.c * ages)


def fit_trends(ages: Floats, values: Floats) -> pd.DataFrame:
    """A row for each trend, empty where the ages do not allow it. AIC is as R's `AIC` gives it."""
    curves = [_fit(trend, ages, values) for trend in PARAMETERS]
    n, parameters = len(ages), np.array(list(PARAMETERS.values()))
    total = np.sum((values - values.mean()) ** 2)
    with np.errstate(invalid="ignore", divide="ignore"):
        rss = np.maximum([np.sum((values - curve(ages)) ** 2) for curve in curves], EXACT * total)
        adjusted = 1 - rss / total * (n - 1) / (n - parameters)
    aic = n * (np.log(2 * np.pi * rss / n) + 1) + 2 * (parameters + 1)
    table = pd.DataFrame(curves)
    table.insert(1, "r_squared", 1 - rss / total)
    table.insert(2, "adjusted_r_squared", adjusted)
    table.insert(3, "aic", aic)
    return table.assign(best=table.index == simplest(table))


def simplest(trends: pd.DataFrame) -> int:
    """The row of the trend with the fewest parameters among those within 2 of the lowest AIC."""
    close = trends[trends["aic"] <= trends["aic"].min() + 2]
    rows = zip(close["trend"], close["aic"], close.index, strict=True)
    return int(min((PARAMETERS[trend], round(aic, 6), row) for trend, aic, row in rows)[2])


def best_curve(trends: pd.DataFrame) -> Curve:
    return Curve.from_table(trends[trends["best"]])[0]


def best_trend(trends: pd.DataFrame) -> str | None:
    return next(compress(trends["trend"], trends["best"]), None)


def _fit(trend: str, ages: Floats, values: Floats) -> Curve:
    if len(np.unique(ages)) < PARAMETERS[trend] or len(ages) <= PARAMETERS[trend]:
        return Curve(trend)
    span = np.ptp(ages)
    match trend:
        case "linear":
            return Curve(trend, *_line(ages, values))
        case "quadratic":
            return Curve(trend, *Polynomial.fit(ages, values, 2).convert().coef)
        case "logarithmic":
            return Curve(trend, *_line(np.log(ages), values)) if ages.min() > 0 else Curve(trend)
        case "shifted_logarithmic":
            lived = ages - ages.min()
            grid = span * np.geomspace(1e-6, 1e3, _GRID)
            a, b, c = _profile(lambda c: (np.log(lived + c), 1 / (lived + c)), grid, values)
            return Curve(trend, a, b, c - ages.min())
    # The second bound keeps exp(c·t) finite in a cohort of nearly one age.
    steepest = min(50 / span, 150 / np.abs(ages).max())
    half = np.geomspace(min(1e-3 / span, steepest / 10), steepest, _GRID)
    grid, centred = np.concatenate([-half[::-1], half]), ages - ages.mean()
    a, b, c = _profile(lambda c: (f := np.exp(c * centred), centred * f), grid, values)
    return Curve(trend, a, b * np.exp(-c * ages.mean()), c)


def _line(x: Floats, y: Floats) -> tuple[float, float]:
    x_mean, y_mean = x.mean(), y.mean()
    centred = x - x_mean
    slope = centred @ (y - y_mean) / (centred @ centred)
    return float(y_mean - slope * x_mean), float(slope)


def _profile(shape: Shape, grid: Floats, values: Floats) -> tuple[float, float, float]:
    from scipy.optimize import brentq

    def rss(c: float) -> float:
        f = shape(c)[0]
        a, b = _line(f, values)
        return float(np.sum((values - a - b * f) ** 2))

    def descent(c: float) -> float:
        f, derivative = shape(c)
        a, b = _line(f, values)
        # Only the derivative's own residuals count; the rest would add rounding error.
        level, along_f = _line(f, derivative)
        return float(b * (values - a - b * f) @ (derivative - level - along_f * f))

    at = int(np.argmin([rss(c) for c in grid]))
    c = grid[at]
    beside = grid[np.clip(at + int(np.sign(descent(c))), 0, len(grid) - 1)]
    if c * beside > 0 and descent(c) * descent(beside) < 0:
        c = brentq(descent, c, beside, xtol=1e-14 * abs(c))
    return *_line(shape(c)[0], values), float(c)
