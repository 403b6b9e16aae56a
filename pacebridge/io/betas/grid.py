"""What each format provides: a table of numbers with named rows and columns, as it lies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.progress import track
from pacebridge.io.betas.probes import Wanted, positions
from pacebridge.io.betas.records import BetaReading

TILE_VALUES = 1_000_000
"""About how many values a tile holds, unless one line of the file has more."""
PREVIEW = 200
"""How many rows or columns are looked at to recognise a layout."""
Take = Callable[[Any, Ints], NDArray[Any]]
"""Gives the cells of some rows (a slice, or positions) and columns, in whatever type they have."""
Tiles = Iterator[tuple[Floats, "pd.Index[str]", int, int]]
"""Values, their rows' names, and their first row and column among those that were asked for."""


class Grid(ABC):
    origin: str
    """What messages call it."""
    rows: "pd.Index[str]"
    """The names of all rows, which may take a pass over the file."""
    columns: "pd.Index[str]"
    """The names of the columns, apart from the one that names the rows."""
    in_memory = False
    holds_m = False
    """Whether the file itself says that it holds M-values."""
    pads_columns = False
    """Whether a column with no name is only padding, as a spreadsheet leaves."""

    @abstractmethod
    def tiles(self, wanted: Wanted, columns: Ints, size: int, reading: BetaReading) -> Tiles:
        """The wanted rows of these columns, in one pass, in tiles of about `size` values."""

    def first_rows(self) -> list[str]:
        return self.rows[:PREVIEW].tolist()

    def estimate_rows(self) -> int:
        """The number of rows, or a low guess where counting them would take long."""
        return len(self.rows)


@dataclass(eq=False)
class TypedGrid(Grid):
    """Anything but text. Its cells can be taken in any order, and are only ever read."""

    origin: str
    rows: "pd.Index[str]"
    columns: "pd.Index[str]"
    take: Take
    in_memory: bool = True
    by_column: bool = False
    """Whether it stores whole columns, so that a few are read at a time."""
    tiles_at_once: int = 1
    """More than 1 where each take has a cost for each column."""

    def tiles(self, wanted: Wanted, columns: Ints, size: int, reading: BetaReading) -> Tiles:
        chosen, width = positions(self.rows, wanted), len(columns)
        height = max(1, size // (width if self.in_memory else len(self.columns)))
        if self.by_column:
            # Of long columns a tile holds more, since each tile has a cost for each row.
            height = len(self.rows)
            width = max(1, size // height, min(8, 4 * size // height))
        slab = height * self.tiles_at_once
        corners = list(product(range(0, len(chosen), slab), range(0, len(columns), width)))
        steps = corners if self.in_memory else track(corners, "Reading betas", len(corners))
        for top, left in steps:
            if not left:
                rows = as_slice(chosen[top : top + slab])
                names = self.rows[rows]
            group = columns[left : left + width]
            values = self._as_numbers(self.take(rows, group), names, group, reading).view()
            values.flags.writeable = False  # It may be the caller's own memory.
            for start in range(0, len(names), height):
                yield values[start:][:height], some(names, start, height), top + start, left

    def _as_numbers(
        self, cells: NDArray[Any], rows: "pd.Index[str]", columns: Ints, reading: BetaReading
    ) -> Floats:
        """Text is read by the rules of a text file."""
        if cells.dtype.kind in "fiu":
            return np.asarray(np.ma.filled(cells.astype(np.float64, copy=False), np.nan))
        from pacebridge.io.betas.decimals import parse_cells

        def place(row: int, column: int) -> str:
            return f"{self.origin}, row {rows[row]!r}, column {self.columns[columns[column]]!r}"

        return parse_cells(list(map(str, cells.ravel().tolist())), len(columns), place, reading)


def as_slice(chosen: Ints) -> slice | Ints:
    """A run of consecutive positions as a slice, which selects without copying."""
    if len(chosen) and (np.diff(chosen) == 1).all():
        return slice(int(chosen[0]), int(chosen[-1]) + 1)
    return chosen


def some(names: "pd.Index[str]", start: int, count: int) -> "pd.Index[str]":
    """A run of names. All of them are the same object each time, which keeps its hash table."""
    return names if count >= len(names) else names[start : start + count]
