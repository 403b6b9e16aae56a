"""Products of Z with a few vectors, compiled.

BLAS first copies Z into a layout of its own, which costs as much as the arithmetic for a dozen
vectors. These read Z where it lies, and only once. The dense two work on four rows and four vectors
at a time, so that every value that is loaded serves four sums.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pacebridge.core.arrays import Bools, Floats, Ints

Matrix = NDArray[np.floating[Any]]
"""In single or double precision."""
Four = tuple[float, float, float, float]

_compiled = njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})


@_compiled
def _four_rows(matrix: Matrix, first: int) -> tuple[Matrix, ...]:
    """The last row stands in for any beyond it."""
    last = len(matrix) - 1
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    return matrix[first], matrix[second], matrix[third], matrix[fourth]


@_compiled
def _plus(sums: Four, x: float, z: Four) -> Four:
    return sums[0] + x * z[0], sums[1] + x * z[1], sums[2] + x * z[2], sums[3] + x * z[3]


@_compiled
def _dot(w: Four, z: Four) -> float:
    return w[0] * z[0] + w[1] * z[1] + w[2] * z[2] + w[3] * z[3]


@_compiled
def _four_values(row: Matrix, first: int) -> Four:
    return row[first], row[first + 1], row[first + 2], row[first + 3]


@_compiled
def inner(probes: Matrix, vectors: Matrix) -> Floats:
    """Z·v for each v."""
    products = np.empty((len(vectors) + 3, len(probes) + 3))
    zero: Any = probes.dtype.type(0)  # so that the sums keep the precision of Z
    for j in range(0, len(probes), 4):
        p, q, r, s = _four_rows(probes, j)
        for k in range(0, len(vectors), 4):
            a, b, c, d = _four_rows(vectors, k)
            of_a = of_b = of_c = of_d = (zero, zero, zero, zero)
            for i in range(len(p)):
                z = p[i], q[i], r[i], s[i]
                of_a, of_b = _plus(of_a, a[i], z), _plus(of_b, b[i], z)
                of_c, of_d = _plus(of_c, c[i], z), _plus(of_d, d[i], z)
            for row, sums in enumerate((of_a, of_b, of_c, of_d)):
                for column in range(4):
                    products[k + row, j + column] = sums[column]
    return products[: len(vectors), : len(probes)]


@_compiled
def combine(probes: Matrix, weights: Matrix) -> Matrix:
    """Z'θ for each θ."""
    padded = np.zeros((len(weights) + 3, len(probes) + 3), probes.dtype)
    padded[: len(weights), : len(probes)] = weights
    scores = np.zeros((len(padded), probes.shape[1]), probes.dtype)
    for j in range(0, len(probes), 4):
        p, q, r, s = _four_rows(probes, j)
        for k in range(0, len(weights), 4):
            a, b, c, d = _four_rows(scores, k)
            of_a, of_b = _four_values(padded[k], j), _four_values(padded[k + 1], j)
            of_c, of_d = _four_values(padded[k + 2], j), _four_values(padded[k + 3], j)
            for i in range(len(p)):
                z = p[i], q[i], r[i], s[i]
                a[i] += _dot(of_a, z)
                b[i] += _dot(of_b, z)
                c[i] += _dot(of_c, z)
                d[i] += _dot(of_d, z)
    return scores[: len(weights)]


@_compiled
def sparse_inner(probes: Floats, vectors: Floats, wanted: Bools) -> Floats:
    """Z·v for each v, at its wanted probes. The rest are zero."""
    products = np.zeros(wanted.shape)
    for j in range(len(probes)):
        for k in range(len(vectors)):
            if wanted[k, j]:
                total = 0.0
                for i in range(probes.shape[1]):
                    total += probes[j, i] * vectors[k, i]
                products[k, j] = total
    return products


@_compiled
def sparse_combine(probes: Floats, weights: Floats) -> Floats:
    """Z'θ for each θ, most of which is zero."""
    scores = np.zeros((len(weights), probes.shape[1]))
    for j in range(len(probes)):
        for k in range(len(weights)):
            weight = weights[k, j]
            if weight != 0:
                for i in range(probes.shape[1]):
                    scores[k, i] += weight * probes[j, i]
    return scores


@_compiled
def gather(matrix: Matrix, rows: Ints, columns: Ints) -> Matrix:
    """`matrix[np.ix_(rows, columns)]`, several times faster."""
    part = np.empty((len(rows), len(columns)), matrix.dtype)
    for i in range(len(rows)):
        source = matrix[rows[i]]
        for j in range(len(columns)):
            part[i, j] = source[np.uintp(columns[j])]  # unsigned, to skip the test for a negative
    return part
