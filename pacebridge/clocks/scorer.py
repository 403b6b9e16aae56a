"""The native scorer: three visits to the cohort, each shared by all the clocks.

1. Find the gaps, and so the samples that can be scored.
2. Sum the probes whose gaps take the cohort's mean.
3. Fill the gaps in both ways, normalise, and take Σ weight·beta.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from pacebridge.clocks.clock import Clock
from pacebridge.clocks.cohort import Block, over_blocks
from pacebridge.clocks.coverage import Requirements, Survey, survey_block
from pacebridge.clocks.imputation import Fills, Impute, Imputer, sum_block
from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.parallel import Parallel
from pacebridge.io.betas import SampleBlocks
from pacebridge.numerics.quantile_normalisation import relative_ranks, target_quantiles

_TURNED_AT_ONCE = 16_000
"""So many values stay in the processor's cache while their matrix is transposed."""


class Weighed(NamedTuple):
    sums: Floats
    """Σ weight·beta: a row for each way to impute, a column for each sample."""
    betas: Floats
    """Samples by the clock's probes, as they were weighed; no samples, unless they were asked for."""


@dataclass(frozen=True)
class Scored:
    """One clock on one cohort."""

    requirements: Requirements
    survey: Survey
    fills: dict[Impute, Fills]
    sums: dict[Impute, Floats]
    betas: Floats


def score_cohort(
    blocks: SampleBlocks,
    clocks: Sequence[Clock],
    min_coverage: float | None,
    keep_betas: Impute | None,
    where: Parallel,
) -> list[Scored]:
    # The first two visits take less time than sending the betas to a cluster would.
    here = Parallel(jobs=where.jobs)
    required = [Requirements(clock, blocks.probes, min_coverage) for clock in clocks]
    surveys = reduce(
        lambda so_far, more: list(map(Survey.followed_by, so_far, more)),
        over_blocks(survey_block, required, blocks, here, "Checking coverage"),
    )

    imputers = list(map(Imputer, required, surveys))
    sums = [np.zeros((2, len(imputer.averaged))) for imputer in imputers]
    if any(total.size for total in sums):
        for more in over_blocks(sum_block, imputers, blocks, here, "Averaging probes"):
            sums = list(map(np.add, sums, more))
    fills = list(map(Imputer.fills, imputers, sums))

    scorers = [
        _Scorer(requirements, survey.passed, fill, keep_betas)
        for requirements, survey, fill in zip(required, surveys, fills, strict=True)
    ]
    by_block = list(over_blocks(_weigh_block, scorers, blocks, where, "Scoring"))
    return [
        Scored(
            required[at],
            surveys[at],
            fills[at],
            dict(zip(fills[at], np.hstack([block[at].sums for block in by_block]), strict=True)),
            np.vstack([block[at].betas for block in by_block]),
        )
        for at in range(len(clocks))
    ]


class _Scorer:
    def __init__(
        self,
        requirements: Requirements,
        passed: Bools,
        fills: dict[Impute, Fills],
        keep_betas: Impute | None,
    ) -> None:
        clock = requirements.clock
        self._panel, self._scoring, self._passed = requirements.panel, requirements.scoring, passed
        self._weights = clock.weights.to_numpy(float)
        self._target = np.sort(clock.background.to_numpy(float)) if clock.normalises else None
        self._ways = [(way.values, way.replaced) for way in fills.values()]
        self._replaced = fills["cohort"].replaced
        self._kept = None if keep_betas is None else list(fills).index(keep_betas)

    def weigh(self, block: Block) -> Weighed:
        samples = self._samples_in_rows(self._panel.take(block.values))
        passed = self._passed[block.samples]
        sums = (self._betas(samples, passed, self._scoring) * self._weights).sum(axis=2)
        if self._kept is None:
            return Weighed(sums, np.empty((0, 0)))
        return Weighed(sums, self._betas(samples, passed, self._panel.places)[self._kept])

    def _samples_in_rows(self, present: Floats) -> Floats:
        samples = np.empty((present.shape[1], len(self._panel.order)))
        samples[:, len(present) :] = np.nan
        step = max(1, _TURNED_AT_ONCE // len(samples))
        for start in range(0, len(present), step):
            some = present[start : start + step]
            samples[:, start : start + len(some)] = some.T
        return samples

    def _betas(self, samples: Floats, passed: Bools, chosen: Ints) -> Floats:
        """The chosen probes, filled and normalised: ways to impute, by samples, by probes."""
        betas = np.full((len(self._ways), len(samples), len(chosen)), np.nan)
        betas[:, passed] = self._filled(samples.take(chosen, axis=1)[passed], chosen)
        if self._target is None:
            return betas
        ranks = np.zeros_like(betas)
        for at in np.flatnonzero(passed):
            ranks[:, at] = self._ranks(samples[at], betas[:, at])
        return np.where(np.isnan(betas), np.nan, target_quantiles(self._target, ranks))

    def _filled(self, betas: Floats, probes: Ints) -> list[Floats]:
        gaps = np.isnan(betas)
        return [
            np.where(gaps | replaced[probes], fill[probes], betas) for fill, replaced in self._ways
        ]

    def _ranks(self, sample: Floats, chosen: Floats) -> Floats | list[Floats]:
        """The ways to impute differ in few values, so they share the sorting of all the rest."""
        doubtful = np.flatnonzero(np.isnan(sample) | self._replaced)
        certain = sample.copy()
        certain[doubtful] = np.nan
        certain.sort()
        if not len(doubtful):
            return relative_ranks(chosen[0], [certain])
        filled = self._filled(sample[doubtful], doubtful)
        return [
            relative_ranks(values, [certain, np.sort(rest)])
            for values, rest in zip(chosen, filled, strict=True)
        ]


def _weigh_block(scorers: Sequence[_Scorer], block: Block) -> list[Weighed]:
    return [scorer.weigh(block) for scorer in scorers]
