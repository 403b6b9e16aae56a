"""Fingerprints of inputs, for the provenance and to tell whether a step must run again.

A fingerprint is a JSON value. It holds no data, and of a path only the last name. A file gets
SHA-256, which anyone can repeat. The rest gets XXH3, since SHA-256 would take as long as scoring.
"""

import dataclasses
import json
import os
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from pandas.api.extensions import ExtensionArray
from pydantic import JsonValue
from xxhash import xxh3_128

from pacebridge.core.digests import digest
from pacebridge.core.errors import InputError
from pacebridge.core.home import user_path
from pacebridge.core.progress import progress
from pacebridge.core.result import Result
from pacebridge.io.columns.column import as_cells
from pacebridge.io.files.streams import split_name
from pacebridge.io.tables.table import Table

_BLOCK_BYTES, _SLAB_ROWS, _SLAB_VALUES = 2**22, 2**14, 2**22


def fingerprint(source: object) -> JsonValue:
    """Equal for equal inputs, and different as soon as any value differs."""
    if isinstance(source, str | os.PathLike):
        return _of_name(source)
    if isinstance(source, Table):
        return source.checksum
    if source is None or isinstance(source, bool | int):
        return source
    if isinstance(source, list | tuple):
        return [fingerprint(item) for item in source]
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    described: dict[str, JsonValue] = {"type": type(source).__name__}
    if isinstance(source, np.ndarray | pd.DataFrame | pl.DataFrame):
        described["shape"] = list(source.shape)
    if isinstance(source, Result):
        described["stage"] = source.stage
        source = (source.tables, source.summary, source.provenance.get("options"))
    return described | {"xxh3": _digest(source)}


def fingerprint_of_read(frame: pd.DataFrame, tables: Iterable[Table]) -> JsonValue:
    """Of the columns that these tables have read from a frame, which may have thousands more."""
    state = xxh3_128()
    for table in tables:
        for name, column, stated in table.columns_read():
            values = column.values if isinstance(column, pd.Series) else column
            state.update(f"{name!r}{stated}".encode())
            if isinstance(values, pd.Categorical):
                state.update(f"{values.categories.tolist()}{values.ordered}".encode())
                values = values.codes
            if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
                state.update(values.dtype.str.encode())
                state.update(np.ascontiguousarray(values).data)
            else:
                state.update(_digest(values).encode())
    return {"type": type(frame).__name__, "shape": list(frame.shape), "xxh3": state.hexdigest()}


def _of_name(source: str | os.PathLike[str]) -> JsonValue:
    named = user_path(source)
    path = split_name(named)[0]
    try:
        if os.path.isfile(path):  # noqa: PTH113 - unlike Path's, it takes any text
            return {"file": named.name, "bytes": path.stat().st_size, "sha256": _of_file(path)}
        if source and os.path.isdir(path):  # noqa: PTH112
            names = [file.relative_to(path) for file in path.rglob("*") if file.is_file()]
            shown = [name for name in names if not any(part[0] == "." for part in name.parts)]
            shown.sort(key=lambda name: name.parts)  # Windows' own order ignores letter case
            files = {name.as_posix(): _of_file(path / name) for name in shown}
            return {"folder": path.resolve().name, "files": len(files), "xxh3": _digest(files)}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return path.name


def _of_file(path: Path) -> str:
    with progress(f"Checksum of {path.name}"):
        return digest(path)


def _digest(value: object) -> str:
    return xxh3_128(json.dumps(value, default=_parts).encode()).hexdigest()


def _parts(value: object) -> object:
    """What stands for a value that JSON lacks: its parts or, for a large one, its digest."""
    if isinstance(value, np.ndarray):
        is_plain = value.dtype.kind in "biufmM"
        return _of_array(value) if is_plain else [value.shape, pd.Series(value.ravel())]
    if isinstance(value, pd.DataFrame):
        is_matrix = set(value.dtypes) in ({np.dtype("f8")}, {np.dtype("f4")})
        columns = _of_slabs(value) if is_matrix else [as_cells(one) for _, one in value.items()]
        return [value.index, value.columns, columns]
    if isinstance(value, pl.DataFrame):
        return value.to_dict()
    if isinstance(value, pd.Index):
        levels = map(value.get_level_values, range(value.nlevels))
        return [[level.name, _values(level)] for level in levels]
    if isinstance(value, pd.Series):
        return [value.index, _values(value)]
    if isinstance(value, pd.arrays.ArrowStringArray):
        return _of_text(pa.array(value))
    if isinstance(value, ExtensionArray):
        return as_cells(pd.Series(value))
    if isinstance(value, pl.Series):
        if (cells := as_cells(value)).dtype.is_float():
            return cells.to_numpy()
        text = cells.rename("cells").to_frame().write_ndjson()
        return [str(cells.dtype), xxh3_128(text.encode()).hexdigest()]
    if isinstance(value, Mapping):
        return list(value.items())
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "to_df") and hasattr(value, "obs"):  # AnnData
        return [value.to_df(), value.obs]
    return repr(value.item() if isinstance(value, np.generic) else value)


def _values(held: pd.Index | pd.Series) -> object:
    """Text and doubles as they lie, without a copy."""
    if held.dtype == np.float64:
        return held.to_numpy()
    return held.array if isinstance(held.dtype, pd.StringDtype) else as_cells(pd.Series(held))


def _of_slabs(frame: pd.DataFrame) -> list[str]:
    """A part at a time, since pandas may hold each column by itself and copy to join them."""
    height = max(1, min(len(frame), _SLAB_ROWS))
    width = _SLAB_VALUES // height
    corners = product(range(0, len(frame), height), range(0, frame.shape[1], width))
    slabs = (frame.iloc[top : top + height, left : left + width] for top, left in corners)
    return [_of_array(slab.to_numpy()) for slab in slabs]


def _of_text(cells: pa.Array | pa.ChunkedArray) -> list[object]:
    """Where each cell ends, which are missing, and the characters."""
    whole = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    present = whole.drop_null() if whole.null_count else whole
    _, offsets, characters = present.cast(pa.large_string()).buffers()
    ends = np.frombuffer(offsets, np.int64)[present.offset :][: len(present) + 1]
    text = memoryview(characters or b"")[ends[0] : ends[-1]]
    missing = np.asarray(whole.is_null()) if whole.null_count else None
    return [ends - ends[0], missing, xxh3_128(text).hexdigest()]


def _of_array(array: np.ndarray) -> str:
    """Some rows at a time, column by column, which is quick and the same in either layout."""
    rows = np.atleast_1d(array)
    state = xxh3_128(f"{array.dtype.str}{array.shape}".encode())
    step = max(1, _BLOCK_BYTES // max(1, rows[:1].nbytes))
    for start in range(0, len(rows), step):
        state.update(
            np.ascontiguousarray(rows[start : start + step].T).reshape(-1).view(np.uint8).data
        )
    return state.hexdigest()
