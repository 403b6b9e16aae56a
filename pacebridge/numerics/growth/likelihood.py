"""The restricted likelihood and its derivatives, without ever forming a covariance of rows.

A cell has S = Z'Z/σ², s = Z'y/σ² and q = y'y/σ². With G = LL', Woodbury's identity absorbs a
random effect into a pair (A, a):

    M = I + L'AL,   H = L·M⁻¹·L',   T = I − AH,   (A, a) → (TA, Ta),   d = log|M| − a'Ha

Absorbing δ into (S, s) gives each cell's (Ac, ac). Absorbing θ into their sums gives each
participant's (Ai, ai). Then, for N rows and p terms,

    C = (ΣAi)⁻¹,   β = C·Σai
    −2ℓ = (N − p)·log 2π + Σ n·log σ² + Σq + Σdc + Σdi − log|C| − β'Σai

A participant's coefficients are m = β + G1·ri, with error covariance P = Hi + Ti'C·Ti, where
ri = ai − Ai·β. With rc = ac − Ac·m and e = q − (m + G2·rc)'(s + rc), the scaled residual squares,

    ∂/∂G1 = Σ(Ai − Ai·C·Ai − ri·ri')        ∂/∂G2 = Σ(Ac − Ac·P·Ac − rc·rc')
    ∂/∂log σ² = Σ[n − e − (p − tr Tc) − tr(Ac·P·Tc)]

The curvature is the average information of Gilmour, Thompson and Cullis (1995).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.numerics.growth.cells import Cells
from pacebridge.numerics.growth.small import (
    apply,
    dot,
    identity_like,
    invert,
    product,
    sandwich,
    total,
)


class Variances(NamedTuple):
    L1: Floats
    L2: Floats
    log_residual: Floats
    """log σ², for each biomarker."""


class Derivatives(NamedTuple):
    """Of −2ℓ. `information` is over the lower triangles of G1 and G2, then each log σ²."""

    by_G1: Floats
    by_G2: Floats
    by_log_residual: Floats
    information: Floats


class _Level(NamedTuple):
    H: Floats
    T: Floats
    A: Floats
    a: Floats
    d: float


class _Block(NamedTuple):
    n: Floats
    s: Floats
    q: Floats
    cell: _Level
    participant: _Level


@dataclass(frozen=True)
class Likelihood:
    """The model at one value of its variances."""

    variances: Variances
    deviance: float
    beta: Floats
    C: Floats
    blocks: Sequence[_Block]

    @classmethod
    def at(cls, variances: Variances, cells: Sequence[Cells]) -> "Likelihood":
        blocks = [_absorb_both(variances, some) for some in cells]
        precision = np.sum([total(block.participant.A) for block in blocks], axis=0)
        a = np.sum([block.participant.a.sum(axis=1) for block in blocks], axis=0)
        n = np.sum([block.n.sum(axis=1) for block in blocks], axis=0)
        C, log_determinant = invert(precision)
        beta = C @ a
        deviance = (
            (n.sum() - len(beta)) * np.log(2 * np.pi)
            + n @ variances.log_residual
            + sum(block.q.sum() + block.cell.d + block.participant.d for block in blocks)
            + log_determinant
            - beta @ a
        )
        return cls(variances, float(deviance), beta, C, blocks)

    def predictions(self) -> tuple[Floats, Floats]:
        """Every participant's m and P."""
        _, m, P = zip(*(self._predict(block.participant) for block in self.blocks), strict=True)
        return np.concatenate(m, axis=-1), np.concatenate(P, axis=-1)

    def derivatives(self) -> Derivatives:
        shares = zip(*map(self._share_of_derivatives, self.blocks), strict=True)
        by_G1, by_G2, by_log_residual, information, U = (np.sum(share, axis=0) for share in shares)
        return Derivatives(by_G1, by_G2, by_log_residual, information - U.T @ self.C @ U)

    def _predict(self, participant: _Level) -> tuple[Floats, Floats, Floats]:
        L1 = self.variances.L1
        ri = participant.a - apply(participant.A, self.beta)
        m = self.beta[:, None] + L1 @ L1.T @ ri
        P = participant.H + product(participant.T.swapaxes(0, 1), product(self.C, participant.T))
        return ri, m, P

    def _share_of_derivatives(self, block: _Block) -> tuple[Floats, ...]:
        cell, participant, L2 = block.cell, block.participant, self.variances.L2
        ri, m, P = self._predict(participant)
        rc = cell.a - apply(cell.A, m[:, None])
        e = block.q - dot(m[:, None] + apply(L2 @ L2.T, rc), block.s + rc)
        AP = product(cell.A, P[:, :, None])
        flat = rc.reshape(len(rc), -1)

        by_G1 = (
            total(participant.A - product(participant.A, product(self.C, participant.A)))
            - ri @ ri.T
        )
        by_G2 = total(cell.A - product(AP, cell.A)) - flat @ flat.T
        leverage = len(m) - np.trace(cell.T) + np.einsum("ij...,ji...->...", AP, cell.T)
        by_log_residual = (block.n - e - leverage).sum(axis=1)
        return by_G1, by_G2, by_log_residual, *_average_information(block, ri, rc, e)


