"""Finds a row of totals or means below a table, which would pass for a participant."""

import math
import re
from collections.abc import Callable

import polars as pl

from pacebridge.io.reading import GAP_WORDS

SUMMARY_LABEL = re.compile(r"(?i)((grand |sub)?totals?|sum|mean|average):?")
LAST_ROWS = 6
_FEWEST_ABOVE = 5
_MOST_COLUMNS = 50


def is_summary(row: int, text: Callable[[int], pl.Series], width: int, by_values: bool) -> bool:
    """By its label, or because each number in it is the sum or the mean of those above it."""
    label = text(0)[row] or ""
    # Among a few rows, as in a table of results, only the last can sum up the others.
    is_low = row >= _FEWEST_ABOVE or row == len(text(0)) - 1
    if is_low and SUMMARY_LABEL.fullmatch(label) and (text(0) == label).sum() == 1:
        return True
    shown = False
    for cells in map(text, range(min(width, _MOST_COLUMNS)) if by_values else ()):
        if (value := _numbers(cells.slice(row, 1))[0]) is None:
            continue
        above = _numbers(cells.head(row)).drop_nulls().to_numpy()
        total, count = above.sum(), len(above)
        is_sum = math.isclose(value, total, rel_tol=1e-3)
        if not (is_sum or (count and math.isclose(value, total / count, rel_tol=1e-3))):
            return False
        # A participant may have been given the means, but has an ID and is within their range.
        if (above != 0).sum() >= _FEWEST_ABOVE and above.min() < above.max():
            shown |= label in GAP_WORDS or (is_sum and above.min() >= 0)
    return shown


def _numbers(text: pl.Series) -> pl.Series:
    return text.str.replace(",", ".").cast(pl.Float64, strict=False).fill_nan(None)
