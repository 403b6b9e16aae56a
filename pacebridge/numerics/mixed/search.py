"""Minimises −2ℓ over φ, where each G, and σ² as a G of size one, is positive semidefinite.

V is linear in φ, so Fisher's scoring comes close from any start, and Newton's method finishes.
Where such a step fails, as it does at a singular G = UDDUᵀ, the step is taken instead in the lower
triangle Δ of G = U(D + Δ)(D + Δ)ᵀUᵀ. Δ has no bounds, so a singular G is an ordinary optimum.
With Γ = Uᵀ·∂(−2ℓ)/∂G·U and J = ∂φ/∂Δ,

    gradient for Δ = Jᵀg,   Hessian = Jᵀ·observed·J + X,   X[Δij, Δkl] = 2·Γik·[j = l]

The covariance of φ is 2·J·Hessian⁻¹·Jᵀ, which is 2·observed⁻¹ where no G is singular.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy.linalg.lapack import dposv, dsyev

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import FitError

_DECREMENT = 1e-11  # twice the fall in deviance that is still to be had
_CLOSE = 1e-6  # a decrement at which the fall is too small to judge a step by
_NEAR = 0.5  # one at which Newton's step is better than Fisher's
_STALLED = 1e-3  # one at which to leave a saddle point
_MOST_STEPS = 200
_FLAT = 1e-9  # a curvature, on a unit diagonal
_ZERO = 1e-14  # an eigenvalue of G, as a share of the largest variance
_VANISHED = 1e11  # the largest variance over the least


class Curvature(NamedTuple):
    gradient: Floats
    expected: Floats
    observed: Floats


class Point(Protocol):
    phi: Floats
    deviance: float

    @property
    def precision(self) -> float: ...

    def curvature(self) -> Curvature: ...


P = TypeVar("P", bound=Point)


@dataclass(frozen=True)
class Optimum(Generic[P]):
    point: P
    covariance: Floats
    """Of φ."""
    determined: bool
    """False if other variances would fit just as well."""
    steps: int
    decrement: float


@cache
def _triangle(size: int) -> tuple[Ints, Ints]:
    rows, columns = np.tril_indices(size)
    return rows, columns


class Layout:
    """Where each G lies in φ."""

    def __init__(self, sizes: tuple[int, ...]) -> None:
        self.places: list[Ints] = []
        self.count = 0
        for size in sizes:
            (i, j), places = _triangle(size), np.empty((size, size), np.intp)
            places[i, j] = places[j, i] = self.count + np.arange(len(i))
            self.places.append(places)
            self.count += len(i)
        self.start = self.joined([np.eye(size) / size for size in sizes])

    def joined(self, matrices: list[Floats]) -> Floats:
        phi = np.empty(self.count)
        for places, matrix in zip(self.places, matrices, strict=True):
            phi[places] = matrix
        return phi

    def least(self, phi: Floats) -> float:
        """The smallest eigenvalue of any G."""
        each = (phi[at[0, 0]] if len(at) == 1 else dsyev(phi[at], 0)[0][0] for at in self.places)
        return float(min(each))

    def axes(self, phi: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Each U and D, the longest axis first. A negative eigenvalue becomes zero."""
        zero = _ZERO * phi.max()
        for places in self.places:
            values, vectors, _ = dsyev(phi[places])
            yield vectors[:, ::-1], np.sqrt(np.where(values > zero, values, 0))[::-1]

    def roots(self, phi: Floats) -> list[Floats]:
        return [U * D for U, D in self.axes(phi)]


