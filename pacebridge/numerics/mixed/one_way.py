"""The one-way random-effects model, fitted to many responses at once.

    y = Xβ + Za + e,   aᵢ ~ N(0, γσ²),   eᵢⱼ ~ N(0, σ²),   ICC = γ/(1 + γ)

Z marks the groups, and group i has mᵢ of the N rows. H projects on the p columns of X. Along the
eigenvectors of (I − H)ZZᵀ(I − H), the residuals have independent parts uₖ of variance σ²(1 + λₖγ).
Those with λₖ = 0 make up W, the sum of squares within groups. With β and σ² profiled out,

    Q = W + Σuₖ²/(1 + λₖγ),   σ² = Q/(N − p)
    REML deviance = (N − p)·log Q + Σlog(1 + λₖγ) + constant
    ML deviance   = N·log Q + Σlog(1 + mᵢγ) + constant

Among groups of one size m, all but p of the λₖ equal m, so a response enters through a few sums.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from pacebridge.core.arrays import Floats, Ints

_GRID = np.concatenate([[0], np.geomspace(0.01, 60, 40)])  # of log(1 + γ)
_HALVINGS = 50
_NO_EVIDENCE = 1e-8
_NO_ROOT = 1e-9


@dataclass(frozen=True)
class Sums:
    """What the likelihood needs. The last axis runs over the responses."""

    groups: "Groups"
    between: Floats
    """For each of the groups' `roots`, Σuₖ²."""
    within: Floats

    @staticmethod
    def joined(batches: Sequence["Sums"]) -> "Sums":
        between = np.hstack([batch.between for batch in batches])
        return Sums(batches[0].groups, between, np.hstack([batch.within for batch in batches]))

    def variances(self) -> Floats:
        """γσ² and σ² by REML, as two rows."""
        ratio = self.best_ratio()
        within = self.total(ratio) / (self.groups.between_df + self.groups.within_df)
        return np.array([ratio * within, within])

    def total(self, ratio: Floats) -> Floats:
        """Q, at γ = `ratio`."""
        return np.asarray(self.within + (self.between / (1 + self.groups.roots * ratio)).sum(0))

    def deviance(self, ratio: Floats, reml: bool) -> Floats:
        rows, roots, counts = self.groups.spectrum(reml)
        return np.asarray(rows * np.log(self.total(ratio)) + counts @ np.log1p(roots * ratio))

    def slope(self, ratio: Floats, reml: bool) -> Floats:
        rows, roots, counts = self.groups.spectrum(reml)
        fall = (self.between * self.groups.roots / (1 + self.groups.roots * ratio) ** 2).sum(0)
        return np.asarray(counts @ (roots / (1 + roots * ratio)) - rows * fall / self.total(ratio))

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
    """Rows in groups that are numbered from zero, with none empty, and their X, of full rank."""

    def __init__(self, codes: Ints, design: Floats) -> None:
        self.codes, self.sizes = codes, np.bincount(codes)
        self.basis = np.linalg.qr(design)[0]
        self._loadings = self.totals(self.basis.T).T
        sizes, counts = np.unique(self.sizes, return_counts=True)
        self._by_size = len(codes), sizes[:, None].astype(float), counts.astype(float)

        # Zᵀ(I − H)Z differs from diag(mᵢ) only in the span of each size's loadings.
        self._members = [np.flatnonzero(self.sizes == size) for size in sizes]
        self._spans, loadings = zip(
            *(np.linalg.qr(self._loadings[each]) for each in self._members), strict=True
        )
        widths, stacked = [len(each) for each in loadings], np.vstack(loadings)
        roots, axes = np.linalg.eigh(np.diag(sizes.repeat(widths)) - stacked @ stacked.T)
        self._axes = axes[:, roots > _NO_ROOT]
        self.roots = np.append(sizes, roots[roots > _NO_ROOT])[:, None]
        self.counts = np.append(counts - widths, np.ones(self._axes.shape[1]))
        self.between_df = round(self.counts.sum())
        self.within_df = len(codes) - design.shape[1] - self.between_df
        varying = np.linalg.svd(self.basis - self.means(self.basis.T).T, full_matrices=False)[0]
        self._varying = varying[:, : len(codes) - len(self.sizes) - self.within_df]

    def spectrum(self, reml: bool) -> tuple[int, Floats, Floats]:
        """N − p, the λₖ and how often each occurs; for maximum likelihood, N and the mᵢ."""
        restricted = self.between_df + self.within_df, self.roots, self.counts
        return restricted if reml else self._by_size

    def totals(self, responses: Floats) -> Floats:
        """`responses` has a row for each response, and a column for each row of the data."""
        cells = self.codes + len(self.sizes) * np.arange(len(responses))[:, None]
        totals = np.bincount(cells.ravel(), responses.ravel())
        return np.asarray(totals, float).reshape(len(responses), -1)

    def means(self, responses: Floats) -> Floats:
        """For each row of the data, its group's."""
        return np.asarray((self.totals(responses) / self.sizes)[:, self.codes])

    def sums(self, responses: Floats) -> Sums:
        inside = responses - self.means(responses)
        inside -= inside @ self._varying @ self._varying.T
        totals = self.totals(responses) - responses @ self.basis @ self._loadings.T
        plain, spanned = [], []
        for members, span in zip(self._members, self._spans, strict=True):
            spanned.append(totals[:, members] @ span)
            plain.append(((totals[:, members] - spanned[-1] @ span.T) ** 2).sum(axis=1))
        squares = np.vstack([plain, (np.hstack(spanned) @ self._axes).T ** 2])
        return Sums(self, squares / self.roots, (inside**2).sum(axis=1))

    def residuals(self, values: Floats, ratio: float) -> Floats:
        """y − Xβ, with β from generalised least squares at γ = `ratio`."""
        both = np.vstack([values, self.basis.T])
        both -= self.means(both) * (1 - (1 + self.sizes * ratio) ** -0.5)[self.codes]
        return np.asarray(values - self.basis @ np.linalg.lstsq(both[1:].T, both[0])[0])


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
    sums = groups.sums(values[None])
    between, within = sums.variances()[:, 0]
    fall = sums.deviance(np.zeros(1), False) - sums.deviance(sums.best_ratio(False), False)
    return OneWayFit(between, within, fall.item())


def boundary_p_value(likelihood_ratio: float) -> float:
    """rptR's test that a variance is zero. There, rounding alone would decide between 1 and ½."""
    return float(chdtrc(1, likelihood_ratio)) / 2 if likelihood_ratio > _NO_EVIDENCE else 1.0
