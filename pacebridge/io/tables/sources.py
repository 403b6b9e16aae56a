"""Opens whatever was given as a table: a file in any format, a frame or a result."""

import os
import stat
from dataclasses import replace
from pathlib import Path

import pandas as pd
import polars as pl

from pacebridge.core.errors import InputError
from pacebridge.core.home import user_path
from pacebridge.core.result import Result
from pacebridge.io.columns.column import as_cells, as_text
from pacebridge.io.files import limits
from pacebridge.io.files.formats import format_of, reading_as
from pacebridge.io.files.geo import read_geo_samples
from pacebridge.io.files.streams import split_name
from pacebridge.io.files.table_layout import ROW_NAMES, Grid, column_names
from pacebridge.io.files.text import read_text
from pacebridge.io.outputs.results import load_result
from pacebridge.io.r_files.rfiles import read_r_frame
from pacebridge.io.reading import TableReading

_PATH = r".*[/\\]"


def open_source(source: object, reading: TableReading, role: str) -> tuple[Grid, str]:
    """The columns, and what messages should call them."""
    if isinstance(source, str | os.PathLike):
        path = user_path(source)
        try:
            return _open_path(path, reading), path.name or str(path)
        except OSError as error:
            raise InputError(f"Cannot read the {role} {path}: {error.strerror}.") from None
    if isinstance(source, Result):
        return _from_result(source), f"the {source.stage} result"
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        grid = Grid(column_names(source.columns), source.to_series, source.height)
        return grid, f"the {role} data frame"
    if isinstance(source, pd.DataFrame):
        return _from_pandas(source), f"the {role} data frame"
    raise InputError(
        f"The {role} must be a path, a pandas or polars data frame, or a result, "
        f"not {type(source).__name__}."
    )


def _open_path(path: Path, reading: TableReading) -> Grid:
    if path.is_dir():
        return _from_result(load_result(path))
    # A pipe cannot be looked into, and is taken for text.
    kind = format_of(path) if stat.S_ISREG(split_name(path)[0].stat().st_mode) else "text"
    if kind == "text":
        from pacebridge.io.tables.delimited import read_delimited

        return read_delimited(read_text(path, reading.encoding), path.name)
    if kind == "series matrix":
        return replace(_from_pandas(read_geo_samples(path, reading.encoding)), interpreted=True)
    if kind == "AnnData":
        raise InputError(f"{path} is an HDF5 file, which is not read as a table. Save it as CSV.")
    with reading_as(kind, path):
        if kind == "R data":
            return _from_pandas(read_r_frame(path))
        if kind in ("Parquet", "Feather"):
            return _from_pandas(_read_arrow(path, kind))
        if kind == "workbook":
            from pacebridge.io.tables.workbook import read_workbook

            return read_workbook(path, reading.worksheet)
        from pacebridge.io.tables.statistical import read_statistical

        return _from_pandas(read_statistical(path, kind, reading.encoding))


def _read_arrow(path: Path, kind: str) -> pd.DataFrame:
    """Through pandas, which restores an index and the order of a factor's levels."""
    from pyarrow import dataset, int64

    file = dataset.dataset(path, format=kind.lower())
    limits.check_size(file.count_rows(), len(file.schema), path.name)
    # With one missing, long numeric IDs would otherwise be rounded to doubles.
    exact = {int64(): pd.Int64Dtype()}
    frame: pd.DataFrame = file.to_table().to_pandas(types_mapper=exact.get, date_as_object=False)
    for field in file.schema:  # polars marks every Enum as ordered, though it is a plain factor
        if any(key.startswith(b"_PL_ENUM") for key in field.metadata or ()):
            frame[field.name] = frame[field.name].cat.as_unordered()
    # Parquet keeps only text as a dictionary, so pandas' other factors come back as plain values.
    for one in (file.schema.pandas_metadata or {}).get("columns", ()):
        if one["pandas_type"] == "categorical" and (name := one["name"]) in frame:
            frame[name] = pd.Categorical(frame[name], ordered=one["metadata"]["ordered"])
    return frame


def with_array_names(grid: Grid) -> Grid:
    """With the names that minfi and sesame give the samples of an Illumina sample sheet."""
    at = {"".join(name.lower().replace("_", "").split()): n for n, name in enumerate(grid.names)}

    def text(name: str) -> pl.Series:
        cells = as_cells(grid.column(at[name])).cast(pl.String)
        return cells.str.strip_chars().str.strip_suffix(".0")

    added = {}
    for chip, position in ("slide", "array"), ("sentrixid", "sentrixposition"):
        if chip in at and position in at and "sentrixname" not in at:
            added["Sentrix_Name"] = text(chip) + "_" + text(position)
    if "basename" in at and "basenameend" not in at and text("basename").str.contains(_PATH).any():
        added["Basename_End"] = text("basename").str.replace(_PATH, "")
    if not added:
        return grid
    width, cells = len(grid.names), list(added.values())
    return replace(
        grid,
        names=[*grid.names, *added],
        column=lambda n: grid.column(n) if n < width else cells[n - width],
    )


def _from_result(result: Result) -> Grid:
    return replace(_from_pandas(result.table), verbatim=True)


def _as_name(key: object) -> str:
    return " ".join(map(as_text, key if isinstance(key, tuple) else [key]))


def _from_pandas(frame: pd.DataFrame) -> Grid:
    if (attrs := frame.attrs) or type(frame) is not pd.DataFrame:
        frame = pd.DataFrame(frame)  # or pandas would copy what it adds for each column
    keys = frame.columns.tolist()
    names = [key if isinstance(key, str) else _as_name(key) for key in keys]
    levels = {}
    for level, name in enumerate(frame.index.names):
        values, shown = frame.index.get_level_values(level), as_text(name or ROW_NAMES)
        # An unnamed index of whole numbers is what filtering or sorting left of the row numbers.
        counts_rows = name is None and (values.empty or values.dtype.kind in "iu")
        if not (counts_rows or shown in names):
            levels[shown] = values
    leading = [pd.Series(values) for values in levels.values()]

    def column(at: int) -> pd.Series:
        if (at := at - len(leading)) < 0:
            return leading[at]
        return frame[keys[at]] if frame.columns.is_unique else frame.iloc[:, at]  # which is slower

    return Grid(column_names([*levels, *names]), column, len(frame), attrs=attrs)
