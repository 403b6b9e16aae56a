"""A table's columns, as a file or a frame holds them."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import pandas as pd
import polars as pl

ROW_NAMES = "row_names"
_MARKED = re.compile(r"[*#†].* |\w+: ")


@dataclass(frozen=True)
class Grid:
    """Named columns, as a file or a frame holds them."""

    names: Sequence[str]
    column: Callable[[int], pd.Series | pl.Series]
    length: int
    place: Callable[[int], str] = field(default=lambda row: f"row {row + 1}")
    interpreted: bool = False
    """True for text files and workbooks, whose columns have no types of their own."""
    verbatim: bool = False
    """True for our own results, where no word or code means missing."""
    attrs: Mapping[Hashable, Any] = field(default_factory=dict)
    """A frame's `labels`, `missing` and `contrasts`, each by the name of the column."""
    decimal_commas: bool = False
    """True where the separator suggests them."""


def count_remarks(last_rows: Sequence[Sequence[object]]) -> int:
    """How many of the last rows are a footnote: alone in its row, and unlike any cell above it."""
    alone = takewhile(lambda row: len(row) > 1 and {*row[1:]} <= {None, ""}, reversed(last_rows))
    remarks = [str(row[0]).strip() for row in alone]
    above = [str(row[0]).split() for row in last_rows[: len(last_rows) - len(remarks)]]
    # Among names, "Mary Ann Smith" is one more. Among IDs it is not.
    are_ids = all(re.search("[0-9]", "".join(words)) for words in above)
    most = 2 * max(map(len, above), default=1) + (not are_ids)
    return len([*takewhile(lambda one: _MARKED.match(one) or len(one.split()) > most, remarks)])


def column_names(header: Sequence[str]) -> list[str]:
    """Trimmed names. A first column without one holds row names, as R and pandas write them."""
    names = [name.strip() for name in header]
    if names and not names[0]:
        names[0] = ROW_NAMES
    return names
