"""Inner products of probes, computed once and shared by all subsets.

    Z·Π·Z' = Z·Z' − E·E',        E = [Z's held-out columns, Z·Q]

Q is the subset's orthonormal basis of the intercept and covariates. Z·Z' covers only the probes that
some subset has asked for, and E has few columns.
"""

import numpy as np

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.numerics.glmnet.problem import Subset

_GROWTH = 1.3


class Gram:
    """Z·Z', for a growing set of probes."""

    def __init__(self, probes: Floats) -> None:
        self._probes = probes
        self._slots = np.full(len(probes), -1)
        self._count = 0
        self._rows = np.empty((0, probes.shape[1]))
        self._products = np.empty((0, 0))

    def include(self, wanted: Bools) -> None:
        new = np.flatnonzero(wanted & (self._slots < 0))
        old, count = self._count, self._count + len(new)
        if count > len(self._rows):
            self._grow(min(int(_GROWTH * count), len(self._probes)))
        self._slots[new] = np.arange(old, count)
        self._rows[old:count] = self._probes[new]
        rows = self._rows[old:count]
        self._products[old:count, :old] = rows @ self._rows[:old].T
        self._products[:old, old:count] = self._products[old:count, :old].T
        self._products[old:count, old:count] = rows @ rows.T
        self._count = count

    def block(self, rows: Ints, columns: Ints) -> Floats:
        block, slots = np.empty((len(rows), len(columns))), self._slots[columns]
        for target, slot in zip(block, self._slots[rows], strict=True):
            self._products[slot].take(slots, out=target, mode="clip")  # faster than np.ix_
        return block

    def _grow(self, capacity: int) -> None:
        count, rows, products = self._count, self._rows, self._products
        self._rows = np.empty((capacity, rows.shape[1]))
        self._rows[:count] = rows[:count]
        self._products = np.empty((capacity, capacity))
        self._products[:count, :count] = products[:count, :count]


def excess(subset: Subset, probes: Ints) -> Floats:
    """These probes' rows of E."""
    rows = subset.problem.probes[probes]
    return np.hstack([rows.take(subset.held_out, axis=1), rows @ subset.basis])
