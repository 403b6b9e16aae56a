"""Inner products of probes, computed once and shared by several subsets.

    Z·Π·Z' = Z·Z' − E·E',        E = [Z's held-out columns, Z·Q]

Q is the subset's orthonormal basis of the intercept and covariates. Z·Z' covers only the probes
that some subset has asked for, and E has few columns.
"""

from collections.abc import Sequence

import numpy as np

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.numerics.glmnet.problem import Subset

_GROWTH = 1.3


class Gram:
    """Z·Z' and E, for a growing set of probes. Room for the `expected` number is set aside."""

    def __init__(self, subsets: Sequence[Subset], expected: int = 0) -> None:
        self._probes = subsets[0].problem.probes
        # With the samples sorted by fold, a fold's held-out columns are read in one piece.
        self._order = np.lexsort([subset.used for subset in subsets])
        self._bases = np.hstack([subset.basis for subset in subsets])
        self._excess_columns: dict[Subset, Ints] = {}
        first = len(self._order)
        for subset in subsets:
            own = first + np.arange(subset.basis.shape[1])
            self._excess_columns[subset] = np.append(np.flatnonzero(~subset.used[self._order]), own)
            first += len(own)
        self._slots = np.full(len(self._probes), -1)
        self._count = 0
        self._rows = np.empty((0, first))  # [Z, Z·Q for each subset]
        self._products = np.empty((0, 0))
        self._grow(expected)

    def include(self, wanted: Bools) -> None:
        new = np.flatnonzero(wanted & (self._slots < 0))
        old, count, samples = self._count, self._count + len(new), len(self._order)
        if count > len(self._rows):
            self._grow(int(_GROWTH * count))
        self._slots[new], self._count = np.arange(old, count), count
        probes, rows, products = self._probes[new], self._rows[:count, :samples], self._products
        rows[old:] = probes.take(self._order, axis=1)
        self._rows[old:count, samples:] = probes @ self._bases
        np.matmul(rows[old:], rows[:old].T, out=products[old:count, :old])
        products[:old, old:count] = products[old:count, :old].T
        products[old:count, old:count] = probes @ probes.T

    def block(self, rows: Ints, columns: Ints) -> Floats:
        """Part of Z·Z'."""
        block, slots = np.empty((len(rows), len(columns))), self._slots[columns]
        for target, slot in zip(block, self._slots[rows].tolist(), strict=True):
            self._products[slot].take(slots, out=target, mode="clip")  # faster than np.ix_
        return block

    def excess(self, subset: Subset, probes: Ints) -> Floats:
        """These probes' rows of E."""
        return np.asarray(self._rows[np.ix_(self._slots[probes], self._excess_columns[subset])])

    def _grow(self, capacity: int) -> None:
        capacity = min(capacity, len(self._probes))
        count, rows, products = self._count, self._rows, self._products
        self._rows = np.empty((capacity, rows.shape[1]))
        self._rows[:count] = rows[:count]
        self._products = np.empty((capacity, capacity))
        self._products[:count, :count] = products[:count, :count]
