"""The header of a GEO series matrix, which describes its samples."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from pacebridge.core.errors import InputError
from pacebridge.io.files.streams import first_bytes, read_lines

TABLE_BEGIN = "!series_matrix_table_begin"
TABLE_END = "!series_matrix_table_end"
_SAMPLE = "!Sample_"
_START = re.compile(rb'(\xef\xbb\xbf)?\s*"?!(series|sample)_', re.IGNORECASE)

Columns = dict[str, list[str | None]]


def is_series_matrix(path: Path) -> bool:
    """Whether a file, plain or compressed, starts as a series matrix does."""
    return _START.match(first_bytes(path).replace(b"\0", b"").lstrip(b"\xff\xfe")) is not None


def read_geo_samples(path: Path, encoding: str | None = None) -> pd.DataFrame:
    """The sample sheet, all text, a row a sample, with `geo_accession` first.

    Each `!Sample_x` line is a column `x`, and each key of the `key: value` characteristics is a
    column too. What a sample has several times is joined with "; ".
    """
    rows = _sample_rows(path, read_lines(path, encoding))
    accessions = next((cells for name, cells in rows if name == "geo_accession"), None)
    if not accessions:
        raise InputError(
            f"{path} has no !Sample_geo_accession line, so it is not a whole series matrix. "
            "Download it again."
        )
    count = len(accessions)
    fields: Columns = {"geo_accession": [None] * count}
    characteristics: Columns = {}
    for name, cells in rows:
        if len(cells) > count:
            raise InputError(
                f"{path}: the line {_SAMPLE}{name} has {len(cells):,} entries for {count:,} "
                "samples. Download the file again."
            )
        for sample, cell in enumerate(cells):
            key, colon, value = cell.partition(": " if ": " in cell else ":")
            if name.startswith("characteristics") and colon and key.strip():
                _add(characteristics, key.strip(), sample, value.strip(), count)
            elif cell:
                _add(fields, name, sample, cell, count)
    renamed = {
        f"characteristics_{key}" if key in fields else key: values
        for key, values in characteristics.items()
    }
    return pd.DataFrame(fields | renamed, dtype="str")


def _sample_rows(path: Path, lines: Iterable[str]) -> list[tuple[str, list[str]]]:
    rows: list[tuple[str, list[str]]] = []
    for line in lines:
        label = line.lstrip('"')
        if label.startswith(TABLE_BEGIN):
            return rows
        if label.startswith(_SAMPLE):
            name, *cells = _split(line.rstrip())
            rows.append((name.removeprefix(_SAMPLE), cells))
    raise InputError(f"{path} ends before its {TABLE_BEGIN} line. Download it again.")


def _split(line: str) -> list[str]:
    # GEO does not escape the quotes within a cell, so a tab always ends one.
    cells = (cell.strip() for cell in line.split("\t"))
    return [cell[1:-1].strip() if cell[:1] == '"' == cell[-1:] else cell for cell in cells]


def _add(columns: Columns, name: str, sample: int, value: str, count: int) -> None:
    if name not in columns:
        columns[name] = [None] * count
    earlier = columns[name][sample]
    if value:
        columns[name][sample] = value if earlier in (None, value) else f"{earlier}; {value}"
