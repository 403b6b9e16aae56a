"""Parquet files, read a few columns at a time, since that is how they are stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pacebridge.core.arrays import Ints
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.progress import track
from pacebridge.io.betas.grid import PREVIEW, Block, Grid
from pacebridge.io.betas.memory import as_numbers, as_slice, choose_naming_column
from pacebridge.io.betas.probes import Wanted, as_names, is_probe, positions


class ParquetGrid(Grid):
    def __init__(self, path: Path) -> None:
        self.origin, self._path = str(path), path.resolve()
        with self._open() as file:
            schema = file.schema_arrow
            names: list[str] = schema.names
            if repeated := [*pd.Index(names)[pd.Index(names).duplicated()]]:
                raise InputError(f"{path} repeats the column {name_some(repeated)}. Rename one.")
            # pandas stores its index last, and an index of row numbers only as a description.
            index = [
                name
                for name in (schema.pandas_metadata or {}).get("index_columns", [])
                if name in names
            ]
            text = [field.name for field in schema if _is_text(field.type)]
            named_index = [name for name in index if not name.startswith("__index_level_")]
            candidates = dict.fromkeys([*named_index, *text[:PREVIEW], *index])
            labels = {
                names.index(name): as_names(file.read([name]).column(0).to_pandas())
                for name in candidates
                if not is_probe(name)
            }
            previews = {at: cells[:PREVIEW].tolist() for at, cells in labels.items()}
            naming = choose_naming_column(self.origin, names, previews)
            self._rows = as_names(file.read([names[naming]]).column(0).to_pandas())
        self._stored = [name for name in names if name != names[naming] and name not in index]
        self.columns = as_names(self._stored)

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(self._path) as file:
                yield file
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"{self.origin} cannot be read as Parquet ({error}). Copy or save it again."
            ) from None

    @property
    def rows(self) -> "pd.Index[str]":
        return self._rows

    def blocks(self, wanted: Wanted, columns: Ints, size: int) -> Iterator[Block]:
        chosen = as_slice(positions(self.rows, wanted))
        rows = self.rows[chosen]
        if rows.empty:
            return
        step = max(1, 4 * size // len(self.rows))
        starts = range(0, len(columns), step)
        with self._open() as file:
            for start in track(starts, f"Reading {self._path.name}", len(starts)):
                group = columns[start : start + step]
                table = file.read([self._stored[at] for at in group])
                cells = np.stack([column.to_numpy()[chosen] for column in table.columns]).T
                values = as_numbers(cells, self.origin, rows, self.columns[group])
                yield Block(values, rows, 0, start)


def _is_text(kind: pa.DataType) -> bool:
    tests = (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view)
    return pa.types.is_dictionary(kind) or any(test(kind) for test in tests)
