"""The one-way random-effects model, fitted to many responses at once.

    yᵢⱼ = μ + aᵢ + eᵢⱼ,   aᵢ ~ N(0, γσ²),   eᵢⱼ ~ N(0, σ²),   ICC = γ/(1 + γ)

Group i has mᵢ of the N rows, the mean ȳᵢ and the weight wᵢ = mᵢ/(1 + mᵢγ). With μ and σ² profiled
out, and r = 1 for REML or 0 for maximum likelihood,

    μ = Σwᵢȳᵢ/Σwᵢ,   Q = Σ(yᵢⱼ − ȳᵢ)² + Σwᵢ(ȳᵢ − μ)²,   σ² = Q/(N − r)
    deviance = (N − r)·log Q + Σlog(1 + mᵢγ) + r·log Σwᵢ + constant
    its slope in γ = Σwᵢ − (N − r)·Σwᵢ²(ȳᵢ − μ)²/Q − r·Σwᵢ²/Σwᵢ

Groups of one size share a weight, so a response enters only through a few sums for each size.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.r_random import RRandom

_GRID = np.concatenate([[0], np.geomspace(0.01, 60, 40)])  # of log(1 + γ)
_HALVINGS = 50
_DRAWS_AT_ONCE = 2**17


@dataclass(frozen=True)
class Sums:
    """What the likelihood needs. The last axis runs over the responses."""

    sizes: Floats
    """The distinct group sizes, as a column."""
    counts: Floats
    """The number of groups of each size, as a column."""
    centres: Floats
    """For each size, the mean of the groups' means."""
    between: Floats
    """For each size, the sum of squares of the groups' means about their centre."""
    within: Floats

    @property
    def rows(self) -> float:
        return float((self.sizes * self.counts).sum())

    def profile(self, ratio: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """At γ = `ratio`: the weights, μ, each size's Σ(ȳᵢ − μ)², and Q."""
        weights = self.sizes / (1 + self.sizes * ratio)
        shares = weights * self.counts
        mean = (shares * self.centres).sum(0) / shares.sum(0)
        squares = self.between + self.counts * (self.centres - mean) ** 2
        return weights, mean, squares, self.within + (weights * squares).sum(0)

    def deviance(self, ratio: Floats, reml: bool) -> Floats:
        weights, _, _, total = self.profile(ratio)
        determinant = (self.counts * np.log1p(self.sizes * ratio)).sum(0)
        restriction = reml * np.log((self.counts * weights).sum(0))
        return np.asarray((self.rows - reml) * np.log(total) + determinant + restriction)

    def slope(self, ratio: Floats, reml: bool) -> Floats:
        weights, _, squares, total = self.profile(ratio)
        information = (self.counts * weights).sum(0)
        fit = (self.rows - reml) * (weights**2 * squares).sum(0) / total
        restriction = reml * (self.counts * weights**2).sum(0) / information
        return np.asarray(information - fit - restriction)

    def best_ratio(self, reml: bool = True) -> Floats:
        """The γ ≥ 0 of least deviance, for each response.

        Unbalanced groups can give the deviance two minima, so a grid brackets all of them.
        """
        rising = np.array([self.slope(np.expm1([point]), reml) >= 0 for point in _GRID])
        rising[-1] = True
        turns = np.diff(rising.astype(int), axis=0, prepend=0) == 1
        order = turns.cumsum(axis=0)
        minima = [
            self._bisect(np.argmax(turns & (order == np.minimum(rank, order[-1])), axis=0), reml)
            for rank in range(1, order.max() + 1)
        ]
        lowest = np.argmin([self.deviance(each, reml) for each in minima], axis=0)
        return np.asarray(np.choose(lowest, minima))

    def _bisect(self, after: Ints, reml: bool) -> Floats:
        low, high = _GRID[np.maximum(after - 1, 0)], _GRID[after]
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            rising = self.slope(np.expm1(middle), reml) >= 0
            low, high = np.where(rising, low, middle), np.where(rising, middle, high)
        return np.asarray(np.expm1(low))


class Groups:
    """Rows in groups that are numbered from zero, with none empty."""

    def __init__(self, codes: Ints) -> None:
        self.codes = codes
        self.sizes = np.bincount(codes)

    def sums(self, responses: Floats) -> Sums:
        """`responses` has a row for each response, and a column for each row of the data."""
        row_sizes = self.sizes[self.codes]
        order = np.lexsort((self.codes, row_sizes))
        sizes, counts = np.unique(self.sizes, return_counts=True)
        centres, between, within = [], [], np.zeros(len(responses))
        for size in sizes:
            # As replicate × group × response, so that each sum adds whole slabs.
            values = responses.T[order[row_sizes[order] == size].reshape(-1, size).T]
            means = values.mean(axis=0)
            within += ((values - means) ** 2).sum(axis=(0, 1))
            centres.append(means.mean(axis=0))
            between.append(((means - centres[-1]) ** 2).sum(axis=0))
        return Sums(
            sizes[:, None].astype(float),
            counts[:, None].astype(float),
            np.array(centres),
            np.array(between),
            within,
        )


@dataclass(frozen=True)
class OneWayFit:
    between: float
    """The variance γσ² of the groups, by REML."""
    within: float
    """The residual variance σ², by REML."""
    likelihood_ratio: float
    """The fall in deviance from γ = 0, by maximum likelihood."""

    @property
    def icc(self) -> float:
        return self.between / (self.between + self.within)


def fit_one_way(values: Floats, groups: Groups) -> OneWayFit:
    sums = groups.sums(values[None] - values.mean())
    ratio = sums.best_ratio()
    within = sums.profile(ratio)[-1].item() / (sums.rows - 1)
    fall = sums.deviance(np.zeros(1), False) - sums.deviance(sums.best_ratio(False), False)
    return OneWayFit(ratio.item() * within, within, fall.item())


def simulate_sums(fit: OneWayFit, groups: Groups, count: int, seed: int) -> Iterator[Sums]:
    """The responses of lme4's `simulate(fit, count)` after `set.seed(seed)`, a batch at a time.

    All the group effects are drawn before any residual. The ICC ignores μ and σ, so they are left
    at 0 and 1.
    """
    random, rows = RRandom(seed), len(groups.codes)
    step = max(1, _DRAWS_AT_ONCE // rows)
    batches = [min(step, count - start) for start in range(0, count, step)]
    effects = [random.rnorm(size * len(groups.sizes)).reshape(size, -1) for size in batches]
    for effect in effects:
        residuals = random.rnorm(len(effect) * rows).reshape(-1, rows)
        yield groups.sums(np.sqrt(fit.between / fit.within) * effect[:, groups.codes] + residuals)


def refit_iccs(batches: list[Sums]) -> Floats:
    """The REML ICC of every response in the batches, which share their groups."""
    ratio = Sums(
        batches[0].sizes,
        batches[0].counts,
        np.hstack([batch.centres for batch in batches]),
        np.hstack([batch.between for batch in batches]),
        np.hstack([batch.within for batch in batches]),
    ).best_ratio()
    return ratio / (1 + ratio)
