"""Sandwich errors for any fit that solves Σ uᵢ = 0, with a correction for few or unequal clusters.

Cluster g has the score u_g, and the share Z_gᵀZ_g of the information; V is the model's own
covariance. In coordinates where the shares add up to the identity, and for the contrast cᵀβ,

    plain       variance = Σ (cᵀV u_g)²
    corrected   variance = Σ (cᵀV A_g u_g)²,    A_g = (1 − Z_gᵀZ_g)^(−½), a generalised inverse
                df = (tr Ω)²/tr Ω²,    Ω_gh = [g = h]·w_gᵀw_g − w_gᵀZ_g Z_hᵀw_h,    w_g = Z_g A_g c

A_g restores what fitting took from the cluster's residuals. For least squares this is Bell and
McCaffrey's (2002) CR2 with Satterthwaite's degrees of freedom, and HC2 if each row is a cluster.
For other models it is the same on the weighted regression that the fit ends with.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pacebridge.core.arrays import Floats, Ints

_ALONE = 1e-6  # 1 − leverage, where one cluster alone determines a direction
_SEEN = 0.9  # the share of a contrast's variance that must lie outside such directions
_BATCH = 500_000  # numbers


@dataclass(frozen=True)
class Sandwich:
    scores: Floats
    """Rows by parameters."""
    roots: Floats
    """Rows by k by parameters: each row's Z."""
    covariance: Floats

    def influence(self, contrasts: Floats) -> Floats:
        """Rows by contrasts: cᵀV uᵢ."""
        return self.scores @ (contrasts @ self.covariance).T

    def plain(self, contrasts: Floats, cluster: Ints) -> Floats:
        """The standard error of each row of `contrasts`."""
        influence = self.influence(contrasts).T
        return np.array([np.linalg.norm(np.bincount(cluster, row)) for row in influence])

    def corrected(self, contrasts: Floats, cluster: Ints) -> tuple[Floats, Floats]:
        """The standard errors and their degrees of freedom.

        Both are NaN for a contrast that rests on one cluster, whose residuals cannot show it.
        """
        size = self.scores.shape[1]
        flat = self.roots.reshape(-1, size)
        lower = np.linalg.cholesky(flat.T @ flat)
        whiten = np.linalg.inv(lower).T
        roots, scores = (flat @ whiten).reshape(self.roots.shape), self.scores @ whiten
        c, bread = contrasts @ whiten, contrasts @ self.covariance @ lower

        variance, trace, squares = np.zeros((3, len(c)))
        cross = np.zeros((len(c), size, size))
        for members in equal_sizes(cluster, max(_BATCH // size // max(len(c), size), 1)):
            leverage, axes = _axes(roots[members].reshape(len(members), -1, size))
            kept = 1 - leverage > _ALONE
            gain = kept / np.sqrt(np.where(kept, 1 - leverage, 1))
            # (gain − 1)/leverage, in a form that holds at a leverage of zero.
            step = gain**2 / (1 + gain) - ~kept / np.maximum(leverage, _ALONE)
            u = scores[members].sum(axis=1)
            u += np.einsum("gr,grp->gp", step * np.einsum("grp,gp->gr", axes, u), axes)
            variance += ((bread @ u.T) ** 2).sum(axis=1)

            w = gain * (c @ axes.reshape(-1, size).T).reshape(len(c), *gain.shape)
            own, shared = np.einsum("cgr,cgr->cg", w, w), np.einsum("cgr,gr->cg", w * w, leverage)
            trace += (own - shared).sum(axis=1)
            squares += (own * (own - 2 * shared)).sum(axis=1)
            h = (w.transpose(1, 0, 2) @ axes).transpose(1, 0, 2)
            cross += h.mT @ h
        seen = np.where(trace > _SEEN * (c * c).sum(axis=1), 1, np.nan)
        return seen * np.sqrt(variance), (seen * trace) ** 2 / (squares + (cross**2).sum((1, 2)))


def equal_sizes(cluster: Ints, most: int) -> Iterator[Ints]:
    """Batches of clusters that have as many rows as each other: a line of row numbers each."""
    sizes, order = np.bincount(cluster), np.argsort(cluster, kind="stable")
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        members = order[starts[sizes == size][:, None] + np.arange(size)]
        yield from np.array_split(members, -(-len(members) // most))


def _axes(roots: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of each ZᵀZ, and a Z with the same ZᵀZ whose rows are orthogonal."""
    if roots.shape[1] == 1:
        return np.einsum("grp,grp->gr", roots, roots), roots
    if roots.shape[1] > roots.shape[2]:
        leverage, vectors = np.linalg.eigh(roots.mT @ roots)
        return leverage, np.sqrt(np.maximum(leverage, 0))[..., None] * vectors.mT
    leverage, vectors = np.linalg.eigh(roots @ roots.mT)
    return leverage, vectors.mT @ roots
