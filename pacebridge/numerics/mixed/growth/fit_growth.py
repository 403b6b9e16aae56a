"""Minimises −2ℓ by Newton's method, over the triangles L1 and L2 and each σ.

L and σ are unconstrained, so a singular G = LL' or a σ² of zero is an ordinary optimum and not a
boundary. With Γ = ∂(−2ℓ)/∂G and J = ∂(G, σ²)/∂(L, σ), and σ treated as an L of size one,

    gradient for L = 2ΓL,   Hessian = J'·information·J + X,   X[Lij, Lkl] = 2·Γik·[j = l]

X is all the curvature that is left where G is singular, so the method needs it to converge there.

A predicted slope has the error variance P if the variances φ = (G1, G2, σ²) are known. They are
estimated, with Cov(φ) = 2·information⁻¹, and the delta method gives what follows from that:

    v = P + 2·Var(slope),   ν = 2v²/Var(P),   std_error² = v·(1 + 2/ν)

The slope moves with φ, and P comes out too small by as much again: v is Prasad and Rao's estimate.
As P is uncertain too, the error is a t on Satterthwaite's ν degrees of freedom, and 1 + 2/ν is the
variance of that t to first order. φ holds G and not L, so no term vanishes where G is singular.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import FitError
from pacebridge.numerics.mixed.growth.cell_summaries import Cells
from pacebridge.numerics.mixed.growth.likelihood import Derivatives, Likelihood, Variances
from pacebridge.numerics.mixed.small_matrices import crossproduct, dot, total

_DECREMENT = 1e-10
_MOST_STEPS = 200
_PILOT_PEOPLE = 1000
_ROUNDING = 1e-12  # of the deviance, relative: a smaller rise is noise
_SINGULAR = 1e-8  # G's smallest eigenvalue or a σ², as a share of the variance of y
_UNDETERMINED = 1e-10  # an eigenvalue of the information, on a unit diagonal
_VANISHED = 1e-10  # σ², as a share of its biomarker's variance


class VanishedResidualError(FitError):
    """The curves pass through more points than they have terms, so ℓ has no maximum."""

    def __init__(self, biomarker: int) -> None:
        Exception.__init__(self, biomarker)  # pickle rebuilds it from these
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
    plug_in_errors: Floats
    """√P, which takes the variances as known."""
    singular: bool
    steps: int
    optimum: Variances
    """In the units of `Cells`, for starting a similar fit."""


def fit_growth(
    cells: Cells, common_variance: bool = False, near: Variances | None = None
) -> GrowthFit:
    blocks = list(cells.blocks())
    biomarkers = len(cells.n)
    # Maps the free residual variances to the biomarkers'.
    tie = np.ones((biomarkers, 1)) if common_variance else np.eye(biomarkers)
    spread = _biomarker_variances(cells)
    current = Likelihood.at(
        _start(cells, spread, tie, near or _pilot(cells, common_variance)), blocks
    )
    for steps in range(_MOST_STEPS):
        derivatives = current.derivatives()
        gradient, hessian = newton_terms(current.variances, derivatives, tie)
        step = _descent(gradient, hessian)
        if -gradient @ step < _DECREMENT:
            return _report(cells, current, derivatives, tie, steps)
        current = _line_search(current, step, tie, blocks)
        vanished = (current.variances.sigma**2 < _VANISHED * spread) & (cells.spare > 0)
        if vanished.any():
            raise VanishedResidualError(int(vanished.argmax()))
    raise FitError(f"The mixed model did not converge in {_MOST_STEPS} steps.")


def newton_terms(at: Variances, derivatives: Derivatives, tie: Floats) -> tuple[Floats, Floats]:
    L1, L2, sigma = at
    by_G1, by_G2, by_residual, information, *_ = derivatives
    i, j = np.tril_indices(len(L1))
    gradient = np.concatenate(
        [2 * (by_G1 @ L1)[i, j], 2 * (by_G2 @ L2)[i, j], 2 * (by_residual * sigma) @ tie]
    )

    def jacobian(L: Floats) -> Floats:
        """∂G_ab/∂L_ij = [a = i]·L_bj + [b = i]·L_aj"""
        a, b = i[:, None], j[:, None]
        return np.asarray((a == i) * L[b, j] + (b == i) * L[a, j])

    J = block_diag(jacobian(L1), jacobian(L2), 2 * sigma[:, None] * tie)
    X = [2 * by_G[i[:, None], i] * (j[:, None] == j) for by_G in (by_G1, by_G2)]
    return gradient, J.T @ information @ J + block_diag(*X, np.diag(2 * by_residual @ tie))


def moved(variances: Variances, step: Floats, tie: Floats) -> Variances:
    L1, L2 = variances.L1.copy(), variances.L2.copy()
    lower = np.tril_indices(len(L1))
    for_L1, for_L2, for_residual = np.split(step, [len(lower[0]), 2 * len(lower[0])])
    L1[lower] += for_L1
    L2[lower] += for_L2
    return Variances(L1, L2, variances.sigma + tie @ for_residual)


def _biomarker_variances(cells: Cells) -> Floats:
    n = cells.n.sum(axis=1)
    return np.asarray(cells.squares / n - ((cells.R[0, 0] * cells.c[0]).sum(axis=1) / n) ** 2)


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
    G0 = np.linalg.inv(total(crossproduct(cells.R, cells.R))) * cells.squares.sum() / 3
    residual = tie @ np.exp(np.log(spread / 3) @ tie / tie.sum(axis=0))
    if near is None:
        L1, L2 = (np.linalg.cholesky(share * G0) for share in (0.15, 0.5))
        return Variances(L1, L2, np.sqrt(residual))
    # A zero σ or column of L has no gradient, so a singular start would stay singular.
    L1, L2 = (np.linalg.cholesky(L @ L.T + 1e-4 * G0) for L in (near.L1, near.L2))
    return Variances(L1, L2, np.sqrt(near.sigma**2 + 1e-4 * residual))


def _descent(gradient: Floats, hessian: Floats) -> Floats:
    """Newton's step, with absolute eigenvalues so that it always leads downhill."""
    scale = np.sqrt(np.maximum(np.abs(np.diag(hessian)), np.finfo(float).tiny))
    values, vectors = np.linalg.eigh(hessian / np.outer(scale, scale))
    along = vectors.T @ (gradient / scale) / np.maximum(np.abs(values), 1e-8)
    return np.asarray(-(vectors @ along) / scale)


