"""How large an input may be. Each limit is far above real use, and checked before memory goes."""

from pacebridge.core.errors import InputError

MEGABYTE = 2**20
TEXT_BYTES = 1024 * MEGABYTE
WORKBOOK_BYTES = 512 * MEGABYTE
LINE_BYTES = 8 * MEGABYTE
COLUMNS = 50_000
CELLS = 200_000_000
WORKBOOK_CELLS = 20_000_000
XLS_CELLS = 5_000_000
MATRIX_LINE = 100_000_000
"""In characters: four times a sample's line of 930,000 betas at full precision."""
MATRIX_COLUMNS = 5_000_000
PARQUET_TEXT = 500_000_000
"""In one description of a file's columns: pandas writes about 250 bytes for each."""
MATRIX_VALUES = 1_000_000_000
"""The most that are held at once: 8 GB."""


def check_limit(size: int, limit: int, unit: str, origin: object) -> None:
    """Refuse an input that has more than `limit` of something."""
    if size > limit:
        raise InputError(
            f"Cannot read {origin}: it has over {limit:,} {unit}, the limit. Give only the rows "
            "and columns that the analysis needs."
        )


def check_size(rows: int, columns: int, origin: str) -> None:
    check_limit(columns, COLUMNS, "columns", f"{origin} as a table or sample sheet")
    check_limit(rows * columns, CELLS, "cells", origin)
