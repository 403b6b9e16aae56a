"""Profile-likelihood intervals of a generalised linear model's coefficients.

With one coefficient, or a contrast, held at b and the others fitted again, the deviance D(b) gives

    z(b) = ±√((D(b) − D̂)/φ)

and the limits are where z reaches the normal quantiles. R's `confint` takes equal steps in b, puts
a cubic spline through them, and interpolates along that; so does `interpolated_limits`.
`exact_limits` solves for them.
"""

from dataclasses import replace

import numpy as np
from scipy.special import fdtri, ndtri

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import FitError
from pacebridge.numerics.irls import GlmFit

_MOST_STEPS = 9


class Profile:
    """Of cᵀβ, for the coefficients that are not aliased. It takes the place of one of them."""

    def __init__(self, fit: GlmFit, contrast: Floats) -> None:
        x, pivot = fit.problem.x[:, fit.kept], int(np.abs(contrast).argmax())
        self._fit, self._column = fit, x[:, pivot] / contrast[pivot]
        self._others = np.delete(x.T - np.outer(contrast, self._column), pivot, 0).T
        self._estimate = float(contrast @ fit.coefficients)
        self._error = float(np.sqrt(contrast @ fit.covariance @ contrast))
        self._drift = x @ (fit.covariance @ contrast) / self._error**2  # about dη/db

    def exact_limits(self, level: float) -> list[float]:
        """By Newton's method from Wald's limits. z(b) is nearly a straight line."""
        return [self._solve(float(z)) for z in ndtri([(1 - level) / 2, (1 + level) / 2])]

    def _solve(self, target: float) -> float:
        held, shift, step = self._fit, 0.0, target * self._error
        for _ in range(100):
            shift += step
            held = self._held_at(self._estimate + shift, held.eta + step * self._drift)
            z = np.copysign(self._distance(held), target)
            weights, residuals = held.problem.working(held.eta, held.mu)
            slope = -(weights * residuals) @ self._drift / (z * self._fit.dispersion)
            step = shift * float(np.clip((target - z) / slope / shift, -0.5, 1))
            if abs(step) < 1e-5 * self._error:  # the error left is about its square
                return self._estimate + shift + step
        raise FitError("The profile likelihood did not converge.")

    def interpolated_limits(self, level: float) -> Floats:
        """NaN where the steps do not reach the limit, as when it is infinite."""
        problem, outer = self._fit.problem, (1 - level) / 4
        furthest = -ndtri(outer / 2)
        if problem.family.dispersed:
            furthest = np.sqrt(fdtri(1, len(problem.x) - problem.x.shape[1], 1 - outer))
        step = furthest / 5 * self._error
        below, above = self._walk(-step, furthest), self._walk(step, furthest)
        steps, z = _spline(np.array([*(-one for one in reversed(below)), 0, *above]))
        order, wanted = np.argsort(z), ndtri([(1 - level) / 2, (1 + level) / 2])
        reached = np.interp(wanted, z[order], steps[order], np.nan, np.nan)
        return np.asarray(self._estimate + (reached - len(below)) * step)

    def _walk(self, step: float, furthest: float) -> list[float]:
        """|z| after each step."""
        found, held = [0.0], self._fit
        while len(found) <= _MOST_STEPS and found[-1] < furthest:
            held = self._held_at(self._estimate + len(found) * step, held.eta)
            found.append(self._distance(held))
        return found[1:]

    def _held_at(self, value: float, eta: Floats) -> GlmFit:
        problem = self._fit.problem
        offset = problem.offset + value * self._column
        return replace(problem, x=self._others, offset=offset).fit(eta=eta)

    def _distance(self, held: GlmFit) -> float:
        rise = (held.deviance - self._fit.deviance) / self._fit.dispersion
        if rise < -1e-3:
            raise FitError("The profile found a better fit, so the first had not converged.")
        return float(np.sqrt(max(rise, 0)))


def _spline(z: Floats) -> tuple[Floats, Floats]:
    """Three times as many points on the cubic spline through z at 0, 1, 2, ….

    At each end its third derivative is that of the cubic through the last four points (Forsythe,
    Malcolm and Moler 1977). The unknowns are its second derivatives.
    """
    n = len(z)
    system = 4 * np.eye(n) + np.eye(n, k=1) + np.eye(n, k=-1)
    system[0, :2] = system[-1, -2:] = -1, 1
    third = np.diff(z, 3) if n > 3 else [0]
    curvature = np.linalg.solve(system, [third[0], *6 * np.diff(z, 2), third[-1]])
    at = np.linspace(0, n - 1, 3 * n)
    piece = np.minimum(at.astype(int), n - 2)
    sides = ((piece, piece + 1 - at), (piece + 1, at - piece))
    return at, np.sum([z[i] * t + curvature[i] * (t**3 - t) / 6 for i, t in sides], axis=0)
