"""The restricted likelihood and its derivatives, without ever forming a covariance of rows.

Given its participant's coefficients, a cell's c has the covariance V below. Only rss is divided by
σ², so a biomarker that has no rss may have a σ² of zero.

    V = R·G2·R' + σ²I,   K = V⁻¹R,   Ac = R'K,   ac = K'c
    dc = log|V| + c'V⁻¹c + (n − rank R)·log σ² + rss/σ²

With G1 = LL', Woodbury's identity absorbs θ into each participant's sums A = ΣAc and a = Σac:

    M = I + L'AL,   H = L·M⁻¹·L',   T = I − AH,   Ai = TA,   ai = Ta,   di = log|M| − a'Ha

Then, for N rows and p terms,

    C = (ΣAi)⁻¹,   β = C·Σai,   −2ℓ = (N − p)·log 2π + Σdc + Σdi − log|C| − β'Σai

A participant's coefficients are m = β + G1·ri, where ri = ai − Ai·β. If the variances are known,
their error covariance is P = H + T'CT. With e = V⁻¹(c − Rm) and rc = R'e,

    ∂/∂G1 = Σ(Ai − Ai·C·Ai − ri·ri')        ∂/∂G2 = Σ(Ac − Ac·P·Ac − rc·rc')
    ∂/∂σ² = Σ[tr(V⁻¹ − KPK') − e'e + (n − rank R)/σ² − rss/σ⁴]

The curvature is the average information of Gilmour, Thompson and Cullis (1995).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.numerics.mixed.growth.cell_summaries import Cells
from pacebridge.numerics.mixed.small_matrices import (
    apply,
    crossproduct,
    dot,
    identity_like,
    invert,
    product,
    sandwich,
    symmetric_basis,
    total,
)


class Variances(NamedTuple):
    """Square roots, of either sign."""

    L1: Floats
    L2: Floats
    sigma: Floats
    """For each biomarker."""


class Derivatives(NamedTuple):
    """Of −2ℓ. The last three are over the lower triangles of G1 and G2, then each σ²."""

    by_G1: Floats
    by_G2: Floats
    by_residual: Floats
    information: Floats
    U: Floats
    D: Sequence[Floats]
    """By block. `_average_information` defines U and D."""


class _CellLevel(NamedTuple):
    W: Floats
    """V⁻¹."""
    K: Floats
    A: Floats
    a: Floats
    d: float


class _ParticipantLevel(NamedTuple):
    H: Floats
    T: Floats
    A: Floats
    a: Floats
    d: float


class _Block(NamedTuple):
    cells: Cells
    cell: _CellLevel
    participant: _ParticipantLevel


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
        blocks = []
        for some in cells:
            cell = _absorb_cells(variances, some)
            participant = _absorb_participants(variances.L1, cell.A.sum(axis=2), cell.a.sum(axis=1))
            blocks.append(_Block(some, cell, participant))
        precision = np.sum([total(block.participant.A) for block in blocks], axis=0)
        a = np.sum([block.participant.a.sum(axis=1) for block in blocks], axis=0)
        C, log_determinant = invert(precision)
        beta = C @ a
        deviance = (
            (sum(some.n.sum() for some in cells) - len(beta)) * np.log(2 * np.pi)
            + sum(block.cell.d + block.participant.d for block in blocks)
            + log_determinant
            - beta @ a
        )
        return cls(variances, float(deviance), beta, C, blocks)

    def predictions(self) -> tuple[Floats, Floats]:
        """Every participant's m and P."""
        _, m, P = zip(*(self._predict(block.participant) for block in self.blocks), strict=True)
        return np.concatenate(m, axis=-1), np.concatenate(P, axis=-1)

    def derivatives(self) -> Derivatives:
        *shares, D = zip(*map(self._share_of_derivatives, self.blocks), strict=True)
        by_G1, by_G2, by_residual, information, U = (np.sum(share, axis=0) for share in shares)
        return Derivatives(by_G1, by_G2, by_residual, information - U.T @ self.C @ U, U, D)

    def prediction_gradients(self, contrast: Floats, derivatives: Derivatives) -> Floats:
        """The derivatives of contrast'm, by variance parameter and participant.

        ∂m = (∂G1)·ri − HD − T'CU, where the last two terms are the m of the working variate.
        """
        changes = []
        for (_, _, participant), D in zip(self.blocks, derivatives.D, strict=True):
            change = -np.einsum("ain,in->an", D, apply(participant.H, contrast))
            change -= derivatives.U.T @ self.C @ apply(participant.T, contrast)
            direct = contrast @ symmetric_basis(len(contrast)) @ self._predict(participant)[0]
            change[: len(direct)] += direct
            changes.append(change)
        return np.concatenate(changes, axis=1)

    def error_gradients(self, contrast: Floats) -> Floats:
        """Likewise of contrast'H·contrast. ∂H = T'(∂G1)T + H·Σ[Ac(∂G2)Ac + K'K·∂σ²]·H."""
        basis, changes = symmetric_basis(len(contrast)), []
        for _, cell, participant in self.blocks:
            T, H = (apply(matrix, contrast) for matrix in (participant.T, participant.H))
            AH, KH = apply(cell.A, H[:, None]), apply(cell.K, H[:, None])
            squares = T[:, None] * T, np.einsum("ikn,jkn->ijn", AH, AH)
            changes.append(np.vstack([*(np.tensordot(basis, one) for one in squares), dot(KH, KH)]))
        return np.concatenate(changes, axis=1)

    def _predict(self, participant: _ParticipantLevel) -> tuple[Floats, Floats, Floats]:
        L1 = self.variances.L1
        ri = participant.a - apply(participant.A, self.beta)
        m = self.beta[:, None] + L1 @ L1.T @ ri
        return ri, m, participant.H + crossproduct(participant.T, product(self.C, participant.T))

    def _share_of_derivatives(self, block: _Block) -> tuple[Floats, ...]:
        cells, cell, participant = block
        ri, m, P = self._predict(participant)
        e = apply(cell.W, cells.c) - apply(cell.K, m[:, None])
        rc = cell.a - apply(cell.A, m[:, None])
        flat = rc.reshape(len(rc), -1)
        KP = product(cell.K, P[:, :, None])

        by_G1 = (
            total(participant.A - product(participant.A, product(self.C, participant.A)))
            - ri @ ri.T
        )
        AP = product(cell.A, P[:, :, None])
        by_G2 = total(cell.A) - np.einsum("ijkn,ljkn->il", AP, cell.A) - flat @ flat.T
        rss, residual = cells.rss.sum(axis=1), _divisor(self.variances, cells)
        by_residual = (
            np.einsum("iikn,ikn->k", cell.W, cells.used)
            - np.einsum("ijkn,ijkn->k", KP, cell.K)
            - dot(e, e).sum(axis=1)
            + (cells.spare - rss / residual) / residual
        )
        return by_G1, by_G2, by_residual, *_average_information(block, ri, rc, e, rss / residual**3)


