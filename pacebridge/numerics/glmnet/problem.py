"""The problem that glmnet solves on a subset of the samples.

    minimise over γ, θ    ½‖y − Dγ − Z'θ‖² + Σ t·|θ| + ½ Σ ρ·θ²

    t = m·λ·v·α·s         ρ = m·λ·v·(1 − α)·s²/s_y

y     the outcome                        Z    probes by samples, standardised once, over all samples
D     ones, and the covariates           m    the number of samples in the subset
s     a row of Z's SD in the subset      s_y  the outcome's SD in the subset; all SDs divide by m
v     (probes + covariates)/probes, because glmnet rescales its penalty factors to sum to the
      number of columns

The norm runs over the subset. With Π, which zeroes the held-out samples and projects out D, γ
drops out: r = Π(y − Z'θ). The optimum's (KKT) conditions on g = Z·r are

    g − ρ·θ = t·sign(θ)  where θ ≠ 0,        |g| ≤ t  where θ = 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pacebridge.core.arrays import Bools, Floats, Ints, Matrix
from pacebridge.core.jit import jit
from pacebridge.numerics.glmnet import products

_SPARSE = 0.15
"""Below this share of non-zero weights, skipping the zeros is faster than BLAS."""
_DENSE = 0.5
"""Above this share of chosen probes, our own product with all of them is faster."""
_THIN = 16
"""Up to this many vectors, our own products are faster than BLAS's."""
_DAMPING = 1e-10
"""As a share of a probe's curvature. It changes the steps, and the optimum stays put."""
_LEAST_DAMPING = 1e-14
"""Above the rounding of the Gram matrix, where a probe's curvature in all samples is 1."""


class Scaling(NamedTuple):
    """What was taken out of each row. A constant row has `sd` 0."""

    mean: Floats
    sd: Floats


def standardise(rows: Floats) -> Scaling:
    """Give each row mean 0 and SD 1, in place. A constant row becomes zeros."""
    mean = np.clip(rows.mean(axis=1), rows.min(axis=1), rows.max(axis=1))
    rows -= mean[:, None]
    sd = np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1])
    rows *= reciprocal(sd)[:, None]
    return Scaling(mean, sd)


def reciprocal(values: Floats) -> Floats:
    """1/x, and 0 for 0: a constant column takes no part in a fit."""
    return np.divide(1, values, out=np.zeros_like(values), where=values != 0)


def _joined(lists: Sequence[Ints]) -> tuple[Ints, Ints]:
    """End to end, and where each ends."""
    return np.concatenate(lists), np.cumsum([len(one) for one in lists])


def _are_most(chosen: Sequence[Ints], probes: int) -> bool:
    """Whether a product with all of Z, which takes four vectors at once, is the faster."""
    return sum(map(len, chosen)) > _DENSE * probes * (len(chosen) + -len(chosen) % 4)


def combine_sparse(matrix: Matrix, weights: Floats) -> Floats:
    """Z'θ for each θ, most of which is zero."""
    chosen = [np.flatnonzero(row != 0) for row in weights]
    values = np.concatenate([*map(np.take, weights, chosen)])
    return np.asarray(products.combine_at(matrix, values, *_joined(chosen)), np.float64)


@dataclass(frozen=True, eq=False)
class Problem:
    """Z, the covariates (standardised likewise, a row each), y and α."""

    probes: Floats
    covariates: Floats
    outcome: Floats
    alpha: float

    @property
    def columns(self) -> int:
        return len(self.probes) + len(self.covariates)

    @property
    def penalty_factor(self) -> float:
        return self.columns / len(self.probes)

    @cached_property
    def design(self) -> Floats:
        """D."""
        return np.column_stack([np.ones(len(self.outcome)), *self.covariates])

    @cached_property
    def rough_probes(self) -> NDArray[np.float32]:
        """Z in single precision: a pass over it takes half the time."""
        return self.probes.astype(np.float32)

    def inner(self, vectors: Floats, rough: bool = False) -> Floats:
        """Z·v for each row v."""
        probes: Matrix = self.rough_probes if rough else self.probes
        cast = np.ascontiguousarray(vectors, probes.dtype)
        found = products.inner(probes, cast) if len(cast) <= _THIN else cast @ probes.T
        return np.asarray(found, np.float64)

    def combine(self, weights: Floats, rough: bool = False) -> Floats:
        """Z'θ for each row θ."""
        if np.count_nonzero(weights != 0) < _SPARSE * weights.size:
            return combine_sparse(self.probes, weights)
        probes: Matrix = self.rough_probes if rough else self.probes
        cast = np.ascontiguousarray(weights, probes.dtype)
        scores = products.combine(probes, cast) if len(cast) <= _THIN else cast @ probes
        return np.asarray(scores, np.float64)

    def inner_at(
        self, vectors: Floats, chosen: Sequence[Ints], rough: bool = False
    ) -> list[Floats]:
        """Z·v for each row v, at its chosen probes, which ascend."""
        if _are_most(chosen, len(self.probes)):
            return [*map(np.take, self.inner(vectors, rough), chosen)]
        probes: Matrix = self.rough_probes if rough else self.probes
        joined, ends = _joined(chosen)
        found = products.inner_at(probes, vectors.astype(probes.dtype), joined, ends)
        return np.split(found, ends[:-1])

    def combine_at(
        self, weights: Sequence[Floats], chosen: Sequence[Ints], rough: bool = False
    ) -> Floats:
        """Z'θ for each θ, given at its chosen probes, which ascend."""
        if _are_most(chosen, len(self.probes)):
            every = np.zeros((len(chosen), len(self.probes)))
            for row, values, places in zip(every, weights, chosen, strict=True):
                row[places] = values
            return self.combine(every, rough)
        probes: Matrix = self.rough_probes if rough else self.probes
        scores = products.combine_at(probes, np.concatenate(weights), *_joined(chosen))
        return np.asarray(scores, np.float64)

    def kernel(self, vectors: Floats, gains: Floats, rough: bool = False) -> Floats:
        """Z'·diag(d)·Z·v for each row v and its gains d."""
        if len(vectors) > _THIN:
            return self.combine(self.inner(vectors, rough) * gains, rough)
        probes: Matrix = self.rough_probes if rough else self.probes
        scores = products.kernel(probes, vectors.astype(probes.dtype), gains.astype(probes.dtype))
        return np.asarray(scores, np.float64)


