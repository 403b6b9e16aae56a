"""The weighted sums of all the clocks that do not normalise, as one sparse product.

    sums = W·X + Q·X² + F·M + a

X  the betas, with 0 where one is missing      W, Q  a row of weights for each clock
M  1 where a beta is missing                   F     each term's value at its fill value
a  the same for the absent probes, added up

F and a have a row for each clock and way to impute. A row is added up in its clock's own order of
probes, so no bit depends on the order of the matrix.

A clock that takes a mean, with intercept b, leaves out k of its n probes. Their fill values add
nothing to b + sums, which is then multiplied by n / (n − k).
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from pacebridge.clocks.clock_coverage import Requirements
from pacebridge.clocks.imputation import LEFT_OUT, Fills
from pacebridge.clocks.missing_cells import MissingCells
from pacebridge.clocks.published import Impute
from pacebridge.core.arrays import Floats, Ints

_Row = tuple[Ints, Floats]


class LinearSums:
    def __init__(self, clocks: Sequence[tuple[Requirements, dict[Impute, Fills]]]) -> None:
        used = np.bincount(np.concatenate([required.panel.rows for required, _ in clocks])) > 0
        self._rows, column_of = np.flatnonzero(used), used.cumsum() - 1
        linear: list[_Row] = []
        squared: list[_Row] = []
        filled: list[_Row] = []
        left_out: list[_Row] = []
        absent = []
        for required, fills in clocks:
            places = required.scoring
            present = places < required.panel.present
            columns = column_of[required.panel.rows[places[present]]]
            w, q = required.weights[places], required.squared[places]
            linear.append((columns, w[present]))
            squared.append((columns[q[present] != 0], q[present & (q != 0)]))
            for way in fills.values():
                terms = (w + q * way.values[places]) * way.values[places]
                out = way.sources[places] == LEFT_OUT
                filled.append((columns, terms[present]))
                left_out.append((columns[out[present]], np.ones((out & present).sum())))
                absent.append((terms[~present].sum(), out[~present].sum()))
        self._squared = np.unique(np.concatenate([columns for columns, _ in squared]))
        self._w, self._q = self._matrix(linear), self._matrix(squared)[:, self._squared]
        self._f, self._left_out = self._matrix(filled), self._matrix(left_out)
        self._absent, self._absent_out = np.reshape(np.transpose(absent), (2, len(clocks), -1, 1))
        sizes = [(len(one.scoring), one.clock.intercept) for one, _ in clocks]
        self._n, self._b = np.reshape(np.transpose(sizes), (2, -1, 1, 1))

    def _matrix(self, rows: list[_Row]) -> "csr_array[np.float64]":
        columns, values = (np.concatenate(parts) for parts in zip(*rows, strict=True))
        starts = np.cumsum([0, *(len(row[0]) for row in rows)])
        return csr_array((values, columns, starts), shape=(len(rows), len(self._rows)))

    def __call__(self, taken: Floats) -> Floats:
        """By clock, way to impute and sample."""
        x = np.ascontiguousarray(taken[self._rows])
        missing = MissingCells(x)
        shape = (*self._absent.shape[:2], x.shape[1])
        filled, k = self._absent, np.broadcast_to(self._absent_out, shape)
        if len(missing.rows):
            x[missing.rows, missing.columns] = 0
            m = csr_array((np.ones(len(missing.rows)), missing.columns, missing.starts), x.shape)
            filled = filled + csr_array(self._f @ m).toarray().reshape(shape)
            k = k + csr_array(self._left_out @ m).toarray().reshape(shape)
        observed = np.asarray(self._w @ x)
        if self._q.nnz:
            observed += np.asarray(self._q @ x[self._squared] ** 2)
        sums = observed[:, None] + filled
        means = (self._b + sums) * self._n / np.maximum(self._n - k, 1) - self._b
        return np.asarray(np.where(k > 0, means, sums))
