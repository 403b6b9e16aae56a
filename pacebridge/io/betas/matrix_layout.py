"""How a text file lays out its matrix, recognised from its first lines."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pacebridge.core.errors import InputError
from pacebridge.io.betas.decimals import BETA_GAPS
from pacebridge.io.betas.grid import PREVIEW
from pacebridge.io.betas.probes import is_probe, mostly_probes
from pacebridge.io.files.geo import TABLE_BEGIN, TABLE_END
from pacebridge.io.files.streams import read_lines, wrong_encoding
from pacebridge.io.reading import SEPARATORS

MOST_COLUMNS = 5_000_000
_LONG_LINE = 50_000
_BLANK = re.compile(r'[\s;,|"]*$')
_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_SECTION = re.compile(r'"?\[[^\]]+\][\s;,|"]*$')
_FRACTION = re.compile(r"0[.,]\d+$")
_CORNER = re.compile(
    r"(?i)|id|id_ref|ilmnid|targetid|name|(probe|cpg|site|sample)s?[ ._]?(id|name)?"
)
_COUNTER = re.compile(r"(?i)|index|x|unnamed: 0|\.\.\.1")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header_line: int
    """Its number, from 1."""
    header: str
    naming: int
    """The field that names a row. The values follow it; or it is -1, and they come before."""
    heading: str
    """What the header calls that field."""
    columns: list[str]
    """The names of the values."""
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
    if '"' not in line and delimiter != " ":
        return [field.strip() for field in line.split(delimiter)]
    try:
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        # An unclosed quote swallows the line. Left in its cell, it is reported with its place.
        fields = line.split(delimiter)
    return [field.strip() for field in fields]


def value_fields(fields: list[str], naming: int) -> list[str]:
    return fields[:-1] if naming < 0 else fields[naming + 1 :]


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
    columns = value_fields(header, naming)
    for position, name in enumerate(columns, naming + 1):
        if not name and any(_column(body, position)):
            raise InputError(
                f"{path}, line {head[at].number}: column {position + 1:,} has values but no "
                "name. Name it in the header, or remove it."
            )
    return Layout(
        delimiter=delimiter,
        header_line=head[at].number,
        header=head[at].text,
        naming=naming,
        heading=header[naming],
        columns=columns,
        first_rows=_column(body, naming),
        line_length=max(len(line.text) for line in head[at + 1 :]),
        series_matrix=series_matrix,
    )


def _read_head(path: Path, encoding: str | None) -> tuple[list[_Line], bool]:
    """The first lines that may belong to the table, and whether the file is a series matrix."""
    head: list[_Line] = []
    series_matrix, long_lines = False, 0
    for number, text in enumerate(read_lines(path, encoding), 1):
        if "\0" in text:
            raise InputError(wrong_encoding(path, encoding))
        label = text[:100].lstrip('"')
        if label.startswith(TABLE_END):
            break
        if label.startswith(("!Series_", "!Sample_", TABLE_BEGIN)):
            head, series_matrix = [], True
        elif _SECTION.match(text) and not any(_holds_betas(line.text) for line in head):
            head = []
        elif not is_blank(text):
            head.append(_Line(number, text))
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
    """The candidate that sets most values apart; names and decimals may hold the others."""

    def merit(delimiter: str) -> tuple[int, int]:
        rows = [split_fields(line.text[:1000], delimiter)[1:] for line in lines[-20:]]
        return sum(_is_value(cell) for row in rows for cell in row), sum(map(bool, rows))

    delimiter = max(SEPARATORS, key=merit)
    if not any(merit(delimiter)):
        raise InputError(
            f"{path} has only one column. A matrix needs names and values, with commas, "
            "semicolons or tabs between them."
        )
    return delimiter


def _holds_betas(text: str) -> bool:
    return re.search(r'[\t;,| ]"?0[.,]\d', text) is not None


def _is_value(cell: str) -> bool:
    return cell.lower() in BETA_GAPS or _NUMBER.fullmatch(cell) is not None


def _mostly_values(cells: list[str]) -> bool:
    shown = cells[:PREVIEW]
    return 2 * sum(map(_is_value, shown)) >= len(shown)


def _find_header(path: Path, head: list[_Line], table: list[list[str]]) -> int:
    """The position of the header, below any titles."""
    widths = [len(fields) for fields in table[1:]]
    width = max(reversed(widths), key=widths.count)
    at = next((at for at in range(len(table) - 1) if _is_header(table, at, width)), 0)
    header, place = table[at], f"{path}, line {head[at].number}"
    fractions = sum(_FRACTION.match(cell) is not None for cell in header[:PREVIEW])
    first_cell_is_probe = is_probe(header[0].lstrip('"')) and _is_probe_row(table[at + 1])
    if first_cell_is_probe or _is_probe_row(header) or 2 * fractions >= len(header[:PREVIEW]):
        raise InputError(f"{place}: the values have no header above them. Add a line of names.")
    above = table[at - 1]
    could_be_title = width <= 3 and above[0]
    if at and not could_be_title and len(above) in (width - 1, width) and all(above[1:]):
        raise InputError(
            f"{place}: this is a second header line. Keep only the one with the names."
        )
    return at


def _is_header(table: list[list[str]], at: int, width: int) -> bool:
    fields, below = table[at], table[at + 1]
    if mostly_probes(fields[1:PREVIEW]) or _is_probe_row(below) or _is_probe_row(fields):
        return True
    padded_title = len(fields) > 1 and not any(fields[1:])
    if padded_title or len(fields) < width - 1 or _CORNER.fullmatch(below[0]):
        return False
    if fields[0] and _CORNER.fullmatch(fields[0]) and len(fields) == width:
        return True
    # Sample names can be numbers, so a line that looks like values may yet be the header.
    above_probes = at + 2 < len(table) and _is_probe_row(table[at + 2])
    return len(below) > 1 and _mostly_values(below[1:]) and not above_probes


def _is_probe_row(fields: list[str]) -> bool:
    """Whether a line is a probe's ID, perhaps after a row number, and then no other probe."""
    named = is_probe(fields[0]) or (fields[0].isdigit() and any(map(is_probe, fields[1:2])))
    return named and len(fields) > 1 and len(set(filter(is_probe, fields[:3]))) == 1


