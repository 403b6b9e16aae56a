"""Minimises −2ℓ by Newton's method, over the triangles L1 and L2 and each log σ².

L is unconstrained, so a singular G = LL' is an ordinary optimum and not a boundary. With
Γ = ∂(−2ℓ)/∂G and J = ∂(G, log σ²)/∂(L, log σ²),

    gradient for L = 2ΓL,   Hessian = J'·information·J + X,   X[Lij, Lkl] = 2·Γik·[j = l]

X is all the curvature that is left where G is singular, so the method needs it to converge there.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import FitError
from pacebridge.numerics.growth.cells import Cells
from pacebridge.numerics.growth.likelihood import Likelihood, Variances

_DECREMENT = 1e-10
_MOST_STEPS = 200
_PILOT_PEOPLE = 1000
_ROUNDING = 1e-12  # of the deviance, relative: a smaller rise is noise
_SINGULAR = 1e-8  # G's smallest eigenvalue, as a share of the variance of y
_VANISHED = 1e-6  # σ², as a share of its biomarker's variance


class VanishedResidualError(FitError):
    """The curves pass through every point of this biomarker."""

    def __init__(self, biomarker: int) -> None:
        super().__init__(biomarker)
        self.biomarker = biomarker


@dataclass(frozen=True)
class GrowthFit:
    """The optimum, in the units of t and y."""

    log_likelihood: float
    beta: Floats
    beta_covariance: Floats
    G1: Floats
    G2: Floats
    residual_variances: Floats
    slopes: Floats
    """β + θ for the linear term, by participant."""
    slope_errors: Floats
    singular: bool
    steps: int
    optimum: Variances
    """In the units of `Cells`, for starting a similar fit."""


def fit_growth(
    cells: Cells, common_variance: bool = False, near: Variances | None = None
) -> GrowthFit:
    blocks = list(cells.blocks())
    biomarkers = len(cells.n)
    # Maps the free log variances to the biomarkers'.
    tie = np.ones((biomarkers, 1)) if common_variance else np.eye(biomarkers)
    spread = _biomarker_variances(cells)
    current = Likelihood.at(
        _start(cells, spread, tie, near or _pilot(cells, common_variance)), blocks
    )
    for steps in range(_MOST_STEPS):
        gradient, hessian = newton_terms(current, tie)
        step = _descent(gradient, hessian)
        if -gradient @ step < _DECREMENT:
            return _report(cells, current, steps)
        current = _line_search(current, step, tie, blocks)
        share = np.exp(current.variances.log_residual) / spread
        if share.min() < _VANISHED:
            raise VanishedResidualError(int(share.argmin()))
    raise FitError(f"The mixed model did not converge in {_MOST_STEPS} steps.")


def newton_terms(likelihood: Likelihood, tie: Floats) -> tuple[Floats, Floats]:
    L1, L2, _ = likelihood.variances
    by_G1, by_G2, by_log_residual, information = likelihood.derivatives()
    i, j = np.tril_indices(len(L1))
    gradient = np.concatenate(
        [2 * (by_G1 @ L1)[i, j], 2 * (by_G2 @ L2)[i, j], by_log_residual @ tie]
    )

    def jacobian(L: Floats) -> Floats:
        """∂G_ab/∂L_ij = [a = i]·L_bj + [b = i]·L_aj"""
        a, b = i[:, None], j[:, None]
        return np.asarray((a == i) * L[b, j] + (b == i) * L[a, j])

    J = block_diag(jacobian(L1), jacobian(L2), tie)
    X = [2 * by_G[i[:, None], i] * (j[:, None] == j) for by_G in (by_G1, by_G2)]
    return gradient, J.T @ information @ J + block_diag(*X, np.zeros((tie.shape[1],) * 2))


def moved(variances: Variances, step: Floats, tie: Floats) -> Variances:
    L1, L2 = variances.L1.copy(), variances.L2.copy()
    lower = np.tril_indices(len(L1))
    for_L1, for_L2, for_residual = np.split(step, [len(lower[0]), 2 * len(lower[0])])
    L1[lower] += for_L1
    L2[lower] += for_L2
    return Variances(L1, L2, variances.log_residual + tie @ for_residual)


def _biomarker_variances(cells: Cells) -> Floats:
    n = cells.n.sum(axis=1)
    return np.asarray(cells.yy.sum(axis=1) / n - (cells.zy[0].sum(axis=1) / n) ** 2)


def _pilot(cells: Cells, common_variance: bool) -> Variances | None:
    """In a large cohort, a fit to some of the people saves about half of the steps."""
    stride = cells.n.shape[1] // _PILOT_PEOPLE
    if stride < 4 or (some := cells.every(stride)).n.sum(axis=1).min() < _PILOT_PEOPLE / 10:
        return None
    try:
        with np.errstate(all="raise", under="ignore"):
            return fit_growth(some, common_variance).optimum
    except (FitError, FloatingPointError, np.linalg.LinAlgError):
        return None


def _start(cells: Cells, spread: Floats, tie: Floats, near: Variances | None) -> Variances:
    G0 = np.linalg.inv(cells.zz.sum(axis=(2, 3))) * cells.yy.sum() / 3
    if near is None:
        log_residual = tie @ (np.log(spread / 3) @ tie / tie.sum(axis=0))
        return Variances(np.linalg.cholesky(0.15 * G0), np.linalg.cholesky(0.5 * G0), log_residual)
    # A zero column of L has no gradient, so a start at a singular G would stay singular.
    L1, L2 = (np.linalg.cholesky(L @ L.T + 1e-4 * G0) for L in (near.L1, near.L2))
    return Variances(L1, L2, near.log_residual)


def _descent(gradient: Floats, hessian: Floats) -> Floats:
    """Newton's step, with absolute eigenvalues so that it always leads downhill."""
    scale = np.sqrt(np.maximum(np.abs(np.diag(hessian)), np.finfo(float).tiny))
    values, vectors = np.linalg.eigh(hessian / np.outer(scale, scale))
    along = vectors.T @ (gradient / scale) / np.maximum(np.abs(values), 1e-8)
    return np.asarray(-(vectors @ along) / scale)


