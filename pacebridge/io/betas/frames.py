"""Grids over pandas and polars frames, and which of a frame's columns names its rows."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pacebridge.core.arrays import Ints
from pacebridge.core.errors import InputError
from pacebridge.io.betas.grid import PREVIEW, Block
from pacebridge.io.betas.memory import IndexedGrid, as_slice
from pacebridge.io.betas.probes import Wanted, as_names, is_probe, mostly_probes
from pacebridge.io.betas.records import BetaReading

if TYPE_CHECKING:
    import polars as pl

_ID_HEADING = re.compile(r"(?i)id$|^id|sample|name|barcode|subject|participant|patient")


def find_names(
    origin: str,
    headings: "pd.Index[str]",
    text: Iterable[int],
    read: Callable[[list[int]], pd.DataFrame],
) -> tuple["pd.Index[str]", "pd.Index[str]", Ints]:
    """The names of a frame's rows and of its other columns, and where those columns stand.

    A column of `text` may name the rows, and so may numeric IDs before the probes. `read` gives
    such columns with the index. Probe IDs win wherever they are. Otherwise the index holds, unless
    it only numbers the rows.
    """
    first, *others = headings[:PREVIEW].tolist() or [""]
    numeric_ids = [0] if _ID_HEADING.search(first) and mostly_probes(others) else []
    chosen = [at for at in sorted({*numeric_ids, *text})[:PREVIEW] if not is_probe(headings[at])]
    labels, held = read(chosen), np.arange(len(headings))
    if labels.index.nlevels > 1 or labels.columns.nlevels > 1:
        raise InputError(f"{origin} has a MultiIndex. Drop the levels that are not names.")
    if not mostly_probes(as_names(labels.index[:PREVIEW]).tolist()):
        previews = [as_names(cells.iloc[:PREVIEW]) for _, cells in labels.items()]
        choices = [at for at, cells in enumerate(previews) if mostly_probes(cells.tolist())]
        if _only_numbers_rows(labels.index):
            choices += [
                at
                for at, cells in enumerate(previews)
                if _ID_HEADING.search(headings[chosen[at]]) or cells.is_unique
            ]
        if choices:
            held = np.delete(held, chosen[choices[0]])
            return as_names(labels.iloc[:, choices[0]]), headings[as_slice(held)], held
    return as_names(labels.index), headings, held


def _only_numbers_rows(index: "pd.Index[Any]") -> bool:
    counted = as_names(range(1, len(index) + 1))
    return index.name is None and (index.dtype.kind in "iu" or as_names(index).equals(counted))


def refuse_unnamed_rows(origin: str) -> InputError:
    return InputError(
        f"{origin} has no column that names its rows. Add one with the probe IDs, or with the "
        "sample names if the probes are in columns."
    )


class PandasGrid(IndexedGrid):
    def __init__(self, origin: str, frame: pd.DataFrame) -> None:
        text = (at for at, dtype in enumerate(frame.dtypes.tolist()) if dtype.kind in "OU")
        self.origin, self._frame = origin, frame
        self.rows, self.columns, self._held = find_names(
            origin, as_names(frame.columns), text, lambda chosen: frame.iloc[:, chosen]
        )

    def blocks(
        self, wanted: Wanted, columns: Ints, size: int, reading: BetaReading
    ) -> Iterator[Block]:
        # A frame may keep each column apart at a cost for each, so tiles are taken eight at once.
        step = max(1, size // len(columns))
        for slab in super().blocks(wanted, columns, 8 * size, reading):
            for start in range(0, len(slab.rows), step):
                rows = slice(start, start + step)
                yield Block(slab.values[rows], slab.rows[rows], slab.first_row + start, 0)

    def take(self, rows: Ints, columns: Ints) -> NDArray[Any]:
        part = self._frame.iloc[:, as_slice(self._held[columns])].iloc[as_slice(rows)]
        numeric = all(dtype.kind in "fiu" for dtype in set(part.dtypes.tolist()))
        return part.to_numpy(np.float64 if numeric else object)


class PolarsGrid(IndexedGrid):
    def __init__(self, origin: str, frame: "pl.DataFrame") -> None:
        text = (at for at, dtype in enumerate(frame.dtypes) if dtype.to_python() is str)
        self.rows, self.columns, held = find_names(
            origin, as_names(frame.columns), text, lambda chosen: frame[:, chosen].to_pandas()
        )
        if len(held) == frame.width:
            raise refuse_unnamed_rows(origin)
        self.origin, self._frame = origin, frame[:, as_slice(held)]

    def take(self, rows: Ints, columns: Ints) -> NDArray[Any]:
        return self._frame[:, as_slice(columns)][as_slice(rows)].to_numpy()
