"""How much of a clock each sample has, and whether that is enough for a score.

coverage             the observed share of the scoring probes; for FraminghamPACE and a trained
                     clock, of their importance
background_coverage  the observed share of the probes that normalisation ranks
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pacebridge.clocks.clock import Clock
from pacebridge.clocks.cohort_blocks import Block
from pacebridge.clocks.panel import Panel, take_rows
from pacebridge.core.arrays import Bools, Floats, Ints

OK = "ok"
FEW_SCORING_IN_DATA = "too few scoring probes in the data"
FEW_BACKGROUND_IN_DATA = "too few background probes in the data"
FEW_SCORING = "too few scoring probes observed"
FEW_BACKGROUND = "too few background probes observed"
NO_FILL = "no fill value for a missing probe"
NO_COVARIATES = "needs age and sex from a sample sheet"

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Survey:
    """One clock's gaps in some samples."""

    coverage: Floats
    background_coverage: Floats
    status: NDArray[np.object_]
    gaps: Ints
    """By probe present: how many of the samples that pass lack it."""

    @property
    def passed(self) -> Bools:
        return np.asarray(self.status == OK)

    def followed_by(self, other: "Survey") -> "Survey":
        return Survey(
            np.append(self.coverage, other.coverage),
            np.append(self.background_coverage, other.background_coverage),
            np.append(self.status, other.status),
            self.gaps + other.gaps,
        )


class Requirements:
    """What one clock asks of one matrix."""

    def __init__(self, clock: Clock, probes: "pd.Index[str]", min_coverage: float | None) -> None:
        self.clock = clock
        self.panel = panel = Panel(clock.probes, probes)
        self.scoring: Ints = panel.places[clock.probes.get_indexer(clock.weights.index)]
        """Where the panel holds each scoring probe."""
        self.threshold = (
            _published_threshold(clock, panel) if min_coverage is None else min_coverage
        )
        self._importance = np.zeros(len(clock.probes))
        self._importance[self.scoring] = (
            clock.importance[clock.weights.index] if clock.has_importance else 1
        )

    def survey(self, values: Floats) -> Survey:
        panel, samples = self.panel, values.shape[1]
        probe, sample = _find_gaps(panel.take(values))
        lost = np.bincount(sample, self._importance[probe], samples)
        lost = lost + self._importance[panel.present :].sum()
        coverage = np.maximum(1 - lost / self._importance.sum(), 0)
        gaps = np.bincount(sample, minlength=samples)
        status = self._status(coverage, gaps)
        counted = (status == OK)[sample]
        return Survey(
            coverage,
            (panel.present - gaps) / len(panel.order),
            status,
            np.bincount(probe[counted], minlength=panel.present),
        )

    def _status(self, coverage: Floats, gaps: Ints) -> NDArray[np.object_]:
        """The first rule that each sample fails."""
        present, total = self.panel.present, len(self.panel.order)
        failures: dict[str, Bools | np.bool_ | bool] = {}
        if self.clock.rules == "dunedinpace":
            failures = {
                FEW_SCORING_IN_DATA: np.mean(self.scoring < present) < self.threshold,
                FEW_BACKGROUND_IN_DATA: present / total < self.threshold,
                FEW_BACKGROUND: 1 - gaps / total < self.threshold,
            }
        failures[FEW_SCORING] = (coverage < self.threshold - _ROUNDING) | (coverage < _ROUNDING)
        status = np.full(len(gaps), OK, dtype=object)
        for reason, fails in failures.items():
            status[fails & (status == OK)] = reason
        return status


def survey_block(clocks: Sequence[Requirements], block: Block) -> list[Survey]:
    return [requirements.survey(block.values) for requirements in clocks]


def _published_threshold(clock: Clock, panel: Panel) -> float:
    if clock.has_importance:
        return 0.75
    return 0.7 if clock.rules == "dunedinpace" and panel.suffixed else 0.8


def _find_gaps(values: Floats) -> tuple[Ints, Ints]:
    """The row and column of each NaN. A product finds the rows that have any, at memory's speed."""
    with np.errstate(invalid="ignore"):  # R's NA is a signalling NaN
        rows = np.flatnonzero(np.isnan(values @ np.ones(values.shape[1])))
    row, column = np.divmod(np.flatnonzero(np.isnan(take_rows(values, rows))), values.shape[1])
    return rows[row], column
