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
from pacebridge.numerics.quantile_normalisation import count_below, target_quantiles

_TURNED_AT_ONCE = 16_000
"""So many values stay in the processor's cache while their matrix is transposed."""


class Weighed(NamedTuple):
    sums: Floats
    """Σ weight·beta: a row for each way to impute, a column for each sample."""
    betas: Floats
    """Samples by the clock's probes, as they were weighed. Empty unless asked for."""


class _Doubtful(NamedTuple):
    by_way: Floats
    """Ways to impute, by samples, by their values; padded with gaps."""
    counts: Ints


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
        self._target = np.sort(np.asarray(clock.background, np.float64))
        self._ways = [(way.values, way.replaced) for way in fills.values()]
        self._replaced = fills["cohort"].replaced
        self._kept = None if keep_betas is None else list(fills).index(keep_betas)

    def weigh(self, block: Block) -> Weighed:
        passed = self._passed[block.samples]
        chosen = self._scoring if self._kept is None else self._panel.places
        betas = np.full((len(self._ways), len(passed), len(chosen)), np.nan)
        if passed.any():
            samples = self._samples_in_rows(self._panel.take(block.values))
            betas[:, passed] = self._prepared(samples if passed.all() else samples[passed], chosen)
        if self._kept is None:
            return Weighed((betas * self._weights).sum(axis=2), np.empty((0, 0)))
        scoring = betas.take(self._panel.order[self._scoring], axis=2)
        return Weighed((scoring * self._weights).sum(axis=2), betas[self._kept].copy())

    def _samples_in_rows(self, present: Floats) -> Floats:
        samples = np.empty((present.shape[1], len(self._panel.order)))
        samples[:, len(present) :] = np.nan
        step = max(1, _TURNED_AT_ONCE // len(samples))
        for start in range(0, len(present), step):
            some = present[start : start + step]
            samples[:, start : start + len(some)] = some.T
        return samples

    def _prepared(self, samples: Floats, chosen: Ints) -> list[Floats]:
        """For each way to impute, the chosen probes, filled and normalised. Spoils `samples`."""
        filled = self._filled(samples.take(chosen, axis=1), chosen)
        if not len(self._target):
            return filled
        # The ways differ in few values, so they share the sorting and counting of all the rest.
        doubtful = self._take_doubtful(samples)
        certain = samples.shape[1] - doubtful.counts
        normalised = []
        for values, rest, below in zip(
            filled, doubtful.by_way, _count_both(filled[0], filled[1], samples), strict=True
        ):
            counts = below + count_below(values, rest)
            sizes = certain + np.count_nonzero(~np.isnan(rest), axis=1)
            quantiles = target_quantiles(self._target, counts, sizes)
            normalised.append(np.where(np.isnan(values), np.nan, quantiles))
        return normalised

    def _filled(self, betas: Floats, probes: Ints) -> list[Floats]:
        gaps = np.isnan(betas)
        return [
            np.where(gaps | replaced[probes], fill[probes], betas) for fill, replaced in self._ways
        ]

    def _take_doubtful(self, samples: Floats) -> _Doubtful:
        """Blank the cells that some way fills or replaces, and return what each way puts there."""
        doubtful = np.isnan(samples)
        doubtful[:, self._replaced] = True
        sample, probe = np.divmod(np.flatnonzero(doubtful), samples.shape[1])
        counts = np.bincount(sample, minlength=len(samples))
        by_way = np.full((len(self._ways), len(samples), counts.max()), np.nan)
        used = np.arange(counts.max()) < counts[:, None]
        by_way[:, used] = self._filled(samples[sample, probe], probe)
        samples[sample, probe] = np.nan
        return _Doubtful(by_way, counts)


def _count_both(first: Floats, second: Floats, samples: Floats) -> tuple[Floats, Floats]:
    """`count_below` for two sets of values, with the columns that they share counted once."""
    differing, width = np.flatnonzero((first != second).any(axis=0)), first.shape[1]
    counts = count_below(np.hstack([first, second[:, differing]]), samples)
    columns = np.arange(width)
    columns[differing] = width + np.arange(len(differing))
    return counts[:, :width], counts[:, columns]


def _weigh_block(scorers: Sequence[_Scorer], block: Block) -> list[Weighed]:
    return [scorer.weigh(block) for scorer in scorers]
