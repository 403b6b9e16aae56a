"""Finds a table's header among the title rows above it, and names its columns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
import polars as pl

from pacebridge.io.reading import GAP_WORDS

HEAD_ROWS = 200
REMARK_ROWS = 10
ROW_NAMES = "row_names"
_NUMBER = re.compile(r"[+-]?[0-9][0-9.,/:eE+-]*")


def _row_number(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True)
class Grid:
    """Named columns, as a file or a frame holds them."""

    names: Sequence[str]
    column: Callable[[int], pd.Series | pl.Series]
    length: int
    place: Callable[[int], str] = _row_number
    verbatim: bool = False
    """True for our own results, where the text NA is no gap."""
    decimal_commas: bool = False
    """True where the separator suggests them."""


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The position of the header among a table's first rows, none of which is blank."""
    for position, row in enumerate(rows[:-1]):
        if row[0].strip().lower() in ("[data]", "[bclconvert_data]"):
            return position + 1
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    for position, row in enumerate(rows):
        if not row[0].strip() and filled[position] == len(row) - 1:
            filled[position] += 1  # R and pandas leave the heading of the row names blank
    typical = sorted(filled)[3 * len(filled) // 4]
    candidates = [position for position, count in enumerate(filled) if 2 * count > typical]
    header = candidates[0]
    for position in candidates[1:]:
        fuller = filled[position] > filled[header] or rows[header][0].startswith("#")
        if not (fuller and _heads_numbers(rows[position], rows[position + 1 :])):
            break
        header = position
    return header


def count_remarks(last_rows: Sequence[Sequence[object]]) -> int:
    """How many of a table's last rows are a footnote: a sentence each, alone in its row."""
    count = 0
    for row in reversed(last_rows):
        filled = [cell for cell in row if cell not in (None, "")]
        sentence = len(filled) == 1 and isinstance(filled[0], str) and len(filled[0].split()) > 2
        if not (sentence and len(row) > 1 and filled[0] == row[0]):
            break
        count += 1
    return count


def _heads_numbers(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the row has no number, and has a word where the rows below it have numbers."""
    if any(_NUMBER.fullmatch(cell.strip()) for cell in row):
        return False
    return any(
        2 * sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells) > len(cells)
        for name, *cells in zip(
            row, *(other for other in below if len(other) >= len(row)), strict=False
        )
        if name.strip() not in GAP_WORDS
    )


def column_names(header: Sequence[str]) -> list[str]:
    """Trimmed names. A first column without one holds row names, as R and pandas write them."""
    names = [name.strip() for name in header]
    if names and not names[0]:
        names[0] = ROW_NAMES
    return names
