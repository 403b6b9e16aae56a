"""How a text file lays out its matrix, recognised from its first lines."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pacebridge.core.errors import InputError
from pacebridge.io.betas.cells import GAP_WORDS
from pacebridge.io.betas.grid import PREVIEW, naming_column
from pacebridge.io.betas.probes import is_probe, mostly_probes
from pacebridge.io.geo import TABLE_BEGIN, TABLE_END
from pacebridge.io.streams import read_lines, wrong_encoding

MOST_COLUMNS = 5_000_000
_LONG_LINE = 50_000
_DELIMITERS = "\t;,| "
_BLANK = re.compile(r'[\s;,|"]*$')
_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_SECTION = re.compile(r'"?\[[^\]]+\][\s;,|"]*$')
_CORNERS = re.compile(r"|id|id_ref|ilmnid|targetid|name|(probe|cpg|site|sample)s?[ ._]?(id|name)?")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header_line: int
    """Its number, from 1."""
    naming: int
    """The field that names a row. Any before it number the rows, and the values follow it."""
    columns: list[str]
    """The names of the fields that follow it."""
    first_rows: list[str]
    line_length: int
    series_matrix: bool


class _Line(NamedTuple):
    number: int
    text: str


def is_blank(line: str) -> bool:
    return _BLANK.match(line) is not None


def split_fields(line: str, delimiter: str) -> list[str]:
    """The fields of one line, unquoted and trimmed."""
    line = line.strip() if delimiter == " " else line.rstrip("\n")
    if '"' not in line:
        return [field.strip() for field in (line.split(delimiter if delimiter != " " else None))]
    try:
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        # An unclosed quote swallows the line. Left in its cell, it is reported with its place.
        fields = line.split(delimiter)
    return [field.strip() for field in fields]


def find_layout(path: Path, encoding: str | None) -> Layout:
    head, series_matrix = _read_head(path, encoding)
    if len(head) < 2:
        raise InputError(_no_table(path, series_matrix))
    delimiter = _find_delimiter(path, head[1:])
    table = [split_fields(line.text, delimiter) for line in head]
    at = _find_header(path, head, table)
    header, body = _name_all_fields(path, table[at], table[at + 1 :]), table[at + 1 :]
    if len(header) > MOST_COLUMNS:
        raise InputError(
            f"{path} has {len(header):,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Split it into several files."
        )
    naming = _find_naming(path, header, body)
    columns = header[naming + 1 :]
    for position, name in enumerate(columns, naming + 1):
        if not name and any(_column(body, position)):
            raise InputError(
                f"{path}, line {head[at].number}: column {position + 1:,} has values but no "
                "name. Name it in the header, or remove it."
            )
    line_length = max(len(line.text) for line in head[at + 1 :])
    first_rows = _column(body, naming)
    return Layout(
        delimiter, head[at].number, naming, columns, first_rows, line_length, series_matrix
    )


def _read_head(path: Path, encoding: str | None) -> tuple[list[_Line], bool]:
    """The first lines that may belong to the table, and whether the file is a series matrix."""
    head: list[_Line] = []
    series_matrix, long_lines = False, 0
    for number, text in enumerate(read_lines(path, encoding), 1):
        if "\0" in text:
            raise InputError(wrong_encoding(path, encoding))
        label = text[:100].lstrip('\ufeff"')
        if label.startswith(TABLE_END):
            break
        if label.startswith(("!Series_", "!Sample_", TABLE_BEGIN)):
            head, series_matrix = [], True
        elif _SECTION.match(text):
            head = []
        elif not is_blank(text):
            head.append(_Line(number, text.removeprefix("\ufeff")))
            long_lines += len(text) > _LONG_LINE
        if len(head) == PREVIEW or long_lines == 3:
            break
    return head, series_matrix


def _no_table(path: Path, series_matrix: bool) -> str:
    if series_matrix:
        return (
            f"{path} describes samples but holds no betas. Use it as the sample sheet, and take "
            "the matrix from the series' supplementary files."
        )
    return f"{path} holds no matrix. It needs a header line, then a line for each probe or sample."


def _find_delimiter(path: Path, lines: list[_Line]) -> str:
    """The first candidate that most lines have between their fields."""
    bare = [re.sub(r'"[^"]*"', "x", line.text[:_LONG_LINE]).strip(" \n") for line in lines]
    numeric = [text for text in bare if _holds_numbers(text)] or bare
    for delimiter in _DELIMITERS:
        if 2 * sum(delimiter in text for text in numeric) > len(numeric):
            return delimiter
    raise InputError(
        f"{path} has only one column. A matrix needs names and values, with commas, semicolons "
        "or tabs between them."
    )


def _holds_numbers(text: str) -> bool:
    return re.search(r"[\t;,| ]-?\d*[.,]\d", text) is not None


def _is_value(cell: str) -> bool:
    return cell.lower() in GAP_WORDS or _NUMBER.fullmatch(cell) is not None


def _find_header(path: Path, head: list[_Line], table: list[list[str]]) -> int:
    """The position of the header, below any titles."""
    for at, fields in enumerate(table):
        if head[at].text.startswith("#") and not mostly_probes(fields[1:PREVIEW]):
            continue
        if mostly_probes(fields[1:PREVIEW]) and at + 1 < len(table):
            if not any(map(is_probe, table[at + 1][:2])) and _mostly_values(table[at + 1][1:]):
                return at
        elif any(map(is_probe, fields[:2])) and _mostly_values(fields[2:]):
            if at == 0 and not _mostly_values(fields[1:]):
                continue
            if at == 0:
                raise InputError(
                    f"{path}, line {head[0].number}: the values start with no header above "
                    "them. Add a line that names the samples."
                )
            return min(at - 1, _first_full_line(table[: at + 1]))
    return _first_full_line(table)


def _mostly_values(cells: list[str]) -> bool:
    shown = cells[:PREVIEW]
    return 2 * sum(map(_is_value, shown)) >= len(shown)


def _first_full_line(table: list[list[str]]) -> int:
    """The line above the run of rows of values that ends the table, or else the first line.

    Sample names may be numbers, so a run that follows a title starts with the header.
    """
    widths = [len(fields) for fields in table[1:]]
    width = max(reversed(widths), key=widths.count)
    wide = [at for at, fields in enumerate(table[:-1]) if len(fields) >= width - 1]
    for at in wide:
        fields, below = table[at], table[at + 1]
        filled = sum(map(bool, fields))
        if 2 * filled >= width - 1 and (filled > 1 or width <= 2) and _is_row(below, width):
            return at
    return wide[0] if wide else 0


def _is_row(fields: list[str], width: int) -> bool:
    return len(fields) >= width - 1 and len(fields) > 1 and _mostly_values(fields[1:])


def _name_all_fields(path: Path, header: list[str], body: list[list[str]]) -> list[str]:
    """Mend the two ways in which a header is not as wide as the rows."""
    width = len(body[0])
    if len(header) > width and not any(header[width:]):
        return header[:width]
    if len(header) != width - 1:
        return header
    if any(_column(body, width - 1)):
        return ["", *header]  # R's write.table gives the row names no heading.
    if _CORNERS.fullmatch(header[0].lower()):
        return [*header, ""]  # Each row ends with a delimiter.
    raise InputError(
        f"{path}: the header is one field shorter than the rows, whose last field is empty, so "
        f"{header[0]!r} may name the IDs or a sample. Give the header a field for each column."
    )


def _find_naming(path: Path, header: list[str], body: list[list[str]]) -> int:
    if is_probe(header[0]) and mostly_probes(header[:PREVIEW]):
        raise InputError(f"{path} has no sample names. Add them as its first column.")
    return naming_column(dict(_leading_text(header, body))) or 0


def _leading_text(header: list[str], body: list[list[str]]) -> Iterator[tuple[int, list[str]]]:
    for position, name in enumerate(header[:2]):
        cells = _column(body, position)
        if not is_probe(name) and not _mostly_values(cells):
            yield position, cells


def _column(body: list[list[str]], position: int) -> list[str]:
    return [fields[position] for fields in body if position < len(fields)]
