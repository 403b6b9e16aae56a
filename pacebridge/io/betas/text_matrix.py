"""Delimited text. Lines are chosen by their first field, and only the chosen ones are parsed."""

import re
from collections.abc import Iterator
from contextlib import closing
from functools import cache, cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import InputError
from pacebridge.io.betas.decimals import parse_cells
from pacebridge.io.betas.grid import Grid, Tiles
from pacebridge.io.betas.matrix_layout import find_layout, split_fields
from pacebridge.io.betas.probes import Wanted, as_names
from pacebridge.io.betas.records import BetaReading
from pacebridge.io.files.geo import TABLE_END
from pacebridge.io.files.text import read_lines

_BLANK = re.compile(r'[\s;,|"]*$')
_BATCH_CHARACTERS = 6_000_000


class _Row(NamedTuple):
    number: int
    name: str
    line: str
    values: slice


class TextGrid(Grid):
    pads_columns = True

    def __init__(self, path: Path, reading: BetaReading) -> None:
        self.origin, self._path = str(path), path.resolve()
        self._encoding = reading.encoding
        self._layout = find_layout(path, reading.encoding)
        self.columns = as_names(self._layout.values(self._layout.header))

    @cached_property
    def rows(self) -> "pd.Index[str]":  # type: ignore[override]  # it is writeable
        return as_names([row.name for row in self._scan(None)])

    def first_rows(self) -> list[str]:
        return self._layout.first_rows

    def estimate_rows(self) -> int:
        return self._path.stat().st_size // self._layout.line_length

    def tiles(self, wanted: Wanted, columns: Ints, size: int, reading: BetaReading) -> Tiles:
        first_row = 0
        for batch in _batches(self._scan(wanted), max(1, size // len(self.columns))):
            names = pd.Index([row.name for row in batch], dtype="str")
            yield self._parse(batch, columns, reading), names, first_row, 0
            first_row += len(batch)

    def _scan(self, is_wanted: Wanted) -> Iterator[_Row]:
        """The wanted rows. The last row is checked even if unwanted, lest the file be cut short."""
        layout = self._layout
        delimiter, named_first = layout.delimiter, layout.naming == 0
        heading = layout.header[layout.naming]
        last, ended = None, False
        with closing(read_lines(self._path, self._encoding)) as lines:
            for number, line in islice(enumerate(lines, 1), layout.lines_above, None):
                # This loop meets every probe of the array, so an ordinary line takes few steps.
                start = line.find(delimiter) + 1
                name = line[: start - 1].strip()
                if name[:1] == '"' == name[-1:] and name.count('"') == 2:
                    name = name[1:-1].strip()
                if not (named_first and start and name and name[0] not in '"!' and name != heading):
                    ended |= line.lstrip('"').startswith(TABLE_END)
                    if not (found := self._find_name(number, line)):
                        continue
                    name, values = found
                else:
                    values = slice(start, None)
                last = number, name, line, values
                if not is_wanted or is_wanted(name):
                    yield _Row(*last)
        if last:
            self._fields(_Row(*last))
        if layout.series_matrix and not ended:
            raise InputError(f"{self.origin} ends before its {TABLE_END} line. Download it again.")

    def _find_name(self, number: int, line: str) -> tuple[str, slice] | None:
        """An unusual line's name and where its values are, or None if it is no row."""
        layout = self._layout
        if _BLANK.match(line) or line.lstrip('"').startswith(TABLE_END):
            return None
        if layout.naming < 0:
            end = line.rfind(layout.delimiter)
            field, values = line[end + 1 :] if end >= 0 else "", slice(end)
        elif leading := _leading_fields(layout.delimiter, layout.naming).match(line):
            field, values = leading[1], slice(leading.end(), None)
        else:
            field, values = "", slice(0)
        name = "".join(split_fields(field, layout.delimiter))
        closed = layout.naming >= 0 or field.count('"') % 2 == 0
        if closed and name not in ("", layout.header[layout.naming]):
            return name, values
        if split_fields(line, layout.delimiter) == layout.header:  # as joining files leaves it
            return None
        raise InputError(
            f"{self.origin}, line {number:,}: {line[:30].rstrip()!r} is not a name followed by "
            "values. If the file is cut short, copy it again. If this is another table's header, "
            "give that table as a file of its own. Otherwise, mend or remove the line."
        )

    def _fields(self, row: _Row) -> list[str]:
        """A row's values, split with regard to quotes, which is slow."""
        fields = self._layout.values(split_fields(row.line, self._layout.delimiter))
        width = len(self.columns)
        if len(fields) < width and not any(self.columns[len(fields) :]):
            return fields + [""] * (width - len(fields))
        if len(fields) < width or any(fields[width:]):
            way_out = (
                "If the file is cut short, copy it again; if the line is not data, remove it."
                if len(fields) < width
                else "Look for a stray delimiter, such as a decimal comma, or a missing name."
            )
            raise InputError(
                f"{self.origin}, line {row.number:,}: there are {len(fields):,} values, but the "
                f"header names {width:,}. {way_out}"
            )
        return fields[:width]

    def _parse(self, batch: list[_Row], columns: Ints, reading: BetaReading) -> Floats:
        """Parse all the fields as one column, as polars is slow on thousands of columns."""
        width = len(self.columns)
        texts = pl.Series([row.line[row.values] for row in batch], dtype=pl.String)
        fields = texts.str.strip_suffix("\n").str.split(self._layout.delimiter)
        if (fields.list.len() == width).all():
            cells = fields.explode()
        else:
            cells = pl.Series(chain.from_iterable(map(self._fields, batch)), dtype=pl.String)
        if len(columns) < width:
            cells = cells.gather(np.add.outer(width * np.arange(len(batch)), columns).ravel())

        def place(row: int, column: int) -> str:
            name = self.columns[columns[column]]
            return f"{self.origin}, line {batch[row].number:,}, column {name!r}"

        return parse_cells(cells, len(columns), place, reading)


@cache
def _leading_fields(delimiter: str, naming: int) -> re.Pattern[str]:
    """Matches a line up to its values, and captures the field that names it."""
    mark = re.escape(delimiter)
    field = rf' *+(?:"(?:[^"]|"")*" *?|(?!")[^{mark}]*)'
    return re.compile(f"(?:{field}{mark}){{{naming}}}({field}){mark}")


def _batches(rows: Iterator[_Row], most_rows: int) -> Iterator[list[_Row]]:
    batch: list[_Row] = []
    characters = 0
    for row in rows:
        batch.append(row)
        characters += len(row.line)
        if len(batch) == most_rows or characters > _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
