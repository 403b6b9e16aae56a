"""Inner products of probes, computed once and shared by several subsets.

    Z·Π·Z' = Z·Z' − E·E',        E = [Z's held-out columns, Z·Q]

Q is the subset's orthonormal basis of the intercept and covariates. Z·Z' covers only the probes
that some subset has asked for, and E has few columns.

The products only steer the search, and the solution is judged on Z itself. So they are held in
single precision, which is twice as fast, wherever the ridge outweighs its rounding.
"""

from collections.abc import Sequence

import numpy as np

from pacebridge.core.arrays import Bools, Ints, Matrix
from pacebridge.numerics.glmnet.problem import Subset
from pacebridge.numerics.glmnet.products import gather

_GROWTH = 1.3
_LEAST_RIDGE = 3e-4
"""For single precision, where a probe's own sum of squares is 1."""


class Gram:
    """Z·Z' and E, for a growing set of probes. Room for the `expected` number is set aside."""

    def __init__(self, subsets: Sequence[Subset], least_lambda: float, expected: int = 0) -> None:
        problem = subsets[0].problem
        ridge = min(subset.ridge_share(least_lambda) * subset.least_scale**2 for subset in subsets)
        self._probes: Matrix = problem.rough_probes if ridge >= _LEAST_RIDGE else problem.probes
        precision = self._probes.dtype
        # With the samples sorted by fold, a fold's held-out columns are read in one piece.
        self._order = np.lexsort([subset.used for subset in subsets])
        bases = np.hstack([subset.basis for subset in subsets])
        self._bases: Matrix = bases[self._order].astype(precision)
        self._excess_columns: dict[Subset, Ints] = {}
        first = len(self._order)
        for subset in subsets:
            own = first + np.arange(subset.basis.shape[1])
            self._excess_columns[subset] = np.append(np.flatnonzero(~subset.used[self._order]), own)
            first += len(own)
        self._slots = np.full(len(self._probes), -1)
        self._count = 0
        self._rows = np.empty((0, first), precision)  # [Z, Z·Q for each subset]
        self._products = np.empty((0, 0), precision)
        self._grow(expected)

    def include(self, wanted: Bools) -> None:
        new = np.flatnonzero(wanted & (self._slots < 0))
        old, count, samples = self._count, self._count + len(new), len(self._order)
        if count > len(self._rows):
            self._grow(int(_GROWTH * count))
        self._slots[new], self._count = np.arange(old, count), count
        probes = gather(self._probes, new, self._order)
        rows, products = self._rows[:count, :samples], self._products
        rows[old:], self._rows[old:count, samples:] = probes, probes @ self._bases
        np.matmul(rows[:old], probes.T, out=products[:old, old:count])
        products[old:count, :old] = products[:old, old:count].T
        products[old:count, old:count] = probes @ probes.T

    def in_order(self, probes: Ints) -> Ints:
        """These probes in the order in which their products are read fastest."""
        return probes[np.argsort(self._slots[probes])]

    def block(self, rows: Ints, columns: Ints) -> Matrix:
        """Part of Z·Z'."""
        return gather(self._products, self._slots[rows], self._slots[columns])

    def excess(self, subset: Subset, probes: Ints) -> Matrix:
        """These probes' rows of E."""
        return gather(self._rows, self._slots[probes], self._excess_columns[subset])

    def _grow(self, capacity: int) -> None:
        capacity = min(capacity, len(self._probes))
        count, rows, products = self._count, self._rows, self._products
        self._rows = np.empty((capacity, rows.shape[1]), rows.dtype)
        self._rows[:count] = rows[:count]
        self._products = np.empty((capacity, capacity), rows.dtype)
        self._products[:count, :count] = products[:count, :count]
