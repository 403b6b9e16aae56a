"""Grids over arrays and frames, which are only ever read."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import InputError
from pacebridge.io.betas.grid import PREVIEW, Block, Grid, naming_column
from pacebridge.io.betas.probes import Wanted, as_names, is_probe, mostly_probes, positions

if TYPE_CHECKING:
    import polars as pl


def as_slice(chosen: Ints) -> slice | Ints:
    """A run of consecutive positions as a slice, which selects without copying."""
    if len(chosen) and (np.diff(chosen) == 1).all():
        return slice(int(chosen[0]), int(chosen[-1]) + 1)
    return chosen


class IndexedGrid(Grid):
    """A grid whose rows can be taken in any order."""

    in_memory = True

    def __init__(self, origin: str, rows: "pd.Index[str]", columns: "pd.Index[str]") -> None:
        self.origin, self._rows, self.columns = origin, rows, columns

    @property
    def rows(self) -> "pd.Index[str]":
        return self._rows

    @abstractmethod
    def take(self, rows: Ints, columns: Ints) -> NDArray[Any]:
        """These cells, in whatever type they have."""

    def blocks(self, wanted: Wanted, columns: Ints, size: int) -> Iterator[Block]:
        chosen = positions(self.rows, wanted)
        step = max(1, size // len(columns if self.in_memory else self.columns))
        for start in range(0, len(chosen), step):
            rows = chosen[start : start + step]
            names = self.rows[as_slice(rows)]
            cells = self.take(rows, columns)
            values = as_numbers(cells, self.origin, names, self.columns[as_slice(columns)])
            yield Block(values, names, start, 0)


def as_numbers(
    cells: NDArray[Any], origin: str, rows: "pd.Index[str]", columns: "pd.Index[str]"
) -> Floats:
    """Cells as floats. Text is read by the rules of a text file."""
    if cells.dtype.kind in "fiu":
        return np.asarray(np.ma.filled(cells.astype(np.float64, copy=False), np.nan))

    import polars as pl

    from pacebridge.io.betas.cells import parse_cells

    def place(position: int) -> str:
        row, column = divmod(position, len(columns))
        return f"{origin}, row {rows[row]!r}, column {columns[column]!r}"

    texts = pl.Series([str(cell) for cell in cells.ravel().tolist()], dtype=pl.String)
    return parse_cells(texts, place, None).reshape(cells.shape)


def _take(values: NDArray[Any], rows: Ints, columns: Ints) -> NDArray[Any]:
    row_key, column_key = as_slice(rows), as_slice(columns)
    if isinstance(row_key, slice) or isinstance(column_key, slice):
        return values[row_key, column_key]
    return values[np.ix_(rows, columns)]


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
        return _take(self._values, rows, columns)


class PandasGrid(IndexedGrid):
    """Rows are named by the index or, where that only counts them, by a column of text."""

    def __init__(self, origin: str, frame: pd.DataFrame) -> None:
        if frame.index.nlevels > 1 or frame.columns.nlevels > 1:
            raise InputError(f"{origin} has a MultiIndex. Drop the levels that are not names.")
        rows, columns = as_names(frame.index), as_names(frame.columns)
        self._frame, self._held = frame, np.arange(len(columns))
        if not mostly_probes(rows[:PREVIEW].tolist()):
            text = np.flatnonzero([dtype.kind in "OU" for dtype in frame.dtypes])
            previews = {
                int(at): as_names(frame.iloc[:PREVIEW, at]).tolist()
                for at in text[:PREVIEW]
                if not is_probe(columns[at])
            }
            naming = naming_column(previews)
            numbered = frame.index.name is None and bool(rows.str.isdigit().all())
            if naming is not None and (numbered or mostly_probes(previews[naming])):
                rows = as_names(frame.iloc[:, naming])
                self._held = np.delete(self._held, naming)
        super().__init__(origin, rows, columns[as_slice(self._held)])

    def take(self, rows: Ints, columns: Ints) -> NDArray[Any]:
        part = self._frame.iloc[as_slice(rows), as_slice(self._held[columns])]
        if all(dtype.kind in "fiu" for dtype in set(part.dtypes)):
            return part.to_numpy(np.float64)
        return part.to_numpy(object)


def choose_naming_column(origin: str, names: Sequence[str], previews: dict[int, list[str]]) -> int:
    """For a table with no index: a column of text, or else a first column of numeric IDs."""
    naming = naming_column({at: cells for at, cells in previews.items() if not is_probe(names[at])})
    if naming is not None:
        return naming
    if len(names) > 1 and not is_probe(names[0]) and mostly_probes(names[1:PREVIEW]):
        return 0
    raise InputError(
        f"{origin} has no column of text that names its rows. Add one with the probe IDs, or "
        "with the sample names if the probes are in columns."
    )


class PolarsGrid(IndexedGrid):
    def __init__(self, origin: str, frame: "pl.DataFrame") -> None:
        names = frame.columns
        previews = {
            at: as_names(frame.to_series(at).head(PREVIEW).to_list()).tolist()
            for at, dtype in enumerate(frame.dtypes)
            if not dtype.is_numeric() and dtype.to_python() is str
        }
        naming = choose_naming_column(origin, names, previews)
        self._frame = frame.drop(names[naming])
        rows = as_names(frame.to_series(naming).to_list())
        super().__init__(origin, rows, as_names(self._frame.columns))

    def take(self, rows: Ints, columns: Ints) -> NDArray[Any]:
        return self._frame[:, as_slice(columns)][as_slice(rows)].to_numpy()
