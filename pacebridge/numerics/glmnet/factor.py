"""A Cholesky factor L, in the precision of its matrix. Vectors come and go in double precision."""

import numpy as np
from scipy.linalg import get_blas_funcs, lapack

from pacebridge.core.arrays import Floats, Matrix
from pacebridge.core.errors import FitError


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

    @property
    def upper(self) -> Matrix:
        """L'. What lies below the diagonal means nothing."""
        return np.asarray(self._lower.T)

    def inverse(self) -> Matrix:
        """(L·L')⁻¹, in L's place."""
        potri = lapack.spotri if self._lower.dtype == np.float32 else lapack.dpotri
        inverse: Matrix = potri(self._lower, lower=1, overwrite_c=1)[0].T
        for row in range(len(inverse)):
            inverse[row, :row] = inverse[:row, row]
        return inverse


def times(matrix: Matrix, vector: Floats) -> Floats:
    """The product in the matrix's precision: numpy would convert the matrix instead."""
    return np.asarray(matrix @ vector.astype(matrix.dtype), np.float64)
