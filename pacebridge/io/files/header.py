"""Finds the separator and the header of a table or a matrix, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from pacebridge.core.errors import InputError
from pacebridge.io.reading import GAP_WORDS, SEPARATORS

HEAD_ROWS, HEAD_LINES, _HEAD_CHARACTERS = 200, 100_000, 2**20
_NUMBER = re.compile(r"\s*[+-]?[0-9][0-9.,/:eE+-]*\s*")
_FILLED = re.compile(r'[^\s;,|"]')
_TITLE = re.compile(r"(?!# ).*\w")
_TABLE_FOLLOWS = re.compile(
    r'(?i)\s*"?(\[((bclconvert_)?data|.* profile)\]|sep=(.)|!series_matrix_table_begin)[\s;,|"]*$'
)
"""What Illumina's software, Excel and GEO write above a table."""


class Row(NamedTuple):
    line: int
    cells: list[str]


class Head(NamedTuple):
    separator: str
    header: Row
    names: list[str]
    """The header's cells, fitted to the width of the rows: R leaves out that of its row names."""
    rows: list[Row]
    """The first rows below the header that are not blank."""
    titles: list[Row]
    """The rows above it, apart from comments."""


def find_head(lines: Iterable[str], origin: str) -> Head | None:
    """None if the first lines are blank. Takes no more than it needs, each with its line feed."""
    kept: list[str] = []
    first, filled, size, separators = 1, 0, 0, SEPARATORS
    for number, line in enumerate(islice(lines, HEAD_LINES), 1):
        if marker := _TABLE_FOLLOWS.match(line):
            kept, first, filled, size, separators = [], number + 1, 0, 0, marker[4] or separators
            continue
        kept.append(line)
        if _FILLED.search(line) and not line.startswith(("!", '"!')):
            filled, size = filled + 1, size + len(line)
        if filled >= HEAD_ROWS or (filled > 3 and size > _HEAD_CHARACTERS):
            break
    splits = {}
    for mark in (mark for mark in separators if any(mark in line for line in kept)):
        with suppress(InputError):
            splits[mark] = list(split_rows(kept, mark, origin, first))
    merits = {mark: (_regularity(rows, mark), _numbers(rows)) for mark, rows in splits.items()}
    separator = max(separators, key=lambda mark: merits.get(mark, (0, 0)))
    rows = splits.get(separator) or list(split_rows(kept, separator, origin, first))
    if not rows:
        return None
    at = find_header([row.cells for row in rows])
    names = _fit_header(rows[at].cells, [row.cells for row in rows[at + 1 :]])
    titles = [row for row in rows[:at] if _TITLE.match("".join(row.cells))]
    return Head(separator, rows[at], names, rows[at + 1 :], titles)


def split_rows(lines: Iterable[str], separator: str, origin: str, first: int = 1) -> Iterator[Row]:
    """The rows that are not blank. `first` is the number of the first line."""
    reader, line = csv.reader(lines, delimiter=separator), first
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, cells)
            line = first + reader.line_num
    except csv.Error:
        cause = f"a cell has over {csv.field_size_limit():,} characters. Is a quote left open?"
        raise InputError(f"In {origin}, line {line}: {cause}") from None


def _regularity(rows: Sequence[Row], separator: str) -> float:
    """The share of the rows that have the same number of cells."""
    rows = [row for row in rows if not row.cells[0].startswith("# ")] or rows
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    if not widths:
        return 0
    width, count = widths.most_common(1)[0]
    share = (count + (width > 2 and len(rows[0].cells) == width - 1)) / len(rows)
    if separator != " ":
        return share
    # Labels and titles have spaces too.
    return 0.01 * (share == 1 or (width > 2 and any(map(_NUMBER.fullmatch, rows[-1].cells))))


def _numbers(rows: Sequence[Row]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for row in rows[-1:] for cell in row.cells[1:100])


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The position of the header below any titles. None of the rows is blank."""
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    for position, row in enumerate(rows):
        if not row[0].strip() and filled[position] == len(row) - 1:
            filled[position] += 1  # R and pandas leave the heading of the row names blank
    typical = sorted(filled)[3 * len(filled) // 4]
    header, *others = (position for position, count in enumerate(filled) if 2 * count > typical)
    for position in others:
        fuller = filled[position] > filled[header] or rows[header][0].startswith("#")
        if not (fuller and _heads_numbers(rows[position], rows[position + 1 :])):
            break
        header = position
    return header


def _heads_numbers(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the row has no number, and has a word where the rows below it have numbers."""
    columns = zip(row, *(other for other in below if len(other) >= len(row)), strict=False)
    return not any(map(_NUMBER.fullmatch, row)) and any(
        2 * len(list(filter(_NUMBER.fullmatch, cells))) > len(cells)
        for name, *cells in columns
        if name.strip() not in GAP_WORDS
    )


def _fit_header(header: list[str], rows: list[list[str]]) -> list[str]:
    """Allow for separators at the ends of lines, and for R's header that omits the row names."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width = widths.most_common(1)[0][0] if widths else len(header)
    if width < len(header):
        return header if any(map(str.strip, header[width:])) else header[:width]
    whole = [row for row in rows if len(row) == width]
    if not any(cell.strip() for row in whole for cell in row[len(header) :]):
        return header + [""] * (width - len(header))
    row_names = width == len(header) + 1 and len({row[0] for row in whole}) == len(rows)
    return ["", *header] if row_names else header
