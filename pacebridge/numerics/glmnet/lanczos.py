"""Ridge at every λ of a path, from one Krylov space for each subset.

    (Π·K·Π + c·I)·a = Π·y,        K = Z'·diag(s⁻²)·Z,        c = m·λ·v/s_y,        Z'θ = K·a

Lanczos's recurrence, from Πy, builds an orthonormal basis V in which Π·K·Π is a tridiagonal T.
The shift c changes neither, so every λ has a = V'(T + c·I)⁻¹·e₁·‖Πy‖. The size of its error is the
next off-diagonal element times the last coordinate, and is largest at the smallest λ.

A new vector adds no more to the solution than the error that is left, so once that is small, its
product with K needs only single precision.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import eigh_tridiagonal

from pacebridge.core.arrays import Floats
from pacebridge.numerics.glmnet.problem import Subset, reciprocal

_TOLERANCE = 1e-10
"""Of the equations' error, as a share of ‖Πy‖."""
_ROUGH_BELOW = 1e-4


def ridge_scores(subsets: Sequence[Subset], grids: Sequence[Floats]) -> Iterator[Floats]:
    """For each subset, the score Z'θ of every sample at each λ of its grid."""
    problem = subsets[0].problem
    spaces = growing = [*map(_Krylov, subsets, grids)]
    while growing:
        rough = all(space.error < _ROUGH_BELOW * space.subset.least_scale for space in growing)
        newest = np.array([space.basis[-1] for space in growing])
        images = problem.kernel(newest, np.array([space.precision for space in growing]), rough)
        growing = [space for space, image in zip(growing, images, strict=True) if space.grow(image)]
    return (space.coordinates(space.shifts) @ np.array(space.images) for space in spaces)


class _Krylov:
    def __init__(self, subset: Subset, grid: Floats) -> None:
        self.subset, self.precision = subset, reciprocal(subset.scale**2)
        self.shifts = subset.size * subset.ridge_share(1) * grid
        start = subset.project(subset.problem.outcome)
        self.length = float(np.linalg.norm(start))
        self.basis = [start / self.length]
        self.error = 1.0
        self.images: list[Floats] = []
        self.diagonal: list[float] = []
        self.beside: list[float] = []

    def grow(self, image: Floats) -> bool:
        """Take K times the newest vector. Returns whether a further one is needed."""
        self.images.append(image)
        self.diagonal.append(float(self.basis[-1] @ image))
        basis, rest = np.array(self.basis), image
        for _ in range(2):  # once leaves rounding error that the recurrence would amplify
            rest = self.subset.project(rest - (basis @ rest) @ basis)
        size = float(np.linalg.norm(rest))
        self.error = size * abs(self.coordinates(self.shifts[-1:])[0, -1]) / self.length
        if self.error <= _TOLERANCE or len(basis) == self.subset.size:
            return False
        self.beside.append(size)
        self.basis.append(rest / size)
        return True

    def coordinates(self, shifts: Floats) -> Floats:
        values, vectors = eigh_tridiagonal(self.diagonal, self.beside)
        return np.asarray(self.length * vectors[0] / (values + shifts[:, None]) @ vectors.T)
