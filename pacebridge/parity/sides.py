"""Opens one side of a comparison: a table, an R object, a saved result or a folder of tables."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from pacebridge.core.errors import InputError
from pacebridge.core.result import Result
from pacebridge.io.files.streams import split_name
from pacebridge.io.outputs.atomic import TABLE_SUFFIXES
from pacebridge.io.outputs.results import MARKER, load_result
from pacebridge.io.r_files.rfiles import is_r_file, read_r_objects
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.sources import open_source
from pacebridge.io.tables.table import Table

SUMMARY = "summary"


@dataclass(frozen=True)
class Side:
    tables: dict[str, Table]
    result: Result | None = None
    """The saved result that the tables belong to, which knows their tolerances."""
    unread: Sequence[str] = ()
    """What else an R file holds."""


def open_side(source: object) -> Side:
    if isinstance(source, Result):
        return Side(_tables_of(source), source)
    if not isinstance(source, str | PathLike):
        return Side({"table": _table(source, "the table")})
    path = Path(source).expanduser()
    if path.name == MARKER or (path / MARKER).is_file():
        return open_side(load_result(path))
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if file.suffix.lower() in TABLE_SUFFIXES)
        if not files:
            raise InputError(f"{path} holds no table. Name a file, or a folder of CSV files.")
        return Side({file.stem: _table(file, file.name) for file in files})
    if split_name(path)[0].is_file() and is_r_file(path):
        return _r_side(path)
    with suppress(InputError):
        result = load_result(path.parent)
        if path.suffix == ".csv" and path.stem in result.tables:
            return Side({path.stem: _tables_of(result)[path.stem]}, result)
    return Side({path.stem: _table(path, path.name)})


def _tables_of(result: Result) -> dict[str, Table]:
    frames = {name: table for name, table in result.tables.items() if name != "parity"}
    if result.summary:
        frames[SUMMARY] = pd.DataFrame([result.summary])
    return {name: _table(frame, name) for name, frame in frames.items()}


def _r_side(path: Path) -> Side:
    objects = read_r_objects(path)
    match list(objects.values()):
        case [dict() as named]:
            objects = named
        case [list() as unnamed]:
            objects = {f"[[{at}]]": one for at, one in enumerate(unnamed, 1)}
    tables = {
        name: _table(value, path.name)
        for name, value in objects.items()
        if isinstance(value, pd.DataFrame | pd.Series | np.ndarray) and np.ndim(value) <= 2
    }
    if not tables:
        raise InputError(
            f"{path} holds no data frame, matrix or vector. In R, save a table, as in "
            'saveRDS(coef(summary(fit)), "fit.rds").'
        )
    return Side(tables, unread=[name for name in objects if name not in tables])


def _table(source: object, origin: str) -> Table:
    if isinstance(source, pd.Series | np.ndarray):
        source = pd.DataFrame(source).rename(columns=lambda name: name or "x")
    reading = TableReading(letter_case="keep")
    return Table(open_source(source, reading, "table")[0], origin, reading)


def column_values(table: Table, name: str) -> pd.Series:
    """Numbers, infinite ones too, if the whole column holds numbers; otherwise text."""
    text = table.as_written(name).astype("str")
    numbers = pl.from_pandas(text).cast(pl.Float64, strict=False)
    if numbers.null_count() == text.isna().sum():
        return pd.Series(numbers.to_numpy(), name=name)
    with suppress(InputError):
        if (typed := table.typed(name)).dtype.kind == "f":
            return typed
    return text
