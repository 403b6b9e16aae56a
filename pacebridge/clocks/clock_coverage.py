"""How much of a clock each sample has, and whether that is enough for a score.

coverage             the observed share of the scoring probes, or of their importance
weight_coverage      the observed share of the squared weights, and so of the score's variance if
                     all probes varied alike and independently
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
_LEAST_WEIGHT = {"probes": 0.75, "background": 0.5, "importance": 0}
"""By coverage rule. DunedinPACE's authors accept EPICv2, which lacks a sixth of its probes, and a
coverage of importance has weighed the probes already."""


@dataclass(frozen=True)
class Survey:
    """One clock's missing betas in some samples."""

    coverage: Floats
    weight_coverage: Floats
    background_coverage: Floats
    status: Ints
    missing: Ints
    """By probe present: how many of the samples that pass lack it."""
    donors: Bools
    """The samples that pass, and may enter a cohort mean."""
    donors_missing: Ints

    @property
    def passed(self) -> Bools:
        return np.asarray(self.status == Status.OK)

    def followed_by(self, other: "Survey") -> "Survey":
        return Survey(
            np.append(self.coverage, other.coverage),
            np.append(self.weight_coverage, other.weight_coverage),
            np.append(self.background_coverage, other.background_coverage),
            np.append(self.status, other.status),
            self.missing + other.missing,
            np.append(self.donors, other.donors),
            self.donors_missing + other.donors_missing,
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
        self.weights, self.squared = (
            clock.by_probe(one, 0)[panel.order] for one in (clock.weights, clock.squared)
        )
        importance = np.zeros(len(panel.order))
        importance[self.scoring] = (
            clock.importance[clock.weights.index] if clock.has_importance else 1
        )
        self._shares = [
            (parts, parts[panel.present :].sum(), parts.sum())
            for parts in (importance, self.weights**2 + self.squared**2)
        ]

    def heavily_filled(self, survey: Survey) -> Bools:
        least = min(_LEAST_WEIGHT[self.clock.rules.coverage], self.threshold)
        return survey.weight_coverage < least - _ROUNDING

    def survey(self, missing: MissingCells, barred: Bools) -> Survey:
        """The `barred` samples enter no cohort mean."""
        panel, samples = self.panel, missing.width
        probe, sample = missing.among(panel.rows)
        coverage, weight_coverage = (
            np.maximum(1 - (np.bincount(sample, parts[probe], samples) + absent) / total, 0)
            for parts, absent, total in self._shares
        )
        lacking = np.bincount(sample, minlength=samples)
        status = self._status(coverage, lacking)
        passed = status == Status.OK
        donors = passed & ~barred
        return Survey(
            coverage,
            weight_coverage,
            (panel.present - lacking) / len(panel.order),
            status,
            np.bincount(probe[passed[sample]], minlength=panel.present),
            donors,
            np.bincount(probe[donors[sample]], minlength=panel.present),
        )

    def _status(self, coverage: Floats, lacking: Ints) -> Ints:
        """The first rule that each sample fails."""
        present, total = self.panel.present, len(self.panel.order)
        too_few = (coverage < self.threshold - _ROUNDING) | (coverage < _ROUNDING)
        status = np.where(too_few, Status.FEW_SCORING, Status.OK)
        if self.clock.rules.coverage == "background":
            status[1 - lacking / total < self.threshold] = Status.FEW_BACKGROUND
            if present / total < self.threshold:
                status[:] = Status.FEW_BACKGROUND_IN_DATA
            if np.mean(self.scoring < present) < self.threshold:
                status[:] = Status.FEW_SCORING_IN_DATA
        return status
