"""Products of Z with a few vectors, compiled.

BLAS first copies Z into a layout of its own, which costs as much as the arithmetic for a dozen
vectors. These read Z where it lies, and only once.
"""

import numpy as np

from pacebridge.numerics.glmnet.fours import (
    Matrix,
    Rows,
    compiled,
    dot,
    four_rows,
    four_values,
    four_zeros,
    plus,
)


@compiled
def inner(probes: Matrix, vectors: Matrix) -> Matrix:
    """Z·v for each v."""
    products = np.empty((len(vectors) + 3, len(probes) + 3), probes.dtype)
    for j in range(0, len(probes), 4):
        for k in range(0, len(vectors), 4):
            _multiply(four_rows(probes, j), four_rows(vectors, k), products, k, j)
    return products[: len(vectors), : len(probes)]


@compiled
def combine(probes: Matrix, weights: Matrix) -> Matrix:
    """Z'θ for each θ."""
    padded = _padded(weights)
    scores = np.zeros((len(padded), probes.shape[1]), probes.dtype)
    for j in range(0, len(probes), 4):
        for k in range(0, len(weights), 4):
            _add(four_rows(probes, j), four_rows(scores, k), padded, k, j)
    return scores[: len(weights)]


@compiled
def kernel(probes: Matrix, vectors: Matrix, gains: Matrix) -> Matrix:
    """Z'·diag(d)·Z·v for each v and its gains d."""
    weights, products = _padded(gains), np.empty((4, 4), probes.dtype)
    scores = np.zeros((len(weights), probes.shape[1]), probes.dtype)
    for j in range(0, len(probes), 4):
        for k in range(0, len(vectors), 4):
            _multiply(four_rows(probes, j), four_rows(vectors, k), products, 0, 0)
            for row in range(4):
                for column in range(4):
                    weights[k + row, j + column] *= products[row, column]
            _add(four_rows(probes, j), four_rows(scores, k), weights, k, j)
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
    of_a = of_b = of_c = of_d = four_zeros(p)
    for i in range(len(p)):
        z = p[i], q[i], r[i], s[i]
        of_a, of_b = plus(of_a, a[i], z), plus(of_b, b[i], z)
        of_c, of_d = plus(of_c, c[i], z), plus(of_d, d[i], z)
    for row, sums in enumerate((of_a, of_b, of_c, of_d)):
        for column in range(4):
            products[k + row, j + column] = sums[column]


@compiled
def _add(probes: Rows, scores: Rows, weights: Matrix, k: int, j: int) -> None:
    """Add the probes to the scores, with the sixteen weights from row k and column j on."""
    (p, q, r, s), (a, b, c, d) = probes, scores
    of_a, of_b = four_values(weights[k], j), four_values(weights[k + 1], j)
    of_c, of_d = four_values(weights[k + 2], j), four_values(weights[k + 3], j)
    for i in range(len(p)):
        z = p[i], q[i], r[i], s[i]
        a[i] += dot(of_a, z)
        b[i] += dot(of_b, z)
        c[i] += dot(of_c, z)
        d[i] += dot(of_d, z)
