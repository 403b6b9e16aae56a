"""What `qc` measures, in memory that does not grow with the array.

The files are read twice: for the missing values of all the probes, and then for a panel that is
spread evenly over their sorted names, with the sex and SNP probes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.clocks.cohort_blocks import Block, WantedBetas, over_blocks
from pacebridge.clocks.likeness import FEWEST_PROBES, LEAST_SD, compressed
from pacebridge.clocks.panel import Panel
from pacebridge.clocks.qc_input import QcData
from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.errors import InputError
from pacebridge.core.parallel import Parallel
from pacebridge.core.progress import progress
from pacebridge.io.betas import BetaSource, SampleBlocks, cut_suffix

_PANEL = 20_000
_FEWEST_TO_CORRELATE = 100
"""Or fewer, as in `score`, if they differ enough in what the sample is compared with."""
_FEWEST_IN_A_COHORT = 3
_FEWEST_X_PROBES = 5
_CONSTANT = 1e-6
"""A smaller standard deviation is rounding. Such a probe was filled in, and not measured."""


class Census(NamedTuple):
    missing: Floats
    """Each sample's share, of the probes that some sample of its file has."""
    probes: "pd.Index[str]"
    """Those that at least half of the samples have: sorted, and without suffixes."""


def take_census(source: BetaSource) -> Census:
    missing = pd.Series(0.0, source.samples)
    counts: list[pd.Series] = []
    with progress("Counting missing values"):
        for part in source.parts:
            names: list[str] = []
            by_row, by_sample = np.zeros(0, int), np.zeros(len(part.samples), int)
            for chunk in part.chunks():
                if chunk.first_probe == len(names):
                    names += chunk.probes.tolist()
                if len(names) > len(by_row):
                    by_row = np.pad(by_row, (0, len(names)))
                seen = ~np.isnan(chunk.values)
                by_row[chunk.first_probe :][: len(seen)] += seen.sum(axis=1)
                by_sample[chunk.first_sample :][: seen.shape[1]] += seen.sum(axis=0)
            measured = np.count_nonzero(by_row) if len(part.samples) > 1 else len(names)
            missing[part.samples] = (measured - by_sample) / measured if measured else 1.0
            rows = pd.Series(names, dtype="str")
            # A name's repeats pair off in order across the files.
            count = pd.Series(by_row[: len(rows)], [rows, rows.groupby(rows).cumcount()])
            counts = [counts[0].add(count, fill_value=0) if counts else count]
    [samples] = counts
    if not samples.any():
        raise InputError(f"{source.origin} holds no betas.")
    common = samples[2 * samples >= len(missing)].index.get_level_values(0).tolist()
    probes = pd.Index(sorted(set(map(cut_suffix, common))), dtype="str")
    return Census(np.asarray(missing, np.float64), probes)


