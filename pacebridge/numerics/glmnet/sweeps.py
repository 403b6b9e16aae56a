"""Coordinate descent: each weight in turn moves to its own optimum, the others held still.

    θ ← soft(g + d·θ, t)/(d + ρ),        soft(u, t) = sign(u)·max(|u| − t, 0)

g is the gradient of the squared error, and d its curvature in that weight. Both work in place.
"""

import numpy as np

from pacebridge.core.arrays import Floats, Ints, Matrix
from pacebridge.core.jit import jit


@jit(fastmath={"reassoc", "contract"})
def sweep_columns(
    columns: Floats,
    order: Ints,
    threshold: Floats,
    ridge: Floats,
    weights: Floats,
    residual: Floats,
) -> float:
    """One sweep over columns of length 1 (stored as rows). Returns the largest squared step."""
    largest = 0.0
    for j in order:
        pull = weights[j]
        for i in range(len(residual)):
            pull += columns[j, i] * residual[i]
        new = np.sign(pull) * max(abs(pull) - threshold[j], 0.0) / (1 + ridge[j])
        step = new - weights[j]
        if step != 0:
            weights[j] = new
            for i in range(len(residual)):
                residual[i] -= step * columns[j, i]
            largest = max(largest, step * step)
    return largest


@jit(fastmath={"contract"})
def sweep_gram(
    gram: Matrix,
    curvature: Floats,
    threshold: Floats,
    ridge: Floats,
    weights: Floats,
    gradient: Floats,
) -> int:
    """One sweep over a Gram matrix. Returns how many weights changed sign, left 0 or reached it."""
    changes = 0
    for j in range(len(weights)):
        pull = gradient[j] + curvature[j] * weights[j]
        new = np.sign(pull) * max(abs(pull) - threshold[j], 0.0) / (curvature[j] + ridge[j])
        step = new - weights[j]
        if step != 0:
            changes += np.sign(new) != np.sign(weights[j])
            weights[j] = new
            for i in range(len(weights)):
                gradient[i] -= step * gram[j, i]
    return changes
