"""Ordinary least squares, by the QR decomposition, as in R's `lm`.

X = QR,   β = R⁻¹Qᵀy,   e = y − Xβ,   (XᵀX)⁻¹ = R⁻¹R⁻ᵀ
"""

from dataclasses import dataclass

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.numerics.sandwich import Sandwich


@dataclass(frozen=True)
class LeastSquares:
    coefficients: Floats
    residuals: Floats
    root: Floats
    """R⁻¹."""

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


def least_squares(design: Floats, response: Floats) -> LeastSquares:
    """The design must have full rank."""
    basis, triangle = np.linalg.qr(design)
    projection = basis.T @ response
    root = np.linalg.inv(triangle)
    return LeastSquares(root @ projection, response - basis @ projection, root)