class Measures:
    """A cohort's panel, open for as many visits as it takes. Close `blocks` after the last."""

    def __init__(self, data: QcData, probes: "pd.Index[str]", where: Parallel) -> None:
        sex = data.sex_probes
        snps = probes[probes.str.startswith("rs")]
        x = probes[probes.isin(sex["probe"][sex["inactivated"] == 1])]
        others = probes[~probes.isin(sex["probe"]) & ~probes.str.startswith("rs")]
        size = min(_PANEL, len(others))
        general = others[np.arange(size) * len(others) // max(size, 1)]
        wanted = frozenset(general.append([x, snps]))
        if not wanted:
            raise InputError(
                f"{data.betas.source.origin} has no probe to check that has a beta in half "
                "of the samples. Check files with different probes one at a time."
            )
        self.blocks: SampleBlocks = WantedBetas(data.betas.source, wanted).blocks(where)
        self.general, self.x, self.snps = general, x, snps
        # A visit takes less time than sending the betas to a cluster would.
        self._here = Parallel(jobs=where.jobs)

    def _rows(self, probes: "pd.Index[str]") -> "_Rows":
        return _Rows(Panel(probes, self.blocks.probes))

    def moments(self, probes: "pd.Index[str]", among: Bools) -> "Moments":
        shared = self._rows(probes), among
        sums = over_blocks(_sum_block, shared, self.blocks, self._here, "Averaging probes")
        return Moments(*sum(sums, np.zeros((3, len(probes)))))

    def betas(self, probes: "pd.Index[str]") -> Floats:
        """Of a few probes, by all the samples."""
        rows = self._rows(probes)
        return np.hstack([*over_blocks(_Rows.of, rows, self.blocks, self._here, "Taking probes")])

    def measured(self, probes: "pd.Index[str]", among: Bools) -> Floats:
        """As `betas`, without the probes that have one value in all of these samples."""
        return self.betas(probes[~(self.moments(probes, among).sd() < _CONSTANT)])

    def profiles(self, reference: pd.DataFrame) -> "Profiles":
        typical = reference.set_index("probe")["beta"].reindex(self.general).to_numpy(float)
        cohort = self.moments(self.general, np.ones(len(self.blocks.samples), bool))
        shared = self._rows(self.general), typical, cohort
        parts = over_blocks(_compare_block, shared, self.blocks, self._here, "Comparing samples")
        return Profiles(*np.hstack([*parts]))

    def x_methylation(self, among: Bools) -> Floats:
        """The median beta of the probes that only an inactive X methylates."""
        betas = self.measured(self.x, among)
        enough = among & ((~np.isnan(betas)).sum(axis=0) >= _FEWEST_X_PROBES)
        medians = np.full(len(among), np.nan)
        if enough.any():
            medians[enough] = np.nanmedian(betas[:, enough], axis=0)
        return medians


class Profiles(NamedTuple):
    """How each sample compares with the reference, and with the mean of the other samples."""

    r_reference: Floats
    compressed: Floats
    """1 or 0."""
    r_cohort: Floats
    shift: Floats
    """How far its regression line on the others lies from equality, at the worse end."""


class Moments(NamedTuple):
    """For each probe, over its observed betas."""

    n: Floats
    total: Floats
    squares: Floats

    def sd(self) -> Floats:
        """NaN for fewer than two betas."""
        n = np.where(self.n > 1, self.n, np.nan)
        return np.asarray(np.sqrt(np.maximum(self.squares - self.total**2 / n, 0) / (n - 1)))


@dataclass(frozen=True)
class _Rows:
    panel: Panel

    def of(self, block: Block) -> Floats:
        places: Ints = self.panel.places
        return self.panel.take(block.values)[places]


def _sum_block(shared: tuple[_Rows, Bools], block: Block) -> Floats:
    rows, among = shared
    betas = rows.of(block)[:, among[block.samples]]
    return np.array([(~np.isnan(betas)).sum(1), np.nansum(betas, 1), np.nansum(betas**2, 1)])


def _compare_block(shared: tuple[_Rows, Floats, Moments], block: Block) -> Floats:
    rows, typical, cohort = shared
    betas = rows.of(block)
    others = np.where(cohort.n >= _FEWEST_IN_A_COHORT, cohort.n - 1, np.nan)
    mean_of_others = (cohort.total[:, None] - betas) / others[:, None]
    r_reference = _regress(betas, typical[:, None])[0]
    return np.array([r_reference, compressed(betas, typical), *_regress(betas, mean_of_others)])


def _regress(y: Floats, x: Floats) -> tuple[Floats, Floats]:
    """Each column's correlation and shift, over the rows that both have. A constant's r is 0."""
    both = ~np.isnan(x + y)
    n = both.sum(axis=0)
    size = np.maximum(n, 1)
    x_mean, y_mean = (np.where(both, v, 0).sum(axis=0) / size for v in (x, y))
    x, y = np.where(both, x - x_mean, 0), np.where(both, y - y_mean, 0)
    x_sd, y_sd = (np.sqrt((v**2).sum(axis=0) / size) for v in (x, y))
    varies, covariance = np.minimum(x_sd, y_sd) >= _CONSTANT, (x * y).sum(axis=0) / size
    r = np.divide(covariance, x_sd * y_sd, np.zeros(len(n)), where=varies)
    slope = np.divide(covariance, x_sd**2, np.zeros(len(n)), where=varies)
    ends = np.array([x.min(axis=0, initial=0), x.max(axis=0, initial=0)])
    shift = np.abs(y_mean - x_mean + (slope - 1) * ends).max(axis=0)
    enough = (n >= _FEWEST_TO_CORRELATE) | ((n >= FEWEST_PROBES) & (x_sd >= LEAST_SD))
    return np.where(enough, r, np.nan), np.where(enough, shift, np.nan)