def _divisor(variances: Variances, cells: Cells) -> Floats:
    """σ², or 1 where there is no rss to divide by it."""
    return np.where(cells.spare > 0, variances.sigma**2, 1)


def _absorb_cells(variances: Variances, cells: Cells) -> _CellLevel:
    size = len(cells.R)
    RL = (variances.L2.T @ cells.R.reshape(size, size, -1)).reshape(cells.R.shape)
    V = product(RL, RL.swapaxes(0, 1))
    # A 1 on the diagonal leaves an unused row without effect.
    V[range(size), range(size)] += np.where(cells.used, variances.sigma[:, None] ** 2, 1)
    W, log_determinant = invert(V)
    K, Wc = product(W, cells.R), apply(W, cells.c)
    residual = _divisor(variances, cells)
    d = log_determinant.sum() + np.vdot(cells.c, Wc)
    d += cells.spare @ np.log(residual) + cells.rss.sum(axis=1) @ (1 / residual)
    return _CellLevel(W, K, crossproduct(cells.R, K), apply(cells.R.swapaxes(0, 1), Wc), float(d))


def _absorb_participants(L: Floats, A: Floats, a: Floats) -> _ParticipantLevel:
    inverse, log_determinant = invert(identity_like(A) + sandwich(L.T, A))
    H = sandwich(L, inverse)
    T = identity_like(A) - product(A, H)
    d = log_determinant - dot(a, apply(H, a))
    return _ParticipantLevel(H, T, product(T, A), apply(T, a), float(d.sum()))


def _average_information(
    block: _Block, ri: Floats, rc: Floats, e: Floats, from_rss: Floats
) -> tuple[Floats, Floats, Floats]:
    """ΣF − ΣD'HD, U = ΣTD and D, where the information is the first less U'CU.

    Each parameter has a working variate w: R·g for an entry of G, with g = (∂G)·r, and e for a σ².
    F = w'V⁻¹w and D = R'V⁻¹w, each summed over a participant's cells.
    """
    _, cell, participant = block
    basis = symmetric_basis(len(ri))
    both = np.stack([np.broadcast_to(ri[:, None], rc.shape), rc])
    g = (basis @ both.reshape(2, 1, len(ri), -1)).reshape(-1, *rc.shape)
    Ag = np.einsum("ijkn,ajkn->aikn", cell.A, g)
    h = apply(cell.K.swapaxes(0, 1), e)

    F_GG = g.reshape(len(g), -1) @ Ag.reshape(len(g), -1).T
    F_Gs = np.einsum("aikn,ikn->ak", g, h)
    F_ss = np.diag(dot(e, apply(cell.W, e)).sum(axis=1) + from_rss)
    D = np.concatenate([Ag.sum(axis=2), h.swapaxes(0, 1)])
    HD = np.einsum("ijn,ajn->ain", participant.H, D)
    within = np.block([[F_GG, F_Gs], [F_Gs.T, F_ss]])
    return (
        within - D.reshape(len(D), -1) @ HD.reshape(len(D), -1).T,
        participant.T.reshape(len(ri), -1) @ D.reshape(len(D), -1).T,
        D,
    )
