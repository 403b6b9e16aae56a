"""Least squares, by the QR decomposition, as in R's `lm`. Aliased columns are left out.

[X y] = Q·[R z; 0 r],   β = R⁻¹z,   e = y − Xβ,   (XᵀX)⁻¹ = R⁻¹R⁻ᵀ
"""

from dataclasses import dataclass

import numpy as np

from pacebridge.core.arrays import Bools, Floats
from pacebridge.numerics.aliasing import ALIASING, independent_in, triangular
from pacebridge.numerics.sandwich import Sandwich


@dataclass(frozen=True)
class LeastSquares:
    kept: Bools
    """The columns that are not aliased. The rest describes these alone."""
    coefficients: Floats
    residuals: Floats
    root: Floats
    """R⁻¹."""
    effects: Floats
    """z. Its squares are what each column adds to the explained sum of squares."""

    @property
    def rss(self) -> float:
        return float(self.residuals @ self.residuals)

    def std_errors(self, contrasts: Floats, df: int) -> Floats:
        """The classical standard error of each row of `contrasts` times β."""
        return np.asarray(np.linalg.norm(contrasts @ self.root, axis=1) * np.sqrt(self.rss / df))

    def sandwich(self, design: Floats) -> Sandwich:
        """On the orthonormal columns Q, so a contrast c of β becomes c·`root`."""
        basis = design @ self.root
        return Sandwich(basis * self.residuals[:, None], basis[:, None], np.eye(len(self.root)))


def least_squares(design: Floats, response: Floats, tolerance: float = ALIASING) -> LeastSquares:
    triangle = triangular(design, response)
    kept = independent_in(triangle[:, :-1], tolerance)
    if not kept.all():
        triangle = triangular(triangle[:, np.append(kept, True)])
    rank = kept.sum()
    root, effects = np.asarray(np.linalg.inv(triangle[:rank, :rank]), float), triangle[:rank, -1]
    whole = np.zeros(len(kept))
    whole[kept] = root @ effects
    residuals = (response - design @ whole) * (len(response) > rank)
    return LeastSquares(kept, whole[kept], residuals, root, effects)
