"""Tables in Excel workbooks. A formula gives the value that was saved with it."""

import re
import warnings
import zipfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import openpyxl
import pandas as pd
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._read_only import ReadOnlyWorksheet

from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.io.columns.column import as_text
from pacebridge.io.files.header import HEAD_ROWS, find_header
from pacebridge.io.files.table_layout import (
    REMARK_ROWS,
    Grid,
    column_names,
    count_remarks,
)
from pacebridge.io.tables import limits
from pacebridge.io.tables.limits import check_limit

_PADDED = re.compile("00+")


def read_workbook(path: Path, worksheet: str | None) -> Grid:
    """The named sheet, or the only one that holds a table."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    check_limit(unpacked, limits.WORKBOOK_BYTES, "bytes when unpacked", path.name)
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of styles and extensions that it skips
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            numbered = _read_rows(_choose(book.worksheets, worksheet, path.name), path.name)
    if not numbered:
        raise InputError(f"Cannot read {path.name}: the sheet is empty.")
    lines, rows = list(numbered), list(numbered.values())
    width = max(map(len, rows))
    check_limit(width * len(rows), limits.WORKBOOK_CELLS, "cells", path.name)
    rows = [row + [None] * (width - len(row)) for row in rows]
    head = [["" if cell is None else as_text(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    first = find_header(head) + 1
    rows = rows[: len(rows) - count_remarks(rows[first:][-REMARK_ROWS:])]
    return Grid(
        column_names(head[first - 1]),
        lambda position: pd.Series([row[position] for row in rows[first:]], dtype=object),
        len(rows) - first,
        lambda row: f"row {lines[first + row]}",
        interpreted=True,
    )


def _choose(
    sheets: Sequence[ReadOnlyWorksheet], wanted: str | None, origin: str
) -> ReadOnlyWorksheet:
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs record the wrong size
    if wanted is None:
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        found = list(filter(_has_table, visible)) or list(filter(_has_cells, visible)) or visible
    else:
        found = [sheet for sheet in sheets if sheet.title.strip().lower() == wanted.strip().lower()]
    if len(found) != 1:
        cause = "it has several sheets" if wanted is None else f"it has no sheet {wanted!r}"
        raise InputError(
            f"Cannot read {origin}: {cause}. Name one with {opt('worksheet')}: "
            f"{name_some((sheet.title for sheet in sheets), 10)}."
        )
    return found[0]


def _has_cells(sheet: ReadOnlyWorksheet) -> bool:
    return any(_filled(sheet))


def _has_table(sheet: ReadOnlyWorksheet) -> bool:
    """Unlike a sheet of notes, a table has cells side by side."""
    return sum(count > 1 for count in _filled(sheet)) > 1


def _filled(sheet: ReadOnlyWorksheet) -> list[int]:
    rows = sheet.iter_rows(max_row=HEAD_ROWS, values_only=True)
    return [len(row) - row.count(None) for row in rows]


def _read_rows(sheet: ReadOnlyWorksheet, origin: str) -> dict[int, list[object]]:
    """The rows that are not blank, by the number that Excel shows."""
    rows, cells = {}, 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells += len(row) or 1
        check_limit(cells, limits.WORKBOOK_CELLS, "cells", origin)
        values = [_value(cell) for cell in row]
        while values and values[-1] is None:
            values.pop()
        if values:
            rows[number] = values
    return rows


def _value(cell: ReadOnlyCell) -> object:
    value = cell.value
    if isinstance(value, str):
        return value.strip() or None
    if type(value) is int and _PADDED.fullmatch(cell.number_format):
        return str(value).zfill(len(cell.number_format))  # the sheet shows 007
    return value
