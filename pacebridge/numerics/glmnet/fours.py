"""What the compiled products share. They take four rows at once, so a load serves four sums."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Matrix = NDArray[np.floating[Any]]
"""In single or double precision."""
Rows = tuple[Matrix, Matrix, Matrix, Matrix]
Four = tuple[float, float, float, float]

compiled = njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})


@compiled
def four_rows(matrix: Matrix, first: int) -> Rows:
    """The last row stands in for any beyond it."""
    last = len(matrix) - 1
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    return matrix[first], matrix[second], matrix[third], matrix[fourth]


@compiled
def four_values(row: Matrix, first: int) -> Four:
    return row[first], row[first + 1], row[first + 2], row[first + 3]


@compiled
def four_zeros(like: Matrix) -> Four:
    """Sums that start from these keep the array's precision."""
    zero: Any = like.dtype.type(0)
    return zero, zero, zero, zero


@compiled
def plus(sums: Four, x: float, z: Four) -> Four:
    return sums[0] + x * z[0], sums[1] + x * z[1], sums[2] + x * z[2], sums[3] + x * z[3]


@compiled
def dot(w: Four, z: Four) -> float:
    return w[0] * z[0] + w[1] * z[1] + w[2] * z[2] + w[3] * z[3]
