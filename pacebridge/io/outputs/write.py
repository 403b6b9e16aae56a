"""Writes one table, at full precision."""

import math
from pathlib import Path

import pandas as pd
import polars as pl

from pacebridge.core.errors import InputError
from pacebridge.io.columns.column import as_cells
from pacebridge.io.outputs.atomic import TABLE_SUFFIXES, StrPath, atomic_file
from pacebridge.io.outputs.spreadsheet_escapes import escape_formulas

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_575, 16_384, 32_767


def csv_text(frame: pd.DataFrame, separator: str = ",") -> str:
    """Numbers have the fewest digits that read back exactly, and a missing one is empty."""
    if frame.columns.empty:
        return ""
    names = escape_formulas(pl.Series([str(name) for name in frame.columns], dtype=pl.String))
    columns = {name: _csv_cells(frame.iloc[:, at]) for at, name in enumerate(names)}
    return pl.DataFrame(columns).write_csv(separator=separator)


def write_table(frame: pd.DataFrame, path: StrPath) -> None:
    """Write in the format that the suffix names, whole or not at all."""
    suffix = Path(path).suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise InputError(f"Cannot write {path}: the name must end in {', '.join(TABLE_SUFFIXES)}.")
    with atomic_file(path) as draft:
        try:
            if suffix == ".rds":
                _write_rds(frame, draft)
            elif suffix == ".xlsx":
                _write_workbook(frame, draft)
            elif suffix == ".parquet":
                draft.write_bytes(frame.to_parquet(index=False))
            else:
                draft.write_bytes(csv_text(frame, "\t" if suffix == ".tsv" else ",").encode())
        except Exception as error:  # librdata and lxml have errors of their own for a full disk
            raise OSError(getattr(error, "strerror", None) or str(error)) from error


def _csv_cells(values: pd.Series) -> pl.Series:
    cells = as_cells(values)
    if cells.dtype.is_float():
        return cells.cast(pl.Float64).fill_nan(None)
    if cells.dtype == pl.Boolean:
        return cells.cast(pl.String).str.to_uppercase()
    if cells.dtype in (pl.String, pl.Enum):
        return escape_formulas(cells.cast(pl.String))
    if cells.dtype == pl.Datetime and (cells == cells.dt.truncate("1d")).all():
        return cells.dt.date()
    return cells


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    rows = [list(map(str, frame.columns)), *frame.astype(object).to_numpy().tolist()]
    texts = (value for row in rows for value in row if isinstance(value, str))
    is_unfit = (len(one) > _EXCEL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(one) for one in texts)
    if len(frame) > _EXCEL_ROWS or frame.shape[1] > _EXCEL_COLUMNS or any(is_unfit):
        raise ValueError("it is too large for Excel, or has control characters, so write .csv")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("pacebridge")

    def cell(value: float | str | None) -> object:
        if pd.isna(value):
            return None
        if not isinstance(value, str | float):
            return value
        # Left to itself, openpyxl makes a formula of "=1" and rounds numbers to 16 digits.
        typed = WriteOnlyCell(sheet, value if isinstance(value, str) else repr(float(value)))
        typed.data_type = "n" if isinstance(value, float) and math.isfinite(value) else "s"
        return typed

    for row in rows:
        sheet.append([cell(value) for value in row])
    book.save(path)


def _write_rds(frame: pd.DataFrame, path: Path) -> None:
    import pyreadr

    from pacebridge.rbridge.serialize import rds

    frame = frame.rename(columns=str).reset_index(drop=True)
    # pyreadr would make text of a date, and forget that a factor is ordered.
    if any(kind.kind == "M" or getattr(kind, "ordered", False) for kind in frame.dtypes):
        path.write_bytes(b"".join(rds(frame)))
        return
    for name, values in frame.items():
        if values.dtype.kind == "f":  # pyreadr writes R's NA for pd.NA alone, and NaN as NaN
            frame[name] = values.astype("Float64")
        elif values.dtype.kind in "iu" and not (values.abs() >= 2**31).any():  # R's integers
            frame[name] = values.astype("Int32")
    pyreadr.write_rds(str(path), frame)
