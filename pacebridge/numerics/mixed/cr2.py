"""Cluster-robust errors with the CR2 correction, and Satterthwaite's degrees of freedom.

After Bell and McCaffrey (2002), and Pustejovsky and Tipton (2018). Cluster i has the design Xᵢ,
residuals eᵢ and fitted covariance Vᵢ = LᵢLᵢᵀ = Wᵢ⁻¹; M = (XᵀWX)⁻¹. For the contrast cᵀβ,

    Aᵢ = Lᵢ·[Lᵢᵀ(Vᵢ − XᵢMXᵢᵀ)Lᵢ]^(−½)·Lᵢᵀ     with a generalised inverse
    gᵢ = AᵢWᵢXᵢMc,   hᵢ = Xᵢᵀgᵢ
    variance = Σ(gᵢᵀeᵢ)²
    df = (tr Ω)²/tr Ω²,   Ωᵢⱼ = [i = j]·gᵢᵀVᵢgᵢ − hᵢᵀMhⱼ

Ω is a diagonal matrix less one of low rank, so it is never formed: the cost is linear in clusters.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.mixed.blocks import Effect
from pacebridge.numerics.mixed.fit_mixed import MixedFit
from pacebridge.numerics.sandwich import equal_sizes

_ZERO = 1e-12  # an eigenvalue, where a cluster alone determines a coefficient
_CLUSTERS_AT_ONCE = 2048
_CONTRASTS_AT_ONCE = 32


class _Clusters(NamedTuple):
    """Of one size, in coordinates where M is the identity."""

    x: Floats
    V: Floats
    influence: Floats
    """AᵢWᵢXᵢ."""


class CR2:
    """`root` is a square root of M. No random effect may reach across clusters."""

    def __init__(
        self,
        x: Floats,
        residuals: Floats,
        root: Floats,
        cluster: Ints,
        residual_variance: float,
        terms: Sequence[tuple[Effect, Floats]] = (),
    ) -> None:
        self.root, self.batches, scores = root, [], []
        scaled = x @ root
        for rows in equal_sizes(cluster, _CLUSTERS_AT_ONCE):
            V = np.tile(residual_variance * np.eye(rows.shape[1]), (len(rows), 1, 1))
            for effect, G in terms:
                z, level = effect.z.T[rows], effect.codes[rows]
                V += z @ G @ z.mT * (level[:, :, None] == level[:, None, :])
            influence = _adjustments(scaled[rows], V) @ np.linalg.inv(V) @ scaled[rows]
            self.batches.append(_Clusters(scaled[rows], V, influence))
            scores.append(np.einsum("ivp,iv->ip", influence, residuals[rows]))
        self.scores = np.concatenate(scores)

    @classmethod
    def of(cls, fit: MixedFit, cluster: Ints) -> Self:
        x, terms = fit.design.x, list(zip(fit.design.effects, fit.variances, strict=True))
        return cls(x, fit.y - x @ fit.coefficients, fit.root, cluster, fit.residual_variance, terms)

    def covariance(self) -> Floats:
        influence = self.scores @ self.root.T
        return influence.T @ influence

    def std_errors(self, contrasts: Floats) -> Floats:
        return np.asarray(np.linalg.norm(contrasts @ self.root @ self.scores.T, axis=1))

    def df(self, contrasts: Floats) -> Floats:
        starts = range(_CONTRASTS_AT_ONCE, len(contrasts), _CONTRASTS_AT_ONCE)
        return np.concatenate([self._df(c) for c in np.split(contrasts @ self.root, starts)])

    def _df(self, c: Floats) -> Floats:
        trace, squares = np.zeros((2, len(c)))
        cross = np.zeros((len(c), *self.root.shape))
        for x, V, influence in self.batches:
            g = influence @ c.T
            h = np.ascontiguousarray((g.mT @ x).swapaxes(0, 1))
            own, shared = np.einsum("ivc,ivc->ci", g, V @ g), np.einsum("cip,cip->ci", h, h)
            trace += (own - shared).sum(axis=1)
            squares += (own * (own - 2 * shared)).sum(axis=1)
            cross += h.mT @ h
        with np.errstate(all="ignore"):
            return np.asarray(trace**2 / (squares + (cross**2).sum(axis=(1, 2))))


def _adjustments(x: Floats, V: Floats) -> Floats:
    roots = np.linalg.cholesky(V)
    values, vectors = np.linalg.eigh(roots.mT @ (V - x @ x.mT) @ roots)
    kept = values > _ZERO * np.einsum("ivv->i", V)[:, None] ** 2
    sides = roots @ vectors
    return np.asarray(sides * (kept / np.sqrt(np.where(kept, values, 1)))[:, None] @ sides.mT)
