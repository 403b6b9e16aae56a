"""Delimited text. Lines are chosen by their names, and only the chosen ones are parsed."""

import re
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.counts import agreed, counted
from pacebridge.core.errors import InputError
from pacebridge.core.parallel import map_ahead, one_ahead
from pacebridge.io.betas.decimals import parse_cells, parse_plain
from pacebridge.io.betas.grid import TILE_VALUES, Grid, Tiles
from pacebridge.io.betas.matrix_layout import find_layout, split_fields
from pacebridge.io.betas.probes import Wanted, as_names, mostly_probes, positions
from pacebridge.io.betas.records import BetaReading
from pacebridge.io.files.geo import TABLE_END
from pacebridge.io.files.text import read_blocks

WORTH_COMPILING = 10_000_000
"""The bytes of wanted lines that repay loading the compiled parser."""
_BYTES_A_VALUE = 4
_BLANK = re.compile(r'[\s;,|"]*$')


class TextGrid(Grid):
    """Its lines travel in Arrow batches, with the columns number, name and line."""

    pads_columns = True
    parsed: ClassVar[float] = 0
    """The bytes that this process has parsed in all files, or can expect to."""

    def __init__(self, path: Path, reading: BetaReading) -> None:
        self.origin, self._path = str(path), path.resolve()
        self._encoding = reading.encoding
        self._layout = find_layout(path, reading.encoding)
        self.columns = as_names(self._layout.values(self._layout.header))

    @cached_property
    def rows(self) -> "pd.Index[str]":  # type: ignore[override]  # it is writeable
        names = [_names(batch) for batch in self._scan(_BYTES_A_VALUE * TILE_VALUES)]
        return self.columns[:0].append(names)

    def first_rows(self) -> list[str]:
        return self._layout.first_rows

    def estimate_rows(self) -> int:
        return self._path.stat().st_size // self._layout.line_length

    def tiles(self, wanted: Wanted, columns: Ints, size: int, reading: BetaReading) -> Tiles:
        def parse(task: tuple[pa.RecordBatch, bool]) -> tuple[Floats, "pd.Index[str]"]:
            return self._parse(*task, columns, reading), _names(task[0])

        first_row = 0
        for values, names in map_ahead(parse, self._gather(wanted, _BYTES_A_VALUE * size)):
            yield values, names, first_row, 0
            first_row += len(names)

    def _gather(self, wanted: Wanted, size: int) -> Iterator[tuple[pa.RecordBatch, bool]]:
        """The wanted lines, about `size` bytes at a time, and whether to compile the parser."""
        held: list[pa.RecordBatch] = []
        seen = kept = given = 0
        stored, before = self._path.stat().st_size, TextGrid.parsed

        def task() -> tuple[pa.RecordBatch, bool]:
            TextGrid.parsed = max(TextGrid.parsed, before + kept * max(1, stored / seen))
            joined = pa.Table.from_batches(held).combine_chunks().to_batches()[0]
            return joined, TextGrid.parsed > WORTH_COMPILING

        for batch in one_ahead(self._scan(size)):
            chosen = positions(_names(batch), wanted)
            seen += batch.nbytes
            if len(chosen):
                held.append(batch if len(chosen) == len(batch) else batch.take(chosen))
                kept += held[-1].nbytes
            if kept - given > size // 2:
                yield task()
                held, given = [], kept
        if held:
            yield task()

    def _scan(self, size: int) -> Iterator[pa.RecordBatch]:
        """All rows. The last is checked even if unwanted, lest the file be cut short."""
        layout, first, last, ended = self._layout, 1, None, False
        # R's header has no corner, so in one that was appended a sample's name comes first.
        headings = self.columns.tolist() if mostly_probes(layout.first_rows) else []
        no_names = pa.array(["", layout.header[layout.naming], *headings])
        with closing(read_blocks(self._path, self._encoding, size)) as blocks:
            for block, bounds in blocks:
                buffers = [None, pa.py_buffer(bounds), pa.py_buffer(block)]
                lines = pa.Array.from_buffers(pa.large_string(), len(bounds) - 1, buffers)
                numbers = np.arange(first, first := first + len(lines))
                above = max(0, layout.lines_above + 1 - numbers[0])
                numbers, lines = numbers[above:], lines[above:]
                names = layout.names(lines)
                batch = pa.record_batch([numbers, names, lines], ["number", "name", "line"])
                is_odd = pc.is_in(names, no_names)
                is_odd = pc.or_(is_odd, pc.starts_with(names, TABLE_END))
                if is_odd.true_count:
                    for number, line in _numbered(batch.filter(is_odd)):
                        ended |= self._is_end(number, line)
                    batch = batch.filter(pc.invert(is_odd))
                if len(batch):
                    yield (last := batch)
        if last:
            self._fields(*next(_numbered(last[-1:])))
        if layout.series_matrix and not ended:
            raise InputError(f"{self.origin} ends before its {TABLE_END} line. Download it again.")

    def _is_end(self, number: int, line: str) -> bool:
        """Whether a line that is no row closes a series matrix. Only a few others may pass."""
        if line.lstrip('"').startswith(TABLE_END):
            return True
        # Joining files leaves their headers.
        header, fields = self._layout.header, split_fields(line, self._layout.delimiter)
        if _BLANK.match(line) or header in (fields, ["", *fields]):
            return False
        self._refuse_open_quote(number, line)
        raise InputError(
            f"{self.origin}, line {number:,}: {line[:30].rstrip()!r} is not a name followed by "
            "values. If the file is cut short, copy it again. If this is another table's header, "
            "give that table as a file of its own. Otherwise, mend or remove the line."
        )

    def _fields(self, number: int, line: str) -> list[str]:
        """A row's values, split with regard to quotes, which is slow."""
        fields = self._layout.values(split_fields(line, self._layout.delimiter))
        width = len(self.columns)
        if len(fields) < width and not any(self.columns[len(fields) :]):
            return fields + [""] * (width - len(fields))
        if len(fields) < width or any(fields[width:]):
            self._refuse_open_quote(number, line)
            way_out = (
                "If the file is cut short, copy it again; if the line is not data, remove it."
                if len(fields) < width
                else "Look for a stray delimiter, such as a decimal comma, or a missing name."
            )
            raise InputError(
                f"{self.origin}, line {number:,}: there {agreed(len(fields), 'is/are')} "
                f"{counted(len(fields), 'value(s)')}, but the header names {width:,}. {way_out}"
            )
        return fields[:width]

    def _refuse_open_quote(self, number: int, line: str) -> None:
        if line.count('"') % 2:
            raise InputError(
                f"{self.origin}, line {number:,}: a quote has no partner. Remove any line break "
                "inside a cell, or close the quote. If the file is cut short, copy it again."
            )

    def _parse(
        self, batch: pa.RecordBatch, compiled: bool, columns: Ints, reading: BetaReading
    ) -> Floats:
        if not compiled:
            return self._parse_any(batch, columns, reading)
        _, offsets, text = batch["line"].buffers()
        starts = np.frombuffer(offsets, np.int64)[batch["line"].offset :][: len(batch)]
        places = np.full(len(self._layout.header), -1)
        places[columns + self._layout.naming + 1] = np.arange(len(columns))
        values, is_read = parse_plain(text, starts, self._layout.delimiter, places, reading)
        if not is_read.all():
            values[~is_read] = self._parse_any(batch.filter(~is_read), columns, reading)
        return values

    def _parse_any(self, batch: pa.RecordBatch, columns: Ints, reading: BetaReading) -> Floats:
        """Parse all the fields as one column, as polars is slow on thousands of columns."""
        layout = self._layout
        fields = pl.Series(batch["line"]).str.strip_chars_end("\r\n").str.split(layout.delimiter)
        width, left = len(layout.header), layout.naming + 1
        are_even = (fields.list.len() == width).all()
        if are_even and not pc.match_substring(batch["name"], layout.delimiter).true_count:
            cells = fields.explode()
        else:
            width, left = len(self.columns), 0
            cells = pl.Series([cell for one in _numbered(batch) for cell in self._fields(*one)])
        cells = cells.gather(np.add.outer(width * np.arange(len(batch)), left + columns).ravel())

        def place(row: int, column: int) -> str:
            number, name = batch["number"][row].as_py(), self.columns[columns[column]]
            return f"{self.origin}, line {number:,}, column {name!r}"

        return parse_cells(cells, len(columns), place, reading)


def _names(batch: pa.RecordBatch) -> "pd.Index[str]":
    names: pd.Index[str] = pd.Index(batch["name"], dtype="str")
    return names


def _numbered(batch: pa.RecordBatch) -> Iterator[tuple[int, str]]:
    return zip(batch["number"].to_pylist(), batch["line"].to_pylist(), strict=True)
