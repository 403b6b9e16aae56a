"""The least-squares fit of the Epigenetic Pacemaker (Snir, Farrell and Pellegrini, 2019).

    s_ij = start_i + rate_i·e_j + noise          site i, sample j

e_j is the epigenetic age. The molecular clock is the same model with e_j = t_j, the chronological
age. Each model minimises RSS, the sum of squared residuals over the observed cells.

Without gaps, e is the leading right singular vector of Z, the matrix with centred rows, and
Lanczos's method finds it. With gaps, two regressions alternate, starting from e = t: each site on
e, and each sample on the rates.

RSS is the same for any a + b·e. We take the e whose regression on t has slope 1 and intercept 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import FitError, opt

_TOLERANCE = 1e-12
"""The step, in ages scaled to unit length, at which the fit has converged."""
_MOST_STEPS = 20_000
_EXACT = 1e-20
"""An RSS below this share of the total is rounding error."""
_CACHED_VALUES = 100_000
"""So many values stay in the processor's cache between their two uses in a step."""


@dataclass(frozen=True)
class Centred:
    """Sites by samples, with each site's mean taken out and zeros for missing values."""

    values: Floats
    means: Floats
    observed: Floats | None
    """1 for a value and 0 for a missing one; None if none is missing."""

    @classmethod
    def of(cls, betas: Floats) -> "Centred":
        means = betas @ np.ones(betas.shape[1]) / betas.shape[1]
        if not np.isnan(means).any():
            return cls(np.subtract(betas, means[:, None], order="C"), means, None)
        observed, means = ~np.isnan(betas), np.nanmean(betas, axis=1)
        return cls(np.where(observed, betas - means[:, None], 0), means, observed.astype(float))

    @cached_property
    def counts(self) -> Floats:
        """Of each site's values."""
        sites, samples = self.values.shape
        return (
            np.full(sites, float(samples)) if self.observed is None else self.observed.sum(axis=1)
        )

    @property
    def cells(self) -> int:
        return int(self.counts.sum())


class Lines(NamedTuple):
    """Each centred site's regression on a set of ages."""

    rates: Floats
    intercepts: Floats
    explained: float
    """The regression sum of squares, over all sites."""


class Search(NamedTuple):
    """The best ages found, with mean 0 and length 1."""

    direction: Floats
    steps: int
    converged: bool


@dataclass(frozen=True)
class Pacemaker:
    """A fitted model."""

    ages: Floats
    rates: Floats
    starts: Floats
    rss: float
    rss_clock: float
    steps: int


def fit_pacemaker(betas: Floats, ages: Floats) -> Pacemaker:
    """Fit sites by samples, with NaN where missing. Each site needs values at two ages or more."""
    data, clock = Centred.of(betas), unit(ages)
    direction, steps, converged = search(data, clock, _TOLERANCE, _MOST_STEPS)
    if not converged:
        raise FitError(
            f"The pacemaker did not converge in {steps:,} steps: the sites share no clear "
            "pattern, or too many missing values. "
            f"Choose other sites, or raise {opt('min_coverage')}."
        )
    correlation = direction @ clock
    if abs(correlation) < 1e-8:
        raise FitError(
            "The pattern that the sites share is unrelated to age, so it cannot be put in units "
            "of age. Choose other sites."
        )
    scale = np.linalg.norm(ages - ages.mean()) / correlation
    lines = regress(data, direction)
    rates = lines.rates / scale
    starts = data.means + lines.intercepts - rates * ages.mean()
    rss, rss_clock = residual_sums(data, direction, clock)
    return Pacemaker(ages.mean() + scale * direction, rates, starts, rss, rss_clock, steps)


def fit_clock(betas: Floats, ages: Floats) -> tuple[Floats, Floats]:
    """The rates and starts of the molecular clock."""
    data = Centred.of(betas)
    lines = regress(data, unit(ages))
    rates = lines.rates / np.linalg.norm(ages - ages.mean())
    return rates, data.means + lines.intercepts - rates * ages.mean()


def predict_ages(betas: Floats, rates: Floats, starts: Floats) -> Floats:
    """e_j = Σ rate_i·(s_ij − start_i) / Σ rate_i², over the sites that sample j has."""
    observed = ~np.isnan(betas)
    moved = np.where(observed, betas - starts[:, None], 0)
    with np.errstate(invalid="ignore"):
        return np.asarray(rates @ moved / (rates**2 @ observed))


def likelihood_ratio(rss: float, rss_clock: float, cells: int) -> float:
    """N·ln(RSS_clock/RSS), twice the log of the ratio of the normal likelihoods."""
    if rss_clock <= rss:
        return 0.0
    return float(cells * np.log(rss_clock / rss)) if rss else np.inf


def unit(ages: Floats) -> Floats:
    centred = ages - ages.mean()
    return np.asarray(centred / np.linalg.norm(centred))


def regress(data: Centred, direction: Floats) -> Lines:
    products = data.values @ direction
    if data.observed is None:
        return Lines(products, np.zeros_like(products), float(products @ products))
    counts, sums, squares = data.counts, data.observed @ direction, data.observed @ direction**2
    rates = products / (squares - sums**2 / counts)
    return Lines(rates, -rates * sums / counts, float(rates @ products))


def residual_sums(data: Centred, *directions: Floats) -> list[float]:
    """The RSS that each set of ages leaves."""
    flat = data.values.ravel(order="K")
    total = float(flat @ flat)
    return [_residual_sum(data, direction, total) for direction in directions]


def _residual_sum(data: Centred, direction: Floats, total: float) -> float:
    rates, intercepts, explained = regress(data, direction)
    if total - explained > 1e-4 * total:
        return total - explained
    # The fit is so close that the difference would have few digits left.
    residuals = data.values - intercepts[:, None] - np.outer(rates, direction)
    rss = float(np.sum(residuals**2 * (1 if data.observed is None else data.observed)))
    return rss if rss > _EXACT * total else 0.0


def search(data: Centred, start: Floats, tolerance: float, most_steps: int) -> Search:
    if data.observed is None:
        return _lanczos(data.values, start, tolerance)
    direction = start
    for step in range(1, most_steps + 1):
        rates, intercepts, _ = regress(data, direction)
        offsets, weights = (rates * intercepts) @ data.observed, rates**2 @ data.observed
        previous, direction = direction, unit((rates @ data.values - offsets) / weights)
        if np.linalg.norm(direction - previous) < tolerance:
            return Search(direction, step, True)
    return Search(direction, most_steps, False)


def _lanczos(values: Floats, start: Floats, tolerance: float) -> Search:
    """The leading eigenvector of Z'Z. It ends, at the latest, when the basis spans the samples."""
    rows = max(16, _CACHED_VALUES // len(start))
    blocks = [values[first : first + rows] for first in range(0, len(values), rows)]
    basis = start[None, :]
    diagonal: list[float] = []
    beside: list[float] = []
    while True:
        image = np.sum([(block @ basis[-1]) @ block for block in blocks], axis=0)
        diagonal.append(float(basis[-1] @ image))
        for _ in range(2):  # once leaves too much rounding error when the remainder is small
            image -= (basis @ image) @ basis
        remainder = float(np.linalg.norm(image))
        eigenvalues, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside, -1))
        if remainder * abs(vectors[-1, -1]) <= tolerance * eigenvalues[-1]:
            return Search(vectors[:, -1] @ basis, len(basis), True)
        basis = np.vstack([basis, image / remainder])
        beside.append(remainder)
