"""Inner products of probes, computed once and shared by several subsets.

    Z·Π·Z' = Z·Z' − E·E',        E = [Z's held-out columns, Z·Q]

Q is the subset's orthonormal basis of the intercept and covariates. Z·Z' covers only the probes
that some subset has asked for, and E has few columns.

The products only steer the search, and the solution is judged on Z itself. So they are held in
single precision, which is twice as fast, wherever the ridge outweighs its rounding. With fewer
probes than samples, the matrix's own least eigenvalue may do so instead.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import get_blas_funcs

from pacebridge.core.arrays import Bools, Ints, Matrix
from pacebridge.core.errors import FitError
from pacebridge.numerics.glmnet.factor import Factor
from pacebridge.numerics.glmnet.problem import Subset
from pacebridge.numerics.glmnet.products import gather

_GROWTH = 1.3
_LEAST_RIDGE = 3e-4
"""For single precision, where a probe's own sum of squares is 1."""


class Gram:
    """Z·Z' and E, for a growing set of probes. Room for the `expected` number is set aside."""

    def __init__(self, subsets: Sequence[Subset], least_lambda: float, expected: int = 0) -> None:
        problem, self._subsets = subsets[0].problem, subsets
        rough = self._ridge_suffices(least_lambda)
        self._probes: Matrix = problem.rough_probes if rough else problem.probes
        self.precision = precision = self._probes.dtype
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

    def serves(self, lambda_: float) -> bool:
        """Whether its precision is enough at a λ below the one that it was made for."""
        return self.precision == np.float64 or self._ridge_suffices(lambda_) or self._needs_no_ridge

    def _ridge_suffices(self, lambda_: float) -> bool:
        shares = (one.ridge_share(lambda_) * one.least_scale**2 for one in self._subsets)
        return min(shares) >= _LEAST_RIDGE

    @cached_property
    def _needs_no_ridge(self) -> bool:
        """Whether each subset's Z·Π·Z' stays positive definite with the least ridge taken off."""
        if len(self._probes) >= min(subset.size for subset in self._subsets):
            return False
        self.include(np.ones(len(self._probes), bool))
        try:
            for subset in self._subsets:
                varying = self.in_order(np.flatnonzero(subset.scale))
                products = self.square(varying, self.excess(subset, varying))
                Factor(products, -_LEAST_RIDGE * subset.size)
        except FitError:
            return False
        return True

    def include(self, wanted: Bools) -> None:
        new = np.flatnonzero(wanted & (self._slots < 0))
        if not len(new):
            return
        old, count, samples = self._count, self._count + len(new), len(self._order)
        if count > len(self._rows):
            self._grow(int(_GROWTH * count))
        self._slots[new], self._count = np.arange(old, count), count
        probes = gather(self._probes, new, self._order)
        rows, products = self._rows[:count, :samples], self._products
        rows[old:], self._rows[old:count, samples:] = probes, probes @ self._bases
        np.matmul(probes, rows[:old].T, out=products[old:count, :old])
        products[:old, old:count] = products[old:count, :old].T
        products[old:count, old:count] = probes @ probes.T

    def in_order(self, probes: Ints) -> Ints:
        """These probes in the order in which their products are read fastest."""
        return probes[np.argsort(self._slots[probes])]

    def block(self, rows: Ints, columns: Ints) -> Matrix:
        """Part of Z·Z'."""
        return gather(self._products, self._slots[rows], self._slots[columns])

    def square(self, probes: Ints, excess: Matrix) -> Matrix:
        """The upper triangle of these probes' Z·Π·Z', given their rows of E."""
        products = self.block(probes, probes)
        if len(probes):
            syrk = get_blas_funcs("syrk", dtype=products.dtype)
            syrk(-1, excess.T, 1, products.T, trans=1, lower=1, overwrite_c=1)
        return products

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
