"""Cells of text as numbers, correctly rounded."""

from collections.abc import Callable

import numpy as np
import polars as pl

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.errors import InputError, opt
from pacebridge.io.betas.records import BetaReading
from pacebridge.io.reading import NUMBER_GAPS

BETA_GAPS = (*NUMBER_GAPS, "none")
"""In a table, None can be a dose. Here it can only be Python's word for a gap."""


def parse_cells(
    column: pl.Series | list[str],
    width: int,
    place: Callable[[int, int], str],
    reading: BetaReading,
) -> Floats:
    """Parse row after row as one long column. `place` describes a row and column, for a message."""
    cells = pl.Series(column, dtype=pl.String)
    commas = cells.head(1000).str.contains(",", literal=True).any()
    numbers = (_with_points(cells, reading) if commas else cells).cast(pl.Float64, strict=False)
    values = np.asarray(numbers.to_numpy(writable=True), np.float64)
    if numbers.has_nulls():
        # Few cells are padded, quoted or gaps, so only they pay for the cleaning.
        odd = numbers.is_null().arg_true()
        texts = cells.gather(odd).fill_null("").str.strip_chars()
        quoted = texts.str.starts_with('"') & texts.str.ends_with('"') & (texts != '"')
        texts = texts.str.strip_chars('"').str.strip_chars().zip_with(quoted, texts)
        signed = texts.str.replace("−", "-", literal=True)
        cleaned = _with_points(signed, reading).cast(pl.Float64, strict=False)
        gaps = [*BETA_GAPS, *map(str.lower, reading.missing_value)]
        unreadable = cleaned.is_null() & ~texts.str.to_lowercase().is_in(gaps)
        if unreadable.any():
            first = unreadable.arg_true()[0]
            way_out = (
                f"If the comma is a decimal mark, leave out {opt('decimal')}."
                if reading.decimal == "point" and "," in texts[first]
                else f"If it marks a missing value, name it with {opt('missing_value')}. Remove "
                "any row or column that does not hold methylation. A long table, with a row "
                "for each probe and sample, must be reshaped to a column for each sample."
            )
            where = place(*divmod(odd[first], width))
            raise InputError(f"{where}: {texts[first][:40]!r} is not a number. {way_out}")
        values[odd.to_numpy()] = cleaned.to_numpy()
    return values.reshape(-1, width)


def parse_plain(
    text: bytes, starts: Ints, delimiter: str, places: Ints, reading: BetaReading
) -> tuple[Floats, Bools]:
    """The lines' values, and which lines were plain enough to be read; see `plain_lines`."""
    from pacebridge.core.machine_code import run_compiled

    missing = np.array([*(int.from_bytes(b"\1" + word.encode()) for word in BETA_GAPS), 0])
    values, is_read = np.empty((len(starts), places.max() + 1)), np.zeros(len(starts), np.uint8)
    arrays = np.frombuffer(text, np.uint8), starts, missing, places, values, is_read
    sizes = len(text), len(starts), len(places), values.shape[1]
    marks = ord(delimiter), reading.decimal != "point"
    run_compiled(f"{__package__}.plain_lines", "read_plain", *arrays, *sizes, *marks)
    return values, is_read.view(bool)


def _with_points(cells: pl.Series, reading: BetaReading) -> pl.Series:
    # No beta, percentage or M-value reaches a thousand, so a comma can only be a decimal mark.
    return cells if reading.decimal == "point" else cells.str.replace(",", ".", literal=True)
