"""The native scorer: three visits to the cohort, each shared by all the clocks.

1. Find the missing betas, and so the samples that can be scored.
2. Sum the probes whose missing betas take the cohort's mean.
3. Fill them in both ways, normalise, and take Σ weight·beta.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.clocks.clock import Clock
from pacebridge.clocks.clock_coverage import Requirements, Survey
from pacebridge.clocks.cohort_blocks import Block, over_blocks
from pacebridge.clocks.imputation import CohortSums, Fills, Imputer
from pacebridge.clocks.likeness import Likeness, expected_betas
from pacebridge.clocks.missing_cells import MissingCells
from pacebridge.clocks.panel import Panel, PanelPart, numbered_probes
from pacebridge.clocks.prepared_betas import Preparer, Weighed
from pacebridge.clocks.published import Impute
from pacebridge.clocks.whole_array import Section
from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.parallel import Parallel
from pacebridge.io.betas import SampleBlocks


@dataclass(frozen=True)
class Scored:
    """One clock on one cohort."""

    requirements: Requirements
    survey: Survey
    impute: Impute
    """The way that gives the score."""
    fills: dict[Impute, Fills]
    sums: dict[Impute, Floats]
    betas: Floats


class Scoring(NamedTuple):
    """What the user chose, beside the clocks."""

    min_coverage: float | None
    impute: Impute | None
    supplied: "pd.Series[float]"
    """Fill values."""
    keep_betas: bool
    as_published: bool


class Blood(NamedTuple):
    """Reference betas by which samples are checked. Either may be empty."""

    landmarks: "pd.Series[float]"
    section: "pd.Series[float]"


def score_cohort(
    blocks: SampleBlocks,
    clocks: Sequence[Clock],
    blood: Blood,
    chosen: Scoring,
    where: Parallel,
    unlike: Bools | None = None,
) -> tuple[list[Scored], Bools, Bools]:
    """Each clock's sums, the samples that are `unlike` methylation data, unless given, and those
    whose probes are a selection from the array.
    """
    # The first two visits take less time than sending the betas to a cluster would.
    here = Parallel(jobs=where.jobs)
    surveyor = _Surveyor(blocks.probes, clocks, blood, chosen, unlike)
    panel, required = surveyor.panel, surveyor.required
    surveys, checks = reduce(
        lambda a, b: (list(map(Survey.followed_by, a[0], b[0])), np.hstack([a[1], b[1]])),
        over_blocks(_Surveyor.survey, surveyor, blocks, here, "Checking coverage"),
    )

    imputers = [
        Imputer(*pair, chosen.supplied, chosen.as_published)
        for pair in zip(required, surveys, strict=True)
    ]
    cohort, totals = CohortSums(panel, imputers), dict[bytes, Floats]()
    if cohort.needed:
        for more in over_blocks(CohortSums.of_block, cohort, blocks, here, "Averaging probes"):
            totals = {key: totals.get(key, 0) + sums for key, sums in more.items()}
    fills = [one.fills(cohort.of_clock(one, totals)) for one in imputers]

    ways = [chosen.impute or clock.rules.imputation for clock in clocks]
    weigher = _Weigher(panel, required, surveys, fills, ways if chosen.keep_betas else None)
    by_block = list(over_blocks(_Weigher.weigh, weigher, blocks, where, "Scoring"))
    sums = np.concatenate([block[0] for block in by_block], axis=2)
    scored = [
        Scored(
            required[at],
            surveys[at],
            ways[at],
            fills[at],
            dict(zip(fills[at], np.where(surveys[at].passed, sums[at], np.nan), strict=True)),
            np.vstack([one[1][at].betas for one in by_block]) if chosen.keep_betas else np.empty(0),
        )
        for at in range(len(clocks))
    ]
    return scored, checks[0], checks[1]


class _Surveyor:
    def __init__(
        self,
        in_matrix: "pd.Index[str]",
        clocks: Sequence[Clock],
        blood: Blood,
        chosen: Scoring,
        unlike: Bools | None,
    ) -> None:
        self._unlike, self._bars = unlike, not chosen.as_published
        expected = expected_betas(blood.landmarks, clocks)
        sets = [*(one.probes for one in clocks), *(one.index for one in (*expected, blood.section))]
        probes, (*positions, section) = numbered_probes(sets)
        by_clock, referred = positions[: len(clocks)], np.concatenate(positions[len(clocks) :])
        self.panel = Panel(probes, in_matrix)
        self.required = [
            Requirements(clock, PanelPart(self.panel, positions), chosen.min_coverage)
            for clock, positions in zip(clocks, by_clock, strict=True)
        ]
        first = ~pd.Index(referred).duplicated()
        betas = np.concatenate([np.asarray(one, np.float64) for one in expected])
        self._likeness = Likeness(betas[first], PanelPart(self.panel, referred[first]))
        self._section = Section(
            np.asarray(blood.section, np.float64), PanelPart(self.panel, section)
        )

    def survey(self, block: Block) -> tuple[list[Survey], Bools]:
        taken = self.panel.take(block.values)
        missing = MissingCells(taken)
        known = self._unlike
        unlike = self._likeness.unlike(taken) if known is None else known[block.samples]
        surveys = [one.survey(missing, unlike & self._bars) for one in self.required]
        return surveys, np.stack([unlike, self._section.selected(taken)])


class _Weigher:
    def __init__(
        self,
        panel: Panel,
        required: Sequence[Requirements],
        surveys: Sequence[Survey],
        fills: Sequence[dict[Impute, Fills]],
        kept: Sequence[Impute] | None,
    ) -> None:
        self._panel, self._shape = panel, (len(fills), len(fills[0]))
        self._preparers = {
            at: Preparer(one, surveys[at], fills[at], kept[at] if kept else None)
            for at, one in enumerate(required)
            if kept or one.clock.normalises
        }
        self._linear = [
            at
            for at, one in enumerate(required)
            if not one.clock.normalises and surveys[at].passed.any()
        ]
        self._linear_sums: Callable[[Floats], Floats] | None = None
        if self._linear:
            from pacebridge.clocks.linear_sums import LinearSums  # scipy.sparse is slow to load

            self._linear_sums = LinearSums([(required[at], fills[at]) for at in self._linear])

    def weigh(self, block: Block) -> tuple[Floats, dict[int, Weighed]]:
        """The sums by clock, way to impute and sample, and any betas that were prepared."""
        block = block._replace(values=self._panel.take(block.values))
        sums = np.full((*self._shape, block.values.shape[1]), np.nan)
        prepared = {at: preparer.weigh(block) for at, preparer in self._preparers.items()}
        for at, weighed in prepared.items():
            sums[at] = weighed.sums
        if self._linear_sums:
            sums[self._linear] = self._linear_sums(block.values)
        return sums, prepared