def _line_search(current: Likelihood, step: Floats, tie: Floats, blocks: list[Cells]) -> Likelihood:
    ceiling = current.deviance + _ROUNDING * abs(current.deviance)
    for size in 0.5 ** np.arange(40):
        with np.errstate(all="ignore"):
            trial = Likelihood.at(moved(current.variances, size * step, tie), blocks)
        if trial.deviance <= ceiling:
            return trial
    raise FitError("The mixed model did not converge: no step improves the likelihood.")


def _corrected(
    P: Floats, contrast: Floats, optimum: Likelihood, derivatives: Derivatives, tie: Floats
) -> Floats:
    """std_error², for each participant."""
    free = block_diag(np.eye(len(derivatives.information) - len(tie)), tie)
    free /= np.sqrt(np.diag(free.T @ derivatives.information @ free))
    inverse = np.linalg.pinv(free.T @ derivatives.information @ free, _UNDETERMINED, hermitian=True)
    covariance = 2 * free @ inverse @ free.T

    def variance(gradients: Floats) -> Floats:
        return dot(gradients, covariance @ gradients)

    v = P + 2 * variance(optimum.prediction_gradients(contrast, derivatives))
    return v + variance(optimum.error_gradients(contrast)) / v


def _report(
    cells: Cells, optimum: Likelihood, derivatives: Derivatives, tie: Floats, steps: int
) -> GrowthFit:
    B = cells.basis
    G1, G2 = (L @ L.T for L in (optimum.variances.L1, optimum.variances.L2))
    m, P = optimum.predictions()
    plug_in = np.einsum("i,ijn,j->n", B[1], P, B[1])
    residual = optimum.variances.sigma**2
    smallest = min(residual.min(), *(np.linalg.eigvalsh(G)[0] for G in (G1, G2)))
    return GrowthFit(
        # REML's log|X'V⁻¹X| depends on the units of X. B is triangular.
        log_likelihood=float(np.log(np.diag(B)).sum()) - optimum.deviance / 2,
        beta=B @ optimum.beta + cells.centre * np.eye(len(B))[0],
        beta_covariance=B @ optimum.C @ B.T,
        G1=B @ G1 @ B.T,
        G2=B @ G2 @ B.T,
        residual_variances=residual,
        slopes=B[1] @ m,
        slope_errors=np.sqrt(_corrected(plug_in, B[1], optimum, derivatives, tie)),
        plug_in_errors=np.sqrt(plug_in),
        singular=bool(smallest < _SINGULAR * cells.squares.sum() / cells.n.sum()),
        steps=steps,
        optimum=optimum.variances,
    )
