"""How a text file lays out its matrix: which line names the columns, and which field the rows."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pacebridge.core.errors import InputError
from pacebridge.io.betas.grid import PREVIEW
from pacebridge.io.betas.probes import is_probe, mostly_probes
from pacebridge.io.betas.sample_names import (
    COUNTER,
    ID_HEADING,
    are_row_numbers,
    could_be_names,
    has_numbers,
    naming_column,
)
from pacebridge.io.files import limits
from pacebridge.io.files.geo import TABLE_BEGIN, TABLE_END
from pacebridge.io.files.header import find_head
from pacebridge.io.files.text import read_lines
from pacebridge.io.reading import SEPARATORS

_FRACTION = re.compile(r"0[.,]\d+$")
_CORNER = re.compile(
    r"(?i)|id|id_ref|ilmnid|targetid|name|(probe|cpg|site|sample)s?[ ._]?(id|name)?"
)
_SUFFIXES = re.compile(
    r"(?i)(\.(methylation_array|sesame|level3betas|txt|[ct]sv|gz|bz2|xz|zst|zip))+$"
)
_TCGA_CORNER = "Composite Element REF"


class Layout(NamedTuple):
    delimiter: str
    lines_above: int
    """How many lines come before the first row."""
    header: list[str]
    naming: int
    """The field that names a row. The values follow it; or it is -1, and they come before."""
    first_rows: list[str]
    line_length: int
    series_matrix: bool

    def values(self, fields: list[str]) -> list[str]:
        return fields[:-1] if self.naming < 0 else fields[self.naming + 1 :]

    def names(self, lines: pa.Array) -> pa.Array:
        """Each line's name, unquoted and trimmed; empty if it has none, or nothing else."""
        mark = rf"\x{{{ord(self.delimiter):x}}}"
        field = rf' *(?:(?:"[^"]*")+ *|[^" {mark}][^{mark}]*)?'
        pattern = f"^{(field + mark) * self.naming}(?P<name>{field}){mark}"
        if self.naming < 0:
            pattern = rf"{mark}(?P<name>{field})[\r\n]*$"
        found = pc.struct_field(pc.extract_regex(lines, pattern), "name")
        names = pc.utf8_trim_whitespace(found.fill_null(""))
        if (quoted := pc.starts_with(names, '"')).true_count:
            inner = pc.replace_substring(pc.utf8_slice_codeunits(names, 1, -1), '""', '"')
            names = pc.if_else(quoted, pc.utf8_trim_whitespace(inner), names)
        return names


def split_fields(line: str, delimiter: str) -> list[str]:
    """The fields of one line, unquoted and trimmed."""
    line = line.strip() if delimiter == " " else line.rstrip("\r\n")
    if '"' not in line and delimiter != " ":
        return list(map(str.strip, line.split(delimiter)))
    try:
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        # An unclosed quote swallows the line. Left in its cell, it is reported with its place.
        fields = line.split(delimiter)
    return list(map(str.strip, fields))


def find_layout(path: Path, encoding: str | None) -> Layout:
    lines: list[str] = []
    head = find_head(_checked_lines(path, encoding, lines), str(path))
    series_matrix = any(line.lstrip('"').startswith(("!Series_", TABLE_BEGIN)) for line in lines)
    if head and head.titles and (_is_data(head.header.cells) or is_probe(head.titles[-1].cells[0])):
        # For a single column, write.table writes a header of one word, which looks like a title.
        head = head._replace(header=head.titles[-1], rows=[head.header, *head.rows])
    if not (head and head.rows):
        raise InputError(
            f"{path} describes samples but holds no betas. Use it as the sample sheet, and take "
            "the matrix from the series' supplementary files."
            if series_matrix
            else f"{path} holds no matrix. It needs a header, then a line for each probe or sample."
        )
    delimiter, numbers = head.separator, [row.line for row in (head.header, *head.rows)]
    table = [split_fields(lines[number - 1], delimiter) for number in numbers]
    for at, row in enumerate((head.header, *head.rows[:-1])):
        if any("\n" in cell for cell in row.cells):  # as a spreadsheet's heading may have
            table[at] = list(map(str.strip, row.cells))
    if max(map(len, table)) == 1:
        raise InputError(
            f"{path} has only one column. A matrix needs names and values, with commas, "
            "semicolons or tabs between them."
        )
    start, header = _name_fields(path, table, numbers)
    body = table[start:]
    naming = _find_naming(path, header, body)
    if naming < 0 and not header[0]:
        header[0] = "row numbers"
    for at, name in enumerate(header[naming + 1 :] if naming >= 0 else header[:-1], naming + 1):
        if not name and any(_column(body, at)):
            raise InputError(
                f"{path}, line {numbers[start - 1]}: column {at + 1:,} has values but no name. "
                "Name it in the header, or remove it."
            )
    longest = max(len(lines[number - 1]) for number in numbers[start:])
    first_rows = _column(body, naming)
    return Layout(delimiter, numbers[start] - 1, header, naming, first_rows, longest, series_matrix)


def _checked_lines(path: Path, encoding: str | None, seen: list[str]) -> Iterator[str]:
    """The first lines, which are also kept in `seen`. Three long ones show enough."""
    long_lines = 0
    for line in read_lines(path, encoding):
        if len(line) > (most := limits.MATRIX_COLUMNS):
            limits.check_limit(1 + max(map(line.count, SEPARATORS)), most, "columns", path)
        if line.lstrip('"').startswith(TABLE_END):
            return
        seen.append(line)
        yield line
        long_lines += len(line) > 50_000 and not line.startswith(("!", '"!'))
        if long_lines == 3:
            return


