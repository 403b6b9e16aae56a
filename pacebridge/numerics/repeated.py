"""REML for repeated measures whose covariance is a sum of variance components.

    yᵢ ~ N(Xᵢβ, Vᵢ) for person i,   V = Σᵣ vᵣBᵣ,   every vᵣ ≥ 0

Each Bᵣ is a known matrix over the visits: I for the residual, 11ᵀ for a random intercept, kkᵀ for
a random slope in k. Vᵢ is the part of V for the visits that person i has. With

    W = V⁻¹,   M = (XᵀWX)⁻¹,   β = MXᵀWy,   P = W − WXMXᵀW

    deviance          log|V| − log|M| + yᵀPy + (N − p)·log 2π
    gradient          tr(PBᵣ) − yᵀPBᵣPy
    expected Hessian  tr(PBᵣPBₛ)
    observed Hessian  2·yᵀPBᵣPBₛPy − tr(PBᵣPBₛ)

Newton's method runs on the variances themselves. So each can be exactly zero, the residual one
too, which a fit in ratios to the residual variance (lme4's θ) can only approach.
"""

from dataclasses import dataclass, replace

import numpy as np

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.errors import FitError

_MOST_STEPS = 200
_SMALLEST_STEP = 1e-9
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Panel:
    """Data as person × visit. A missed visit holds zeros, which add nothing to any sum."""

    design: Floats
    response: Floats
    seen: Bools

    @classmethod
    def from_rows(cls, design: Floats, response: Floats, person: Ints, visit: Ints) -> "Panel":
        shape = (person.max() + 1, visit.max() + 1)
        panel = cls(np.zeros((*shape, design.shape[1])), np.zeros(shape), np.zeros(shape, bool))
        panel.design[person, visit] = design
        panel.response[person, visit] = response
        panel.seen[person, visit] = True
        return panel


@dataclass(frozen=True)
class RepeatedFit:
    variances: Floats
    coefficients: Floats
    covariance: Floats
    """M, the model's covariance of the coefficients."""
    working: Floats
    """Each person's Vᵢ, with a row of the identity matrix for each missed visit."""
    weights: Floats
    """Each person's Wᵢ."""
    residuals: Floats
    """y − Xβ, as person × visit."""
    deviance: float


def fit_repeated(panel: Panel, components: Floats) -> RepeatedFit:
    """Fit by REML. `components` stacks the Bᵣ, and the design must have full rank."""
    # Orthonormal columns and a unit response keep the sums exact, whatever the user's units.
    basis, triangle = np.linalg.qr(panel.design.reshape(-1, panel.design.shape[-1]))
    response = panel.response.ravel()
    ordinary = basis.T @ response
    residuals = response - basis @ ordinary
    freedom = int(panel.seen.sum()) - len(ordinary)
    if freedom < len(components) or residuals @ residuals <= 1e-24 * (response @ response):
        raise FitError("the model leaves no variation from which to estimate its variances")
    scale = np.sqrt(residuals @ residuals / freedom)
    unit = Panel(
        basis.reshape(panel.design.shape), residuals.reshape(panel.seen.shape) / scale, panel.seen
    )
    fit = _Likelihood(unit, components).maximise()
    back = np.linalg.inv(triangle)
    jacobian = freedom * np.log(scale) + np.log(np.abs(np.diag(triangle))).sum()
    return replace(
        fit,
        variances=fit.variances * scale**2,
        coefficients=back @ (ordinary + scale * fit.coefficients),
        covariance=back @ fit.covariance @ back.T * scale**2,
        working=fit.working * scale**2,
        weights=fit.weights / scale**2,
        residuals=fit.residuals * scale,
        deviance=fit.deviance + 2 * jacobian + freedom * np.log(2 * np.pi),
    )


