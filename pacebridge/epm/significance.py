"""Tests of the pacemaker against the clock, and of a correlation with age."""

from typing import NamedTuple

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.core.parallel import Parallel, run_tasks
from pacebridge.numerics.pacemaker import Pacemaker, likelihood_ratio, unit
from pacebridge.numerics.pacemaker_null import ClockNull
from pacebridge.numerics.r_random import LARGEST_SEED, RRandom

LEVEL = 0.05
_PERMUTATIONS_A_TASK = 10


class Finding(NamedTuple):
    """A row of the table `tests`."""

    test: str
    statistic: float
    p_value: float
    df: float
    n: int

    @classmethod
    def untested(cls, test: str, n: int) -> "Finding":
        return cls(test, np.nan, np.nan, np.nan, n)


def likelihood_ratio_test(model: Pacemaker, cells: int) -> Finding:
    """The paper's test. It takes every site to be equally noisy."""
    from scipy.special import chdtrc

    statistic = likelihood_ratio(model.rss, model.rss_clock, cells)
    n = len(model.ages)
    return Finding("likelihood_ratio", statistic, float(chdtrc(n - 2, statistic)), n - 2, n)


def null_statistics(betas: Floats, ages: Floats, count: int, seed: int, where: Parallel) -> Floats:
    """Likelihood ratios under the clock. Each has its own seed, so the cores do not matter."""
    if not count:
        return np.empty(0)
    random = RRandom(seed)
    null = ClockNull.of(betas, ages, random.sample(len(ages)))
    seeds = (random.runif(count) * LARGEST_SEED).astype(int).tolist()
    tasks = [seeds[at : at + _PERMUTATIONS_A_TASK] for at in range(0, count, _PERMUTATIONS_A_TASK)]
    return np.concatenate(run_tasks(_statistics, null, tasks, where, "Permutations"))


def _statistics(null: ClockNull, seeds: list[int]) -> list[float]:
    return [null.statistic(seed) for seed in seeds]


def permutation_test(observed: Finding, null: Floats) -> Finding:
    p_value = simulated_p_value(observed.statistic, null) if len(null) else np.nan
    return Finding("permutation", observed.statistic, p_value, np.nan, observed.n)


def simulated_p_value(observed: float, null: Floats) -> float:
    # A draw that moves nothing must count, whatever its rounding error.
    as_large = np.sum(null >= observed * (1 - 1e-7 * np.sign(observed)))
    return float((1 + as_large) / (1 + len(null)))


def correlation_test(x: Floats, y: Floats) -> Finding:
    """Pearson's r and its two-sided p-value, over the pairs that have a y."""
    from scipy.special import betainc

    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    if len(x) < 3 or not np.ptp(x) or not np.ptp(y):
        return Finding.untested("signal", len(x))
    r, df = float(np.clip(unit(x) @ unit(y), -1, 1)), len(x) - 2
    return Finding("signal", r, float(betainc(df / 2, 0.5, 1 - r**2)), df, len(x))
