"""How much of a clock each sample has, and whether that is enough for a score.

coverage             the observed share of the scoring probes, or of their importance
background_coverage  the observed share of the probes that normalisation ranks
"""

from dataclasses import dataclass

import numpy as np

from pacebridge.clocks.clock import Clock
from pacebridge.clocks.missing_cells import MissingCells
from pacebridge.clocks.panel import PanelPart
from pacebridge.clocks.statuses import Status
from pacebridge.core.arrays import Bools, Floats, Ints

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Survey:
    """One clock's missing betas in some samples."""

    coverage: Floats
    background_coverage: Floats
    status: Ints
    gaps: Ints
    """By probe present: how many of the samples that pass lack it."""

    @property
    def passed(self) -> Bools:
        return np.asarray(self.status == Status.OK)

    def followed_by(self, other: "Survey") -> "Survey":
        return Survey(
            np.append(self.coverage, other.coverage),
            np.append(self.background_coverage, other.background_coverage),
            np.append(self.status, other.status),
            self.gaps + other.gaps,
        )


class Requirements:
    """What one clock asks of one matrix."""

    def __init__(self, clock: Clock, panel: PanelPart, min_coverage: float | None) -> None:
        self.clock, self.panel = clock, panel
        self.scoring: Ints = panel.places
        """Where the panel holds each scoring probe."""
        if clock.normalises:
            self.scoring = panel.places[clock.probes.get_indexer(clock.weights.index)]
        published = (panel.suffixed and clock.rules.suffixed_threshold) or clock.rules.threshold
        self.threshold = published if min_coverage is None else min_coverage
        self._importance = np.zeros(len(clock.probes))
        self._importance[self.scoring] = (
            clock.importance[clock.weights.index] if clock.has_importance else 1
        )
        self._absent, self._total = self._importance[panel.present :].sum(), self._importance.sum()

    def survey(self, missing: MissingCells) -> Survey:
        panel, samples = self.panel, missing.width
        probe, sample = missing.among(panel.rows)
        lost = np.bincount(sample, self._importance[probe], samples) + self._absent
        coverage = np.maximum(1 - lost / self._total, 0)
        gaps = np.bincount(sample, minlength=samples)
        status = self._status(coverage, gaps)
        counted = (status == Status.OK)[sample]
        return Survey(
            coverage,
            (panel.present - gaps) / len(panel.order),
            status,
            np.bincount(probe[counted], minlength=panel.present),
        )

    def _status(self, coverage: Floats, gaps: Ints) -> Ints:
        """The first rule that each sample fails."""
        present, total = self.panel.present, len(self.panel.order)
        too_few = (coverage < self.threshold - _ROUNDING) | (coverage < _ROUNDING)
        status = np.where(too_few, Status.FEW_SCORING, Status.OK)
        if self.clock.rules.coverage == "background":
            status[1 - gaps / total < self.threshold] = Status.FEW_BACKGROUND
            if present / total < self.threshold:
                status[:] = Status.FEW_BACKGROUND_IN_DATA
            if np.mean(self.scoring < present) < self.threshold:
                status[:] = Status.FEW_SCORING_IN_DATA
        return status
