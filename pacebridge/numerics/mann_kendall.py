"""The Mann–Kendall test for a rising trend of y with x.

    S = Σ sign(x_j − x_i)·sign(y_j − y_i) over pairs i < j,    z = (S − sign S)/√var S

With no trend, and with runs of t equal x and of u equal y (Kendall, Rank Correlation Methods),

    var S = [n(n−1)(2n+5) − Σ t(t−1)(2t+5) − Σ u(u−1)(2u+5)]/18
            + Σ t(t−1)(t−2)·Σ u(u−1)(u−2)/[9n(n−1)(n−2)] + Σ t(t−1)·Σ u(u−1)/[2n(n−1)].
"""

import math
from typing import NamedTuple

import numpy as np

from pacebridge.core.arrays import Floats, Ints


class MannKendall(NamedTuple):
    s: float
    variance: float

    @property
    def z(self) -> float:
        return float(self.s - np.sign(self.s)) / math.sqrt(self.variance) if self.s else 0.0

    @property
    def p_value(self) -> float:
        """One-sided."""
        return math.erfc(self.z / math.sqrt(2)) / 2


def mann_kendall(x: Floats, y: Floats) -> MannKendall:
    """Fewer than three points give NaN."""
    n = len(x)
    if n < 3:
        return MannKendall(math.nan, math.nan)
    whole = _run_sums(np.array([n]))
    t, u = (_run_sums(np.unique(values, return_counts=True)[1]) for values in (x, y))
    variance = (
        (whole.spread - t.spread - u.spread) / 18
        + t.threes * u.threes / (9 * whole.threes)
        + t.twos * u.twos / (2 * whole.twos)
    )
    return MannKendall(float(kendall_s(x, y[None, :])[0]), variance)


def kendall_s(x: Floats, rows: Floats) -> Floats:
    """S of each row of y, by merge sort."""
    return np.asarray(_falling_pairs(x, -rows) - _falling_pairs(x, rows), dtype=float)


class _RunSums(NamedTuple):
    twos: float
    threes: float
    spread: float


def _run_sums(runs: Ints) -> _RunSums:
    twos = runs * (runs - 1.0)
    return _RunSums(float(twos.sum()), float(twos @ (runs - 2)), float(twos @ (2 * runs + 5)))


def _falling_pairs(x: Floats, rows: Floats) -> Ints:
    """In each row, the pairs in which x rises and y falls."""
    by_y = np.argsort(rows, axis=1)
    # The order of y, with ties in the order of x, has an inversion for each such pair.
    x_ranks = np.unique(x, return_inverse=True)[1]
    steps = np.diff(np.take_along_axis(rows, by_y, axis=1), axis=1, prepend=-np.inf) > 0
    return _inversions(np.sort(steps.cumsum(axis=1) * len(x) + x_ranks[by_y], axis=1) % len(x))


def _inversions(ranks: Ints) -> Ints:
    """In each row, the pairs in which the earlier rank is the higher."""
    rows, n = ranks.shape
    keys = np.full((rows, 1 << (n - 1).bit_length()), 2 * n, dtype=np.int32)
    keys[:, :n] = 2 * ranks  # the last bit will mark the later half of a merge
    inversions = np.zeros(rows, dtype=np.intp)
    half = 1
    while half < keys.shape[1]:
        merged = keys.reshape(rows, -1, 2 * half)
        merged[:, :, half:] += 1
        merged.sort(axis=2)
        later = merged & 1
        # Each place that a later rank moves forward is one inversion.
        places = later.sum(axis=1) @ np.arange(2 * half)
        inversions += merged.shape[1] * sum(range(half, 2 * half)) - places
        merged -= later
        half *= 2
    return inversions
