"""Ages from models that never saw the sample, and the test that they follow age at all.

Sites that were chosen for their correlation with age give ages that follow it even in pure noise.
Cross-validated ages do not, but their correlation with age has no known distribution, since each
fold helps to predict every other. So the test looks one way only: the samples are dealt into
blocks, and each block is predicted from those before it. If methylation is unrelated to age, each
block's one-sided p-value is uniform whatever came before, and Stouffer's sum

    Z = Σ √m_k·z_k / √Σ m_k        z_k: block k's normal score; m_k: the samples before it

is standard normal, however the sites were chosen and whatever else they share.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.errors import InputError, opt
from pacebridge.core.progress import track
from pacebridge.epm.folds import People
from pacebridge.epm.significance import Finding, correlation_test
from pacebridge.epm.usable_sites import find_usable, predict_covered
from pacebridge.numerics.pacemaker import fit_clock, fit_pacemaker, predict_ages

FEWEST_PEOPLE = 6
"""Two blocks of three."""
_MOST_BLOCKS = 5
_SMALLEST_P = 1e-12
"""Beyond this, a block's p-value would depend on rounding error."""


class Split(NamedTuple):
    """The samples that choose the sites and fit them, and those that are then predicted."""

    training: Bools
    held_out: Ints


def fold_splits(folds: Ints) -> list[Split]:
    return [Split(folds != k, np.flatnonzero(folds == k)) for k in range(1, folds.max() + 1)]


def forward_splits(people: People) -> list[Split]:
    count = int(np.clip(len(people) // 4, 2, _MOST_BLOCKS))
    blocks, tested = people.folds(count), people.one_each
    return [Split(blocks < k, tested[blocks[tested] == k]) for k in range(2, count + 1)]


def cross_validate(
    pool: pd.DataFrame,
    ages: Floats,
    splits: list[Split],
    chosen: list[list[str]],
    min_coverage: float,
    origin: str,
) -> Floats:
    """Each sample's age by the pacemaker of the other folds."""
    predicted = np.full(len(ages), np.nan)
    for fold, (rest, held_out) in track(enumerate(splits), "Cross-validation", len(splits)):
        betas = pool.loc[chosen[fold]].to_numpy()
        training, place = betas[:, rest], f"{origin}, without fold {fold + 1},"
        try:
            usable = find_usable(training, ages[rest], min_coverage, place)
        except InputError as error:
            raise InputError(f"{error} Or do without held-out ages: {opt('folds')} 0.") from None
        model = fit_pacemaker(usable.of(training), ages[rest][usable.samples])
        predicted[held_out], _ = predict_covered(
            betas[np.ix_(usable.sites, held_out)], model.rates, model.starts, min_coverage
        )
    return predicted


def forward_test(
    pool: pd.DataFrame, ages: Floats, splits: list[Split], chosen: list[list[str]]
) -> Finding:
    """Blocks are predicted by the molecular clock, which a handful of samples can always fit."""
    from scipy.special import ndtr, ndtri

    total, variance, n = 0.0, 0, 0
    for (before, block), probes in zip(splits, chosen, strict=True):
        if not probes:
            continue
        betas = pool.loc[probes].to_numpy()
        predicted = predict_ages(betas[:, block], *fit_clock(betas[:, before], ages[before]))
        test = correlation_test(ages[block], predicted)
        if not np.isnan(test.p_value):
            score = np.sign(test.statistic) * -ndtri(max(test.p_value / 2, _SMALLEST_P))
            total += np.sqrt(before.sum()) * score
            variance += before.sum()
            n += test.n
    z = float(total / np.sqrt(variance)) if n else np.nan
    return Finding("signal", z, float(ndtr(-z)), np.nan, n)
