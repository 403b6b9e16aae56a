"""Which column names the rows of a matrix, in a text file as in a frame."""

import re
from collections.abc import Mapping, Sequence

from pacebridge.io.reading import GAP_WORDS

ID_HEADING = "(?i)id$|^id|sample|name|barcode|subject|participant|patient"
COUNTER = re.compile(r"(?i)|index|x|unnamed: 0|\.\.\.1")
"""The headings that R and pandas give to row numbers."""
NUMBER = re.compile(r"(?i)[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")


def naming_column(
    headings: Sequence[str], previews: Mapping[int, list[str]], first: int = 0
) -> int | None:
    """Of the columns whose first cells are given. `first` is the first that is no row number."""
    ranked = []
    for at, cells in previews.items():
        is_id, is_text = bool(re.search(ID_HEADING, headings[at])), not has_numbers(cells)
        merits = [
            at == first and (is_id or (is_text and could_be_names(cells))),
            is_id and could_be_names(cells),
            is_text and could_be_names(cells),
            is_id and is_text,
        ]
        ranked += [(merits.index(True), at)] if any(merits) else []
    return min(ranked)[1] if ranked else None


def could_be_names(cells: list[str]) -> bool:
    """All different, and no measurements."""
    fractions = (NUMBER.fullmatch(cell) and re.search(r"[.,]\d*[1-9]", cell) for cell in cells)
    return len(set(cells)) == len(cells) and not (has_numbers(cells) and any(fractions))


def has_numbers(cells: list[str]) -> bool:
    """Whether at least half are numbers or missing."""
    return 2 * sum(cell in GAP_WORDS or bool(NUMBER.fullmatch(cell)) for cell in cells) >= len(
        cells
    )


def are_row_numbers(cells: Sequence[str]) -> bool:
    return any(all(cell == str(n) for n, cell in enumerate(cells, start)) for start in (0, 1))


def numbered(count: int) -> list[str]:
    """For samples with no names. Bare numbers could join a sheet by accident, and off by one."""
    return [f"sample_{number}" for number in range(1, count + 1)]
