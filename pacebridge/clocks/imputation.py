"""What stands in for a missing beta: by the published rules, or from the reference alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pacebridge.clocks.clock import Clock
from pacebridge.clocks.clock_coverage import Requirements, Survey
from pacebridge.clocks.cohort_blocks import Block
from pacebridge.clocks.panel import take_rows
from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.numerics.r_mean import exact_sums, mean_of_sums

Impute = Literal["cohort", "per_sample"]
PROBE_THRESHOLD = 0.8
"""The share of samples that a cohort mean needs. DunedinPACE uses its coverage threshold."""
SOURCES = pd.Index(["none", "clock reference", "background mean", "cohort mean"])
_NONE, _REFERENCE, _BACKGROUND, _COHORT = range(len(SOURCES))


def way_to_impute(clock: Clock, stated: Impute | None) -> Impute:
    """A trained clock's gaps take the training means, as they did in training."""
    return stated or ("per_sample" if clock.rules == "trained" else "cohort")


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
    """One clock's fill values for one cohort. Only the samples that passed count."""

    def __init__(self, requirements: Requirements, survey: Survey, as_published: bool) -> None:
        self._clock, self._panel = requirements.clock, requirements.panel
        self._spared = requirements.scoring[:0] if as_published else requirements.scoring
        self._passed = survey.passed
        self._observed = self._passed.sum() - survey.gaps
        share = 1 - survey.gaps / max(1, self._passed.sum())
        follows_coverage = self._clock.rules == "dunedinpace"
        threshold = requirements.threshold if follows_coverage else PROBE_THRESHOLD
        common = (share >= threshold) & (self._observed > 0)
        self.averaged = np.flatnonzero((survey.gaps > 0) & common)
        """The probes whose gaps take the cohort's mean."""
        self._sparse = np.flatnonzero((survey.gaps > 0) & ~common)

    def sums(self, block: Block) -> Floats:
        if not len(self.averaged):
            return np.zeros((2, 0))
        values = take_rows(self._panel.take(block.values), self.averaged)
        passed = self._passed[block.samples]
        return exact_sums(values if passed.all() else values[:, passed], axis=1)

    def fills(self, sums: Floats) -> dict[Impute, Fills]:
        """`sums` is the total of `sums(block)` over the cohort."""
        clock, panel = self._clock, self._panel
        fill, background = (self._by_probe(values) for values in (clock.fill, clock.background))
        absent = np.arange(len(fill)) >= panel.present
        from_background = (absent | np.isnan(fill)) & clock.normalises
        reference = np.where(from_background, background, fill)
        sources = np.where(from_background, _BACKGROUND, _REFERENCE)
        replaced, sparse = np.zeros((2, len(fill)), bool)
        sparse[self._sparse] = True
        per_sample = Fills(
            reference, np.where(np.isnan(reference), _NONE, sources), replaced, sparse
        )

        values, sources, replaced = reference.copy(), sources.copy(), replaced.copy()
        values[self.averaged] = mean_of_sums(sums, self._observed[self.averaged])
        sources[self.averaged] = _COHORT
        values[self._sparse] = fill[self._sparse]
        replaced[self._sparse] = clock.normalises
        replaced[self._spared] = False
        cohort = Fills(values, np.where(np.isnan(values), _NONE, sources), replaced, sparse)
        return {"cohort": cohort, "per_sample": per_sample}

    def _by_probe(self, values: "pd.Series[float]") -> Floats:
        return np.asarray(values.reindex(self._clock.probes), np.float64)[self._panel.order]


def sum_block(imputers: Sequence[Imputer], block: Block) -> list[Floats]:
    return [imputer.sums(block) for imputer in imputers]
