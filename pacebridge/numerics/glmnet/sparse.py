"""Sums over a few of Z's rows or columns, which differ from subset to subset. Compiled."""

import numpy as np

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.numerics.glmnet.fours import Matrix, compiled, dot, four_rows, four_zeros, plus

_STRETCH = 128
"""Rows that stay in the processor's cache while each subset takes its share of them."""


@compiled
def inner(probes: Matrix, vectors: Floats, wanted: Bools) -> Floats:
    """Z·v for each v, at its wanted probes. The rest are zero."""
    products, cast = np.zeros((len(vectors), len(probes) + 1)), vectors.astype(probes.dtype)
    for k, chosen in _in_fours(wanted):
        p, q, r, s = probes[chosen[0]], probes[chosen[1]], probes[chosen[2]], probes[chosen[3]]
        vector, sums = cast[k], four_zeros(probes)
        for i in range(len(vector)):
            sums = plus(sums, vector[i], (p[i], q[i], r[i], s[i]))
        for place in range(4):
            products[k, chosen[place]] = sums[place]
    return products[:, :-1]  # the last column took the gaps


@compiled
def combine(probes: Matrix, weights: Floats) -> Floats:
    """Z'θ for each θ, most of which is zero."""
    scores = np.zeros((len(weights), probes.shape[1]), probes.dtype)
    w = np.empty(4, probes.dtype)
    for k, chosen in _in_fours(weights != 0):
        p, q, r, s = probes[chosen[0]], probes[chosen[1]], probes[chosen[2]], probes[chosen[3]]
        for place in range(4):
            w[place] = weights[k, chosen[place]] if chosen[place] >= 0 else 0
        score, four = scores[k], (w[0], w[1], w[2], w[3])
        for i in range(len(score)):
            score[i] += dot(four, (p[i], q[i], r[i], s[i]))
    return scores.astype(np.float64)


@compiled
def _in_fours(wanted: Bools) -> list[tuple[int, tuple[int, int, int, int]]]:
    """A subset and four of its wanted probes, until all have come. A gap among the four is −1."""
    fours, found = [], np.empty(_STRETCH + 4, np.intp)
    for first in range(0, wanted.shape[1], _STRETCH):
        for k in range(len(wanted)):
            count, stretch = 0, wanted[k, first : first + _STRETCH]
            for j in range(len(stretch)):
                found[count] = first + j
                count += stretch[j]
            found[count : count + 3] = -1
            for i in range(0, count, 4):
                fours.append((k, (found[i], found[i + 1], found[i + 2], found[i + 3])))
    return fours


@compiled
def moments(probes: Floats, samples: Ints, bounds: Ints) -> tuple[Floats, Floats]:
    """Each probe's Σz and Σz² over each run of `samples`, from one of the `bounds` to the next."""
    sums, squares = np.empty((2, len(bounds) - 1, len(probes) + 3))
    for j in range(0, len(probes), 4):
        p, q, r, s = four_rows(probes, j)
        for k in range(len(sums)):
            first = second = four_zeros(probes)
            for sample in samples[bounds[k] : bounds[k + 1]]:
                i = np.uintp(sample)  # unsigned, to skip the test for a negative
                z = p[i], q[i], r[i], s[i]
                first = plus(first, 1.0, z)
                second = plus(second, 1.0, (z[0] * z[0], z[1] * z[1], z[2] * z[2], z[3] * z[3]))
            for place in range(4):
                sums[k, j + place], squares[k, j + place] = first[place], second[place]
    return sums[:, : len(probes)], squares[:, : len(probes)]


@compiled
def gather(matrix: Matrix, rows: Ints, columns: Ints) -> Matrix:
    """`matrix[np.ix_(rows, columns)]`, several times faster."""
    part = np.empty((len(rows), len(columns)), matrix.dtype)
    for i in range(len(rows)):
        source = matrix[rows[i]]
        for j in range(len(columns)):
            part[i, j] = source[np.uintp(columns[j])]
    return part
