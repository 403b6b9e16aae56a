"""What stands in for a missing beta: by the published rules, or from the reference alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pacebridge.clocks.clock_coverage import Requirements, Survey
from pacebridge.clocks.cohort_blocks import Block
from pacebridge.clocks.panel import Panel, take_rows
from pacebridge.clocks.published import Impute
from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.numerics.r_mean import exact_sums, mean_of_sums

PROBE_THRESHOLD = 0.8
"""The share of samples that a cohort mean needs, unless the coverage rule sets it."""
_BETTER_THAN_BLOOD = 10
"""The mean of this many of the cohort's samples is preferred to another study's blood median."""
_SAME_BETA = 1e-6
SOURCES = pd.Index(
    ["none", "clock reference", "background mean", "cohort mean", "supplied", "left out"]
)
_NONE, _REFERENCE, _BACKGROUND, _COHORT, _SUPPLIED, LEFT_OUT = range(len(SOURCES))


@dataclass(frozen=True)
class Fills:
    """By probe, in the panel's order."""

    values: Floats
    """NaN where nothing can stand in."""
    sources: Ints
    """Positions in SOURCES."""
    replaced: Bools
    """Whether the value also takes the place of the observed betas."""
    sparse: Bools
    """Whether the probe is in the matrix, but in too few samples for a cohort mean."""


class Imputer:
    """One clock's fill values for one cohort. `supplied` are the user's."""

    def __init__(
        self,
        requirements: Requirements,
        survey: Survey,
        supplied: "pd.Series[float]",
        as_published: bool,
    ) -> None:
        self._clock, self._panel = requirements.clock, requirements.panel
        self._spared = requirements.scoring[:0] if as_published else requirements.scoring
        self._supplied = self._by_probe(supplied)
        self.donors = survey.donors
        self._observed = self.donors.sum() - survey.donors_missing
        share = 1 - survey.donors_missing / max(1, self.donors.sum())
        follows_coverage = self._clock.rules.coverage == "background"
        threshold = requirements.threshold if follows_coverage else PROBE_THRESHOLD
        common = (share >= threshold) & (self._observed > 0)
        if self._clock.blood_fill and not as_published:
            unsupplied = ~self._takes_supplied()[: self._panel.present]
            common |= unsupplied & (self._observed >= _BETTER_THAN_BLOOD)
        self._averaged = np.flatnonzero((survey.missing > 0) & common)
        self.averaged_rows = self._panel.rows[self._averaged]
        """In the shared panel: the probes whose missing betas take the cohort's mean."""
        self._sparse = np.flatnonzero((survey.missing > 0) & ~common)

    def _takes_supplied(self) -> Bools:
        clock, given = self._clock, self._supplied
        if clock.rules.aggregate == "mean" or clock.normalises or np.isnan(given).all():
            return np.zeros(len(given), bool)
        own = self._by_probe(clock.fill)
        differs = np.abs(given - own) > _SAME_BETA
        return np.asarray(~np.isnan(given) & (np.isnan(own) | (clock.blood_fill & differs)))

    def fills(self, sums: Floats) -> dict[Impute, Fills]:
        """`sums` are the donors', of `averaged_rows`."""
        clock, panel = self._clock, self._panel
        reference = self._by_probe(clock.fill)
        is_mean = clock.rules.aggregate == "mean"
        sources = np.full(len(reference), LEFT_OUT if is_mean else _REFERENCE)
        used = self._takes_supplied()
        reference[used], sources[used] = self._supplied[used], _SUPPLIED
        for_sparse = reference[self._sparse]
        if clock.normalises:
            used = (np.arange(len(reference)) >= panel.present) | np.isnan(reference)
            reference[used], sources[used] = self._by_probe(clock.background)[used], _BACKGROUND
        replaced, sparse = np.zeros((2, len(reference)), bool)
        sparse[self._sparse] = True
        per_sample = Fills(
            reference, np.where(np.isnan(reference), _NONE, sources), replaced, sparse
        )

        values, sources, replaced = reference.copy(), sources.copy(), replaced.copy()
        values[self._averaged] = mean_of_sums(sums, self._observed[self._averaged])
        sources[self._averaged] = _COHORT
        values[self._sparse] = for_sparse
        replaced[self._sparse] = clock.normalises
        replaced[self._spared] = False
        cohort = Fills(values, np.where(np.isnan(values), _NONE, sources), replaced, sparse)
        return {"cohort": cohort, "per_sample": per_sample}

    def _by_probe(self, values: "pd.Series[float]") -> Floats:
        return self._clock.by_probe(values)[self._panel.order]


class CohortSums:
    """The sums behind the cohort's means. Clocks that have the same donors share them."""

    def __init__(self, panel: Panel, imputers: Sequence[Imputer]) -> None:
        self._panel = panel
        alike: dict[bytes, list[Imputer]] = {}
        for imputer in imputers:
            alike.setdefault(imputer.donors.tobytes(), []).append(imputer)
        self._groups = {
            key: (group[0].donors, np.unique(np.concatenate([one.averaged_rows for one in group])))
            for key, group in alike.items()
        }
        self.needed = any(len(rows) for _, rows in self._groups.values())

    def of_block(self, block: Block) -> dict[bytes, Floats]:
        taken, sums = self._panel.take(block.values), {}
        for key, (donors, rows) in self._groups.items():
            most, donors = 2 * len(rows) > len(taken), donors[block.samples]
            values = taken if most else take_rows(taken, rows)
            found = exact_sums(values if donors.all() else values[:, donors], axis=1)
            sums[key] = found[:, rows] if most else found
        return sums

    def of_clock(self, imputer: Imputer, totals: dict[bytes, Floats]) -> Floats:
        if not len(imputer.averaged_rows):
            return np.zeros((2, 0))
        key = imputer.donors.tobytes()
        return totals[key][:, self._groups[key][1].searchsorted(imputer.averaged_rows)]
