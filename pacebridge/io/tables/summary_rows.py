"""Finds a row of totals or means below a table, which would pass for a participant."""

import math
import re
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import polars as pl

from pacebridge.core.arrays import Floats
from pacebridge.io.reading import GAP_WORDS

SUMMARY_LABEL = re.compile(r"(?i)((grand |sub)?totals?|sum|mean|average):?")
_STATISTICS: dict[str, Callable[[Floats], float]] = {
    "n|count": len,
    "avg|overall|all": np.mean,
    r"sd|std|st(d|andard)?\.? ?dev(iation)?": lambda x: x.std(ddof=1),
    "sem?": lambda x: x.std(ddof=1) / len(x) ** 0.5,
    "median": lambda x: float(np.median(x)),
    "min(imum)?": np.min,
    "max(imum)?": np.max,
}
_LAST_ROWS = 6
_FEWEST_ABOVE = 5
_MOST_COLUMNS = 50


def summary_row(
    length: int, text: Callable[[int], pl.Series], width: int, by_values: bool
) -> int | None:
    """The first such row among the last few."""

    @cache
    def numbers(at: int) -> Floats:
        cells = text(at).str.replace(",", ".", literal=True)
        return np.asarray(cells.cast(pl.Float64, strict=False).to_numpy())

    tested = range(min(width, _MOST_COLUMNS)) if by_values else ()
    rows = range(length)[-_LAST_ROWS:]
    return next((row for row in rows if _is_summary(row, text(0), map(numbers, tested))), None)


def _is_summary(row: int, labels: pl.Series, columns: Iterable[Floats]) -> bool:
    """By its label, or because each number in it is the sum or the mean of those above it."""
    label = labels[row] or ""
    # Among a few rows, as in a table of results, only the last can sum up the others.
    is_low = row >= _FEWEST_ABOVE or row == len(labels) - 1
    if is_low and SUMMARY_LABEL.fullmatch(label) and (labels == label).sum() == 1:
        return True
    for name, statistic in _STATISTICS.items():
        is_named = re.fullmatch(rf"(?i)({name})\.?:?", label)
        if is_named and row >= _FEWEST_ABOVE and (labels == label).sum() == 1:
            return _has_statistic(row, statistic, columns)
    shown = False
    for numbers in columns:
        if math.isnan(value := numbers[row]):
            continue
        above = numbers[:row][~np.isnan(numbers[:row])]
        total, count = above.sum(), len(above)
        is_sum = math.isclose(value, total, rel_tol=1e-3)
        if not (is_sum or (count and math.isclose(value, total / count, rel_tol=1e-3))):
            return False
        # A participant may have been given the means, but has an ID and is within their range.
        if (above != 0).sum() >= _FEWEST_ABOVE and above.min() < above.max():
            shown |= label in GAP_WORDS or (is_sum and above.min() >= 0)
    return shown


def _has_statistic(
    row: int, statistic: Callable[[Floats], float], columns: Iterable[Floats]
) -> bool:
    """Max may be a participant, and N a no: most of the numbers must bear the label out.

    Other such rows may lie just above it.
    """
    fits = []
    for numbers in columns:
        ends = range(max(_FEWEST_ABOVE, row - _LAST_ROWS), row + 1)
        above = (numbers[:end][~np.isnan(numbers[:end])] for end in ends)
        if not math.isnan(numbers[row]):
            found = (statistic(one) for one in above if len(one) > 1 and np.ptp(one))
            fits.append(any(math.isclose(numbers[row], one, rel_tol=1e-2) for one in found))
    return 2 * sum(fits) > len(fits)
