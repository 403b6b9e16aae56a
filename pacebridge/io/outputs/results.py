"""Saves a result as a folder of CSV tables and `result.json`, and loads it back exactly."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from pandas.api.extensions import ExtensionArray
from pyarrow import csv
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pacebridge.core.digests import digest
from pacebridge.core.errors import InputError
from pacebridge.core.frames import TEXT, quick_frame
from pacebridge.core.home import user_path
from pacebridge.core.notes import Kind, Note
from pacebridge.core.result import Result, Scalar
from pacebridge.io.columns.column import as_text
from pacebridge.io.outputs.atomic import (
    MANIFEST,
    StrPath,
    atomic_file,
    atomic_folder,
    set_aside,
)
from pacebridge.io.outputs.spreadsheet_escapes import unescape_formulas
from pacebridge.io.outputs.write import csv_text

FORMAT_VERSION = 1
MARKER = "result.json"
PAGE = "report.html"
FIGURES = "figures"
_PAGE_CHECKSUM = ".page"
_NON_FINITE = "$number"
_BLOCK = 2**24  # bytes read at once, and so the longest row

_Type = Literal["number", "integer", "logical", "text", "date", "factor"]
_TYPES: dict[str, _Type] = {
    "floating": "number",
    "mixed-integer-float": "number",
    "integer": "integer",
    "boolean": "logical",
    "datetime64": "date",
    "categorical": "factor",
}
_PARSED = {"number": pa.float64(), "integer": pa.int64()}


class _Record(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class _Column(_Record):
    name: str
    type: _Type
    nullable: bool | None = None
    levels: list[Scalar] | None = None
    ordered: bool | None = None


class _Table(_Record):
    name: Annotated[str, Field(pattern=r"^\w[\w .-]*$")]
    rows: int
    sha256: str
    columns: list[_Column]


class _Description(_Record):
    """The content of `result.json`."""

    format_version: int
    stage: str
    tables: Annotated[list[_Table], Field(min_length=1)]
    summary: dict[str, Scalar]
    notes: list[str]
    note_kinds: list[Kind | None] | None = None
    provenance: dict[str, Any]


def save_result(result: Result, folder: StrPath) -> Path:
    """Write the folder, whole or not at all. A report of what it held before is removed."""
    with atomic_folder(folder, MARKER, _checksums(user_path(folder))) as draft:
        _write_result(result, draft)
    discard_report(user_path(folder))
    return Path(folder)


def _checksums(folder: Path) -> dict[Path, str]:
    with suppress(OSError, ValueError, RecursionError):  # not a saved result
        return {Path(f"{one.name}.csv"): one.sha256 for one in _read_description(folder).tables}
    return {}


def save_report(folder: Path, make: Callable[[Path], str]) -> Path:
    """`make` fills the folder of figures that it is given, and returns the page."""
    if (folder / PAGE).exists() and not (folder / FIGURES / MANIFEST).exists():
        raise InputError(f"{folder / PAGE} is not pacebridge's, and would be lost. Rename it.")
    with atomic_folder(folder / FIGURES, FIGURES) as figures, atomic_file(folder / PAGE) as draft:
        draft.write_bytes(make(figures).encode())
        (figures / _PAGE_CHECKSUM).write_bytes(digest(draft).encode())
        _keep_edited_page(folder)
    return folder / PAGE


def has_report(folder: Path) -> bool:
    """Whether it has a page as we wrote it. The user may have edited it, or taken that name."""
    with suppress(OSError):
        return (folder / FIGURES / _PAGE_CHECKSUM).read_bytes() == digest(folder / PAGE).encode()
    return False


def _keep_edited_page(folder: Path) -> None:
    if (folder / PAGE).is_file() and not has_report(folder):
        set_aside(folder / PAGE, folder / PAGE, Path.rename)


def discard_report(folder: Path) -> None:
    if (folder / FIGURES / MANIFEST).exists():
        _keep_edited_page(folder)
        (folder / PAGE).unlink(missing_ok=True)
        discard(folder / FIGURES, FIGURES)


def discard(folder: Path, marker: str) -> None:
    """Remove an output folder of ours. What the user put in it stays."""
    if (folder / MANIFEST).is_file() and not folder.is_symlink():
        with suppress(InputError), atomic_folder(folder, marker, _checksums(folder)):
            pass
        if [entry.name for entry in folder.iterdir()] == [MANIFEST]:
            (folder / MANIFEST).unlink()
            folder.rmdir()


def _write_result(result: Result, folder: Path) -> None:
    tables = []
    for name, frame in result.tables.items():
        content = csv_text(frame).encode()
        columns = [_describe(str(column), values) for column, values in frame.items()]
        table = _Table(name=name, rows=len(frame), sha256=_digest(content), columns=columns)
        (folder / f"{name}.csv").write_bytes(content)
        tables.append(table.model_dump(exclude_none=True))
    description = {
        "format_version": FORMAT_VERSION,
        "stage": result.stage,
        "tables": tables,
        "summary": result.summary,
        "notes": result.notes,
        "note_kinds": [note.kind for note in result.notes],
        "provenance": result.provenance,
    }
    (folder / MARKER).write_bytes(_strict_json(description).encode())


def load_result(folder: StrPath) -> Result:
    """Read a saved result. Nothing in it is run."""
    path = user_path(folder)
    path = path.parent if path.name == MARKER else path
    if not (path / MARKER).exists():
        cause = f"it has no {MARKER}" if path.is_dir() else "there is no such folder"
        raise InputError(f"{path} is not a saved result: {cause}. Name a folder that -o wrote.")
    try:
        saved = _read_description(path)
        tables = {table.name: _read_table(path, table) for table in saved.tables}
        kinds = saved.note_kinds or [None] * len(saved.notes)
        notes = [Note.of(kind, text) for kind, text in zip(kinds, saved.notes, strict=True)]
        return Result(saved.stage, tables, saved.summary, notes, saved.provenance)
    except InputError:
        raise
    except OSError as error:
        cause = f"{Path(error.filename or '').name}: {error.strerror}"
    except ValidationError as error:
        mistake = error.errors()[0]
        cause = f"{MARKER}, {'.'.join(map(str, mistake['loc']))}: {mistake['msg']}"
    except (ValueError, TypeError, RecursionError) as error:
        cause = str(error).splitlines()[0]
    raise InputError(
        f"The saved result {path} is damaged ({cause}). Copy it again, or repeat the analysis. "
        "To use a table that you edited, give its CSV file in place of the folder."
    )


def _read_description(folder: Path) -> _Description:
    content = json.loads((folder / MARKER).read_bytes(), object_hook=_restore_number)
    version = content.get("format_version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {version}, and this pacebridge reads up to "
            f"{FORMAT_VERSION}. Upgrade pacebridge."
        )
    return _Description.model_validate(content)


def _read_table(folder: Path, table: _Table) -> pd.DataFrame:
    content = (folder / f"{table.name}.csv").read_bytes()
    if _digest(content) != table.sha256:
        # Git gives text files CRLF line ends on Windows.
        content = content.replace(b"\r\n", b"\n")
    if _digest(content) != table.sha256:
        raise ValueError(f"{table.name}.csv has changed since it was saved")
    if not table.columns:
        return pd.DataFrame(index=pd.RangeIndex(table.rows))
    pairs = zip(table.columns, _cells(content, table.columns), strict=True)
    return quick_frame({column.name: _restore(column, text) for column, text in pairs})


def _cells(content: bytes, columns: list[_Column]) -> list[pa.Array]:
    """Not by polars, whose threads would take most of the time on a study's many small tables."""
    types = {str(at): _PARSED.get(one.type, pa.large_string()) for at, one in enumerate(columns)}
    rows = csv.read_csv(
        pa.BufferReader(content),
        csv.ReadOptions(
            column_names=list(types),
            skip_rows_after_names=1,
            use_threads=len(content) > _BLOCK,
            block_size=_BLOCK,
        ),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=types,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    arrays = [one.combine_chunks() for one in rows.columns]
    if b"'" not in content:
        return arrays
    return [
        array if column.type in _PARSED else unescape_formulas(pl.Series(array)).to_arrow()
        for column, array in zip(columns, arrays, strict=True)
    ]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _describe(name: str, values: pd.Series) -> _Column:
    kind = _TYPES.get(pd.api.types.infer_dtype(values), "text")
    may_be_missing = values.hasnans or not isinstance(values.dtype, np.dtype)
    if kind in ("integer", "logical") and may_be_missing:
        return _Column(name=name, type=kind, nullable=True)
    if kind != "factor":
        return _Column(name=name, type=kind)
    levels = values.cat.categories.tolist()
    return _Column(name=name, type=kind, levels=levels, ordered=bool(values.cat.ordered))


def _restore(column: _Column, cells: pa.Array) -> ExtensionArray | np.ndarray:
    """Arrays, since a series for each column would take most of the time."""
    if column.type == "number":
        return np.asarray(cells)
    if column.type == "integer":
        return (
            pd.array(cells.to_pylist(), dtype="Int64")
            if column.nullable
            else np.asarray(cells.to_numpy())
        )
    if column.type == "logical":
        truths = [one and one == "TRUE" for one in cells.to_pylist()]
        return pd.array(truths, dtype="boolean") if column.nullable else np.array(truths, bool)
    text: ExtensionArray = pd.arrays.ArrowStringArray(cells, dtype=TEXT)  # type: ignore[call-arg]
    if column.type == "date":
        return pd.to_datetime(pd.Series(text), format="ISO8601").dt.as_unit("us").array
    if column.type == "factor":
        levels = column.levels or []
        written = pd.Index(list(map(as_text, levels)), dtype="str")
        codes = written.get_indexer(pd.Index(text))
        return pd.Categorical.from_codes(codes, pd.Index(levels), bool(column.ordered))
    return text


def _strict_json(value: object) -> str:
    """JSON has no infinity or NaN, so they become {"$number": "inf"}."""
    loose = json.dumps(value, default=lambda one: None if one is pd.NA else one.tolist())
    strict = json.loads(loose, parse_constant=lambda word: {_NON_FINITE: repr(float(word))})
    return json.dumps(strict, indent=2) + "\n"


def _restore_number(value: dict[str, Any]) -> object:
    return float(value[_NON_FINITE]) if list(value) == [_NON_FINITE] else value