def symmetric_basis(size: int) -> Floats:
    """∂G/∂g for each entry g of a symmetric matrix's lower triangle."""
    rows, columns = np.tril_indices(size)
    basis = np.zeros((len(rows), size, size))
    basis[range(len(rows)), rows, columns] = basis[range(len(rows)), columns, rows] = 1
    return basis


def _absorb(L: Floats, A: Floats, a: Floats) -> _Level:
    inverse, log_determinant = invert(identity_like(A) + sandwich(L.T, A))
    H = sandwich(L, inverse)
    T = identity_like(A) - product(A, H)
    d = log_determinant - dot(a, apply(H, a))
    return _Level(H, T, product(T, A), apply(T, a), float(d.sum()))


def _absorb_both(variances: Variances, cells: Cells) -> _Block:
    weight = np.exp(-variances.log_residual)[:, None]
    s = cells.zy * weight
    cell = _absorb(variances.L2, cells.zz * weight, s)
    participant = _absorb(variances.L1, cell.A.sum(axis=2), cell.a.sum(axis=1))
    return _Block(cells.n, s, cells.yy * weight, cell, participant)


def _average_information(block: _Block, ri: Floats, rc: Floats, e: Floats) -> tuple[Floats, Floats]:
    """ΣF − ΣD'Hi·D and U = ΣTi·D, where the information is the first less U'CU.

    Each parameter has a working variate w: Z·g for an entry of G, with g = (∂G)·r, and the
    residuals for a log σ². F = w'V⁻¹w and D = Z'V⁻¹w, where V is the covariance within a cell.
    """
    cell, participant = block.cell, block.participant
    basis = symmetric_basis(len(ri))
    both = np.stack([np.broadcast_to(ri[:, None], rc.shape), rc])
    g = (basis @ both.reshape(2, 1, len(ri), -1)).reshape(-1, *rc.shape)
    Ag = np.einsum("ijkn,ajkn->aikn", cell.A, g)
    h = apply(cell.T, rc)

    F_GG = g.reshape(len(g), -1) @ Ag.reshape(len(g), -1).T
    F_Gs = np.einsum("aikn,ikn->ak", g, h)
    F_ss = np.diag((e - dot(rc, apply(cell.H, rc))).sum(axis=1))
    D = np.concatenate([Ag.sum(axis=2), h.swapaxes(0, 1)])
    HD = np.einsum("ijn,ajn->ain", participant.H, D)
    within = np.block([[F_GG, F_Gs], [F_Gs.T, F_ss]])
    return (
        within - D.reshape(len(D), -1) @ HD.reshape(len(D), -1).T,
        participant.T.reshape(len(ri), -1) @ D.reshape(len(D), -1).T,
    )
