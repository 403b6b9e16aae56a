"""A mixed model's fit, in the units of its data. With weights w, rows are multiplied by √w.

The search sees orthonormal columns of X and of each z, and y's least-squares residual. For cᵀβ,
with the variance v = cᵀ(XᵀV⁻¹X)⁻¹c, Satterthwaite's degrees of freedom are

    df = 2v²/(sᵀ·Cov(φ)·s),   s = ∂v/∂φ

Cov(φ) is from the observed Hessian, as in lmerTest (Kuznetsova, Brockhoff and Christensen, 2017).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import accumulate, pairwise

import numpy as np
from scipy.linalg.lapack import dsyev

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import FitError, InputError
from pacebridge.numerics.aliasing import independent_in, triangular
from pacebridge.numerics.mixed import blocks
from pacebridge.numerics.mixed.blocks import DenseC, Effect, SparseC
from pacebridge.numerics.mixed.likelihood import Likelihood, Reduced
from pacebridge.numerics.mixed.search import Layout, Optimum, minimise
from pacebridge.numerics.mixed.small_matrices import apply

MOST_CROSSED = 8000  # outer columns; at this many, a dozen dense matrices take 6 GB
_EXACT = 1e-24  # the residual's squares, as a share of y's
_SINGULAR = 1e-8  # an eigenvalue of G over σ², the square of lme4's limit
_layout = lru_cache(Layout)


class MixedDesign:
    """X and the random terms, ready for any outcome. Aliased columns of X are left out."""

    def __init__(self, x: Floats, effects: Sequence[Effect], weights: Floats | None = None) -> None:
        self.effects, self.weights = effects, weights
        self.root_weights = 1.0 if weights is None else np.sqrt(weights)
        weighted = x if weights is None else x * np.sqrt(weights)[:, None]
        triangle = triangular(weighted)
        self.kept = independent_in(triangle)
        self.x = x
        if not self.kept.all():
            self.x, weighted = x[:, self.kept], weighted[:, self.kept]
            triangle = triangular(triangle[:, self.kept])
        self.root = np.linalg.inv(triangle)
        self.basis = self.root.T @ weighted.T

        self.units, standard = [], []
        for codes, levels, z in effects:
            z = z if weights is None else z * self.root_weights
            self.units.append(_standardiser(z))
            standard.append(Effect(codes, levels, self.units[-1].T @ z))
        nesting = blocks.best_nesting(standard)
        if nesting.outer_size > MOST_CROSSED:
            raise InputError(
                f"Beside the largest grouping factor, the crossed ones have {nesting.outer_size:,} "
                f"random effects, and {MOST_CROSSED:,} is the most. Use the R engine."
            )
        self.inner = list(nesting.parents)
        self.outer = [one for one in range(len(effects)) if one not in self.inner]
        self.layout = _layout((1, *(len(effects[one].z) for one in self.inner + self.outer)))
        crossed = [standard[one] for one in self.outer]
        ends = list(accumulate((effect.size for effect in crossed), initial=0))
        self.spans = [slice(*pair) for pair in pairwise(ends)]
        self.fixed = slice(ends[-1], ends[-1] + len(self.root))

        is_sparse = blocks.is_sparse(nesting, crossed)
        self.batches = list(
            blocks.batches_of(standard, nesting, None if is_sparse else self.fixed.stop)
        )
        self.spare = len(x) - sum(batch.rank for batch in self.batches)
        self._dense = [batch.project(self.basis) for batch in self.batches]
        self._sparse = []
        self._z = blocks.outer_columns(crossed) if crossed else None
        self._gram = np.zeros((self.fixed.stop + 1,) * 2)
        self._gram[self.fixed, self.fixed] = self.basis @ self.basis.T
        if self._z is not None:
            q = ends[-1]
            self._gram[:q, :q] = (self._z.T @ self._z).toarray()
            self._gram[:q, self.fixed] = self._z.T @ self.basis.T
            self._gram[self.fixed, :q] = self._gram[:q, self.fixed].T
            for number, batch in enumerate(self.batches):
                C, k = batch.project_sparse(self._z), len(batch.R)
                if is_sparse:
                    self._sparse.append((C, blocks.row_pairs(C, k)))
                else:
                    outer = C.toarray().reshape(k, -1, q).mT
                    self._dense[number] = np.hstack([outer, self._dense[number]])

    def fit(
        self, y: Floats, reml: bool = True, advance: Callable[[float], None] = lambda _: None
    ) -> "MixedFit":
        """`advance` is called after each step."""
        weighted = y * self.root_weights
        ordinary = self.basis @ weighted
        rest = weighted - ordinary @ self.basis
        if not (squares := rest @ rest) > _EXACT * (weighted @ weighted):
            raise FitError(
                "The fixed effects leave no variation for the mixed model. Look for copied "
                "scores, or use fewer terms."
            )
        unit = np.sqrt(squares / len(y))
        data = self._reduced(rest / unit, reml)
        optimum = minimise(partial(Likelihood, data), self.layout, advance)
        return MixedFit(self, y, optimum, ordinary, float(unit))

    def _reduced(self, y: Floats, reml: bool) -> Reduced:
        pairs = zip(self.batches, self._dense, strict=True)
        dense = [DenseC(np.concatenate([C, batch.project(y[None])], axis=1)) for batch, C in pairs]
        C: Sequence[DenseC | SparseC] = dense
        if self._sparse:
            C = [SparseC(rest, *outer) for rest, outer in zip(dense, self._sparse, strict=True)]
        within = np.zeros_like(self._gram)
        if self.spare:
            within += self._gram
            within[-1, -1] = len(y)
            within[-1, self.fixed] = within[self.fixed, -1] = self.basis @ y
            if self._z is not None:
                within[-1, : self.fixed.start] = within[: self.fixed.start, -1] = self._z.T @ y
            for batch, one in zip(self.batches, C, strict=True):
                within -= one.gather(batch.B[:, :, :1])[0]
        return Reduced(
            self.layout, self.batches, C, within, self.spare, self.spans, self.fixed, len(y), reml
        )


def _standardiser(z: Floats) -> Floats:
    """T, for which the rows of Tᵀz are orthogonal and of mean square 1, unless they are zero."""
    moments = z @ z.T / z.shape[1]
    scale = np.sqrt(moments.diagonal())
    scale = np.where(scale > 0, scale, 1)
    values, vectors, _ = dsyev(moments / scale / scale[:, None])
    return np.asarray(vectors / scale[:, None] / np.sqrt(np.where(values > 1e-14, values, 1)))


@dataclass(frozen=True, eq=False)
class MixedFit:
    design: MixedDesign
    y: Floats
    optimum: Optimum[Likelihood]
    _ordinary: Floats
    _unit: float

    @property
    def reml(self) -> bool:
        return self.optimum.point.data.reml

    @cached_property
    def coefficients(self) -> Floats:
        change = self._unit * self.optimum.point.w[self.design.fixed]
        return np.asarray(self.design.root @ (self._ordinary - change))

    @cached_property
    def root(self) -> Floats:
        """A square root of `covariance`."""
        own = self.optimum.point.Phi[self.design.fixed, self.design.fixed]
        return np.asarray(np.sqrt(self._scale) * self.design.root @ own)

    @property
    def covariance(self) -> Floats:
        return self.root @ self.root.T

    @property
    def residual_variance(self) -> float:
        return self._scale * float(self.optimum.point.phi[0])

    @cached_property
    def variances(self) -> list[Floats]:
        """Each term's G."""
        return [
            self._scale * T @ G @ T.T
            for T, G in zip(self.design.units, self._standard, strict=True)
        ]

    @cached_property
    def log_likelihood(self) -> float:
        """REML's log|XᵀV⁻¹X| depends on the units of X."""
        design, point = self.design, self.optimum.point
        found = -point.deviance / 2 - point.data.freedom * np.log(self._unit)
        if self.reml:
            found += np.log(np.abs(design.root.diagonal())).sum()
        return float(found + (0 if design.weights is None else np.log(design.weights).sum() / 2))

    @property
    def singular(self) -> bool:
        phi = self.optimum.point.phi
        return bool(not phi[0] or self.design.layout.least(phi) < _SINGULAR * phi[0])

    @cached_property
    def modes(self) -> list[Floats]:
        """Each term's b = GZᵀPy, as column × level."""
        design, point = self.design, self.optimum.point
        found = [np.empty((len(effect.z), effect.levels)) for effect in design.effects]
        for batch, e in zip(design.batches, point.shrunk, strict=True):
            by_row = iter(apply(batch.R.swapaxes(0, 1), e).ravel()[batch.slots])
            for one in design.inner:
                for column in found[one]:
                    column[design.effects[one].codes[batch.rows]] = next(by_row)
        for one in design.inner:
            found[one] = self._standard[one] @ found[one]
        for one, span in zip(design.outer, design.spans, strict=True):
            found[one] = -point.w[span].reshape(found[one].shape)
        return [self._unit * T @ b for T, b in zip(design.units, found, strict=True)]

    def fitted(self) -> Floats:
        pairs = zip(self.design.effects, self.modes, strict=True)
        random = sum((effect.z * b[:, effect.codes]).sum(axis=0) for effect, b in pairs)
        return np.asarray(self.design.x @ self.coefficients + random)

    def satterthwaite(self, contrasts: Floats) -> Floats:
        point, c = self.optimum.point, contrasts @ self.design.root
        v = (c @ point.by_fixed[self.design.fixed] * c).sum(axis=1)
        s = (c @ point.terms.sensitivity * c).sum(axis=2)
        with np.errstate(all="ignore"):
            return np.asarray(2 * v**2 / (self.optimum.covariance @ s * s).sum(axis=0))

    @property
    def _scale(self) -> float:
        return self.optimum.point.scale * self._unit**2

    @cached_property
    def _standard(self) -> list[Floats]:
        """Each term's G, as the search has it."""
        design = self.design
        places = dict(zip(design.inner + design.outer, design.layout.places[1:], strict=True))
        return [self.optimum.point.phi[places[one]] for one in range(len(places))]
