"""Loops over T = [L', B], the top left corner of a larger array, compiled.

T has `size` rows, and what lies below its diagonal means nothing. The solves take L' and B in one
pass, four rows at once.
"""

import numpy as np

from pacebridge.core.arrays import Bools, Ints, Matrix
from pacebridge.core.jit import jit

compiled = jit(fastmath={"reassoc", "contract"}, error_model="numpy")


@compiled
def forward(upper: Matrix, size: int, vector: Matrix) -> None:
    """[x, y] becomes [q, y − B'q], with q = L⁻¹·x."""
    solved = np.empty(4, upper.dtype)
    for first in range(0, size, 4):
        end, solved[:] = min(first + 4, size), 0
        for j in range(first, end):
            for i in range(first, j):
                vector[j] -= vector[i] * upper[i, j]
            solved[j - first] = vector[j] = vector[j] / upper[j, j]
        (p, q, r, s), tail = _tails(upper, first, end, len(vector)), vector[end:]
        a, b, c, d = solved[0], solved[1], solved[2], solved[3]
        for i in range(len(tail)):
            tail[i] -= a * p[i] + b * q[i] + c * r[i] + d * s[i]


@compiled
def backward(upper: Matrix, size: int, vector: Matrix) -> None:
    """[q, δ] becomes [L'⁻¹(q − B·δ), δ]."""
    for end in range(size, 0, -4):
        first, tail = max(end - 4, 0), vector[end:]
        p, q, r, s = _tails(upper, first, end, len(vector))
        a = b = c = d = upper.dtype.type(0)
        for i in range(len(tail)):
            x = tail[i]
            a, b, c, d = a + p[i] * x, b + q[i] * x, c + r[i] * x, d + s[i] * x
        for j in range(end - 1, first - 1, -1):
            vector[j] -= (a, b, c, d)[j - first]
            for i in range(j + 1, end):
                vector[j] -= upper[j, i] * vector[i]
            vector[j] /= upper[j, j]


@compiled
def rotate_out(upper: Matrix, size: int, kept: Bools) -> None:
    """Givens rotations pass each row that is not kept on to the kept rows below it.

    They leave T'T as it was in the kept columns. What remains of such a row is in B.
    """
    leaving = np.flatnonzero(~kept)
    for j in range(leaving[0], size):
        for row in leaving:
            if row < j and kept[j]:
                own, other = upper[j, j : len(kept)], upper[row, j : len(kept)]
                length = np.hypot(own[0], other[0])
                c, s = own[0] / length, other[0] / length
                for i in range(len(own)):
                    own[i], other[i] = c * own[i] + s * other[i], c * other[i] - s * own[i]


@compiled
def close_up(upper: Matrix, size: int, leaving: Ints, width: int) -> None:
    """Move the other rows and columns together. `leaving` ascends, and ends with `width`."""
    line, gone = np.empty(width, upper.dtype), 0
    for j in range(size):
        if j == leaving[gone]:
            gone += 1
            continue
        first = j if gone else leaving[0] + 1  # until a row has gone, their starts stay put
        for shift in range(max(gone, 1), len(leaving)):
            # By way of a copy, as a loop between overlapping stretches is not vectorised.
            source, target = upper[j, first : leaving[shift]], upper[j - gone, first - shift :]
            for i in range(len(source)):
                line[i] = source[i]
            for i in range(len(source)):
                target[i] = line[i]
            first = leaving[shift] + 1


@compiled
def _tails(
    upper: Matrix, first: int, end: int, width: int
) -> tuple[Matrix, Matrix, Matrix, Matrix]:
    """Four rows, from column `end` on. The last before `end` stands in for any beyond it."""
    second, third, part = min(first + 1, end - 1), min(first + 2, end - 1), slice(end, width)
    return upper[first][part], upper[second][part], upper[third][part], upper[end - 1][part]
