"""Algebra on many small matrices at once. The matrix axes come first.

numpy's own stacked routines call LAPACK once for each matrix, which is far slower at 2×2.
"""

from functools import cache

import numpy as np

from pacebridge.core.arrays import Floats

_SMALL = 7  # rows; from here on LAPACK is the faster


def product(left: Floats, right: Floats) -> Floats:
    if len(left) > _SMALL:
        return np.moveaxis(_stacked(left) @ _stacked(right), (-2, -1), (0, 1))
    return np.asarray(np.einsum("ij...,jk...->ik...", left, right))


def crossproduct(left: Floats, right: Floats) -> Floats:
    return product(left.swapaxes(0, 1), right)


def apply(matrix: Floats, vector: Floats) -> Floats:
    return np.asarray(np.einsum("ij...,j...->i...", matrix, vector))


def dot(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("i...,i...->...", left, right))


def sandwich(bread: Floats, filling: Floats) -> Floats:
    """B·F·B', for one matrix B and many F."""
    flat = np.kron(bread, bread) @ filling.reshape(bread.size, -1)
    return np.asarray(flat.reshape(filling.shape))


def identity_like(matrices: Floats) -> Floats:
    size = len(matrices)
    return np.eye(size).reshape(size, size, *[1] * (matrices.ndim - 2))


def total(matrices: Floats) -> Floats:
    return np.asarray(matrices.reshape(*matrices.shape[:2], -1).sum(axis=2))


def invert(matrices: Floats) -> tuple[Floats, Floats]:
    """The inverses and log-determinants of positive definite matrices, by sweeping each pivot."""
    if len(matrices) > _SMALL:
        stacked = _stacked(matrices)
        inverses = np.moveaxis(np.linalg.inv(stacked), (-2, -1), (0, 1))
        return np.asarray(inverses, float), np.linalg.slogdet(stacked).logabsdet
    swept = matrices.copy()
    determinant = np.ones(matrices.shape[2:])
    for pivot in range(len(swept)):
        column, diagonal = swept[:, pivot].copy(), swept[pivot, pivot].copy()
        determinant *= diagonal
        scaled = column / diagonal
        swept -= column[:, None] * scaled
        swept[:, pivot] = swept[pivot] = scaled
        swept[pivot, pivot] = -1 / diagonal
    return -swept, np.log(determinant)


@cache
def symmetric_basis(size: int) -> Floats:
    """∂G/∂g for each entry g of a symmetric matrix's lower triangle."""
    rows, columns = np.tril_indices(size)
    basis = np.zeros((len(rows), size, size))
    basis[range(len(rows)), rows, columns] = basis[range(len(rows)), columns, rows] = 1
    return basis


def _stacked(matrices: Floats) -> Floats:
    return np.ascontiguousarray(np.moveaxis(matrices, (0, 1), (-2, -1)))
