"""Parquet, Feather and R files, read a few columns at a time, since that is how they are stored."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from pacebridge.core.arrays import Ints
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.progress import track
from pacebridge.io.betas.frames import find_names, refuse_unnamed_rows
from pacebridge.io.betas.grid import PREVIEW, Block, Grid
from pacebridge.io.betas.memory import as_numbers, as_slice
from pacebridge.io.betas.probes import Wanted, as_names, is_probe, positions
from pacebridge.io.betas.records import BetaReading
from pacebridge.io.r_files.conversion import Columns, as_column, from_one
from pacebridge.io.r_files.rfiles import interpreting, read_r_matrix


class _ColumnGrid(Grid):
    _path: Path
    _held: Ints
    """Where each of `columns` stands in the file."""

    @abstractmethod
    def _read(self, groups: list[Ints]) -> Iterator[Iterator[NDArray[Any]]]:
        """The whole columns of each group."""

    def blocks(
        self, wanted: Wanted, columns: Ints, size: int, reading: BetaReading
    ) -> Iterator[Block]:
        chosen = as_slice(positions(self.rows, wanted))
        rows = self.rows[chosen]
        if rows.empty:
            return
        step = max(1, 4 * size // len(self.rows))
        starts = range(0, len(columns), step)
        groups = self._read([self._held[columns[start : start + step]] for start in starts])
        for start in track(starts, f"Reading {self._path.name}", len(starts)):
            parts = (column[chosen] for column in next(groups))
            cells = np.stack([one if one.dtype.kind in "fiu" else one.astype("O") for one in parts])
            names = self.columns[columns[start : start + step]]
            yield Block(as_numbers(cells.T, self.origin, rows, names, reading), rows, 0, start)


class ArrowGrid(_ColumnGrid):
    def __init__(self, path: Path, kind: str) -> None:
        self.origin, self._path, self._kind = str(path), path.resolve(), kind
        with self._open() as (schema, read):
            if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
                raise InputError(f"{path} repeats the column {name_some(repeated)}. Rename one.")
            # pandas stores its index as further columns, or a regular one as a description.
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            fields = [field for field in schema if field.name not in index]
            self._stored = [field.name for field in fields]

            def labels(chosen: list[int]) -> pd.DataFrame:
                names = [self._stored[at] for at in chosen]
                names += [name for name in index if isinstance(name, str)]
                frame: pd.DataFrame = read(names).to_pandas()
                return frame

            text = (at for at, field in enumerate(fields) if _is_text(field.type))
            self.rows, self.columns, self._held = find_names(
                self.origin, as_names(self._stored), text, labels
            )
        if not index and len(self._held) == len(fields):
            raise refuse_unnamed_rows(self.origin)

    @contextmanager
    def _open(self) -> Iterator[tuple[pa.Schema, Any]]:
        """The schema, and a function that reads the named columns."""
        from pyarrow import feather, ipc, parquet

        try:
            with pa.OSFile(str(self._path)) as file:
                if self._kind == "Parquet":
                    stored = parquet.ParquetFile(file)
                    yield stored.schema_arrow, stored.read
                else:
                    yield ipc.open_file(file).schema, lambda names: feather.read_table(file, names)
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"{self.origin} cannot be read as {self._kind} ({error}). Copy or save it again."
            ) from None

    def _read(self, groups: list[Ints]) -> Iterator[Iterator[NDArray[Any]]]:
        with self._open() as (_, read):
            for group in groups:
                yield (one.to_numpy() for one in read([self._stored[at] for at in group]).columns)


def _is_text(kind: pa.DataType) -> bool:
    tests = (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view)
    return pa.types.is_dictionary(kind) or any(test(kind) for test in tests)


class RGrid(_ColumnGrid):
    """An R file has its names after its numbers, so opening it takes a pass, into a spill."""

    def __init__(self, path: Path) -> None:
        self.origin, self._path = str(path), path.absolute()
        (rows, names, self._values), self.holds_m = read_r_matrix(path, _has_probes)
        table = Columns(from_one(rows), from_one(names), self._values)
        text = (
            at
            for at, column in enumerate(self._values)
            if column.kind == "character" or "levels" in column.attributes
        )
        with interpreting(path):
            self.rows, self.columns, self._held = find_names(
                self.origin, as_names(table.names), text, table.frame
            )

    def _read(self, groups: list[Ints]) -> Iterator[Iterator[NDArray[Any]]]:
        for group in groups:
            yield map(self._column, group)

    def _column(self, at: int) -> NDArray[Any]:
        with interpreting(self._path):
            return np.asarray(as_column(self._values[at]))

    def __reduce__(self) -> tuple[type["RGrid"], tuple[Path]]:
        return RGrid, (self._path,)


def _has_probes(table: Columns) -> bool:
    texts = (one.texts("levels") or one.contents for one in table.values[:PREVIEW])
    sides = [table.rows, table.names, *(one for one in texts if isinstance(one, list))]
    return any(is_probe(str(name)) for side in sides for name in side[:PREVIEW])
