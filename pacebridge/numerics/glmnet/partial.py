"""A Cholesky factorisation that stops part of the way, and is updated in place.

Of a matrix G, the rows S are eliminated and the rows U are not:

    L·L' = G_SS + diag ρ̃          B = L⁻¹·G_SU          R = G_UU − B'B

Rows may join U, pass from U to S, and leave either, each for far less than a new factor costs.
"""

import numpy as np
from scipy.linalg import lapack

from pacebridge.core.arrays import Bools, Floats, Ints, Matrix
from pacebridge.numerics.glmnet import triangular
from pacebridge.numerics.glmnet.factor import Factor
from pacebridge.numerics.glmnet.products import gather

_GROWTH = 1.3


class PartialFactor:
    """The rows are numbered S first, then U. Room for the `expected` number is set aside."""

    def __init__(self, precision: np.dtype[np.floating], expected: int) -> None:
        self._expected = expected
        self._room: Matrix = np.empty((0, 0), precision)  # [L', B], in its top left corner
        self._size = 0
        self.reduced: Matrix = np.empty((0, 0), precision)
        """R."""

    def restart(self, matrix: Matrix, ridge: Floats) -> None:
        """With all of a new matrix in S. Its upper triangle is read, and overwritten."""
        self._size, self.reduced = 0, np.empty((0, 0), matrix.dtype)
        if size := len(matrix):
            self._reserve(size)
            self._room[:size, :size], self._size = Factor(matrix, ridge).upper, size

    def extend(self, rows: Matrix) -> None:
        """Add to U the last rows of a larger G. They are overwritten."""
        size, old, count = self._size, len(self.reduced), rows.shape[1]
        border = rows[:, size:]
        if size:
            self._reserve(count)
            # Unlike trsm, this takes the corner of a wider array without copying it.
            trtrs = lapack.strtrs if rows.dtype == np.float32 else lapack.dtrtrs
            coupling = trtrs(self._room[:size].T, rows[:, :size].T, lower=1)[0]
            self._room[:size, size + old : count] = coupling
            border -= coupling.T @ self._room[:size, size:count]
        reduced = np.empty((count - size, count - size), rows.dtype)
        reduced[:old, :old], reduced[:old, old:] = self.reduced, border[:, :old].T
        reduced[old:], self.reduced = border, reduced

    def eliminate(self, chosen: Ints, ridge: Floats, staying: Ints) -> None:
        """Move the chosen places of U to the end of S. Those not staying in U leave."""
        old, size, order = self._size, self._size + len(chosen), np.append(chosen, staying)
        count = old + len(order)
        self._reserve(count)
        self._room[:old, old:count] = gather(self._room, np.arange(old), old + order)
        factor = Factor(gather(self.reduced, chosen, chosen), ridge)
        coupling = gather(self.reduced, staying, chosen)
        factor.forward_rows(coupling)
        self._room[old:size, old:size], self._room[old:size, size:count] = factor.upper, coupling.T
        self._size, self.reduced = size, gather(self.reduced, staying, staying)
        self.reduced -= coupling @ coupling.T

    def drop(self, leaving: Bools) -> None:
        """Take these rows out of S."""
        size, count = self._size, self._size + len(self.reduced)
        kept = np.append(~leaving, np.ones(len(self.reduced), bool))
        places = np.flatnonzero(leaving)
        triangular.rotate_out(self._room, size, kept)
        lost = self._room[places, size:count]
        self.reduced = self.reduced + lost.T @ lost
        triangular.close_up(self._room, size, np.append(places, count), count)
        self._size -= len(lost)

    def forward(self, slope: Floats) -> tuple[Matrix, Matrix]:
        """q = L⁻¹·x, and −B'q."""
        both = np.concatenate([slope, np.zeros(len(self.reduced))], dtype=self._room.dtype)
        triangular.forward(self._room, self._size, both)
        return both[: self._size], both[self._size :]

    def backward(self, half: Matrix, move: Floats) -> Floats:
        """L'⁻¹(q − B·δ)."""
        both = np.concatenate([half, move], dtype=half.dtype)
        triangular.backward(self._room, self._size, both)
        return both[: self._size].astype(np.float64)

    def _reserve(self, count: int) -> None:
        if count > len(self._room):
            capacity = self._expected if count <= self._expected else int(_GROWTH * count)
            old = self._room[: self._size]
            self._room = np.empty((capacity, capacity), old.dtype)
            self._room[: len(old), : old.shape[1]] = old
