"""Scores again, on betas calibrated to a gold standard, the clocks that were published that way."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pacebridge.clocks.clock import Clock, no_probes
from pacebridge.clocks.cohort_blocks import Block, over_blocks
from pacebridge.clocks.named_references import locate
from pacebridge.clocks.panel import Panel, PanelPart
from pacebridge.clocks.probe_tables import read_fill
from pacebridge.clocks.published import PUBLISHED
from pacebridge.clocks.scorer import Blood, Scored, Scoring, score_cohort
from pacebridge.clocks.statuses import Status
from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.errors import FitError, InputError, name_some, opt
from pacebridge.core.notes import note
from pacebridge.core.parallel import Parallel
from pacebridge.io.betas import Chunk, SampleBlocks
from pacebridge.io.reading import TableReading

_COVERAGE = 0.8


@dataclass(frozen=True)
class Calibration:
    """A gold standard, and the names of the clocks to score on calibrated betas."""

    probe: "pd.Index[str]"
    value: Floats
    clocks: list[str]


def read_calibration(source: object, clocks: Sequence[Clock], reading: TableReading) -> Calibration:
    suited = [name for name, entry in PUBLISHED.items() if entry.calibrated]
    if not (chosen := [clock for clock in clocks if clock.about.published in suited]):
        raise InputError(
            f"{opt('calibrate')} is for {' and '.join(suited)}, which were trained on calibrated "
            "betas. Score one of those, or leave it out."
        )
    gold = read_fill(locate(source, "calibration"), reading).clip(0, 1)
    for clock in chosen:
        if len(lacking := clock.probes.difference(gold.index)):
            raise InputError(f"The gold standard lacks {clock.name}'s {name_some(lacking)}.")
    return Calibration(gold.index, np.asarray(gold, np.float64), [clock.name for clock in chosen])


def with_calibration(
    scored: Sequence[Scored],
    blocks: SampleBlocks,
    calibration: Calibration,
    chosen: Scoring,
    where: Parallel,
    unlike: Bools,
) -> list[Scored]:
    """`scored`, with the calibration's clocks in place of their raw forms."""
    gold = pd.Series(calibration.value, calibration.probe)
    raw = [one.requirements.clock for one in scored]
    clocks = [
        replace(clock, fill=gold[clock.probes], blood_fill=False)
        for clock in raw
        if clock.name in calibration.clocks
    ]
    probes = gold.index[gold.index.isin(np.concatenate([clock.probes for clock in clocks]))]
    coverage = _COVERAGE if chosen.min_coverage is None else chosen.min_coverage
    calibrator = _Calibrator(gold, probes, blocks.probes, coverage)
    values = np.hstack([*over_blocks(_Calibrator.of, calibrator, blocks, where, "Calibrating")])
    with SampleBlocks(blocks.samples, len(blocks.samples)) as calibrated:
        chunk = Chunk(values, calibrator.probes, blocks.samples, 0, 0)
        calibrated.add_file(iter([chunk] if len(values) else []), spill=False)
        here = Parallel(jobs=where.jobs)
        unchecked = Blood(no_probes(), no_probes())
        again, *_ = score_cohort(calibrated, clocks, unchecked, chosen, here, unlike)
    for one in again:
        one.survey.status[np.isnan(values).all(axis=0)] = Status.NOT_CALIBRATED
    note.info(f"Calibrated to the gold standard: {', '.join(calibration.clocks)}.")
    by_name = {one.requirements.clock.name: one for one in again}
    return [by_name.get(clock.name, one) for clock, one in zip(raw, scored, strict=True)]


class _Calibrator:
    def __init__(
        self,
        gold: "pd.Series[float]",
        probes: "pd.Index[str]",
        in_matrix: "pd.Index[str]",
        coverage: float,
    ) -> None:
        from pacebridge.numerics.bmiq import fit_gold  # scipy.optimize is slow to load

        try:
            self._gold = fit_gold(np.asarray(gold, np.float64))
        except FitError as error:
            raise InputError(f"These betas cannot be a gold standard. {error}") from None
        self._panel = Panel(gold.index, in_matrix)
        self._part = PanelPart(self._panel, gold.index.get_indexer(probes))
        self._fewest = coverage * len(gold)
        self.probes = probes[self._part.order[: self._part.present]]
        """Those of the clocks that the matrix has."""

    def of(self, block: Block) -> Floats:
        """Its probes by samples. A sample that cannot be calibrated has no value."""
        from pacebridge.numerics.bmiq import calibrate

        calibrated = np.full((len(self.probes), block.values.shape[1]), np.nan)
        for sample, betas in enumerate(self._panel.take(block.values).T):
            observed = betas[~np.isnan(betas)]
            if len(observed) >= max(self._fewest, 1):
                with suppress(FitError):
                    calibrated[:, sample] = calibrate(betas[self._part.rows], observed, self._gold)
        return calibrated
