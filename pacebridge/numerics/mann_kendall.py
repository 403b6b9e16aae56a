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
    """In O(n log n). Fewer than three points give NaN."""
    n = len(x)
    if n < 3:
        return MannKendall(math.nan, math.nan)
    _, x_ranks, x_runs = np.unique(x, return_inverse=True, return_counts=True)
    _, y_ranks, y_runs = np.unique(y, return_inverse=True, return_counts=True)
    joint, joint_runs = np.unique(x_ranks * n + y_ranks, return_counts=True)
    whole, t, u, both = map(_run_sums, (np.array([n]), x_runs, y_runs, joint_runs))
    untied_pairs = (whole.twos - t.twos - u.twos + both.twos) / 2
    s = untied_pairs - 2 * _inversions(np.repeat(joint % n, joint_runs))
    variance = (
        (whole.spread - t.spread - u.spread) / 18
        + t.threes * u.threes / (9 * whole.threes)
        + t.twos * u.twos / (2 * whole.twos)
    )
    return MannKendall(s, variance)


class _RunSums(NamedTuple):
    twos: float
    threes: float
    spread: float


def _run_sums(runs: Ints) -> _RunSums:
    twos = runs * (runs - 1.0)
    return _RunSums(float(twos.sum()), float(twos @ (runs - 2)), float(twos @ (2 * runs + 5)))


def _inversions(ranks: Ints) -> int:
    """The pairs in which the earlier rank is the higher, counted with a Fenwick tree."""
    tree = [0] * (len(ranks) + 1)
    inversions = 0
    for seen, rank in enumerate(ranks.tolist()):
        inversions += seen
        node = rank + 1
        while node:
            inversions -= tree[node]
            node &= node - 1
        node = rank + 1
        while node < len(tree):
            tree[node] += 1
            node += node & -node
    return inversions
