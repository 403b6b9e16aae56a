"""A Cholesky factor L, in the precision of its matrix. Vectors come and go in double precision."""

import numpy as np
from scipy.linalg import get_blas_funcs, lapack

from pacebridge.core.arrays import Bools, Floats, Matrix
from pacebridge.core.errors import FitError
from pacebridge.core.jit import jit
from pacebridge.numerics.glmnet.products import gather


class Factor:
    def __init__(self, matrix: Matrix, ridge: Floats | float) -> None:
        """L·L' = matrix + diag ridge. The matrix's upper triangle is read, and overwritten."""
        np.einsum("ii->i", matrix)[:] += ridge
        potrf = lapack.spotrf if matrix.dtype == np.float32 else lapack.dpotrf
        self._lower, failed = potrf(matrix.T, lower=1, overwrite_a=1, clean=0)
        if failed:
            raise FitError(
                "The selected probes are collinear. Use a larger lambda or a smaller alpha."
            )
        self._trsv, self._trsm = get_blas_funcs(("trsv", "trsm"), dtype=matrix.dtype)

    def forward(self, vector: Floats) -> Floats:
        """L⁻¹·x."""
        return np.asarray(self._trsv(self._lower, vector, lower=1), np.float64)

    def backward(self, vector: Floats) -> Floats:
        """L'⁻¹·x."""
        return np.asarray(self._trsv(self._lower, vector, lower=1, trans=1), np.float64)

    def forward_rows(self, rows: Matrix) -> None:
        """L⁻¹·x for each row, in place."""
        self._trsm(1, self._lower, rows.T, lower=1, overwrite_b=1)

    def drop(self, kept: Bools, border: Matrix) -> tuple[Matrix, Matrix]:
        """Become the factor of the matrix's kept rows and columns.

        `border` holds rows C·L'⁻¹. Returns B, the same rows for the new factor, and X, such that
        border·border' = B·B' + X·X'.
        """
        upper, staying = self._lower.T, np.flatnonzero(kept)
        self._lower = gather(upper, staying, staying).T
        rows = gather(border, np.arange(len(border)), staying)
        tails = np.ascontiguousarray(border[:, ~kept].T)
        for place, tail in zip(np.flatnonzero(~kept), tails, strict=True):
            first = int(np.searchsorted(staying, place))
            _rotate_in(self._lower.T, rows, first, upper[place, staying], tail)
        return rows, tails.T

    def inverse(self) -> Matrix:
        """(L·L')⁻¹, in L's place."""
        potri = lapack.spotri if self._lower.dtype == np.float32 else lapack.dpotri
        inverse: Matrix = potri(self._lower, lower=1, overwrite_c=1)[0].T
        for row in range(len(inverse)):
            inverse[row, :row] = inverse[:row, row]
        return inverse


@jit(fastmath={"reassoc", "contract"})
def _rotate_in(upper: Matrix, border: Matrix, first: int, column: Matrix, tail: Matrix) -> None:
    """Givens rotations of [L; B] with a dropped column, until only that column's tail is left.

    They keep the product of the whole with its transpose. The column starts at row `first`.
    """
    cosines, sines = np.empty_like(column), np.empty_like(column)
    for j in range(first, len(column)):
        length = np.hypot(upper[j, j], column[j])
        cosines[j], sines[j] = upper[j, j] / length, column[j] / length
        c, s, own, other = cosines[j], sines[j], upper[j, j:], column[j:]
        for i in range(len(own)):
            own[i], other[i] = c * own[i] + s * other[i], c * other[i] - s * own[i]
    for i in range(len(border)):
        row, x = border[i], tail[i]
        for j in range(first, len(column)):
            row[j], x = cosines[j] * row[j] + sines[j] * x, cosines[j] * x - sines[j] * row[j]
        tail[i] = x


def times(matrix: Matrix, vector: Floats) -> Floats:
    """The product in the matrix's precision: numpy would convert the matrix instead."""
    return np.asarray(matrix @ vector.astype(matrix.dtype), np.float64)
