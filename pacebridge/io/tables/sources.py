"""Opens whatever was given as a table: a file in any format, a frame or a result."""

import os
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from pacebridge.core.errors import InputError, PacebridgeError
from pacebridge.core.result import Result
from pacebridge.io.columns.column import as_text
from pacebridge.io.files.geo import is_series_matrix, read_geo_samples
from pacebridge.io.files.streams import split_name
from pacebridge.io.files.table_layout import ROW_NAMES, Grid, column_names
from pacebridge.io.files.text import read_text
from pacebridge.io.outputs.results import load_result
from pacebridge.io.reading import TableReading
from pacebridge.io.tables import limits
from pacebridge.io.tables.limits import check_limit
from pacebridge.io.tables.sas import read_sas

_FORMATS = {
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    **dict.fromkeys((".xlsx", ".xlsm"), "Excel"),
    **dict.fromkeys((".rds", ".rdata", ".rda"), "R"),
    ".sas7bdat": "SAS",
    ".xpt": "version 5 SAS transport",
    ".dta": "Stata",
}
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".sav", ".zip", ".zst", ".pkl")


def open_source(source: object, reading: TableReading, role: str) -> tuple[Grid, str]:
    """The columns, and what messages should call them."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        try:
            return _open_path(path, reading), path.name or str(path)
        except OSError as error:
            raise InputError(f"Cannot read the {role} {path}: {error.strerror}.") from None
    if isinstance(source, Result):
        return _from_result(source), f"the {source.stage} result"
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        return _from_polars(source), f"the {role} data frame"
    if isinstance(source, pd.DataFrame):
        return _from_pandas(source), f"the {role} data frame"
    raise InputError(
        f"The {role} must be a path, a pandas or polars data frame, or a result, "
        f"not {type(source).__name__}."
    )


def _open_path(path: Path, reading: TableReading) -> Grid:
    if path.is_dir():
        return _from_result(load_result(path))
    file = split_name(path)[0]
    file.stat()
    suffix = file.suffix.lower()
    if suffix in _FORMATS:
        try:
            return _open_binary(path, _FORMATS[suffix], reading)
        except (PacebridgeError, PermissionError):
            raise
        except (Exception, pl.exceptions.PanicException) as error:  # each library has its own
            raise InputError(
                f"Cannot read {path.name}: it is damaged, or is no {_FORMATS[suffix]} file "
                f"({error}). Save it again."
            ) from None
    if suffix in _UNREAD:
        raise InputError(
            f"Cannot read {path.name}: pacebridge does not read {suffix} files. "
            "Save the table as .csv, .xlsx or .parquet."
        )
    if path.is_file() and is_series_matrix(path):
        return replace(_from_pandas(read_geo_samples(path, reading.encoding)), interpreted=True)
    from pacebridge.io.tables.delimited import read_delimited

    return read_delimited(read_text(path, reading.encoding), path.name)


def _open_binary(path: Path, kind: str, reading: TableReading) -> Grid:
    if kind == "Excel":
        from pacebridge.io.tables.workbook import read_workbook

        return read_workbook(path, reading.worksheet)
    if kind == "R":
        from pacebridge.io.r_files.rfiles import read_r_frame

        return _from_pandas(read_r_frame(path))
    if kind == "Parquet":
        return _read_parquet(path)
    check_limit(path.stat().st_size, limits.TEXT_BYTES, "bytes", path.name)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas remarks on its own fragmented frames
        frame = pd.read_stata(path) if kind == "Stata" else read_sas(path, reading.encoding)
    return _from_pandas(frame)


def _read_parquet(path: Path) -> Grid:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        size = file.metadata
        check_limit(size.num_columns, limits.COLUMNS, "columns", path.name)
        check_limit(size.num_rows * size.num_columns, limits.CELLS, "cells", path.name)
        # Through pandas, which restores an index and the order of a factor's levels.
        return _from_pandas(file.read().to_pandas(types_mapper=_exact_integers))


def _exact_integers(kind: object) -> pd.Int64Dtype | None:
    """With a gap among them, long numeric IDs would otherwise be rounded to doubles."""
    return pd.Int64Dtype() if str(kind) == "int64" else None


def _from_result(result: Result) -> Grid:
    return replace(_from_pandas(result.table), verbatim=True)


def _from_polars(frame: pl.DataFrame) -> Grid:
    return Grid(column_names(frame.columns), frame.to_series, frame.height)


def _from_pandas(frame: pd.DataFrame) -> Grid:
    attrs, frame = frame.attrs, frame.copy(deep=False)
    frame.attrs = {}  # or pandas would copy them for each column
    names = [
        " ".join(map(as_text, name)) if isinstance(name, tuple) else as_text(name)
        for name in frame.columns.tolist()
    ]
    index = {
        ROW_NAMES if name is None else as_text(name): frame.index.get_level_values(level)
        for level, name in enumerate(frame.index.names)
        if name is not None or not _counts_rows(frame.index.get_level_values(level))
    }
    levels = {name: values for name, values in index.items() if name not in names}
    leading = [pd.Series(values) for values in levels.values()]
    return Grid(
        column_names([*levels, *names]),
        lambda at: leading[at] if at < len(leading) else frame.iloc[:, at - len(leading)],
        len(frame),
        attrs=attrs,
    )


def _counts_rows(index: pd.Index) -> bool:
    """Whether an unnamed index is only what filtering or sorting left of the row numbers."""
    return index.empty or np.dtype(index.dtype.type).kind in "iu"
