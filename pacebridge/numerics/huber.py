"""Robust regression by M-estimation (Huber 1964), with the start and the stop of `MASS::rlm`.

β solves Σ ψ(eᵢ/s)·xᵢ = 0, where e = y − Xβ. From least squares, each step takes

    s = median|e|/0.6745,    wᵢ = ψ(uᵢ)/uᵢ at uᵢ = eᵢ/s,    β = least squares with the weights w

until ‖e − e_before‖ ≤ acc·‖e_before‖. Huber's ψ(u) is u, clipped at ±k.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import FitError
from pacebridge.numerics.least_squares import least_squares

HUBER_K = 1.345  # 95% efficient for normal errors


@dataclass(frozen=True)
class Psi:
    weight: Callable[[Floats], Floats]
    """ψ(u)/u."""
    slope: Callable[[Floats], Floats]
    """ψ′(u)."""


def clipped(k: float = HUBER_K) -> Psi:
    """Huber's."""
    return Psi(lambda u: k / np.maximum(np.abs(u), k), lambda u: np.where(np.abs(u) <= k, 1.0, 0.0))


def bisquare(c: float = 4.685) -> Psi:
    """Tukey's: ψ(u) = u(1 − t)², where t = min(u²/c², 1)."""

    def t(u: Floats) -> Floats:
        return np.minimum((u / c) ** 2, 1)

    return Psi(lambda u: (1 - t(u)) ** 2, lambda u: (1 - t(u)) * (1 - 5 * t(u)))


def hampel(a: float = 2, b: float = 4, c: float = 8) -> Psi:
    """It rises as u does until a, is level until b, and falls to zero at c."""

    def weight(u: Floats) -> Floats:
        size = np.maximum(np.abs(u), a)
        return np.asarray(np.interp(size, [b, c], [a, 0]) / size)

    return Psi(
        weight, lambda u: np.array([1, 0, a / (b - c), 0])[np.digitize(abs(u), [a, b, c], True)]
    )


@dataclass(frozen=True)
class MEstimate:
    coefficients: Floats
    residuals: Floats
    scale: float
    """The s of the last step."""
    weights: Floats
    """The w of the last step."""
    iterations: int
    converged: bool


def huber(
    x: Floats,
    y: Floats,
    maxit: int = 20,
    acc: float = 1e-4,
    psi: Psi | None = None,
    joint_scale: float | None = None,
) -> MEstimate:
    """`x` has all its columns, the intercept too, and none may be aliased.

    With `joint_scale` = k, s instead solves Σ min(e², k²s²) = (n − p)·s²·E min(Z², k²) for a
    normal Z: Huber's "proposal 2".
    """
    psi, weights = psi or clipped(), np.ones(len(y))
    beta = _weighted(x, y, weights)
    residuals = y - x @ beta
    scale, steps, converged = 1.4826 * float(np.median(np.abs(residuals))), 0, False
    while steps < maxit and not converged:
        if joint_scale is None:
            scale = float(np.median(np.abs(residuals))) / 0.6745
        else:
            squares = np.minimum(residuals**2, (joint_scale * scale) ** 2).sum()
            scale = float(np.sqrt(squares / (len(y) - len(beta)) / _clipped_square(joint_scale)))
        if scale == 0:
            return MEstimate(beta, residuals, scale, weights, steps, True)
        weights = psi.weight(residuals / scale)
        beta = _weighted(x, y, weights)
        before, residuals = residuals, y - x @ beta
        moved = np.linalg.norm(residuals - before) / max(float(np.linalg.norm(before)), 1e-10)
        steps, converged = steps + 1, bool(moved <= acc)
    return MEstimate(beta, residuals, scale, weights, steps, converged)


def _weighted(x: Floats, y: Floats, weights: Floats) -> Floats:
    root = np.sqrt(weights)
    fit = least_squares(x * root[:, None], y * root)
    if not fit.kept.all():
        raise FitError("The rows that the robust fit trusts do not determine every coefficient.")
    return fit.coefficients


def _clipped_square(k: float) -> float:
    """E min(Z², k²)."""
    tails, density = 2 * ndtr(-k), np.exp(-k * k / 2) / np.sqrt(2 * np.pi)
    return float(1 + (k * k - 1) * tails - 2 * k * density)
