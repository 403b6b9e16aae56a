"""Harrell's concordance: how often the row that fails first has the higher risk.

A pair is an event and a row of its risk set, unless that row fails at the same time. It has the
product of their weights w. With n_i the weight of row i's partners, and c_i that of the concordant
ones plus half of those with an equal risk:

    C = Σ w_i c_i / Σ w_i n_i          influence_i = 2 w_i (c_i − C n_i) / Σ w_i n_i

The sum of the squared influences is the infinitesimal jackknife's variance, which R reports.
"""

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.risk_sets import RiskSets

_BATCH = 20_000  # numbers


def concordance(sets: RiskSets, risk: Floats) -> tuple[float, Floats]:
    """C and each row's influence, in the order of `sets`. NaN if no pair is comparable."""
    present, failing = sets.signed(sets.weights), np.zeros(len(sets.opens))
    failing[sets.marks] = sets.weights[sets.failed]
    at_risk, earlier = sets.running(present), sets.running(failing, backwards=True)
    outlived_by = at_risk[sets.first] - present[sets.first]
    earlier[sets.marks] = earlier[sets.last] - failing[sets.last]
    pairs = failing[sets.marks] @ outlived_by
    if not pairs > 0:
        return np.nan, np.full(len(risk), np.nan)

    # An event's partners are the marks of its stratum that have a smaller key.
    steps = sets.opens.copy()
    steps[sets.first] = True
    key, lower = np.cumsum(steps) - 1, np.zeros((2, len(steps)))
    orders = _by_risk(sets.by_mark(risk), np.cumsum(sets.opens))
    for order in orders:
        found = _sums_before(key[order], present[order], failing[order])
        for total, one in zip(lower, found, strict=True):
            total[order] += one / len(orders)
    in_other_strata = np.cumsum(present) - at_risk
    safer = (lower[0] - in_other_strata)[sets.marks]

    share = float(failing[sets.marks] @ safer / pairs)
    excess = sets.by_row((1 - share) * earlier - lower[1])
    excess[sets.failed] += safer - share * outlived_by
    return share, excess * sets.weights / pairs


def _by_risk(risk: Floats, stratum: Ints) -> list[Ints]:
    """The order by stratum and risk. Equal risks are put both ways round, and so count a half."""
    order = np.argsort(risk)
    if stratum[-1] > stratum[0]:
        small = stratum.astype(np.min_scalar_type(stratum[-1]))
        order = order[np.argsort(small[order], kind="stable")]
    ordered = risk[order]
    differs = (ordered[1:] != ordered[:-1]) | (stratum[1:] != stratum[:-1])
    if differs.all():
        return [order]
    ends = np.concatenate([[0], np.flatnonzero(differs) + 1, [len(order)]])
    mirror = np.repeat(ends[:-1] + ends[1:] - 1, np.diff(ends)) - np.arange(len(order))
    return [order, order[mirror]]


def _sums_before(key: Ints, u: Floats, v: Floats) -> tuple[Floats, Floats]:
    """Over the elements before each one: Σu of those with a smaller key, and Σv with a larger.

    Let P_l be the running total among those whose keys agree from bit l up. Then P_(l+1) − P_l is
    over those whose keys first differ at bit l, and they are smaller where the own bit b_l is 1:

        smaller = Σ b_l (P_(l+1) − P_l) = Σ (b_(l−1) − b_l) P_l,    larger = all − equal − smaller
    """
    both = u + 1j * v  # so that one pass sums the two
    below = np.append(0, np.cumsum(np.bincount(key, u) + 1j * np.bincount(key, v)))
    depth, count = int(key.max()).bit_length() + 1, len(key)
    key = key.astype(np.min_scalar_type(2**depth - 1) if depth <= 16 else np.int32)
    smaller, batch = np.zeros_like(both), max(_BATCH // count, 1)
    for start in range(0, depth, batch):
        levels = np.arange(start, min(start + batch, depth), dtype=key.dtype)[:, None]
        block = key >> levels
        narrow = np.min_scalar_type(2 ** (depth - 1 - start) - 1)  # 16 bits or fewer sort by radix
        order = np.argsort(block.astype(narrow), kind="stable")
        running = both.take(order).cumsum(axis=1)
        order += np.arange(0, order.size, count)[:, None]
        totals = np.empty_like(running)
        totals.reshape(-1)[order] = running
        totals -= below.take(block << levels)
        if not start:
            equal = totals[0].imag.copy()
        totals *= (key << 1 >> levels & 1).astype(np.int8) - (block & 1).astype(np.int8)
        smaller += totals.sum(axis=0)
    return smaller.real, np.cumsum(v) - equal - smaller.imag