def minimise(
    at: Callable[[Floats], P], layout: Layout, advance: Callable[[float], None]
) -> Optimum[P]:
    current = at(layout.start)
    for steps in range(_MOST_STEPS):
        phi, largest = current.phi, current.phi.max()
        if not (current.precision * largest < _VANISHED and np.isfinite(current.deviance)):
            break
        gradient, expected, observed = curvature = current.curvature()
        inside = layout.least(phi) > _ZERO * largest
        step = _solve(observed, gradient, largest)
        decrement = np.inf if step is None else float(gradient @ step)
        if inside and decrement < _DECREMENT:
            return Optimum(current, 2 * np.linalg.inv(observed), True, steps, decrement)
        if step is None or (decrement > _NEAR and steps < 3):
            step = _solve(expected, gradient, largest)
        tried = None
        if step is not None and layout.least(phi - step) > 0 and decrement >= _DECREMENT:
            tried = _better(at, phi - step, current.deviance + _CLOSE * (decrement < _CLOSE))
        elif step is not None and inside:
            nearest = layout.joined([root @ root.T for root in layout.roots(phi - step)])
            tried = _better(at, nearest, current.deviance)
        if tried is None:
            roots = _InRoots(layout, phi, curvature)
            if roots.decrement < _DECREMENT and not roots.at_saddle and not roots.reaches_zero():
                determined = _solve(expected, gradient, largest) is not None
                return Optimum(current, roots.covariance(), determined, steps, roots.decrement)
            ceiling = current.deviance + _CLOSE * (roots.decrement < _CLOSE and not roots.at_saddle)
            trials = (_better(at, roots.moved(0.5**halved), ceiling) for halved in range(40))
            if (tried := next(filter(None, trials), None)) is None:
                break
        current = tried
        advance(1)
    raise FitError(
        "The mixed model has no best fit, as when its random effects leave no residual. Look for "
        "copied scores, or use fewer terms."
    )


def _better(at: Callable[[Floats], P], phi: Floats, ceiling: float) -> P | None:
    try:
        with np.errstate(all="ignore"):
            tried = at(phi)
    except np.linalg.LinAlgError:
        return None
    return tried if -np.inf < tried.deviance <= ceiling else None


def _solve(hessian: Floats, gradient: Floats, largest: float) -> Floats | None:
    """None unless the Hessian is clearly positive definite."""
    root, step, failed = dposv(hessian, gradient)
    least = _FLAT * (hessian.diagonal() + largest**-2)
    return None if failed or (root.diagonal() ** 2 < least).any() else np.asarray(step)


class _InRoots:
    """Newton's step in Δ, with absolute eigenvalues so that it always leads downhill."""

    def __init__(self, layout: Layout, phi: Floats, curvature: Curvature) -> None:
        self.layout, self.axes = layout, list(layout.axes(phi))
        self.zero = np.sqrt(_ZERO * phi.max()) / 2
        J, X = np.zeros((2, layout.count, layout.count))
        for places, (U, D) in zip(layout.places, self.axes, strict=True):
            i, j = _triangle(len(D))
            own = slice(places[0, 0], places[-1, -1] + 1)
            J[own, own] = (U[i][:, i] * U[j][:, j] + U[j][:, i] * U[i][:, j]) * D[j]
            by_G = U.T @ (curvature.gradient[places] / (2 - np.eye(len(D)))) @ U
            X[own, own] = 2 * by_G[i][:, i] * (j[:, None] == j)
        typical = np.abs(((curvature.expected @ J) * J).sum(axis=0)) + np.abs(X.diagonal())
        scale = np.sqrt(typical + 1e-4 / phi.max())
        self.values, vectors = np.linalg.eigh(
            (J.T @ curvature.observed @ J + X) / np.outer(scale, scale)
        )
        directions = vectors / scale[:, None]
        self.in_phi = J @ directions
        slopes = curvature.gradient @ self.in_phi
        along = slopes / np.maximum(np.abs(self.values), 10 * _FLAT)
        self.decrement = float(slopes @ along)
        # A zero in D has no gradient, even where the deviance falls on both sides of it.
        self.at_saddle = self.values[0] < -_STALLED and self.decrement < _STALLED
        if self.at_saddle:
            along[0] = np.copysign(0.5, along[0])
        self.step = -directions @ along

    def moved(self, length: float) -> Floats:
        roots = (U @ L for (U, _), L in zip(self.axes, self._triangles(length), strict=True))
        return self.layout.joined([root @ root.T for root in roots])

    def reaches_zero(self) -> bool:
        pairs = zip(self.axes, self._triangles(1), strict=True)
        return any(D[L.diagonal() == 0].any() for (_, D), L in pairs)

    def _triangles(self, length: float) -> Iterator[Floats]:
        """D + Δ. Newton's method would only approach a zero, so one that is near is taken."""
        for places, (_, D) in zip(self.layout.places, self.axes, strict=True):
            L = np.diag(D) + length * np.tril(self.step[places])
            arrived = np.flatnonzero(np.abs(L.diagonal()) < 0.01 * D)
            L[arrived, arrived] = 0
            yield np.where(np.abs(L) < self.zero, 0, L)

    def covariance(self) -> Floats:
        curved = self.values > 1000 * _FLAT
        return np.asarray(
            2 * self.in_phi[:, curved] / self.values[curved] @ self.in_phi[:, curved].T
        )
