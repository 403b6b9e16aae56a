"""Tiles from one pass over the files, put together again as blocks of whole samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats, Ints
from pacebridge.io.betas.grid import as_slice
from pacebridge.io.betas.records import Betas, Chunk
from pacebridge.io.files.spill import Spill


@dataclass(frozen=True)
class _Tile:
    file: int
    probes: range
    """Positions among its own file's wanted probes."""
    samples: range
    content: Floats | int
    """The values, probes by samples, or where they start in the spill, sample after sample."""


class SampleBlocks:
    """Consecutive samples, `size` at a time, all with the same probes. Do not write to them.

    It can be iterated many times. Closing it, as a `with` block does, frees its temporary file.
    """

    def __init__(self, samples: "pd.Index[str]", size: int) -> None:
        self.samples, self._size = samples, size
        self.probes: pd.Index[str] = pd.Index([], dtype="str")
        self._rows: list[Ints] = []
        self._tiles: list[_Tile] = []
        self._spill = Spill()

    def add_file(self, chunks: Iterator[Chunk], *, spill: bool) -> None:
        """Take in one file's tiles, and match its probes to those of the files before it."""
        names, count = [], 0
        for chunk in chunks:
            probes = range(chunk.first_probe, chunk.first_probe + len(chunk.probes))
            samples = range(chunk.first_sample, chunk.first_sample + len(chunk.samples))
            content = self._spill.size if spill else chunk.values
            if spill:
                self._spill.write(np.ascontiguousarray(chunk.values.T).data)
            self._tiles.append(_Tile(len(self._rows), probes, samples, content))
            if probes.start == count:
                names.append(chunk.probes)
                count = probes.stop
        self._rows.append(self._place(self.probes[:0].append(names)))

    def _place(self, probes: "pd.Index[str]") -> Ints:
        if self.probes.empty or probes.equals(self.probes):
            self.probes = probes
            return np.arange(len(probes))
        rows = _numbered(self.probes).get_indexer(_numbered(probes))
        new = rows < 0
        rows[new] = len(self.probes) + np.arange(new.sum())
        self.probes = self.probes.append(probes[new])
        return rows

    def _piece(self, tile: _Tile, start: int, stop: int) -> Floats:
        """A tile's values for these samples, probes by samples."""
        skipped = start - tile.samples.start
        if not isinstance(tile.content, int):
            return tile.content[:, skipped : skipped + stop - start]
        sample_bytes = 8 * len(tile.probes)
        stored = self._spill.read(
            tile.content + skipped * sample_bytes, (stop - start) * sample_bytes
        )
        return np.frombuffer(stored).reshape(stop - start, -1).T

    def _paste(self, tile: _Tile, values: Floats, start: int) -> None:
        first = max(start, tile.samples.start)
        last = min(start + values.shape[1], tile.samples.stop)
        rows = as_slice(self._rows[tile.file][tile.probes.start : tile.probes.stop])
        values[rows, first - start : last - start] = self._piece(tile, first, last)

    def __len__(self) -> int:
        return -(-len(self.samples) // self._size)

    def __getitem__(self, number: int) -> Betas:
        start = range(0, len(self.samples), self._size)[number]
        samples = self.samples[start : start + self._size]
        stop = start + len(samples)
        tiles = [t for t in self._tiles if t.samples.start < stop and start < t.samples.stop]
        if len(self._rows) == len(tiles) == 1:
            values = self._piece(tiles[0], start, stop)
            values.flags.writeable = False
        else:
            values = np.full((len(self.probes), len(samples)), np.nan, order="F")
            for tile in tiles:
                self._paste(tile, values, start)
        return Betas(values, self.probes, samples)

    def __iter__(self) -> Iterator[Betas]:
        return (self[number] for number in range(len(self)))

    def drain(self) -> Betas:
        """All samples in a new array, with each tile freed as soon as it is copied."""
        shape = len(self.probes), len(self.samples)
        by_sample = bool(self._tiles) and _is_by_sample(self._tiles[0])
        # Pages that are not yet written take no memory, so the peak is near one copy, not two.
        values = np.empty(shape, order="F" if by_sample else "C")
        if len(self._rows) > 1:
            values.fill(np.nan)
        while self._tiles:
            self._paste(self._tiles.pop(), values, 0)
        return Betas(values, self.probes, self.samples)

    def close(self) -> None:
        self._spill.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _is_by_sample(tile: _Tile) -> bool:
    return not isinstance(tile.content, int) and tile.content.strides[0] < tile.content.strides[1]


def _numbered(probes: "pd.Index[str]") -> pd.MultiIndex:
    """Each ID with its count so far, so that replicates pair off in order across files."""
    names = pd.Series(probes)
    return pd.MultiIndex.from_arrays([names, names.groupby(names).cumcount()])
