"""Parquet files, read a few columns at a time, since that is how they are stored."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pacebridge.core.arrays import Ints
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.progress import track
from pacebridge.io.betas.frames import label_columns, name_rows, refuse_unnamed_rows
from pacebridge.io.betas.grid import Block, Grid
from pacebridge.io.betas.memory import as_numbers, as_slice
from pacebridge.io.betas.probes import Wanted, as_names, positions
from pacebridge.io.betas.records import BetaReading


class ParquetGrid(Grid):
    def __init__(self, path: Path) -> None:
        self.origin, self._path = str(path), path.resolve()
        with self._open() as file:
            schema = file.schema_arrow
            if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
                raise InputError(f"{path} repeats the column {name_some(repeated)}. Rename one.")
            # pandas stores its index as further columns, or a regular one as a description.
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            fields = [field for field in schema if field.name not in index]
            self._stored = [field.name for field in fields]
            text = (at for at, field in enumerate(fields) if _is_text(field.type))
            wanted = [self._stored[at] for at in label_columns(as_names(self._stored), text)]
            labels = file.read(wanted, use_pandas_metadata=True).to_pandas()
        if labels.index.nlevels > 1:
            raise InputError(f"{path} has a MultiIndex. Drop the levels that are not names.")
        self.rows, naming = name_rows(labels)
        if naming is not None:
            self._stored.remove(wanted[naming])
        elif not index:
            raise refuse_unnamed_rows(self.origin)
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

    def blocks(
        self, wanted: Wanted, columns: Ints, size: int, reading: BetaReading
    ) -> Iterator[Block]:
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
                values = as_numbers(cells, self.origin, rows, self.columns[group], reading)
                yield Block(values, rows, 0, start)


def _is_text(kind: pa.DataType) -> bool:
    tests = (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view)
    return pa.types.is_dictionary(kind) or any(test(kind) for test in tests)
