"""Tests of a straight trend of epigenetic age e with age t, against a bent one.

quadratic      F for the t² term
mann_kendall   as published, a rise of t/e with t. That needs e = 0 at t = 0, which the data
               cannot fix, so by default it is a fall of the mean pace (e − e₀)/(t − t₀),
               where t₀ and e₀ are the means of the youngest fifth. A fitted curve could miss e₀

Both defaults are referred to a wild bootstrap: straight trends with the data's own residuals, each
person's multiplied by a random sign. So the noise may be skewed, or grow with age.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.core.notes import note
from pacebridge.epm.folds import People
from pacebridge.epm.significance import Finding, simulated_p_value
from pacebridge.epm.trends import EXACT
from pacebridge.numerics.mann_kendall import MannKendall, kendall_s, mann_kendall
from pacebridge.numerics.r_random import RRandom

_DRAWS = 499


class Bootstrap(NamedTuple):
    """Residuals from the straight line: the data's own in the first row, and then the draws."""

    ages: Floats
    residuals: Floats
    basis: Floats
    """Orthonormal polynomials of age, of degrees 0 to 2."""

    @classmethod
    def of(cls, ages: Floats, values: Floats, people: People, seed: int) -> "Bootstrap":
        basis = np.linalg.qr(np.vander(ages - ages.mean(), 3, increasing=True))[0]
        line = basis[:, :2]
        residuals = values - line @ (values @ line)
        residuals *= residuals @ residuals > EXACT * len(values) * values.var()
        heads = RRandom(seed).runif(_DRAWS * len(people)).reshape(_DRAWS, -1) < 0.5
        rows = np.vstack([residuals, np.where(heads[:, people.of_sample], -residuals, residuals)])
        return cls(ages, rows - rows @ line @ line.T, basis)

    def quadratic_test(self, classical: Finding) -> Finding:
        if np.isnan(classical.statistic):
            return classical
        # The share of the residuals that t² explains rises with F, and is always finite.
        squares = np.vecdot(self.residuals, self.residuals)
        shares = (self.residuals @ self.basis[:, 2]) ** 2 / np.where(squares, squares, 1)
        return classical._replace(p_value=simulated_p_value(shares[0], shares[1:]))

    def pace_test(self) -> Finding:
        if len(np.unique(self.ages)) < 3:
            return Finding.untested("mann_kendall", len(self.ages))
        # The straight line adds the same to every pace.
        ages, paces = mean_paces(self.ages, self.residuals / (self.residuals[0].std() or 1))
        # Rounded, so that equal paces tie.
        lag = (-paces * np.ptp(self.ages)).round(7)
        observed = mann_kendall(ages, lag[0])
        if np.isnan(observed.s):
            return Finding.untested("mann_kendall", len(ages))
        p_value = simulated_p_value(observed.s, kendall_s(ages, lag[1:]))
        return Finding("mann_kendall", observed.z, p_value, np.nan, len(ages))


def mean_paces(ages: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The older samples' ages, and their paces since the youngest fifth, in each row of values."""
    distinct = np.unique(ages)
    # However the ages tie, one at least is young and two are older.
    older = ages >= np.clip(np.sort(ages)[len(ages) // 5], distinct[1], distinct[-2])
    gained = values[..., older] - values[..., ~older].mean(axis=-1, keepdims=True)
    return ages[older], gained / (ages[older] - ages[~older].mean())


def ratio_test(ages: Floats, epigenetic_ages: Floats) -> tuple[Finding, MannKendall]:
    """The paper's test of whether t/e rises with t."""
    positive = (ages > 0) & (epigenetic_ages > 0)
    if not positive.all():
        note.dropped(
            f"The paper's Mann-Kendall test leaves out {np.sum(~positive):,} of the "
            f"{len(ages):,} samples, whose age or epigenetic age is not above zero."
        )
    # Rounded, so that equal ratios tie.
    ratios = np.log(ages[positive] / epigenetic_ages[positive]).round(10)
    result = mann_kendall(ages[positive], ratios)
    return Finding("mann_kendall", result.z, result.p_value, np.nan, len(ratios)), result


def f_test(trends: pd.DataFrame, n: int) -> Finding:
    """The classical test of the quadratic trend against the linear one."""
    from scipy.special import fdtrc

    aic = dict(zip(trends["trend"], trends["aic"], strict=True))
    # The ratio of the two RSS, which R² would lose when it is near 1.
    gain = np.expm1((aic["linear"] - aic["quadratic"] + 2) / n)
    statistic = float(np.maximum(gain, 0) * (n - 3))
    return Finding("quadratic", statistic, float(fdtrc(1, n - 3, statistic)), n - 3, n)
