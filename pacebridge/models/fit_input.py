"""A table's columns as a model sees them, in either engine."""

import os
from collections.abc import Container, Mapping
from pathlib import Path

import pandas as pd

from pacebridge.io.tables.table import Table


def with_contrasts(columns: Mapping[str, pd.Series], index: pd.Index | None = None) -> pd.DataFrame:
    """One frame, which keeps the factors' own contrasts in `attrs["contrasts"]`."""
    frame = pd.DataFrame({name: one.array for name, one in columns.items()}, index, copy=False)
    own = {
        name: one.attrs["contrasts"] for name, one in columns.items() if "contrasts" in one.attrs
    }
    if own:
        frame.attrs["contrasts"] = own
    return frame


def typed_frame(
    table: Table, columns: Mapping[str, str], source: object, groups: Container[str] = ()
) -> pd.DataFrame:
    """`columns` has the table's name for each of ours. A pandas `source` gives its index."""
    typed = {
        name: _in_r_units((table.groups if name in groups else table.typed)(column))
        for name, column in columns.items()
    }
    index = source.index if isinstance(source, pd.DataFrame) else pd.RangeIndex(len(table))
    return with_contrasts(typed, index)


def _in_r_units(column: pd.Series) -> pd.Series:
    """R counts a date in days, and a time of day in seconds."""
    if column.dtype.kind == "M" and (column.dropna() != column.dropna().dt.normalize()).any():
        return (column - pd.Timestamp(0)) / pd.Timedelta(seconds=1)
    return column


def r_file_of(source: object) -> str | None:
    """The path of an .rds or .RData file."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    is_r = path.suffix.lower() in (".rds", ".rda", ".rdata") and path.is_file()
    return str(path.absolute()) if is_r else None
