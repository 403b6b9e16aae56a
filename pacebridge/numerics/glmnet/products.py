"""Products with Z that BLAS does slowly, compiled. Each kind stays only if it gains a tenth.

BLAS first copies Z into a layout of its own, which costs as much as the arithmetic for a dozen
vectors. These read Z where it lies, four rows at once, so that a load serves four sums.
"""

from typing import Any

import numpy as np

from pacebridge.core.arrays import Floats, Ints, Matrix
from pacebridge.core.jit import jit

Rows = tuple[Matrix, Matrix, Matrix, Matrix]
Four = tuple[float, float, float, float]

compiled = jit(fastmath={"reassoc", "contract"})
_STRETCH = 64
"""Rows that stay in the processor's cache while each subset takes its share of them."""


@compiled
def inner(probes: Matrix, vectors: Matrix) -> Matrix:
    """Z·v for each v."""
    products = np.empty((len(vectors) + 3, len(probes) + 3), probes.dtype)
    for j in range(0, len(probes), 4):
        for k in range(0, len(vectors), 4):
            _multiply(_four_rows(probes, j), _four_rows(vectors, k), products, k, j)
    return products[: len(vectors), : len(probes)]


@compiled
def combine(probes: Matrix, weights: Matrix) -> Matrix:
    """Z'θ for each θ."""
    padded = _padded(weights)
    scores = np.zeros((len(padded), probes.shape[1]), probes.dtype)
    for j in range(0, len(probes), 4):
        for k in range(0, len(weights), 4):
            _add(_four_rows(probes, j), _four_rows(scores, k), padded, k, j)
    return scores[: len(weights)]


@compiled
def kernel(probes: Matrix, vectors: Matrix, gains: Matrix) -> Matrix:
    """Z'·diag(d)·Z·v for each v and its gains d."""
    weights, products = _padded(gains), np.empty((4, 4), probes.dtype)
    scores = np.zeros((len(weights), probes.shape[1]), probes.dtype)
    for j in range(0, len(probes), 4):
        for k in range(0, len(vectors), 4):
            _multiply(_four_rows(probes, j), _four_rows(vectors, k), products, 0, 0)
            for row in range(4):
                for column in range(4):
                    weights[k + row, j + column] *= products[row, column]
            _add(_four_rows(probes, j), _four_rows(scores, k), weights, k, j)
    return scores[: len(vectors)]


@compiled
def _padded(weights: Matrix) -> Matrix:
    """With zeros for the rows that stand in beyond the last."""
    padded = np.zeros((len(weights) + 3, weights.shape[1] + 3), weights.dtype)
    for k in range(len(weights)):  # numba takes seconds to compile an assignment to a slice
        for j in range(weights.shape[1]):
            padded[k, j] = weights[k, j]
    return padded


@compiled
def _multiply(probes: Rows, vectors: Rows, products: Matrix, k: int, j: int) -> None:
    """Write the sixteen inner products, from row k and column j on."""
    (p, q, r, s), (a, b, c, d) = probes, vectors
    of_a = of_b = of_c = of_d = _four_zeros(p)
    for i in range(len(p)):
        z = p[i], q[i], r[i], s[i]
        of_a, of_b = _plus(of_a, a[i], z), _plus(of_b, b[i], z)
        of_c, of_d = _plus(of_c, c[i], z), _plus(of_d, d[i], z)
    for row, sums in enumerate((of_a, of_b, of_c, of_d)):
        for column in range(4):
            products[k + row, j + column] = sums[column]


@compiled
def _add(probes: Rows, scores: Rows, weights: Matrix, k: int, j: int) -> None:
    """Add the probes to the scores, with the sixteen weights from row k and column j on."""
    (p, q, r, s), (a, b, c, d) = probes, scores
    of_a, of_b = _four_values(weights[k], j), _four_values(weights[k + 1], j)
    of_c, of_d = _four_values(weights[k + 2], j), _four_values(weights[k + 3], j)
    for i in range(len(p)):
        z = p[i], q[i], r[i], s[i]
        a[i] += _dot(of_a, z)
        b[i] += _dot(of_b, z)
        c[i] += _dot(of_c, z)
        d[i] += _dot(of_d, z)