def _name_all_fields(path: Path, header: list[str], body: list[list[str]]) -> list[str]:
    """Mend the two ways in which a header is not as wide as the rows."""
    width = len(body[0])
    if len(header) > width and not any(header[width:]):
        return header[:width]
    if len(header) != width - 1:
        return header
    if any(_column(body, width - 1)):
        return ["", *header]  # R's write.table gives the row names no heading.
    if _CORNER.fullmatch(header[0]):
        return [*header, ""]  # Each row ends with a delimiter.
    raise InputError(
        f"{path}: the header is one field shorter than the rows, whose last field is empty, so "
        f"{header[0]!r} may name the IDs or a sample. Give the header a field for each column."
    )


def _find_naming(path: Path, header: list[str], body: list[list[str]]) -> int:
    """Which field names a row: -1 for the last."""
    if is_probe(header[0]) and 2 * sum(map(is_probe, header[:PREVIEW])) >= len(header[:PREVIEW]):
        if _mostly_values(_column(body, len(header) - 1)) and not _CORNER.fullmatch(header[-1]):
            raise InputError(f"{path} has no sample names. Add them as its first column.")
        return -1
    positions = [at for at, cell in enumerate(body[0][: len(header)]) if is_probe(cell)]
    naming = next((at for at in positions if mostly_probes(_column(body, at))), None)
    if naming is None:
        return _first_name(header, body)
    if not any(_FRACTION.match(cell) for fields in body for cell in fields[:naming]):
        return naming
    if naming < len(header) - 1:
        raise InputError(
            f"{path} has its probe IDs in column {naming + 1:,}, among the values. "
            "Make them the first column."
        )
    return -1


def _first_name(header: list[str], body: list[list[str]]) -> int:
    """The first field, unless that only numbers the rows and text follows it."""
    numbered = _COUNTER.fullmatch(header[0]) and all(map(str.isdigit, _column(body, 0)))
    text_follows = len(header) > 1 and not (is_probe(header[1]) or _mostly_values(_column(body, 1)))
    return 1 if numbered and text_follows else 0


def _column(body: list[list[str]], position: int) -> list[str]:
    return [fields[position] for fields in body if position < len(fields)]
