"""The header of a GEO series matrix, which describes its samples."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError
from pacebridge.io.files.text import read_lines

TABLE_BEGIN = "!series_matrix_table_begin"
TABLE_END = "!series_matrix_table_end"
_SAMPLE = "!Sample_"

Columns = dict[str, list[str | None]]


def read_geo_samples(path: Path, encoding: str | None = None) -> pd.DataFrame:
    """The sample sheet, all text, a row a sample, with `geo_accession` first.

    Each `!Sample_x` line is a column `x`, and each key of the `key: value` characteristics is a
    column too. What a sample has several times is joined with "; ", and repeated lines are also
    columns of their own: `description_1`, `description_2`.
    """
    rows = _sample_rows(path, read_lines(path, encoding))
    accessions = next((cells for name, cells in rows if name == "geo_accession"), None)
    if not accessions:
        raise InputError(
            f"{path} has no !Sample_geo_accession line, so it is not a whole series matrix. "
            "Download it again."
        )
    count = len(accessions)
    fields: Columns = defaultdict(lambda: [None] * count, geo_accession=[None] * count)
    characteristics: Columns = defaultdict(lambda: [None] * count)
    spellings: dict[str, str] = {}
    lines, seen = Counter(name for name, _ in rows), Counter[str]()
    for name, cells in rows:
        seen[name] += 1
        if len(cells) > count:
            raise InputError(
                f"{path}: the line {_SAMPLE}{name} has {counted(len(cells), 'entry/entries')} for "
                f"{counted(count, 'sample(s)')}. Download the file again."
            )
        for sample, cell in enumerate(cells):
            key, colon, value = cell.partition(": " if ": " in cell else ":")
            if name.startswith("characteristics") and colon and key.strip():
                key = spellings.setdefault(re.sub(r"[\s_]", "", key).casefold(), key.strip())
                _add(characteristics[key], sample, value.strip())
            elif cell:
                _add(fields[name], sample, cell)
                if lines[name] > 1:
                    fields[f"{name}_{seen[name]}"][sample] = cell
    renamed = {
        f"characteristics_{key}" if key in fields else key: values
        for key, values in characteristics.items()
    }
    return pd.DataFrame(fields | renamed, dtype="str")


def _sample_rows(path: Path, lines: Iterable[str]) -> list[tuple[str, list[str]]]:
    whole = [""]
    for line in lines:
        if line.lstrip('"').startswith(TABLE_BEGIN):
            rows = (_split(one.rstrip()) for one in whole if one.lstrip('"').startswith(_SAMPLE))
            return [(name.removeprefix(_SAMPLE), cells) for name, *cells in rows]
        if line.lstrip('"').startswith("!"):
            whole.append("")
        whole[-1] += line.replace("\n", " ")  # a submitter's line break may lie within a cell
    raise InputError(f"{path} ends before its {TABLE_BEGIN} line. Download it again.")


def _split(line: str) -> list[str]:
    # GEO does not escape the quotes within a cell, so a tab always ends one.
    cells = (cell.strip() for cell in line.split("\t"))
    return [cell[1:-1].strip() if cell[:1] == '"' == cell[-1:] else cell for cell in cells]


def _add(column: list[str | None], sample: int, value: str) -> None:
    if value:
        column[sample] = value if column[sample] in (None, value) else f"{column[sample]}; {value}"