def _line_search(current: Likelihood, step: Floats, tie: Floats, blocks: list[Cells]) -> Likelihood:
    longest = 2 / max(np.abs(step[-tie.shape[1] :]).max(), 2)  # no log σ² moves by more than 2
    ceiling = current.deviance + _ROUNDING * abs(current.deviance)
    for size in longest * 0.5 ** np.arange(40):
        with np.errstate(all="ignore"):
            trial = Likelihood.at(moved(current.variances, size * step, tie), blocks)
        if trial.deviance <= ceiling:
            return trial
    raise FitError("The mixed model did not converge: no step improves the likelihood.")


def _report(cells: Cells, optimum: Likelihood, steps: int) -> GrowthFit:
    B = cells.basis
    G1, G2 = (L @ L.T for L in (optimum.variances.L1, optimum.variances.L2))
    m, P = optimum.predictions()
    smallest = min(np.linalg.eigvalsh(G)[0] for G in (G1, G2))
    return GrowthFit(
        # REML's log|X'V⁻¹X| depends on the units of X. B is triangular.
        log_likelihood=float(np.log(np.diag(B)).sum()) - optimum.deviance / 2,
        beta=B @ optimum.beta + cells.centre * np.eye(len(B))[0],
        beta_covariance=B @ optimum.C @ B.T,
        G1=B @ G1 @ B.T,
        G2=B @ G2 @ B.T,
        residual_variances=np.exp(optimum.variances.log_residual),
        slopes=B[1] @ m,
        slope_errors=np.sqrt(np.einsum("i,ijn,j->n", B[1], P, B[1])),
        singular=bool(smallest < _SINGULAR * cells.yy.sum() / cells.n.sum()),
        steps=steps,
        optimum=optimum.variances,
    )
