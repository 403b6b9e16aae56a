"""How large a table may be. Each limit is far above real use, and is checked before memory goes."""

from pacebridge.core.errors import InputError

MEGABYTE = 2**20
TEXT_BYTES = 1024 * MEGABYTE
WORKBOOK_BYTES = 512 * MEGABYTE
LINE_BYTES = 8 * MEGABYTE
COLUMNS = 50_000
CELLS = 200_000_000
WORKBOOK_CELLS = 20_000_000


def check_limit(size: int, limit: int, unit: str, origin: str) -> None:
    """Refuse a table that has more than `limit` of something."""
    if size > limit:
        raise InputError(
            f"Cannot read {origin}: it has more than {limit:,} {unit}, the limit for a table. "
            "Save only the rows and columns that the analysis needs."
        )


def check_size(rows: int, columns: int, origin: str) -> None:
    check_limit(columns, COLUMNS, "columns", origin)
    check_limit(rows * columns, CELLS, "cells", origin)
