"""−2ℓ of a mixed model and its derivatives in φ, without ever forming a covariance of rows.

`blocks.py` gives S = WᵀV₁⁻¹W. With ΛΛᵀ for the outer terms' covariance, extended by ones over X
and y, and J for the identity on the outer columns alone, one Cholesky factor gives the rest:

    ΛᵀSΛ + J = UᵀU,   Q = yᵀPy = (U's last entry)²,   P = V⁻¹ − V⁻¹X(XᵀV⁻¹X)⁻¹XᵀV⁻¹
    −2ℓ = log|V₁| + 2·Σ log Uⱼⱼ + ν·(1 + log(2π·c)),   c = Q/ν

For REML, j runs over Z₂ and X, and ν = n − p. For maximum likelihood, j runs over Z₂, ν = n, and
V⁻¹ takes P's place in the traces below. The variances that fit best along φ are c·φ. At that c,

    gradient          tr(PBᵣ) − yᵀPBᵣPy/c
    expected Hessian  tr(PBᵣPBₛ)
    observed Hessian  2·yᵀPBᵣPBₛPy/c − tr(PBᵣPBₛ)

These come from P = V₁⁻¹ − V₁⁻¹WHWᵀV₁⁻¹, where H = ΦΦᵀ and Φ = ΛU⁻¹ without y's column.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log, pi
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dlauum, dpotrf, dtrtri

from pacebridge.core.arrays import Floats
from pacebridge.numerics.mixed.blocks import Batch, DenseC, SparseC
from pacebridge.numerics.mixed.search import Curvature, Layout
from pacebridge.numerics.mixed.small_matrices import apply, invert, product, symmetric_basis

_INVERTIBLE = 1e-4  # an eigenvalue of an outer G, as a share of the largest variance
_LARGE, _INSIDE = 300, 0.02  # columns of W; any eigenvalue, as such a share
_OFF = 1e-5  # a gradient, as a share of its trace, that is more than the search leaves


@dataclass(frozen=True)
class Reduced:
    """The data, as the likelihood sees them."""

    layout: Layout
    """σ², then the inner terms, then the outer ones."""
    batches: Sequence[Batch]
    C: Sequence[DenseC | SparseC]
    within: Floats
    """WᵀW − ΣCᵢᵀCᵢ."""
    spare: int
    """The rows less the rank of the inner columns. With none, σ² may be zero."""
    outer: Sequence[slice]
    """Each outer term's columns in W."""
    fixed: slice
    """Those of X."""
    rows: int
    reml: bool

    @property
    def freedom(self) -> int:
        return self.rows - self.reml * int(self.fixed.stop - self.fixed.start)


class _Terms(NamedTuple):
    """For each Bᵣ, or each pair of them."""

    trace: Floats
    """tr(PBᵣ)"""
    square: Floats
    """yᵀPBᵣPy"""
    traces: Floats
    """tr(PBᵣPBₛ)"""
    squares: Floats
    """yᵀPBᵣPBₛPy"""
    sensitivity: Floats
    """∂(XᵀV⁻¹X)⁻¹/∂φᵣ"""


