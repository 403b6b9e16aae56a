"""The profile-likelihood interval of a contrast c'θ, for a concave log-likelihood ℓ.

Its limits are the two values of b where  max {ℓ(θ) : c'θ = b}  lies ½χ²₁(0.95) below the top.
That maximum is concave in b, so Newton's method finds each from the Wald limit.
"""

import numpy as np
from scipy.special import ndtri

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import FitError
from pacebridge.numerics.newton import Maximum, Objective, maximise

_Z = float(ndtri(0.975))


def profile_interval(objective: Objective, fit: Maximum, contrast: Floats) -> tuple[float, float]:
    std_error = float(np.sqrt(contrast @ fit.covariance @ contrast))
    upwards = fit.covariance @ contrast / std_error  # moves the contrast by one standard error
    level = np.linalg.svd(contrast[None, :])[2][1:].T  # the directions that leave it alone
    below, above = (_distance(objective, fit, sign * upwards, level) for sign in (-1, 1))
    centre = float(contrast @ fit.estimate)
    return centre - below * std_error, centre + above * std_error


def _distance(objective: Objective, fit: Maximum, direction: Floats, level: Floats) -> float:
    """How many steps of `direction` away the limit is."""
    point, distance, step = fit.estimate, 0.0, _Z
    for _ in range(100):
        point = _best_on_level(objective, point + step * direction, level)
        distance += step
        value, gradient, _ = objective(point)
        step = (fit.log_likelihood - _Z**2 / 2 - value) / float(gradient @ direction)
        if abs(step) < 1e-5:  # the error left is about its square
            return distance + step
    raise FitError("The profile likelihood did not converge.")


def _best_on_level(objective: Objective, point: Floats, level: Floats) -> Floats:
    def restricted(shift: Floats) -> tuple[float, Floats, Floats]:
        value, gradient, information = objective(point + level @ shift)
        return value, level.T @ gradient, level.T @ information @ level

    return np.asarray(point + level @ maximise(restricted, np.zeros(level.shape[1])).estimate)
