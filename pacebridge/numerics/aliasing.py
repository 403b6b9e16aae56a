"""Which columns of a matrix are combinations of those before them, as R's `qr` decides it."""

import numpy as np

from pacebridge.core.arrays import Bools, Floats

ALIASING = 1e-7  # lm's tolerance
_CACHED_ROWS = 4096
_LEAST_EIGENVALUE = 1e-4  # of XᵀX on a unit diagonal: rounding then costs under 1e-11


def triangular(*matrices: Floats) -> Floats:
    """The R of a QR decomposition of the matrices side by side: their lengths and angles.

    It takes a block of rows at a time, which stays in the cache and needs no copy of the whole.
    """
    columns = [one.T if one.ndim == 2 else one[None] for one in matrices]
    if len(matrices[0]) > _CACHED_ROWS and (quick := _by_cholesky(columns)) is not None:
        return quick
    step = max(_CACHED_ROWS, 16 * sum(map(len, columns)))
    triangles = [
        np.linalg.qr(np.vstack([one[:, start : start + step] for one in columns]).T, "r")
        for start in range(0, max(len(matrices[0]), 1), step)
    ]
    return np.asarray(
        triangles[0] if len(triangles) == 1 else np.linalg.qr(np.vstack(triangles), "r")
    )


def _by_cholesky(columns: list[Floats]) -> Floats | None:
    """From XᵀX, which is several times quicker but squares the condition number."""
    gram = np.block([[left @ right.T for right in columns] for left in columns])
    length = np.sqrt(np.diag(gram))
    if not (length.size and length.all() and np.isfinite(length).all()):
        return None
    unit = gram / np.outer(length, length)
    if np.linalg.eigvalsh(unit)[0] < _LEAST_EIGENVALUE:
        return None
    return np.asarray(np.linalg.cholesky(unit).T * length)


def independent_columns(matrix: Floats, tolerance: float = ALIASING) -> Bools:
    """From left to right, the columns that those kept so far do not explain."""
    return independent_in(triangular(matrix), tolerance)


def independent_in(triangle: Floats, tolerance: float = ALIASING) -> Bools:
    """The same, given the matrix's `triangular`."""
    least = tolerance * np.linalg.norm(triangle, axis=0)
    if len(triangle) >= len(least) and (np.abs(np.diagonal(triangle)) > least).all():
        return np.ones(len(least), dtype=bool)
    basis, kept = np.zeros((len(least), len(triangle))), np.zeros(len(least), dtype=bool)
    for position, column in enumerate(triangle.T):
        known = basis[: kept.sum()]
        rest = column - (known @ column) @ known
        rest -= (known @ rest) @ known  # once more, for what rounding left
        if (length := np.linalg.norm(rest)) > least[position]:
            basis[len(known)], kept[position] = rest / length, True
    return kept


def estimable(contrasts: Floats, matrix: Floats) -> Bools:
    """Which contrasts of the coefficients are the same whichever aliased columns are dropped."""
    kept = independent_in(triangle := triangular(matrix))
    if kept.all():
        return np.ones(len(contrasts), bool)
    length = np.linalg.norm(triangle, axis=0)
    x, wanted = (one / np.where(length > 0, length, 1) for one in (triangle, contrasts))
    unmet = wanted[:, ~kept] - wanted[:, kept] @ np.linalg.lstsq(x[:, kept], x[:, ~kept])[0]
    limit = 10 * ALIASING * np.linalg.norm(wanted, axis=1)
    return np.asarray(np.linalg.norm(unmet, axis=1) <= limit)
