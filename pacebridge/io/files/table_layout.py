"""A table's columns, as a file or a frame holds them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import polars as pl

REMARK_ROWS = 10
ROW_NAMES = "row_names"


def _row_number(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True)
class Grid:
    """Named columns, as a file or a frame holds them."""

    names: Sequence[str]
    column: Callable[[int], pd.Series | pl.Series]
    length: int
    place: Callable[[int], str] = _row_number
    interpreted: bool = False
    """True for text files and workbooks, whose columns have no types of their own."""
    verbatim: bool = False
    """True for our own results, where no word or code means missing."""
    attrs: Mapping[Hashable, Any] = field(default_factory=dict)
    """A frame's `labels`, `missing` and `contrasts`, each by the name of the column."""
    decimal_commas: bool = False
    """True where the separator suggests them."""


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


def column_names(header: Sequence[str]) -> list[str]:
    """Trimmed names. A first column without one holds row names, as R and pandas write them."""
    names = [name.strip() for name in header]
    if names and not names[0]:
        names[0] = ROW_NAMES
    return names
