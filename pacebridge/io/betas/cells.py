"""Cells of text as numbers, correctly rounded."""

from collections.abc import Callable

import numpy as np
import polars as pl

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError

GAP_WORDS = ("", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")


def parse_cells(cells: pl.Series, place: Callable[[int], str], decimal: str | None) -> Floats:
    """Parse one long column. `place` describes the cell at a position, for a message."""
    numbers = _with_points(cells, decimal).cast(pl.Float64, strict=False)
    values: Floats = numbers.to_numpy(writable=True)
    if numbers.has_nulls():
        # Few cells are padded, quoted or gaps, so only they pay for the cleaning.
        odd = numbers.is_null().arg_true()
        texts = cells.gather(odd).fill_null("").str.strip_chars()
        texts = texts.str.replace(r'^"\s*(.*?)\s*"$', "${1}").str.replace("−", "-", literal=True)
        cleaned = _with_points(texts, decimal).cast(pl.Float64, strict=False)
        unreadable = cleaned.is_null() & ~texts.str.to_lowercase().is_in(GAP_WORDS)
        if unreadable.any():
            first = unreadable.arg_true()[0]
            raise InputError(_not_a_number(place(odd[first]), texts[first], decimal))
        values[odd.to_numpy()] = cleaned.to_numpy()
    return np.asarray(values, np.float64)


def _with_points(cells: pl.Series, decimal: str | None) -> pl.Series:
    # No beta, percentage or M-value reaches a thousand, so a comma can only be a decimal mark.
    if decimal != "point" and cells.str.contains(",", literal=True).any():
        return cells.str.replace(",", ".", literal=True)
    return cells


def _not_a_number(place: str, text: str, decimal: str | None) -> str:
    way_out = (
        "If the comma is a decimal mark, leave out --decimal."
        if decimal == "point" and "," in text
        else "Write a gap as NA, and remove any row or column that does not hold methylation."
    )
    return f"{place}: {text[:40]!r} is not a number. {way_out}"