class Penalty(NamedTuple):
    """t and ρ, for each probe. A probe that is constant in the subset has an infinite t."""

    threshold: Floats
    ridge: Floats


class Fit(NamedTuple):
    """γ and θ."""

    unpenalised: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class Subset:
    """The samples of one fit. Vectors keep the length of the whole data set."""

    problem: Problem
    used: Bools
    scale: Floats
    """s."""

    @classmethod
    def each(cls, problem: Problem, masks: Sequence[Bools]) -> list[Self]:
        """A subset for each mask, with all their SDs from the same products."""
        samples = [np.arange(len(problem.outcome)), *(np.flatnonzero(~mask) for mask in masks)]
        sizes = np.sum(masks, axis=1, keepdims=True)
        means, squares = (
            (sums[0] - sums[1:]) / sizes  # all samples, less the few that are held out
            for sums in products.moments(problem.probes, *_joined(samples))
        )
        variances = squares - means**2
        for mask, variance in zip(masks, variances, strict=True):
            # Where the held-out samples carry nearly all the variance, that difference cancels.
            doubtful = variance < 1e-3
            variance[doubtful] = standardise(problem.probes[doubtful][:, mask]).sd ** 2
        return [cls(problem, *pair) for pair in zip(masks, np.sqrt(variances), strict=True)]

    @cached_property
    def size(self) -> int:
        return int(self.used.sum())

    @cached_property
    def held_out(self) -> Ints:
        return np.flatnonzero(~self.used)

    @cached_property
    def outcome_sd(self) -> float:
        return float(self.problem.outcome[self.used].std())

    @cached_property
    def least_scale(self) -> float:
        """Of the probes that vary. The smaller it is, the more Z's rounding counts."""
        return float(self.scale.min(where=self.scale > 0, initial=1))

    @cached_property
    def yardstick(self) -> Floats:
        """The g of each probe that amounts to a correlation of 1. Infinite for a constant one."""
        return np.where(self.scale > 0, self.size * self.outcome_sd * self.scale, np.inf)

    @cached_property
    def damping(self) -> Floats:
        """Added to each probe's curvature, so that a singular lasso has a Newton step."""
        return self.size * np.maximum(_DAMPING * self.scale**2, _LEAST_DAMPING)

    @cached_property
    def _least_squares(self) -> tuple[Floats, Floats]:
        """An orthonormal basis Q of D in the subset, and the map from Q's coordinates to γ."""
        design = self.problem.design
        varies = np.ptp(design[self.used], axis=0) > 0
        varies[0] = True
        basis = np.zeros((len(design), varies.sum()))
        basis[self.used], triangle = np.linalg.qr(design[self.used][:, varies])
        to_coefficients = np.zeros((len(varies), varies.sum()))
        to_coefficients[varies] = np.linalg.inv(triangle)
        return basis, to_coefficients

    @property
    def basis(self) -> Floats:
        return self._least_squares[0]

    def project(self, vector: Floats) -> Floats:
        """Π."""
        return vector * self.used - (vector @ self.basis) @ self.basis.T

    def unpenalised(self, score: Floats) -> Floats:
        """The best γ, given the score Z'θ."""
        basis, to_coefficients = self._least_squares
        return to_coefficients @ ((self.problem.outcome - score) @ basis)

    def unexplained(self, vector: Floats) -> Floats:
        """What D's fit in the subset leaves of a vector, for every sample, held out or not."""
        basis, to_coefficients = self._least_squares
        for _ in range(2):  # a probe with a small s would magnify the mean that rounding leaves
            vector = vector - self.problem.design @ (to_coefficients @ (vector @ basis))
        return vector

    def residual(self, score: Floats) -> Floats:
        """y − Dγ − Z'θ."""
        return self.unexplained(self.problem.outcome - score)

    def ridge_share(self, lambda_: float) -> float:
        """ρ/(m·s²): the ridge, where a probe's own sum of squares is 1."""
        problem = self.problem
        return lambda_ * problem.penalty_factor * (1 - problem.alpha) / self.outcome_sd

    def threshold(self, lambda_: float) -> float:
        """t/s."""
        return self.size * lambda_ * self.problem.penalty_factor * self.problem.alpha

    def penalty(self, lambda_: float, probes: Ints | slice = slice(None)) -> Penalty:
        scale = self.scale[probes]
        return Penalty(
            np.where(scale > 0, self.threshold(lambda_) * scale, np.inf),
            self.size * self.ridge_share(lambda_) * scale**2,
        )


@jit(fastmath={"reassoc", "contract"})
def violations(gradient: Floats, weights: Floats, threshold: Floats, ridge: Floats) -> Floats:
    """How far each probe is from its KKT condition, given g."""
    distances = np.empty(len(weights))
    for j in range(len(weights)):
        pull = gradient[j] - ridge[j] * weights[j]
        at_zero = np.maximum(abs(pull) - threshold[j], 0.0)
        elsewhere = abs(pull - np.copysign(threshold[j], weights[j]))
        distances[j] = at_zero if weights[j] == 0 else elsewhere
    return distances
