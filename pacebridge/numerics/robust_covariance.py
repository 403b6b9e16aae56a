"""Robust covariances of the weighted regression that a fit ends with, as R's packages give them.

Rows are multiplied by √w. Then √w·X = QR, e are the residuals, and cluster g has the rows Q_g.

    V = R⁻¹·Σ u_g u_gᵀ·R⁻ᵀ,    u_g = Q_gᵀ(1 − Q_gQ_gᵀ)^(−a)·e_g

where a is 0 for HC0 and HC1, ½ for HC2 and 1 for HC3 (MacKinnon and White 1985).

CR2 (Bell and McCaffrey 2002; Pustejovsky and Tipton 2018) is unbiased under a working model, in
which these rows have the variances S, so that e has the covariance C = (1 − QQᵀ)S(1 − QQᵀ).
T_g is the square root of the working covariance before weighting, over that of the weights.

    u_g = G_gᵀe_g,    G_g = T_g(T_g C_gg T_g)^(−½)·√S·Q_g    with a generalised inverse
    df of cᵀβ = (tr Ω)²/tr Ω²,    Ω_gh = (G_g R⁻ᵀc)ᵀ C_gh (G_h R⁻ᵀc)

C is S less a matrix LKLᵀ of low rank, so neither it nor Ω is ever formed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.sandwich import equal_sizes

_ALONE = 1e-10  # 1 − leverage, where a row or a cluster alone determines a direction
_ZERO = 1e-12  # an eigenvalue of TCT, over the largest that it could be
_BATCH = 500_000  # numbers


def cluster_sums(rows: Floats, cluster: Ints) -> Floats:
    sums = [np.bincount(cluster, column) for column in rows.T]
    return np.reshape(sums, (rows.shape[1], cluster.max() + 1)).T


def inflated(basis: Floats, values: Floats, power: float, cluster: Ints | None = None) -> Floats:
    """(1 − Q_gQ_gᵀ)^(−power)·values in each cluster, or row. NaN where it has no inverse."""
    if cluster is None:
        rest = 1 - np.einsum("ij,ij->i", basis, basis)
        return np.asarray(values / np.where(rest > _ALONE, rest, np.nan) ** power)
    return _inflated(basis, values[:, None], power, cluster, np.nan)[:, 0]


def _inflated(basis: Floats, values: Floats, power: float, cluster: Ints, lost: float) -> Floats:
    """A direction of leverage 1 is multiplied by `lost`. The cost is linear in a cluster's rows."""
    found = values.copy()
    for members in equal_sizes(cluster, max(_BATCH // max(basis.shape[1], 1) ** 2, 1)):
        axes, lengths, _ = np.linalg.svd(basis[members], full_matrices=False)
        rest = 1 - lengths**2
        gain = np.where(rest > _ALONE, np.maximum(rest, _ALONE) ** -power, lost)
        found[members] += axes @ ((gain - 1)[..., None] * (axes.mT @ values[members]))
    return found


@dataclass(frozen=True, eq=False)
class Cr2:
    basis: Floats
    """Q."""
    cluster: Ints
    shape: Callable[[Ints], Floats] | None = None
    """The T of each line of row numbers; None if it is 1. Its cost is cubic in a cluster's rows."""
    variances: Floats | None = None
    """S; None if it is 1."""
    absorbed: Floats | None = None
    """Orthonormal columns that were fitted too, and have been taken out of Q."""

    def scores(self, residuals: Floats) -> Floats:
        """u, with a row for each cluster."""
        return cluster_sums(self._adjusted * residuals[:, None], self.cluster)

    def df(self, contrasts: Floats) -> Floats:
        """For each row cᵀR⁻¹."""
        from scipy.sparse import csr_array

        low, middle = self._low_rank(self._fitted)
        low, order = np.ascontiguousarray(low), np.argsort(self.cluster, kind="stable")
        starts = np.append(0, np.cumsum(np.bincount(self.cluster)))
        found = []
        for contrast in contrasts:
            g = self._adjusted @ contrast
            own = np.bincount(
                self.cluster, g * g * (1 if self.variances is None else self.variances)
            )
            h = csr_array((g[order], order, starts)) @ low
            hk = h if self.variances is None else h @ middle
            shared = np.einsum("gp,gp->g", hk, h)
            cross = hk @ h.T if len(h) < h.shape[1] else h.T @ hk
            squares = own @ (own - 2 * shared) + np.sum(cross * cross.T)
            found.append((own - shared).sum() ** 2 / squares if squares > 0 else np.nan)
        return np.array(found)

    @cached_property
    def _fitted(self) -> Floats:
        return self.basis if self.absorbed is None else np.hstack([self.basis, self.absorbed])

    def _low_rank(self, q: Floats) -> tuple[Floats, Floats]:
        """L and K."""
        one = np.eye(q.shape[1])
        if self.variances is None:
            return q, one
        sq = q * self.variances[:, None]
        return np.hstack([q, sq]), np.block([[-q.T @ sq, one], [one, 0 * one]])

    @cached_property
    def _adjusted(self) -> Floats:
        """G. The R of a glm is one step older than its weights, so Q is made orthonormal again."""
        q = np.linalg.qr(self._fitted)[0]
        if self.shape is None:
            return _inflated(q, self.basis, 0.5, self.cluster, 0)
        low, middle = self._low_rank(q)
        variances = np.ones(len(q)) if self.variances is None else self.variances
        found = self.basis * np.sqrt(variances)[:, None]
        widest = max(np.bincount(self.cluster).max(), len(middle))
        for members in equal_sizes(self.cluster, max(_BATCH // widest**2, 1)):
            t = self.shape(members)
            whole, tl = (t * variances[members][:, None]) @ t, t @ low[members]
            values, axes = np.linalg.eigh(whole - tl @ middle @ tl.mT)
            kept = values > _ZERO * whole.max(axis=(1, 2))[:, None]
            gain = kept / np.sqrt(np.where(kept, values, 1))
            found[members] = t @ (axes @ (gain[..., None] * (axes.mT @ found[members])))
        return np.asarray(found)


def diagonal_shape(values: Floats) -> Callable[[Ints], Floats]:
    return lambda members: values[members][..., None] * np.eye(members.shape[1])