def _name_fields(path: Path, table: list[list[str]], numbers: list[int]) -> tuple[int, list[str]]:
    """Where the rows start, and a name for each of their fields."""
    # The header is the first line, unless the place of the probe IDs shows that to be a title.
    across = [at for at, row in enumerate(table[:-1]) if mostly_probes(row[1:PREVIEW] or row)]
    above = next((at for at, fields in enumerate(table) if _is_data(fields)), 1)
    if not any(map(_is_probe_row, table)):
        above = across[0] + 1 if across else min(above, 1)
    if not above and len(table[0]) == 2 and is_probe(table[0][0]):  # GDC's file of one sample
        return 0, ["", _SUFFIXES.sub("", path.name)]
    if not above:
        raise InputError(
            f"{path}, line {numbers[0]}: the values have no header above them. Add a line of names."
        )
    if table[0][0] == _TCGA_CORNER or table[above - 1][0] == _TCGA_CORNER:
        # TCGA's line of measures, below one of samples unless the file is of one sample.
        samples = table[above - 2] if above > 1 else [_SUFFIXES.sub("", path.name)] * len(table[0])
        if above > 1 or "beta_value" in map(str.lower, table[0]):
            return above, [" ".join(pair) for pair in zip(samples, table[above - 1], strict=False)]
    # Between the header and the first probe there may be rows of phenotypes.
    cornered = [at for at in range(above) if table[at][0] and _CORNER.fullmatch(table[at][0])]
    at, width = (cornered or [above - 1])[0], len(table[above])
    upper = table[at - 1] if at and not cornered and not across else []
    could_be_title = width <= 3 and any(upper[:1])
    if upper and len(upper) >= width - 1 and all(upper[1:]) and not could_be_title:
        raise InputError(
            f"{path}, line {numbers[at]}: this is a second header line. Keep only the one "
            "with the names."
        )
    header, width = table[at], len(table[at + 1])
    if len(header) != width - 1:
        return at + 1, header if any(header[width:]) else header[:width]
    if any(_column(table[at + 1 :], width - 1)):
        if _CORNER.fullmatch(header[0]) and any(map(_FRACTION.match, _column(table[at + 1 :], 1))):
            raise InputError(
                f"{path}, line {numbers[at]}: the header is one field shorter than the rows, and "
                f"{header[0]!r} seems to head the IDs. Add the name that is missing."
            )
        return at + 1, ["", *header]  # R's write.table gives the row names no heading.
    if _CORNER.fullmatch(header[0]):
        return at + 1, [*header, ""]  # Each row ends with a delimiter.
    raise InputError(
        f"{path}: the header is one field shorter than the rows, whose last field is empty, so "
        f"{header[0]!r} may name the IDs or a sample. Give the header a field for each column."
    )


def _is_data(fields: list[str]) -> bool:
    fractions = [_FRACTION.match(cell) is not None for cell in fields[:PREVIEW]]
    return _is_probe_row(fields) or 2 * sum(fractions) >= len(fractions)


def _is_probe_row(fields: list[str]) -> bool:
    """Whether a line is a probe's ID, perhaps after a row number, and then no other probe."""
    named = is_probe(fields[0]) or (fields[0].isdigit() and any(map(is_probe, fields[1:2])))
    return named and len(fields) > 1 and len(set(filter(is_probe, fields[:3]))) == 1


def _find_naming(path: Path, header: list[str], body: list[list[str]]) -> int:
    """Which field names a row: -1 for the last."""
    positions = [at for at, cell in enumerate(body[0][: len(header)]) if is_probe(cell)]
    naming = next((at for at in positions if mostly_probes(_column(body, at))), None)
    if naming is None:
        return _find_sample_names(path, header, body)
    if not any(_FRACTION.match(cell) for fields in body for cell in fields[:naming]):
        return naming
    if naming < len(header) - 1:
        raise InputError(
            f"{path} has its probe IDs in column {naming + 1:,}, among the values. "
            "Make them the first column."
        )
    return -1


def _find_sample_names(path: Path, header: list[str], body: list[list[str]]) -> int:
    """The first field, unless that is a row number or a phenotype, and another has the names."""
    first = _column(body, 0)
    start = int(bool(COUNTER.fullmatch(header[0])) and all(map(str.isdigit, first)))
    if not start and _CORNER.fullmatch(header[0]):
        return 0
    others = (at for at in range(start, len(header)) if header[at] and not is_probe(header[at]))
    previews = {at: _column(body, at) for at in islice(others, PREVIEW)}
    naming = naming_column(header, previews, start)
    is_sure = naming is not None and (naming == start or re.search(ID_HEADING, header[naming]))
    is_measure = is_probe(header[0]) or header[0].lower().startswith("age")
    if not (is_sure or is_measure or are_row_numbers(first)) and could_be_names(first):
        return 0
    probes = [at for at, name in enumerate(header[:PREVIEW]) if is_probe(name)]
    if naming is None:
        if probes and (is_measure or (has_numbers(first) and not could_be_names(first))):
            raise InputError(f"{path} has no sample names. Add them as its first column, 'id'.")
        return 0
    if probes and probes[0] < naming < len(header) - 1:
        raise InputError(
            f"{path} has the samples' names after its probes, in the column {header[naming]!r}. "
            "Make that the first column."
        )
    return -1 if probes and probes[0] < naming else naming


def _column(body: list[list[str]], position: int) -> list[str]:
    return [fields[position] for fields in body if position < len(fields)]