class Likelihood:
    """The model at one φ. Where V is singular, the deviance is infinite or NaN."""

    def __init__(self, data: Reduced, phi: Floats) -> None:
        self.data, self.phi = data, phi
        self.S = data.within / (phi[0] if data.spare else 1)
        determinant = data.spare * np.log(phi[0]) if data.spare else 0.0
        self.inverses = []
        for batch, C in zip(data.batches, data.C, strict=True):
            inverse, logs = invert(phi[: batch.B.shape[2]] @ batch.B + batch.padding)
            self.inverses.append(inverse)
            self.S += C.gather(inverse[:, :, None])[0]
            determinant += logs.sum()
        M, self.roots = self.S, []
        if data.outer:
            self.roots = data.layout.roots(phi)[-len(data.outer) :]
            transposed = [root.T for root in self.roots]
            M = self._scaled(self._scaled(M.copy(), transposed).T, transposed).T
            M[np.diag_indices(data.fixed.start)] += 1
        self.U, failed = dpotrf(M.T, overwrite_a=M is not self.S)
        pivots, nu = self.U.diagonal(), data.freedom
        self.traced = data.fixed.stop if data.reml else data.fixed.start
        self.scale = float(pivots[-1]) ** 2 / nu
        self.deviance = np.inf
        if not failed:
            determinant += 2 * np.log(pivots[: self.traced]).sum()
            self.deviance = float(determinant) + nu * (1 + log(2 * pi * self.scale))

    @property
    def precision(self) -> float:
        """The reciprocal of the least variance that any row has, given the other rows."""
        within = 1 / self.phi[0] if self.data.spare else 0
        return float(max(within, *(inverse.max() for inverse in self.inverses)))

    def _scaled(self, matrix: Floats, factors: Sequence[Floats]) -> Floats:
        """In place, each outer term's rows times its factor, level by level: Λ·matrix, say."""
        for columns, factor in zip(self.data.outer, factors, strict=True):
            part = matrix[columns]
            if len(factor) == 1:
                part *= factor[0, 0]
            else:
                part[:] = (factor @ part.reshape(len(factor), -1)).reshape(part.shape)
        return matrix

    @cached_property
    def Phi(self) -> Floats:
        """With y's column, which is w/√Q."""
        return self._scaled(dtrtri(self.U)[0], self.roots)

    @cached_property
    def w(self) -> Floats:
        """(−b₂, −β, 1), so that Py = V₁⁻¹Ww."""
        return np.asarray(self.Phi[:, -1] * self.U[-1, -1])

    @cached_property
    def shrunk(self) -> list[Floats]:
        """For each batch, Vᵢ⁻¹Cᵢw."""
        pairs = zip(self.inverses, self.data.C, strict=True)
        return [apply(inverse, C.times(self.w)) for inverse, C in pairs]

    @cached_property
    def by_fixed(self) -> Floats:
        """H's columns for X. Their rows for X are (XᵀV⁻¹X)⁻¹."""
        fixed = self.data.fixed
        return self.Phi[:, fixed] @ self.Phi[fixed, fixed].T

    @cached_property
    def terms(self) -> _Terms:
        data, H = self.data, self._H()
        trace, square, traces, squares, D = self._of_blocks(H)
        trace -= D.reshape(len(D), -1) @ H.ravel()
        precision = np.float32 if self._only_steers(trace, square) else np.float64
        HD = np.asarray(np.matmul(H, D, dtype=precision), np.float64)
        traces += np.einsum("rij,sji->rs", HD, HD)
        found = _Terms(trace, square, traces, squares, self.by_fixed.T @ D @ self.by_fixed)
        u = D @ self.w
        if data.outer:
            found, u = self._with_outer(found, u, *self._of_outer(H, D, HD))
        explained = u @ self.Phi[:, :-1]
        found.squares[:] -= explained @ explained.T
        return self._with_residual(found) if data.spare else found

    def _only_steers(self, trace: Floats, square: Floats) -> bool:
        """Whether φ is large work, well inside its bounds, and by its inner terms' gradient no
        optimum. Nothing is then reported of its Hessian, for which single precision will do."""
        if len(self.S) < _LARGE or self.data.layout.least(self.phi) < _INSIDE * self.phi.max():
            return False
        return bool(abs(trace[0] - square[0] / self.scale) > _OFF * abs(trace[0]))

    def _H(self) -> Floats:
        Phi = self.Phi[:, : self.traced]
        if not self.roots or max(map(len, self.roots)) > 1:
            return Phi @ Phi.T
        triangle = self.Phi.copy("F")  # and its product is a third of the work
        triangle[:, self.traced :] = 0
        upper = dlauum(triangle, overwrite_c=True)[0]
        H = np.add(upper, upper.T, order="C")
        H[np.diag_indices(len(H))] /= 2
        return np.asarray(H)

    def curvature(self) -> Curvature:
        trace, square, traces, squares, _ = self.terms
        return Curvature(trace - square / self.scale, traces, 2 / self.scale * squares - traces)

    def _of_blocks(self, H: Floats) -> list[Floats]:
        """The blocks' own shares of the first four terms, and Dᵣ = −∂S/∂φᵣ."""
        data, sums = self.data, list[Floats]()
        for batch, C, inverse, e in zip(
            data.batches, data.C, self.inverses, self.shrunk, strict=True
        ):
            B, W = batch.B[:, :, bool(data.spare) :], inverse[:, :, None]
            F, Be = product(W, B), apply(B, e[:, None])
            FW = product(F, W)
            rest = F - 2 * product(FW, C.scatter(H)[:, :, None])
            shares = [
                F.trace().sum(axis=1),
                np.einsum("arg,ag->r", Be, e),
                (F @ rest.transpose(1, 0, 3, 2)).sum(axis=(0, 1)),
                (Be @ apply(W, Be).mT).sum(axis=0),
                C.gather(FW),
            ]
            sums = [a + b for a, b in zip(sums, shares, strict=True)] if sums else shares
        return sums

    def _of_outer(self, H: Floats, D: Floats, HD: Floats) -> tuple[Floats, Floats, Floats]:
        """K = Z₂ᵀPZ₂, T and each TDᵣ, where Z₂ᵀP = TWᵀV₁⁻¹. In the rows and columns of Z₂,

        T = I − SH,   K = S − SHS;   or with no large product, T = G⁻¹H,   K = (I − T)G⁻¹

        H and HD are used up.
        """
        S, q = self.S, self.data.fixed.start
        if min((root**2).sum(axis=0).min() for root in self.roots) < _INVERTIBLE * self.phi.max():
            Phi = self.Phi[:, : self.traced]
            Y = S[:q] @ Phi
            T = np.eye(q, len(S)) - Y @ Phi.T
            return S[:q, :q] - Y @ Y.T, T, T @ D
        inverses = [np.asarray(np.linalg.inv(root @ root.T), float) for root in self.roots]
        T = self._scaled(H[:q], inverses)
        for one in HD:
            self._scaled(one[:q], inverses)
        rest = -T[:, :q].T
        rest[np.diag_indices(q)] += 1
        return self._scaled(rest, inverses), T, HD[:, :q]

    def _with_outer(
        self, inner: _Terms, u: Floats, K: Floats, T: Floats, TD: Floats
    ) -> tuple[_Terms, Floats]:
        """Adds the parameters whose Bᵣ is Z₂EᵣZ₂ᵀ. Each u is WᵀV₁⁻¹BᵣPy."""
        S, q = self.S, len(K)
        parameters = [
            (columns, E)
            for columns, root in zip(self.data.outer, self.roots, strict=True)
            for E in symmetric_basis(len(root))
        ]

        def each(matrix: Floats) -> list[Floats]:
            """Eᵣ·matrix, in the rows of its own term."""
            parts = ((E, matrix[columns]) for columns, E in parameters)
            return [
                part if len(E) == 1 else (E @ part.reshape(len(E), -1)).reshape(part.shape)
                for E, part in parts
            ]

        spans = [columns for columns, _ in parameters]
        z, SH = S @ self.w, S[:q] @ self.by_fixed
        v = np.zeros((len(spans), len(S)))
        for row, span, part in zip(v, spans, each(z), strict=True):
            row[span] = part
        EK, Sv = list(zip(spans, each(K), strict=True)), v @ S
        own = np.array([[np.einsum("ij,ji", a[:, t], b[:, s]) for t, b in EK] for s, a in EK])
        across = np.array(
            [TD[:, s].reshape(len(TD), -1) @ a.ravel() for s, a in zip(spans, each(T), strict=True)]
        )
        found = _Terms(
            np.append(inner.trace, [a[:, s].trace() for s, a in EK]),
            np.append(inner.square, v @ z),
            _bordered(inner.traces, across, own),
            _bordered(inner.squares, v @ u.T, Sv @ v.T),
            np.vstack(
                [inner.sensitivity, [SH[s].T @ a for s, a in zip(spans, each(SH), strict=True)]]
            ),
        )
        return found, np.vstack([u, Sv])

    def _with_residual(self, others: _Terms) -> _Terms:
        """Adds σ². Its B is (V − ΣφᵣBᵣ)/σ², and since PVP = P, V's own terms are known."""
        variance, phi = self.phi[0], self.phi[1:]

        def extended(whole: float, one: Floats, two: Floats) -> tuple[Floats, Floats]:
            first, across = (whole - phi @ one) / variance, (one - phi @ two) / variance
            both = np.empty((len(self.phi), len(self.phi)))
            both[0, 0], both[1:, 1:] = (first - phi @ across) / variance, two
            both[0, 1:] = both[1:, 0] = across
            return np.concatenate([[first], one]), both

        nu = self.data.freedom
        trace, traces = extended(nu, others.trace, others.traces)
        square, squares = extended(nu * self.scale, others.square, others.squares)
        own = (self.by_fixed[self.data.fixed] - others.sensitivity.T @ phi) / variance
        return _Terms(trace, square, traces, squares, np.concatenate([[own], others.sensitivity]))


def _bordered(first: Floats, across: Floats, last: Floats) -> Floats:
    return np.vstack([np.hstack([first, across.T]), np.hstack([across, last])])
