"""Tiles from one pass over the files, put together again as blocks of whole samples."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats, Ints
from pacebridge.io.betas.grid import as_slice
from pacebridge.io.betas.records import Betas, Chunk
from pacebridge.io.files.spill import Spill, Spilled


class _Tile(NamedTuple):
    rows: slice | Ints
    first_sample: int
    values: Floats | Spilled
    """Samples by probes."""


class SampleBlocks:
    """Consecutive samples, `size` at a time, all with the same probes. Do not write to them.

    It can be iterated many times. Closing it, as a `with` block does, frees its temporary file.
    """

    def __init__(self, samples: "pd.Index[str]", size: int) -> None:
        self.samples, self.size = samples, size
        self.probes: pd.Index[str] = pd.Index([], dtype="str")
        self._tiles: list[_Tile] = []
        self._spill, self._files = Spill(), 0

    def add_file(self, chunks: Iterator[Chunk], *, spill: bool) -> None:
        """Take in one file's tiles, and match its probes to those of the files before it."""
        tiles, names, count = [], [], 0
        for chunk in chunks:
            values: Floats | Spilled = chunk.values.T
            if spill:
                one_sample = np.dtype((np.float64, (len(chunk.probes),)))
                values = self._spill.keep([np.ascontiguousarray(values).data], one_sample)
            probes = slice(chunk.first_probe, chunk.first_probe + len(chunk.probes))
            tiles.append(_Tile(probes, chunk.first_sample, values))
            if probes.start == count:
                names.append(chunk.probes)
                count = probes.stop
        rows = self._place(self.probes[:0].append(names))
        self._tiles += (tile._replace(rows=as_slice(rows[tile.rows])) for tile in tiles)
        self._files += 1

    def _place(self, probes: "pd.Index[str]") -> Ints:
        if self.probes.empty or probes.equals(self.probes):
            self.probes = probes
            return np.arange(len(probes))
        rows = _numbered(self.probes).get_indexer(_numbered(probes))
        new = rows < 0
        rows[new] = len(self.probes) + np.arange(new.sum())
        self.probes = self.probes.append(probes[new])
        return rows

    def __len__(self) -> int:
        return -(-len(self.samples) // self.size)

    def __getitem__(self, number: int) -> Betas:
        start = range(0, len(self.samples), self.size)[number]
        samples = self.samples[start : (stop := start + self.size)]
        pieces = [
            _Tile(rows, max(0, first - start), held[max(0, start - first) : stop - first])
            for rows, first, held in self._tiles
            if start - len(held) < first < stop
        ]
        if self._files == len(pieces) == 1:
            values = np.asarray(pieces[0].values).T
            values.flags.writeable = False
        else:
            values = _pasted(pieces, self._blank(len(samples), "F"))
        return Betas(values, self.probes, samples)

    def __iter__(self) -> Iterator[Betas]:
        return (self[number] for number in range(len(self)))

    def drain(self) -> Betas:
        """All samples in a new array, with each tile freed as soon as it is copied."""
        strides = np.asarray(self._tiles[0].values).strides if self._tiles else (0, 0)
        order: Literal["C", "F"] = "F" if strides[1] < strides[0] else "C"
        # Pages that are not yet written take no memory, so the peak is near one copy, not two.
        values = _pasted(self._tiles, self._blank(len(self.samples), order))
        return Betas(values, self.probes, self.samples)

    def _blank(self, samples: int, order: Literal["C", "F"]) -> Floats:
        """One file's tiles cover every cell."""
        values = np.empty((len(self.probes), samples), order=order)
        if self._files > 1:
            values.fill(np.nan)
        return values

    def close(self) -> None:
        self._spill.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _pasted(tiles: list[_Tile], values: Floats) -> Floats:
    """Takes each tile off the list as it is copied."""
    while tiles:
        rows, first, held = tiles.pop()
        values[rows, first : first + len(held)] = np.asarray(held).T
    return values


def _numbered(probes: "pd.Index[str]") -> pd.MultiIndex:
    """Each ID with its count so far, so that replicates pair off in order across files."""
    names = pd.Series(probes)
    return pd.MultiIndex.from_arrays([names, names.groupby(names).cumcount()])
