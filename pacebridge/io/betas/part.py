"""One file or frame of a cohort, turned so that probes are rows."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Ints
from pacebridge.core.errors import InputError, name_some
from pacebridge.io.betas.grid import PREVIEW, Grid
from pacebridge.io.betas.probes import Wanted, is_probe, matcher, positions
from pacebridge.io.betas.records import BetaReading, Chunk
from pacebridge.io.betas.scales import as_betas

_DETECTION = re.compile(r"(?i)detection[ ._-]*p|(?:^|[ ._-])p[ ._-]?val(?:ue)?s?(?:[._]*\d+)?$")
_GENOME_STUDIO = re.compile(r"(?i)[ ._]AVG[ ._]Beta$")


class Part:
    def __init__(self, grid: Grid, reading: BetaReading, expected: Wanted) -> None:
        self.grid, self.origin, self._scale = grid, grid.origin, reading.scale
        if grid.columns.empty or not grid.first_rows():
            raise InputError(f"{self.origin} is empty. It needs a probe and a sample at least.")
        probes_in = reading.probes_in or _find_probes(grid, expected)
        self._guessed, self.probes_in_rows = probes_in is None, probes_in != "columns"

    @cached_property
    def _sample_columns(self) -> Ints:
        names = self.grid.columns.tolist()
        betas = [at for at, name in enumerate(names) if _GENOME_STUDIO.search(name)] or [
            at for at, name in enumerate(names) if name and not _DETECTION.search(name)
        ]
        if not betas:
            raise InputError(f"{self.origin} holds only detection p-values. Give the betas.")
        return np.array(betas)

    @cached_property
    def samples(self) -> "pd.Index[str]":
        if self.probes_in_rows:
            names = self.grid.columns[self._sample_columns].str.replace(
                _GENOME_STUDIO, "", regex=True
            )
        else:
            names = self.grid.rows
        if (names == "").any():
            raise InputError(
                f"{self.origin}: sample number {(names == '').argmax() + 1:,} has no name. "
                "Name it, or remove it."
            )
        if names.has_duplicates:
            raise InputError(
                f"{self.origin} repeats the sample name "
                f"{name_some(names[names.duplicated()].unique())}. Give each sample its own name."
            )
        return names

    def estimate_probes(self, wanted: Wanted) -> int:
        held = self.grid.estimate_rows() if self.probes_in_rows else len(self.grid.columns)
        return held if wanted is None else min(held, len(wanted))

    def chunks(self, wanted: Wanted, size: int) -> Iterator[Chunk]:
        if self._guessed and wanted and _find_probes(self.grid, wanted) == "columns":
            raise InputError(
                f"{self.origin} has the probes that are needed in its columns, under names "
                "that are not Illumina's. Say so with --probes-in columns."
            )
        tiles = self._by_probe if self.probes_in_rows else self._by_sample
        return as_betas(tiles(wanted, size), self._scale, self.origin)

    def _by_probe(self, wanted: Wanted, size: int) -> Iterator[Chunk]:
        samples = self.samples
        for values, probes, row, column in self.grid.blocks(wanted, self._sample_columns, size):
            yield Chunk(values, probes, samples[column : column + values.shape[1]], column, row)

    def _by_sample(self, wanted: Wanted, size: int) -> Iterator[Chunk]:
        columns = positions(self.grid.columns, wanted)
        columns = columns[self.grid.columns[columns] != ""]
        if self.samples.empty or not len(columns):
            return
        probes = self.grid.columns[columns]
        for values, samples, row, column in self.grid.blocks(None, columns, size):
            width = values.shape[1]
            some = probes if width == len(probes) else probes[column : column + width]
            yield Chunk(values.T, some, samples, row, column)


def _find_probes(grid: Grid, expected: Wanted) -> str | None:
    """The side that has probe IDs, or None if neither shows any."""
    rows, columns = grid.first_rows(), grid.columns
    in_rows = np.mean([is_probe(name) for name in rows])
    in_columns = np.mean([is_probe(name) for name in columns[:: len(columns) // PREVIEW + 1]])
    if in_rows == in_columns and expected:
        in_rows = np.mean([*map(matcher(expected), rows)])
        in_columns = len(positions(columns, expected)) / len(columns)
    if in_rows == in_columns:
        return None
    return "rows" if in_rows > in_columns else "columns"
