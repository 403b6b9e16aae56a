"""Grids over arrays, frames and AnnData, and which of a frame's columns names its rows."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pacebridge.core.arrays import Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError
from pacebridge.io.betas.grid import PREVIEW, Take, TypedGrid, as_slice
from pacebridge.io.betas.probes import as_names, is_probe, mostly_probes
from pacebridge.io.betas.records import BetaReading
from pacebridge.io.betas.sample_names import ID_HEADING, are_row_numbers, naming_column, numbered


def open_frame(item: object, origin: str) -> TypedGrid:
    if isinstance(item, pd.Series):
        item = item.to_frame("1" if item.name is None else item.name)
    if isinstance(item, pd.DataFrame):
        return _pandas_grid(origin, item)
    # The caller has one of these only if its library is already loaded.
    polars, anndata = sys.modules.get("polars"), sys.modules.get("anndata")
    if polars and isinstance(item, polars.DataFrame | polars.LazyFrame):
        return _polars_grid(origin, item.lazy().collect())
    if anndata and isinstance(item, anndata.AnnData):
        return anndata_grid(origin, item)
    raise InputError(
        f"{origin} is of type {type(item).__name__}. Give a path, a pandas or polars frame, a "
        "numpy array or an AnnData, or a list of them."
    )


def open_array(values: NDArray[np.generic], origin: str, reading: BetaReading) -> TypedGrid:
    probes, samples = reading.probe_names, reading.sample_names
    if values.ndim != 2 or not probes:
        raise InputError(
            f"{origin} is a numpy array of shape {values.shape}. It needs two dimensions, and its "
            "probe IDs as probe_names."
        )
    fits_only_turned = values.shape[1] == len(probes) != values.shape[0]
    if reading.probes_in == "columns" or (reading.probes_in is None and fits_only_turned):
        values = values.T
    return array_grid(origin, values, probes, samples or numbered(values.shape[1]))


def frame_grid(
    origin: str,
    headings: Iterable[Any],
    text: Iterable[int],
    read: Callable[[list[int]], pd.DataFrame],
    take: Take,
    has_index: bool = True,
) -> TypedGrid:
    """A column of `text` may name the rows, and so may numeric IDs beside the probes.

    `read` gives such columns with the index. Probe IDs win wherever they are. Otherwise the index
    holds, unless it only numbers the rows.
    """
    names = _names(headings)
    has_probes = any(map(is_probe, names[:PREVIEW].tolist()))
    numeric_ids = np.flatnonzero(names.str.contains(ID_HEADING)).tolist() if has_probes else []
    candidates = [at for at in sorted({*numeric_ids, *text})[:PREVIEW] if not is_probe(names[at])]
    labels = read(candidates)
    if labels.index.nlevels > 1 or labels.columns.nlevels > 1:
        raise InputError(f"{origin} has a MultiIndex. Drop the levels that are not names.")
    rows = _names(labels.index)
    columns = dict(zip(candidates, (cells for _, cells in labels.items()), strict=True))
    previews = {at: as_names(cells.iloc[:PREVIEW]).tolist() for at, cells in columns.items()}
    naming = next((at for at, cells in previews.items() if mostly_probes(cells)), None)
    counts = labels.index.dtype.kind in "iu" or are_row_numbers(rows[:PREVIEW].tolist())
    if naming is None and labels.index.name is None and counts:
        naming = naming_column(names[: max(candidates, default=0) + 1].tolist(), previews)
    if naming is not None and not mostly_probes(rows[:PREVIEW].tolist()):
        held = np.delete(np.arange(len(names)), naming)
        rows, names = as_names(columns[naming]), names[as_slice(held)]
        return TypedGrid(origin, rows, names, lambda part, columns: take(part, held[columns]))
    if not has_index:
        raise InputError(
            f"{origin} has no column that names its rows. Add one with the probe IDs, or with the "
            "sample names if the probes are in columns."
        )
    return TypedGrid(origin, rows, names, take)


def _names(labels: Iterable[Any]) -> "pd.Index[str]":
    if isinstance(labels, pd.RangeIndex) and (labels.name, labels.start, labels.step) == (
        None,
        0,
        1,
    ):
        labels = numbered(len(labels))
    return as_names(labels)


def _pandas_grid(origin: str, frame: pd.DataFrame) -> TypedGrid:
    def take(rows: Any, columns: Ints) -> NDArray[Any]:
        part: pd.DataFrame = frame.iloc[:, as_slice(columns)].iloc[rows]
        numeric = all(dtype.kind in "fiu" for dtype in set(part.dtypes.tolist()))
        return part.to_numpy(np.float64 if numeric else object)

    text = (at for at, dtype in enumerate(frame.dtypes.tolist()) if dtype.kind in "OU")
    return _in_columns(frame_grid(origin, frame.columns, text, lambda at: frame.iloc[:, at], take))


def _polars_grid(origin: str, frame: Any) -> TypedGrid:
    grid = frame_grid(
        origin,
        frame.columns,
        (at for at, dtype in enumerate(frame.dtypes) if dtype.to_python() is str),
        lambda chosen: frame[:, chosen].to_pandas(),
        lambda rows, columns: frame[:, as_slice(columns)][rows].to_numpy(),
        has_index=False,
    )
    return _in_columns(grid)


def _in_columns(grid: TypedGrid) -> TypedGrid:
    """Each take from a frame has a cost for each column, so a column is visited seldom."""
    if len(grid.columns) > len(grid.rows):
        return replace(grid, by_column=True)
    return replace(grid, tiles_at_once=8)


def array_grid(origin: str, values: Any, rows: Iterable[Any], columns: Iterable[Any]) -> TypedGrid:
    """`values` is a numpy or sparse array, or an array on the disk."""

    def take(rows: Any, columns: Ints) -> NDArray[Any]:
        chosen = as_slice(columns)
        if isinstance(values, np.ndarray) and not isinstance(chosen, slice):
            cells = values[(rows, chosen) if isinstance(rows, slice) else np.ix_(rows, columns)]
        else:
            cells = values[rows][:, chosen]
        return np.asanyarray(cells.toarray() if hasattr(cells, "toarray") else cells)

    grid = TypedGrid(origin, as_names(rows), as_names(columns), take)
    if values.shape != (len(grid.rows), len(grid.columns)):
        raise InputError(
            f"{origin} has the shape {values.shape}, but there are names for "
            f"{counted(len(grid.rows), 'row(s)')} and {counted(len(grid.columns), 'column(s)')}. "
            "Give one name for each."
        )
    return grid


def anndata_grid(origin: str, data: Any) -> TypedGrid:
    if not ("X" in data.file if data.isbacked else data.X is not None):
        raise InputError(f"{origin} has no X. Put the layer that holds the betas in X.")
    # anndata cannot slice a sparse matrix on the disk under every version of scipy.
    values = data.X.to_memory() if hasattr(data.X, "to_memory") else data.X
    grid = array_grid(origin, values, data.obs_names, data.var_names)
    grid.in_memory = not data.isbacked
    return grid