@compiled
def inner_at(probes: Matrix, vectors: Matrix, chosen: Ints, ends: Ints) -> Floats:
    """Z·v at each v's own probes. These ascend in `chosen`, and the next v's follow its end."""
    products = np.empty(len(chosen))
    for k, first, count in _in_fours(chosen, ends):
        p, q, r, s = _chosen_rows(probes, chosen[first : first + count])
        vector, sums = vectors[k], _four_zeros(probes)
        for i in range(len(vector)):
            sums = _plus(sums, vector[i], (p[i], q[i], r[i], s[i]))
        for place in range(count):
            products[first + place] = sums[place]
    return products


@compiled
def combine_at(probes: Matrix, weights: Floats, chosen: Ints, ends: Ints) -> Matrix:
    """Z'θ for each θ, given at its own probes as for `inner_at`."""
    scores, some = np.zeros((len(ends), probes.shape[1]), probes.dtype), np.empty(4, probes.dtype)
    for k, first, count in _in_fours(chosen, ends):
        p, q, r, s = _chosen_rows(probes, chosen[first : first + count])
        for place in range(4):
            some[place] = weights[first + place] if place < count else 0
        score, four = scores[k], _four_values(some, 0)
        for i in range(len(score)):
            score[i] += _dot(four, (p[i], q[i], r[i], s[i]))
    return scores


@compiled
def _in_fours(chosen: Ints, ends: Ints) -> list[tuple[int, int, int]]:
    """A vector, and the first and the count of up to four of its probes, until all have come."""
    fours, reached, limit = [], np.zeros_like(ends), 0
    for k in range(1, len(ends)):
        reached[k] = ends[k - 1]
    left = len(chosen)
    while left:
        limit += _STRETCH
        for k in range(len(ends)):
            while reached[k] < ends[k] and chosen[reached[k]] < limit:
                count = min(4, ends[k] - reached[k])
                fours.append((k, reached[k], count))
                reached[k] += count
                left -= count
    return fours


@jit(fastmath={"contract"})
def moments(probes: Floats, samples: Ints, ends: Ints) -> Floats:
    """The sums, and the sums of squares, of each probe over several sets of samples."""
    found = np.empty((2, len(ends), len(probes) + 3))
    for j in range(0, len(probes), 4):
        p, q, r, s = _four_rows(probes, j)
        for k in range(len(ends)):
            sums = squares = (0.0, 0.0, 0.0, 0.0)
            for sample in samples[ends[k - 1] if k else 0 : ends[k]]:
                i = np.uintp(sample)
                a, b, c, d = p[i], q[i], r[i], s[i]
                sums = _plus(sums, 1.0, (a, b, c, d))
                squares = _plus(squares, 1.0, (a * a, b * b, c * c, d * d))
            for place in range(4):
                found[0, k, j + place], found[1, k, j + place] = sums[place], squares[place]
    return found[:, :, : len(probes)]


@compiled
def gather(matrix: Matrix, rows: Ints, columns: Ints) -> Matrix:
    """`matrix[np.ix_(rows, columns)]`, several times faster."""
    part = np.empty((len(rows), len(columns)), matrix.dtype)
    for i in range(len(rows)):
        source = matrix[rows[i]]
        for j in range(len(columns)):
            part[i, j] = source[np.uintp(columns[j])]
    return part


@compiled
def _four_rows(matrix: Matrix, first: int) -> Rows:
    """The last row stands in for any beyond it."""
    last = len(matrix) - 1
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    return matrix[first], matrix[second], matrix[third], matrix[fourth]


@compiled
def _chosen_rows(matrix: Matrix, rows: Ints) -> Rows:
    """The last row stands in for any that are short of four."""
    second, third = rows[min(1, len(rows) - 1)], rows[min(2, len(rows) - 1)]
    return matrix[rows[0]], matrix[second], matrix[third], matrix[rows[-1]]


@compiled
def _four_values(row: Matrix, first: int) -> Four:
    return row[first], row[first + 1], row[first + 2], row[first + 3]


@compiled
def _four_zeros(like: Matrix) -> Four:
    """Sums that start from these keep the array's precision."""
    zero: Any = like.dtype.type(0)
    return zero, zero, zero, zero


@compiled
def _plus(sums: Four, x: float, z: Four) -> Four:
    return sums[0] + x * z[0], sums[1] + x * z[1], sums[2] + x * z[2], sums[3] + x * z[3]


@compiled
def _dot(w: Four, z: Four) -> float:
    return w[0] * z[0] + w[1] * z[1] + w[2] * z[2] + w[3] * z[3]
