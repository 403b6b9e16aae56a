"""Newton's method for a concave log-likelihood ℓ, with gradient g and information I.

    θ ← θ + s·I⁻¹g,   s = 1, ½, ¼, … until ℓ does not fall

It stops when the decrement g'I⁻¹g, which is twice the gain still to be had, is negligible.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import FitError

Objective = Callable[[Floats], tuple[float, Floats, Floats]]
"""Gives ℓ, g and I. Outside the model's domain ℓ is −∞ or NaN."""

_DECREMENT = 1e-16
_ROUNDING = 1e-12  # of ℓ, relative: a smaller fall is noise


@dataclass(frozen=True)
class Maximum:
    estimate: Floats
    covariance: Floats
    log_likelihood: float
    iterations: int

    @property
    def std_error(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))


def maximise(
    objective: Objective, start: Floats, most_iterations: int = 100, decrement: float = _DECREMENT
) -> Maximum:
    estimate = start
    value, gradient, information = objective(estimate)
    for iteration in range(most_iterations):
        covariance = _invert(information)
        step = covariance @ gradient
        if gradient @ step < decrement:
            return Maximum(estimate, covariance, float(value), iteration)
        floor = value - _ROUNDING * abs(value)
        for size in 0.5 ** np.arange(40):
            with np.errstate(all="ignore"):
                value, gradient, information = objective(estimate + size * step)
            if value >= floor:
                break
        else:
            break
        estimate = estimate + size * step
    raise FitError("The fit did not converge.")


def _invert(information: Floats) -> Floats:
    """On a unit diagonal, so that the covariates' units do not matter."""
    with np.errstate(all="ignore"):
        scale = np.outer(*[np.sqrt(np.diag(information))] * 2)
        scaled = information / scale
    if not np.isfinite(scaled).all() or np.linalg.eigvalsh(scaled)[0] < 1e-14:
        raise FitError("The fit did not converge: the data do not determine every coefficient.")
    return np.asarray(np.linalg.inv(scaled) / scale)
