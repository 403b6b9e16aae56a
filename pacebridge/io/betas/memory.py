"""Grids whose rows can be taken in any order. The data is only ever read."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import InputError
from pacebridge.io.betas.grid import Block, Grid
from pacebridge.io.betas.probes import Wanted, positions
from pacebridge.io.betas.records import BetaReading


def as_slice(chosen: Ints) -> slice | Ints:
    """A run of consecutive positions as a slice, which selects without copying."""
    if len(chosen) and (np.diff(chosen) == 1).all():
        return slice(int(chosen[0]), int(chosen[-1]) + 1)
    return chosen


class IndexedGrid(Grid):
    in_memory = True

    def __init__(self, origin: str, rows: "pd.Index[str]", columns: "pd.Index[str]") -> None:
        self.origin, self.rows, self.columns = origin, rows, columns

    @abstractmethod
    def take(self, rows: Ints, columns: Ints) -> NDArray[Any]:
        """These cells, in whatever type they have."""

    def blocks(
        self, wanted: Wanted, columns: Ints, size: int, reading: BetaReading
    ) -> Iterator[Block]:
        chosen = positions(self.rows, wanted)
        headings = self.columns[as_slice(columns)]
        step = max(1, size // len(columns if self.in_memory else self.columns))
        for start in range(0, len(chosen), step):
            rows = chosen[start : start + step]
            names = self.rows[as_slice(rows)]
            cells = self.take(rows, columns)
            values = as_numbers(cells, self.origin, names, headings, reading).view()
            values.flags.writeable = False  # It may be the caller's own memory.
            yield Block(values, names, start, 0)


def as_numbers(
    cells: NDArray[Any],
    origin: str,
    rows: "pd.Index[str]",
    columns: "pd.Index[str]",
    reading: BetaReading,
) -> Floats:
    """Cells as floats. Text is read by the rules of a text file."""
    if cells.dtype.kind in "fiu":
        return np.asarray(np.ma.filled(cells.astype(np.float64, copy=False), np.nan))

    import polars as pl

    from pacebridge.io.betas.decimals import parse_cells

    def place(position: int) -> str:
        row, column = divmod(position, len(columns))
        return f"{origin}, row {rows[row]!r}, column {columns[column]!r}"

    texts = pl.Series([str(cell) for cell in cells.ravel().tolist()], dtype=pl.String)
    return parse_cells(texts, place, reading).reshape(cells.shape)


class ArrayGrid(IndexedGrid):
    def __init__(
        self, origin: str, values: NDArray[Any], rows: "pd.Index[str]", columns: "pd.Index[str]"
    ) -> None:
        if values.shape != (len(rows), len(columns)):
            raise InputError(
                f"{origin} has the shape {values.shape}, but there are names for {len(rows):,} "
                f"rows and {len(columns):,} columns. Give one name for each."
            )
        super().__init__(origin, rows, columns)
        self._values = values

    def take(self, rows: Ints, columns: Ints) -> NDArray[Any]:
        row_key, column_key = as_slice(rows), as_slice(columns)
        if isinstance(row_key, slice) or isinstance(column_key, slice):
            return self._values[row_key, column_key]
        return self._values[np.ix_(rows, columns)]
