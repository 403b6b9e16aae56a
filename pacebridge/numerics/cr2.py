"""Cluster-robust errors with the CR2 correction, and Satterthwaite's degrees of freedom.

After Bell and McCaffrey (2002), and Pustejovsky and Tipton (2018). Person i has the design Xᵢ,
residuals eᵢ and working covariance Vᵢ = LᵢLᵢᵀ = Wᵢ⁻¹; M = (XᵀWX)⁻¹. For the contrast cᵀβ,

    Aᵢ = Lᵢ·[Lᵢᵀ(Vᵢ − XᵢMXᵢᵀ)Lᵢ]^(−½)·Lᵢᵀ     with a generalised inverse
    gᵢ = AᵢWᵢXᵢMc,   hᵢ = Xᵢᵀgᵢ
    variance = Σ(gᵢᵀeᵢ)²
    df = (tr Ω)²/tr Ω²,   Ωᵢⱼ = [i = j]·gᵢᵀVᵢgᵢ − hᵢᵀMhⱼ

Ω is a diagonal matrix less one of low rank, so it is never formed: the cost is linear in people.
"""

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.numerics.repeated import Panel, RepeatedFit

# An eigenvalue is zero where a person alone determines a coefficient.
_ZERO = 1e-12


def cr2(panel: Panel, fit: RepeatedFit, contrasts: Floats) -> tuple[Floats, Floats]:
    """The standard error and the degrees of freedom of each row of `contrasts`."""
    root = np.linalg.cholesky(fit.covariance)
    scaled = panel.design @ root
    influence = _adjustments(scaled, fit.working) @ fit.weights @ scaled
    errors, freedoms = [], []
    for contrast in contrasts @ root:
        g = np.tensordot(influence, contrast, 1)
        h = np.einsum("ivp,iv->ip", scaled, g)
        own, shared = np.einsum("iv,ivw,iw->i", g, fit.working, g), np.einsum("ip,ip->i", h, h)
        squares = own @ (own - 2 * shared) + ((h.T @ h) ** 2).sum()
        errors.append(np.linalg.norm(np.einsum("iv,iv->i", g, fit.residuals)))
        freedoms.append((own - shared).sum() ** 2 / squares)
    return np.array(errors), np.array(freedoms)


def _adjustments(scaled: Floats, working: Floats) -> Floats:
    """Each Aᵢ, given Xᵢ times a square root of M."""
    roots = np.linalg.cholesky(working)
    values, vectors = np.linalg.eigh(roots.mT @ (working - scaled @ scaled.mT) @ roots)
    kept = values > _ZERO * np.einsum("ivv->i", working)[:, None] ** 2
    sides = roots @ vectors
    return np.asarray(sides * (kept / np.sqrt(np.where(kept, values, 1)))[:, None] @ sides.mT)
