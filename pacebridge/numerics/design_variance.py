"""The variance of a total over a stratified sample of clusters, as the survey package has it.

Stratum h has n_h sampled units (PSUs), which are the share f_h of its population. With z_hi the
sum of the rows' values in unit i, and z̄_h their mean:

    V = Σ_h (1 − f_h) n_h/(n_h − 1) Σ_i (z_hi − z̄_h)(z_hi − z̄_h)'

plus, for each unit, f_h times the same for the next stage within it. Where the values are the
rows' weighted influences on a fit, V is that fit's covariance. A subset keeps each n_h, and so a
unit that has no row left counts as a zero.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, opt

Lonely = Literal["fail", "remove", "certainty", "adjust", "average"]
"""For a stratum of one unit: refuse it; add nothing for it (the next two); measure the unit from
the mean of all units; or add the mean of the other strata's variances."""
_CENSUS = 1e-7


@dataclass(frozen=True, eq=False)
class Sampling:
    """One stage, with a value for each row. No unit lies in two strata."""

    unit: Ints
    stratum: Ints
    sampled: Ints
    """n_h."""
    fraction: Floats
    """f_h."""
    within: "Sampling | None" = None

    @classmethod
    def with_replacement(cls, unit: Ints, stratum: Ints) -> "Sampling":
        """Give it all the rows of the sample, and take any subset afterwards."""
        sampled = np.bincount(stratum[np.unique(unit, return_index=True)[1]])
        return cls(unit, stratum, sampled[stratum], np.zeros(len(unit)))

    def __getitem__(self, rows: Ints | Bools) -> "Sampling":
        own = self.unit[rows], self.stratum[rows], self.sampled[rows], self.fraction[rows]
        return Sampling(*own, None if self.within is None else self.within[rows])

    @property
    def df(self) -> int:
        """The units less the strata, of those that have rows."""
        return len(np.unique(self.unit)) - len(np.unique(self.stratum))

    def variance(self, values: Floats, lonely: Lonely = "fail") -> Floats:
        """`values` is rows by columns."""
        _, row, unit = np.unique(self.unit, return_index=True, return_inverse=True)
        _, first, stratum = np.unique(self.stratum[row], return_index=True, return_inverse=True)
        n, left = self.sampled[row[first]], 1 - self.fraction[row[first]]
        alone = (n == 1) & (left >= _CENSUS)
        if alone.any() and (lonely == "fail" or (lonely == "average" and alone.all())):
            raise InputError(
                f"{counted(alone.sum(), 'stratum/strata has/have', of=len(n))} only one PSU, which "
                "shows no variance. If rows were left out before the design was made, keep them, "
                f"and subset the design. Otherwise merge strata, or give {opt('lonely_psu')}, such "
                "as adjust.",
                option="lonely_psu",
            )
        totals = _sums(values, unit)
        means = _sums(totals, stratum) / n[:, None]
        if lonely == "adjust":
            means[alone] = totals.sum(axis=0) / n.sum()
        scale = np.where(left < _CENSUS, 0, left * n / np.maximum(n - 1, 1))
        apart, empty = totals - means[stratum], n - np.bincount(stratum)
        variance: Floats = (apart.T * scale[stratum]) @ apart + (means.T * scale * empty) @ means
        if lonely == "average":
            variance /= 1 - alone.mean()
        if self.within is not None:
            for rows in np.split(np.argsort(unit), np.cumsum(np.bincount(unit))[:-1]):
                variance += self.fraction[rows[0]] * self.within[rows].variance(
                    values[rows], lonely
                )
        return variance


def _sums(values: Floats, group: Ints) -> Floats:
    sums = np.array([np.bincount(group, one) for one in values.T], dtype=float)
    return sums.reshape(-1, group.max() + 1).T
