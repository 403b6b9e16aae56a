"""Opens one side of a comparison: a table, an R object or fit, a saved result or a folder."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.core.errors import InputError
from pacebridge.core.home import user_path
from pacebridge.core.result import Result
from pacebridge.io.files.streams import split_name
from pacebridge.io.outputs.atomic import TABLE_SUFFIXES
from pacebridge.io.outputs.results import MARKER, load_result
from pacebridge.io.r_files.conversion import as_python, elements, is_frame
from pacebridge.io.r_files.rfiles import is_r_file, read_r_objects
from pacebridge.io.r_files.unserialize import RValue
from pacebridge.parity.compared_table import ComparedTable
from pacebridge.parity.r_fits import coefficient_table, further_tables

SUMMARY = "summary"


@dataclass(frozen=True)
class Side:
    tables: dict[str, ComparedTable]
    result: Result | None = None
    """The saved result that the tables belong to, which knows their tolerances."""
    unread: Sequence[str] = ()
    """What else an R file holds."""
    further: dict[str, "Side"] = field(default_factory=dict)
    """For a table of coefficients, the other tables of the same fitted model."""

    def further_called(self, name: str) -> dict[str, ComparedTable]:
        """That table of each model that has one."""
        return {key: one.tables[name] for key, one in self.further.items() if name in one.tables}


class _Model(NamedTuple):
    coefficients: pd.DataFrame
    further: dict[str, pd.DataFrame]


def open_side(source: object) -> Side:
    if isinstance(source, Result):
        return Side(_tables_of(source), source)
    if not isinstance(source, str | PathLike):
        return Side({"table": ComparedTable(source, "the table")})
    path = user_path(source)
    if path.name == MARKER or (path / MARKER).is_file():
        return open_side(load_result(path))
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if file.suffix.lower() in TABLE_SUFFIXES)
        if not files:
            raise InputError(f"{path} holds no table. Name a file, or a folder of CSV files.")
        return Side({file.stem: ComparedTable(file, file.name) for file in files})
    if split_name(path)[0].is_file() and is_r_file(path):
        return _r_side(path)
    with suppress(InputError):
        result = load_result(path.parent)
        if path.suffix == ".csv" and path.stem in result.tables:
            return Side({path.stem: _tables_of(result)[path.stem]}, result)
    return Side({path.stem: ComparedTable(path, path.name)})


def _tables_of(result: Result) -> dict[str, ComparedTable]:
    frames = {name: table for name, table in result.tables.items() if name != "parity"}
    if result.summary:
        frames[SUMMARY] = pd.DataFrame([result.summary])
    return {name: ComparedTable(frame, name) for name, frame in frames.items()}


def _r_side(path: Path) -> Side:
    objects = read_r_objects(path, _r_object)
    match list(objects.values()):
        case [dict() as listed]:
            objects = listed
    models = {name: one for name, one in objects.items() if isinstance(one, _Model)}
    objects = objects | {name: model.coefficients for name, model in models.items()}
    tables = {
        name: ComparedTable(value, path.name)
        for name, value in objects.items()
        if isinstance(value, pd.DataFrame | pd.Series | np.ndarray) and np.ndim(value) <= 2
    }
    if not tables:
        raise InputError(
            f"{path} holds no fitted model, data frame, matrix or vector. In R, save a table, "
            'as in saveRDS(coef(summary(fit)), "fit.rds").'
        )
    further = {
        name: Side({part: ComparedTable(one, path.name) for part, one in model.further.items()})
        for name, model in models.items()
    }
    return Side(tables, unread=[name for name in objects if name not in tables], further=further)


def _r_object(value: RValue, nested: bool = False) -> object:
    """A model is its tables. A list is opened, and a list in a list is not."""
    if (table := coefficient_table(value)) is not None:
        return _Model(table, further_tables(value))
    if value.kind != "list" or is_frame(value):
        return as_python(value, {})
    return None if nested else {name: _r_object(one, True) for name, one in elements(value).items()}
