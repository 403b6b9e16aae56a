"""Tables in text files. The first rows show the layout, and Arrow parses the rest."""

import re
from collections.abc import Iterator
from itertools import islice

import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv

from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError
from pacebridge.io.files import limits
from pacebridge.io.files.header import HEAD_LINES, HEAD_ROWS, Row, find_head, split_rows
from pacebridge.io.files.table_layout import Grid, column_names, count_remarks
from pacebridge.io.outputs.spreadsheet_escapes import unescape_formulas

_BLOCK = 2 * limits.LINE_BYTES
_WRAPPED = r'^(?: +|=)"([^"]*)"$'


def read_delimited(text: str, origin: str) -> Grid:
    """Every cell as text."""
    if re.match(r"(?i)\s*<(!doctype|html|table|\?xml)", text):
        raise InputError(f"{origin} is a web page or XML. If it shows a table, save that as CSV.")
    head = find_head(_lines(text), origin)
    if head is None:
        raise InputError(f"Cannot read {origin}: it is empty, as far as line {HEAD_LINES:,}.")
    names, separator = head.names, head.separator
    limits.check_size(text.count("\n"), len(names), origin)
    body = text.split("\n", head.rows[0].line - 1)[-1] if head.rows else "\n"

    def rows() -> Iterator[Row]:
        return split_rows(_lines(body), separator, origin, head.rows[0].line)

    def line_of(row: int) -> int:
        whole = (line for line, cells in rows() if len(cells) == len(names))
        return next(islice(whole, row, None), text.count("\n"))

    frame, ragged = _parse(body, separator, len(names))
    if ragged:
        _check_ragged(rows(), len(names), origin)
    if '"' in text and (row := _swallowed_rows(frame, separator)) is not None:
        raise InputError(f"In {origin}, line {line_of(row)}: a quote is left open. Close it.")
    frame = frame.head(frame.height - count_remarks(frame.tail(HEAD_ROWS).rows()))
    return Grid(
        column_names(_unwrap(pl.Series(names)).to_list()),
        lambda position: _unwrap(frame.to_series(position)),
        frame.height,
        lambda row: f"line {line_of(row)}",
        interpreted=True,
        decimal_commas=separator == ";",
    )


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r"[^\n]*\n", text))


def _unwrap(cells: pl.Series) -> pl.Series:
    """Remove quotes that follow a space, and the ="007" that keeps Excel from dropping zeros."""
    if cells.str.ends_with('"').any():
        cells = cells.str.replace(_WRAPPED, "${1}")
    return unescape_formulas(cells)


def _parse(text: str, separator: str, width: int) -> tuple[pl.DataFrame, bool]:
    """The rows that have `width` cells and are not blank, and whether there are others."""
    ragged = False

    def skip(row: arrow_csv.InvalidRow) -> str:
        nonlocal ragged
        ragged = ragged or bool(row.text.strip(f' \t"{separator}'))
        return "skip"

    names = [str(position) for position in range(width)]
    table = arrow_csv.read_csv(
        pa.BufferReader(text.encode()),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=skip
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    frame = pl.DataFrame(table)
    if (frame.to_series(0).str.strip_chars() == "").any():
        frame = frame.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    return frame, ragged


def _check_ragged(rows: Iterator[Row], width: int, origin: str) -> None:
    """Only comments, and remarks set apart below the table, may have another width."""
    remark, previous = None, None
    for row in rows:
        is_apart, previous = previous is not None and row.line > previous + 1, row.line
        if len(row.cells) == width:
            if remark is None:
                continue
            row = remark
        elif row.cells[0].startswith("#"):
            continue
        elif 2 * len(row.cells) <= width and (remark or is_apart):
            remark = remark or row
            continue
        way_out = (
            "Is the file cut short, or a quote left open? Give the row a cell for each column."
            if len(row.cells) < width
            else "Put quotes around any cell that holds the separator."
        )
        cause = f"the header has {counted(width, 'cell(s)')}, but this row {len(row.cells)}."
        raise InputError(f"In {origin}, line {row.line}: {cause} {way_out}")


def _swallowed_rows(frame: pl.DataFrame, separator: str) -> int | None:
    """The first row with a cell that has taken in what look like whole rows."""
    mark = rf"\x{ord(separator):02x}"
    row_inside = rf"\n([^\n{mark}]*{mark}){{{min(frame.width - 1, 50)}}}"
    found = frame.select(pl.any_horizontal(pl.all().str.contains(row_inside))).to_series()
    return int(found.arg_true()[0]) if found.any() else None
