"""Tables in text files. The first rows show the layout, and Arrow parses the rest."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv

from pacebridge.core.errors import InputError
from pacebridge.io.files.table_layout import (
    HEAD_ROWS,
    REMARK_ROWS,
    Grid,
    column_names,
    count_remarks,
    find_header,
)
from pacebridge.io.outputs.spreadsheet_escapes import unescape_formulas
from pacebridge.io.reading import SEPARATORS
from pacebridge.io.tables import limits
from pacebridge.io.tables.limits import check_limit

_WRAPPED = r'^(?: +|=)"([^"]*)"$'
_LINE = re.compile(r"[^\n]*\n")


class Record(NamedTuple):
    """A row that is not blank, with the line and the character at which it starts."""

    line: int
    start: int
    cells: list[str]


@dataclass(frozen=True)
class _Text:
    text: str
    separator: str
    origin: str

    def records(self) -> Iterator[Record]:
        line, start, end = 1, 0, 0

        def lines() -> Iterator[str]:
            nonlocal end
            for match in _LINE.finditer(self.text):
                end = match.end()
                yield match.group()

        reader = csv.reader(lines(), delimiter=self.separator)
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield Record(line, start, cells)
                line, start = reader.line_num + 1, end
        except csv.Error:
            raise self.refusal(
                line,
                f"a cell has over {csv.field_size_limit():,} characters. Is a quote left open?",
            ) from None

    def head(self) -> list[Record]:
        head = []
        for record in islice(self.records(), HEAD_ROWS):
            head.append(record)
            if record.start > limits.MEGABYTE:
                break
        return head

    def regularity(self) -> float:
        """The share of the first rows that this separator splits into the same number of cells."""
        if self.separator not in self.text:
            return 0
        try:
            widths = [len(record.cells) for record in self.head()]
        except InputError:
            return 0
        counts = Counter(width for width in widths if width > 1)
        if not counts:
            return 0
        width, count = counts.most_common(1)[0]
        short_header = width > 2 and widths[0] == width - 1
        share = (count + short_header) / len(widths)
        # Labels and titles have spaces too.
        return share if self.separator != " " else 0.01 * (share == 1)

    def refusal(self, line: int, cause: str) -> InputError:
        return InputError(f"In {self.origin}, line {line}: {cause}")


def read_delimited(text: str, origin: str) -> Grid:
    """Every cell as text."""
    stated = re.match(r'"?sep=([\t;,|])', text)
    candidates = [_Text(text, mark, origin) for mark in (stated[1] if stated else SEPARATORS)]
    source = max(candidates, key=_Text.regularity)
    head = source.head()[bool(stated) :]
    if not head:
        raise InputError(f"Cannot read {origin}: it is empty.")
    header, *first_rows = head[find_header([record.cells for record in head]) :]
    names = _fit_header(header.cells, [record.cells for record in first_rows])
    check_limit(len(names), limits.COLUMNS, "columns", origin)
    check_limit(len(names) * text.count("\n"), limits.CELLS, "cells", origin)

    def body() -> Iterator[Record]:
        return (record for record in source.records() if record.line > header.line)

    def line_of(row: int) -> int:
        whole = (record.line for record in body() if len(record.cells) == len(names))
        return next(islice(whole, row, None), text.count("\n"))

    start = first_rows[0].start if first_rows else len(text)
    frame, ragged = _parse(text[start:], source.separator, len(names))
    if ragged:
        _check_ragged(source, body(), len(names))
    if '"' in text and (row := _swallowed_rows(frame, source.separator)) is not None:
        raise source.refusal(line_of(row), "a quote is left open. Close it, or remove it.")
    frame = frame.head(frame.height - count_remarks(frame.tail(REMARK_ROWS).rows()))
    return Grid(
        column_names(_unwrap(pl.Series(names)).to_list()),
        lambda position: _unwrap(frame.to_series(position)),
        frame.height,
        lambda row: f"line {line_of(row)}",
        decimal_commas=source.separator == ";",
    )


def _unwrap(cells: pl.Series) -> pl.Series:
    """Remove quotes that follow a space, and the ="007" that keeps Excel from dropping zeros."""
    if cells.str.ends_with('"').any():
        cells = cells.str.replace(_WRAPPED, "${1}")
    return unescape_formulas(cells)


def _fit_header(header: list[str], rows: list[list[str]]) -> list[str]:
    """Allow for separators at the ends of lines, and for R's header that omits the row names."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width = widths.most_common(1)[0][0] if widths else len(header)
    if width < len(header):
        return header if any(map(str.strip, header[width:])) else header[:width]
    whole = [row for row in rows if len(row) == width]
    if not any(cell.strip() for row in whole for cell in row[len(header) :]):
        return header + [""] * (width - len(header))
    row_names = width == len(header) + 1 and len({row[0] for row in whole}) == len(rows)
    return ["", *header] if row_names else header


def _parse(text: str, separator: str, width: int) -> tuple[pl.DataFrame, bool]:
    """The rows that have `width` cells and are not blank, and whether there are others."""
    ragged = False

    def skip(row: arrow_csv.InvalidRow) -> str:
        nonlocal ragged
        ragged = ragged or bool(row.text.strip(f' \t"{separator}'))
        return "skip"

    names = [str(position) for position in range(width)]
    table = arrow_csv.read_csv(
        pa.BufferReader((text or "\n").encode()),
        arrow_csv.ReadOptions(
            column_names=names, use_threads=False, block_size=2 * limits.LINE_BYTES
        ),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=skip
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    frame = pl.DataFrame(table)
    if (frame.to_series(0).str.strip_chars() == "").any():
        frame = frame.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    return frame, ragged


def _check_ragged(source: _Text, records: Iterator[Record], width: int) -> None:
    """Only comments, and remarks set apart below the table, may have another width."""
    remark = None
    for record in records:
        if len(record.cells) == width:
            if remark is None:
                continue
            record = remark
        elif record.cells[0].startswith("#"):
            continue
        elif 2 * len(record.cells) <= width and (
            remark or source.text[record.start - 2 : record.start] == "\n\n"
        ):
            remark = remark or record
            continue
        way_out = (
            "Is the file cut short, or a quote left open?"
            if len(record.cells) < width
            else f"Put quotes around any cell that holds {source.separator!r}."
        )
        raise source.refusal(
            record.line,
            f"the header has {width} cells, but this row {len(record.cells)}. {way_out}",
        )


def _swallowed_rows(frame: pl.DataFrame, separator: str) -> int | None:
    """The first row with a cell that has taken in what look like whole rows."""
    mark = re.escape(separator).replace("\\ ", " ").replace("\\\t", "\t")
    row_inside = rf"\n([^\n{mark}]*{mark}){{{min(frame.width - 1, 50)}}}"
    found = frame.select(pl.any_horizontal(pl.all().str.contains(row_inside))).to_series()
    return int(found.arg_true()[0]) if found.any() else None
