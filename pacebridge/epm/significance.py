"""The tests: pacemaker against clock, and a straight trend against a slowing one."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.core.notes import note
from pacebridge.core.parallel import Parallel, run_tasks
from pacebridge.numerics.mann_kendall import MannKendall, mann_kendall
from pacebridge.numerics.pacemaker import Pacemaker, likelihood_ratio
from pacebridge.numerics.pacemaker_null import ClockNull
from pacebridge.numerics.r_random import LARGEST_SEED, RRandom

_PERMUTATIONS_A_TASK = 10


class Finding(NamedTuple):
    """A row of the table `tests`."""

    test: str
    statistic: float
    p_value: float
    df: float
    n: int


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
    # A permutation that moves nothing must count, whatever its rounding error.
    as_large = np.sum(null >= observed.statistic * (1 - 1e-7))
    p_value = (1 + as_large) / (1 + len(null)) if len(null) else np.nan
    return Finding("permutation", observed.statistic, p_value, np.nan, observed.n)


def ratio_test(ages: Floats, epigenetic_ages: Floats) -> tuple[Finding, MannKendall]:
    """Whether t/e rises with t, as it does if epigenetic ageing slows."""
    positive = (ages > 0) & (epigenetic_ages > 0)
    if not positive.all():
        note(
            f"The Mann-Kendall test leaves out {np.sum(~positive):,} of the {len(ages):,} samples, "
            "whose age or epigenetic age is not above zero."
        )
    # Rounded, so that equal ratios tie.
    ratios = np.log(ages[positive] / epigenetic_ages[positive]).round(10)
    result = mann_kendall(ages[positive], ratios)
    return Finding("mann_kendall", result.z, result.p_value, np.nan, len(ratios)), result


def quadratic_test(trends: pd.DataFrame, n: int) -> Finding:
    """The F test of the quadratic trend against the linear one."""
    from scipy.special import fdtrc

    aic = dict(zip(trends["trend"], trends["aic"], strict=True))
    # The ratio of the two RSS, which R² would lose when it is near 1.
    gain = np.expm1((aic["linear"] - aic["quadratic"] + 2) / n)
    statistic = float(np.maximum(gain, 0) * (n - 3))
    return Finding("quadratic", statistic, float(fdtrc(1, n - 3, statistic)), n - 3, n)
