"""One file or frame of a cohort, turned so that probes are rows."""

import re
from collections.abc import Iterator
from functools import cached_property
from statistics import fmean

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Ints
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.notes import note
from pacebridge.io.betas.grid import PREVIEW, Grid
from pacebridge.io.betas.probes import (
    AnyIllumina,
    Wanted,
    is_probe,
    matcher,
    positions,
    restore_case,
)
from pacebridge.io.betas.records import BetaReading, Chunk
from pacebridge.io.betas.scales import Rescaling

_DETECTION = re.compile(r"(?i)detection|(?:^|[ ._-])(?:p[ ._-]?val(?:ue)?s?|detp)(?:[._]*\d+)?$")
_GENOME_STUDIO = re.compile(r"(?i)[ ._]AVG[ ._]Beta$")


class Part:
    def __init__(self, grid: Grid, reading: BetaReading, expected: Wanted) -> None:
        self.grid, self.origin = grid, grid.origin
        self._reading = reading.model_copy(update={"scale": "m"}) if grid.holds_m else reading
        if grid.columns.empty or not grid.first_rows():
            raise InputError(f"{self.origin} is empty. It needs a probe and a sample at least.")
        probes_in = reading.probes_in or _find_probes(grid, expected)
        self._guessed, self._probes_in_rows = probes_in is None, probes_in != "columns"

    @property
    def _sample_side(self) -> "pd.Index[str]":
        return self.grid.columns if self._probes_in_rows else self.grid.rows

    @cached_property
    def _sample_positions(self) -> Ints:
        """Which of the names on the samples' side head betas, and not other measures of them."""
        names = self._sample_side.tolist()
        betas = [at for at, name in enumerate(names) if _GENOME_STUDIO.search(name)] or [
            at
            for at, name in enumerate(names)
            if not _DETECTION.search(name) and (name or not self.grid.pads_columns)
        ]
        if not betas:
            raise InputError(f"{self.origin} holds only detection p-values. Give the betas.")
        return np.array(betas)

    @cached_property
    def samples(self) -> "pd.Index[str]":
        names = self._sample_side[self._sample_positions].str.replace(
            _GENOME_STUDIO, "", regex=True
        )
        self._check_named(names, "sample")
        if names.has_duplicates:
            raise InputError(
                f"{self.origin} repeats the sample name "
                f"{name_some(names[names.duplicated()].unique())}. Give each sample its own name."
            )
        return names

    def _check_named(self, names: "pd.Index[str]", kind: str) -> None:
        if (names == "").any():
            raise InputError(f"{self.origin} has a {kind} with no name. Name it, or remove it.")

    def estimate_values(self, wanted: frozenset[str] | None) -> int:
        """About how many values `chunks` would give, without reading them."""
        probes, samples = len(self.grid.columns), self.grid.estimate_rows()
        if self._probes_in_rows:
            probes, samples = samples, len(self.samples)
        return samples * (probes if wanted is None else min(probes, len(wanted)))

    def chunks(self, wanted: frozenset[str] | None, size: int) -> Iterator[Chunk]:
        if self._guessed and wanted and _find_probes(self.grid, wanted) == "columns":
            raise InputError(
                f"{self.origin} has the probes that are needed in its columns, under names that "
                f"are not Illumina's. Say so with {opt('probes_in')} columns."
            )
        if others := (self._sample_side != "").sum() - len(self.samples):
            note.dropped(
                f"Left out {others:,} series of detection p-values or other measures, not betas."
            )
        tiles = self._by_probe if self._probes_in_rows else self._by_sample
        rescaling = Rescaling(self._reading, self.origin)
        illumina = AnyIllumina()
        for chunk in tiles(illumina if wanted is None and self._is_illumina() else wanted, size):
            self._check_named(chunk.probes, "probe")
            yield rescaling.as_betas(chunk)
        rescaling.check_whole()
        if "" in illumina.others and (self._probes_in_rows or not self.grid.pads_columns):
            self._check_named(pd.Index([""]), "probe")
        if names := [name for name in illumina.others if name]:
            note.dropped(
                f"Not read as probes, since they are not Illumina IDs: {name_some(names)}."
            )

    def _is_illumina(self) -> bool:
        """A table with samples in rows may have more phenotypes than probes."""
        names = self.grid.first_rows() if self._probes_in_rows else _spread(self.grid.columns)
        return fmean(map(is_probe, names)) >= 0.1

    def _by_probe(self, wanted: Wanted, size: int) -> Iterator[Chunk]:
        for block in self.grid.blocks(wanted, self._sample_positions, size, self._reading):
            samples = _some(self.samples, block.first_column, block.values.shape[1])
            yield Chunk(block.values, block.rows, samples, block.first_column, block.first_row)

    def _by_sample(self, wanted: Wanted, size: int) -> Iterator[Chunk]:
        headings = restore_case(self.grid.columns)
        columns = positions(headings, wanted)
        if self.grid.pads_columns:
            columns = columns[headings[columns] != ""]
        if not len(columns):
            return
        all_probes, rows = headings[columns], self.grid.rows[self._sample_positions]
        chosen = None if len(rows) == len(self.grid.rows) else frozenset(rows)
        for block in self.grid.blocks(chosen, columns, size, self._reading):
            probes = _some(all_probes, block.first_column, block.values.shape[1])
            samples = _some(self.samples, block.first_row, len(block.rows))
            yield Chunk(block.values.T, probes, samples, block.first_row, block.first_column)


def _some(names: "pd.Index[str]", start: int, count: int) -> "pd.Index[str]":
    """A run of names. All of them are the same object each time, which keeps its hash table."""
    return names if count == len(names) else names[start : start + count]


def _spread(names: "pd.Index[str]") -> list[str]:
    return names[:: len(names) // PREVIEW + 1].tolist()


def _find_probes(grid: Grid, expected: Wanted) -> str | None:
    """The side that has probe IDs, or None if neither shows any."""
    rows, columns = grid.first_rows(), grid.columns
    in_rows = fmean(map(is_probe, rows))
    in_columns = fmean(map(is_probe, _spread(columns)))
    if in_rows == in_columns and expected:
        in_rows = fmean(map(matcher(expected), rows))
        in_columns = len(positions(columns, expected)) / len(columns)
    if in_rows == in_columns:
        return None
    return "rows" if in_rows > in_columns else "columns"
