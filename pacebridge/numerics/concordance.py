"""Harrell's concordance: how often the row that fails first has the higher risk.

    C = (concordant pairs + ½ pairs of equal risk) / comparable pairs

A pair is an event and a row of its risk set, unless that row fails at the same time.
"""

import numpy as np
from numpy.typing import NDArray

from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.risk_sets import RiskSets

Ranks = NDArray[np.int32]


def concordance(sets: RiskSets, risk: Floats) -> float:
    """NaN if no pair is comparable."""
    ranks = np.unique(risk, return_inverse=True)[1].astype(np.int32)
    now, end = sets.exit[sets.failed], sets.stratum_end[sets.failed]

    def count_from(clock: Ints, start: Ints, stop: Ints) -> Ints:
        order = np.argsort(clock, kind="stable")
        low, high = np.searchsorted(clock[order], [start, stop])
        return _count(ranks[order], low, high, ranks[sets.failed])

    # In half ticks, because a row that is censored at an event's time has outlived the event.
    counts = count_from(2 * sets.exit + ~sets.event, 2 * now + 1, 2 * end)
    if sets.delayed:
        counts -= count_from(sets.entry, now, end)
    lower, equal, pairs = counts
    return float((lower + equal / 2) / pairs) if pairs else np.nan


def _count(values: Ranks, low: Ints, high: Ints, limits: Ranks) -> Ints:
    """Over all the slices values[low:high]: how many are below their limit, equal to it, and there.

    A wavelet matrix. From the highest bit down, the values are partitioned stably on the bit, and
    each slice follows those that share its limit's bit.
    """
    pairs, lower = (high - low).sum(), 0
    zeros_before = np.zeros(len(values) + 1, dtype=np.intp)
    for bit in reversed(range(int(values.max()).bit_length())):
        zero = values & (1 << bit) == 0
        np.cumsum(zero, out=zeros_before[1:])
        one = limits & (1 << bit) != 0
        from_low, from_high = zeros_before[low], zeros_before[high]
        lower += ((from_high - from_low) * one).sum()
        low = np.where(one, zeros_before[-1] + low - from_low, from_low)
        high = np.where(one, zeros_before[-1] + high - from_high, from_high)
        values = np.concatenate([values.compress(zero), values.compress(~zero)])
    return np.array([lower, (high - low).sum(), pairs])