class _Likelihood:
    """People with the same visits share their matrices, which are held once for each pattern."""

    def __init__(self, panel: Panel, components: Floats) -> None:
        self.panel = panel
        packed = np.packbits(panel.seen, axis=1)
        _, first, self.pattern, self.counts = np.unique(
            packed.view(f"V{packed.shape[1]}").ravel(), True, True, True
        )
        seen = panel.seen[first]
        self.components = components[:, None] * (seen[:, :, None] & seen[:, None, :])
        self.padding = np.eye(seen.shape[1]) * ~seen[:, None, :]
        self.sizes = np.einsum("rvv->r", components) / seen.shape[1]

    def maximise(self) -> RepeatedFit:
        fit = self.at(1 / (len(self.sizes) * self.sizes))
        for _ in range(_MOST_STEPS):
            try:
                step = self._newton_step(fit)
                fit = self._descend(fit, step)
            except np.linalg.LinAlgError:
                break
            if np.abs(step) @ self.sizes < _SMALLEST_STEP:
                return fit
        raise FitError("the data do not determine the variances of the mixed model")

    def at(self, variances: Floats) -> RepeatedFit:
        design, response = self.panel.design, self.panel.response
        working = np.tensordot(variances, self.components, 1) + self.padding
        roots = np.linalg.cholesky(working)
        weights = np.asarray(np.linalg.inv(working), float)[self.pattern]
        weighted = weights @ design
        covariance = np.asarray(np.linalg.inv(_total(design, weighted)), float)
        coefficients = covariance @ np.tensordot(response, weighted, 2)
        residuals = response - np.tensordot(design, coefficients, 1)
        deviance = (
            2 * self.counts @ np.log(np.einsum("pvv->pv", roots)).sum(axis=1)
            - np.linalg.slogdet(covariance).logabsdet
            + np.vdot(residuals, weights @ residuals[..., None])
        )
        return RepeatedFit(
            variances, coefficients, covariance, working[self.pattern], weights, residuals, deviance
        )

    def _derivatives(self, fit: RepeatedFit) -> tuple[Floats, Floats, Floats]:
        """The gradient, and the expected and observed Hessians."""
        components, count = self.components[:, self.pattern], len(self.components)
        wx, py = fit.weights @ self.panel.design, fit.weights @ fit.residuals[..., None]
        wb, bwx, bpy = fit.weights @ components, components @ wx, components @ py
        mk = np.array([fit.covariance @ _total(wx, each) for each in bwx])
        gradient = np.einsum("rivv->r", wb) - np.einsum("rpp->r", mk) - np.tensordot(bpy, py, 3)
        expected = (
            wb.reshape(count, -1) @ wb.swapaxes(2, 3).reshape(count, -1).T
            - 2 * _inner(np.tensordot(bwx, fit.covariance, 1), fit.weights @ bwx)
            + np.einsum("rpq,sqp->rs", mk, mk)
        )
        explained = np.tensordot(bpy[..., 0], wx, 2)
        average = _inner(bpy, fit.weights @ bpy) - explained @ fit.covariance @ explained.T
        return gradient, expected, 2 * average - expected

    def _newton_step(self, fit: RepeatedFit) -> Floats:
        """Newton's step, or Fisher's where the deviance is not convex. No zero is crossed."""
        gradient, expected, observed = self._derivatives(fit)
        free = (fit.variances > 0) | (gradient < 0)
        while True:
            block = np.ix_(free, free)
            convex = np.linalg.eigvalsh(observed[block])[0] > 0
            step = np.zeros(len(free))
            step[free] = -np.linalg.solve((observed if convex else expected)[block], gradient[free])
            blocked = (fit.variances == 0) & (step < 0)
            if not blocked.any():
                return step
            free &= ~blocked

    def _descend(self, fit: RepeatedFit, step: Floats) -> RepeatedFit:
        """Go as far as the first variance that reaches zero, and halve until the deviance falls."""
        room = np.divide(fit.variances, -step, out=np.full(len(step), np.inf), where=step < 0)
        for length in min(1, room.min()) * 0.5 ** np.arange(40):
            try:
                tried = self.at(np.where(room <= length, 0, fit.variances + length * step))
            except np.linalg.LinAlgError:
                continue
            if tried.deviance <= fit.deviance + _ROUNDING * self.panel.seen.size:
                return tried
        raise np.linalg.LinAlgError


def _total(left: Floats, right: Floats) -> Floats:
    """Σᵢ leftᵢᵀ·rightᵢ, over people."""
    return left.reshape(-1, left.shape[-1]).T @ right.reshape(-1, right.shape[-1])


def _inner(left: Floats, right: Floats) -> Floats:
    """The inner product of each component's array on the left with each on the right."""
    return left.reshape(len(left), -1) @ right.reshape(len(right), -1).T
