"""Grids over files, whose numbers stay on the disk."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from pacebridge.core.arrays import Ints
from pacebridge.core.errors import InputError, name_some
from pacebridge.io.betas.frame_grids import anndata_grid, frame_grid
from pacebridge.io.betas.grid import PREVIEW, Grid, TypedGrid, as_slice
from pacebridge.io.betas.probes import is_probe
from pacebridge.io.betas.records import BetaReading
from pacebridge.io.files import limits
from pacebridge.io.files.formats import format_of, reading_as
from pacebridge.io.files.spill import as_stored
from pacebridge.io.r_files.conversion import Columns, as_column
from pacebridge.io.r_files.rfiles import interpreting, read_r_matrix
from pacebridge.io.r_files.unserialize import RValue

_RUN_VALUES = 100_000


def open_file(path: Path, reading: BetaReading) -> Grid:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a pipe. Name the file or files of the matrix.")
    if (kind := format_of(path)) == "R data":
        return _r_grid(path)
    if kind in ("Parquet", "Feather"):
        return _arrow_grid(path, kind)
    if kind == "AnnData":
        return _h5ad_grid(path)
    if kind not in ("text", "series matrix"):
        raise InputError(
            f"{path} is a {kind} file, which is not read as a beta matrix. Save the matrix as "
            "CSV, TSV, Parquet or .rds."
        )
    from pacebridge.io.betas.text_matrix import TextGrid

    return TextGrid(path, reading)


def _arrow_grid(path: Path, kind: str) -> TypedGrid:
    from pyarrow import feather, ipc, parquet

    with reading_as(kind, path):
        file = pa.OSFile(str(path))
        if kind == "Parquet":
            # With a column for each probe, pandas' description of them is over Arrow's limit.
            stored = parquet.ParquetFile(file, thrift_string_size_limit=limits.PARQUET_TEXT)
            schema, read = stored.schema_arrow, stored.read
        else:
            schema, read = ipc.open_file(file).schema, partial(feather.read_table, file)
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise InputError(f"{path} repeats the column {name_some(repeated)}. Rename one.")
    # pandas stores its index as further columns, or a regular one as a description.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    fields = [field for field in schema if field.name not in index]

    def labels(chosen: list[int]) -> Any:
        names = [fields[at].name for at in chosen] + [one for one in index if isinstance(one, str)]
        with reading_as(kind, path):
            return read(names).to_pandas() if names or kind == "Parquet" else pd.DataFrame()

    def take(rows: Any, columns: Ints) -> NDArray[Any]:
        with reading_as(kind, path):
            table = read([fields[at].name for at in columns])
        return _side_by_side(column.to_numpy()[rows] for column in table.columns)

    texts = (pa.string(), pa.large_string(), pa.string_view())
    text = (at for at, f in enumerate(fields) if f.type in texts or pa.types.is_dictionary(f.type))
    grid = frame_grid(str(path), [f.name for f in fields], text, labels, take, bool(index))
    return replace(grid, in_memory=False, by_column=True)


def _r_grid(path: Path) -> TypedGrid:
    """An R file has its names after its numbers, so opening it takes a pass, into a spill."""
    table, holds_m = read_r_matrix(path, _has_probes)

    def take(rows: Any, columns: Ints) -> NDArray[Any]:
        if table.matrix:
            return _take_runs(table.matrix, len(table.rows), rows, columns)
        with interpreting(path):
            return _side_by_side(np.asarray(as_column(table.column(at)))[rows] for at in columns)

    text = (at for at in range(0 if table.matrix else len(table.names)) if _texts(table.column(at)))
    with interpreting(path):
        grid = frame_grid(str(path), table.names, text, table.frame, take)
    grid.in_memory, grid.by_column, grid.holds_m = False, True, holds_m
    return grid


def _take_runs(matrix: RValue, height: int, rows: Any, columns: Ints) -> NDArray[Any]:
    """Columns that lie close together are read at once."""
    parts = []
    for run in np.split(columns, np.flatnonzero(np.diff(columns * height // _RUN_VALUES)) + 1):
        span = as_stored(matrix.contents[run[0] * height : (run[-1] + 1) * height])
        parts.append(span.reshape(-1, height)[as_slice(run - run[0])][:, rows])
    values = np.concatenate(parts, dtype=np.float64)
    values[np.isnan(values)] = np.nan  # R's NA is a signalling NaN, which numpy warns of.
    return values.T


def _texts(column: RValue) -> list[str]:
    return column.contents if column.kind == "character" else column.texts("levels")


def _has_probes(table: Columns) -> bool:
    texts = (_texts(table.column(at)) for at in range(min(PREVIEW, len(table.names))))
    sides: list[Any] = [table.rows, table.names, *texts]
    return any(is_probe(str(name)) for side in sides for name in side[:PREVIEW])


def _h5ad_grid(path: Path) -> TypedGrid:
    try:
        import anndata
    except ImportError:
        raise InputError(
            f"{path} is an AnnData file. To read it, pip install 'pacebridge[anndata]'."
        ) from None
    with reading_as("AnnData", path):
        data = anndata.read_h5ad(path, backed="r")
        if "X" in data.file and hasattr(data.X, "to_memory"):  # A sparse X is loaded whole.
            limits.check_limit(data.file["X/data"].size, limits.MATRIX_VALUES, "values", path)
        return anndata_grid(str(path), data)


def _side_by_side(columns: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """Left to itself, numpy would make numbers of logicals."""
    return np.stack([one if one.dtype.kind in "fiu" else one.astype(object) for one in columns]).T
