"""Tables in workbooks. A formula gives the value that was saved with it."""

import re
import struct
import warnings
import zipfile
from functools import lru_cache
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import iterparse

import pandas as pd
from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.io.columns.column import as_text
from pacebridge.io.files import limits
from pacebridge.io.files.header import HEAD_ROWS, find_header
from pacebridge.io.files.table_layout import Grid, column_names, count_remarks

Rows = dict[int, list[object]]
"""Those that are not blank, by the number that the sheet shows."""
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_REPEATED = f"{_ODS}number-columns-repeated"
_XLS_EXTENT = re.compile(rb"(?s)\0\x02\x0e\0(..\0\0..[\0\1]\0.\0.[\0\1])\0\0")


def read_workbook(path: Path, worksheet: str | None) -> Grid:
    """The named sheet, or the only one that holds a table."""
    has_padding = unsaved = False
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            limits.check_limit(unpacked, limits.WORKBOOK_BYTES, "bytes when unpacked", path.name)
            for name in archive.namelist():
                if re.fullmatch(r"xl/worksheets/[^/]*\.xml|content\.xml", name):
                    unsaved |= _check_sheet(archive.open(name), path.name)
                elif name == "xl/styles.xml":
                    has_padding = bool(re.search(b'formatCode="00+"', archive.read(name)))
    else:
        _check_xls(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        name, rows, left = _choose(book, worksheet, path.name)
    if has_padding:
        _pad_with_zeros(path, name, rows, left)
    lines, cells = list(rows), list(rows.values())
    head = [["" if cell is None else as_text(cell) for cell in row] for row in cells[:HEAD_ROWS]]
    first = find_header(head) + 1
    body = cells[first : len(cells) - count_remarks(cells[first:][-HEAD_ROWS:])]
    return Grid(
        column_names(head[first - 1]),
        lambda position: pd.Series([row[position] for row in body], dtype=object),
        len(body),
        lambda row: f"row {lines[first + row]}",
        interpreted=True,
        attrs={"unsaved": unsaved},
    )


def _check_sheet(xml: IO[bytes], origin: str) -> bool:
    """Whether a formula has no saved value. Refuses a vast extent, as calamine would fill it."""
    height, width, unsaved = 0, 0, False
    for _, row in iterparse(xml):
        if row.tag.endswith(("}row", "}table-row")):
            height = int(row.get("r") or height + int(row.get(f"{_ODS}number-rows-repeated", 1)))
            at, is_used = 0, False
            for cell in row:
                letters = cell.get("r", "").rstrip("0123456789")
                at = _column_number(letters) or at + int(cell.get(_REPEATED, 1))
                if len(cell) or any(key.endswith("}value-type") for key in cell.attrib):
                    width, is_used = max(width, at), True
                    if len(cell) and cell[0].tag.endswith("}f") and cell.get("t") != "str":
                        unsaved |= not cell.findtext("{*}v")
            if is_used:
                limits.check_limit(height * width, limits.WORKBOOK_CELLS, "cells", origin)
            row.clear()
        elif row.tag == f"{_ODS}table":
            height = width = 0
    return unsaved


@lru_cache(2**14)
def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**n for n, letter in enumerate(reversed(letters)))


def _check_xls(path: Path) -> None:
    """There calamine makes room for all sheets at once. Each states its extent in one record."""
    limits.check_limit(path.stat().st_size, limits.WORKBOOK_BYTES, "bytes", path.name)
    extents = (struct.unpack("<2I2H", one) for one in _XLS_EXTENT.findall(path.read_bytes()))
    cells = sum(abs((bottom - top) * (right - left)) for top, bottom, left, right in extents)
    limits.check_limit(cells, limits.XLS_CELLS, "cells as an .xls file", path.name)


def _choose(book: CalamineWorkbook, wanted: str | None, origin: str) -> tuple[str, Rows, int]:
    """The sheet's name, its rows, and the number of blank columns before them."""
    sheets = []
    for about in book.sheets_metadata:
        is_named = wanted and about.name.strip().lower() == wanted.strip().lower()
        if is_named or (not wanted and about.visible == SheetVisibleEnum.Visible):
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            top, left = sheet.start or (0, 0)
            cells = ([*map(_value, row)] for row in sheet.to_python(preserve_errors=True))
            rows = {n: row for n, row in enumerate(cells, top + 1) if row.count(None) < len(row)}
            sheets += [(about.name, rows, left)] if rows else []
    # Unlike a sheet of notes, a table has cells side by side.
    tables = [s for s in sheets if sum(len(r) - r.count(None) > 1 for r in s[1].values()) > 1]
    if len(tables or sheets) == 1:
        return (tables or sheets)[0]
    cause = "several sheets" if sheets else f"no sheet {wanted or 'in view'!r} with anything in it"
    raise InputError(
        f"Cannot read {origin}: it has {cause}. Name one with {opt('worksheet')}: "
        f"{name_some(book.sheet_names, 10)}."
    )


def _value(cell: object) -> object:
    if isinstance(cell, CellError):
        return cell.value
    return cell.strip() or None if isinstance(cell, str) else cell


def _pad_with_zeros(path: Path, sheet: str, rows: Rows, left: int) -> None:
    """Where the sheet shows the number 7 as 007. calamine does not tell a cell's format."""
    from openpyxl import load_workbook

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        shown = load_workbook(file, read_only=True, data_only=True)[sheet]
        shown.reset_dimensions()  # some programs record the wrong size
        for cell in (cell for row in shown.iter_rows() for cell in row):
            if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
                padded = str(cell.value).zfill(len(cell.number_format))
                rows[cell.row][cell.column - 1 - left] = padded
