"""Harrell's concordance: how often the row that fails first has the higher risk.

A pair is an event and a row of its risk set, unless that row fails at the same time. It has the
product of their weights w. With n_i the weight of row i's partners, and c_i that of the concordant
ones plus half of those with an equal risk:

    C = Σ w_i c_i / Σ w_i n_i          influence_i = 2 w_i (c_i − C n_i) / Σ w_i n_i

The sum of the squared influences is the infinitesimal jackknife's variance, which R reports.
"""

from typing import Any

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.compiled_later import CompiledLater
from pacebridge.numerics.risk_sets import RiskSets


def concordance(sets: RiskSets, risk: Floats) -> tuple[float, Floats]:
    """C and each row's influence, in the order of `sets`. NaN if no pair is comparable."""
    own = sets.weights[sets.failed]
    outlived_by = sets.over_rows(sets.weights, np.empty((0, len(risk))), tied=False)[0]
    if not (pairs := own @ outlived_by) > 0:
        return np.nan, np.full(len(risk), np.nan)

    # An event's partners are the marks of its stratum that have a smaller key.
    steps, present = sets.opens.copy(), sets.weights[sets.rows] * sets.signs
    steps[sets.firsts] = True
    key, both = steps.cumsum() + 1, present.astype(complex)  # so that one loop sums the two
    both.imag[sets.event_marks] = own
    orders, lower = _by_risk(risk[sets.rows], sets.opens.cumsum()), np.zeros(len(key), complex)
    for order in orders:
        found, size = np.empty_like(lower), int(key[-1]) + 1
        given = key[order], both[order], *np.zeros((2, size), complex)
        _lower(8 * len(key), (len(key), size), given, found)
        lower[order] += found / len(orders)
    in_other_strata = (present.cumsum() - present)[sets.first] - outlived_by
    safer = lower.real[sets.event_marks] - in_other_strata

    share = float(own @ safer / pairs)
    excess = (1 - share) * sets.over_events(own, tied=False)
    excess -= np.bincount(sets.rows, sets.signs * lower.imag)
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


@CompiledLater
def _lower(n: int, size: int, key: Any, both: Any, tree: Any, equal: Any, found: Any) -> None:
    """Sums over the elements before each: the real parts of `both` where the key is smaller, and
    the imaginary parts where it is larger. `tree` is Fenwick's, of the keys."""
    total = 0j
    for place in range(n):
        own, value, smaller = key[place], both[place], 0j
        node = own - 1
        while node:
            smaller += tree[node]
            node &= node - 1
        found[place] = complex(smaller.real, (total - equal[own] - smaller).imag)
        total += value
        equal[own] += value
        while own < size:
            tree[own] += value
            own += own & -own
