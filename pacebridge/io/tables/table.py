"""The one way in for tables. A column gets its type when a stage asks for it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, lru_cache, partial
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pandas as pd
import polars as pl
from pandas.api.extensions import ExtensionArray
from pydantic import JsonValue

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.io.columns import labels as text
from pacebridge.io.columns.ages import LONGEST_LIFE, impossible_ages, second_unit, units_named
from pacebridge.io.columns.column import Column, Declared, as_cells
from pacebridge.io.columns.dates import read_dates, share_of_dates
from pacebridge.io.columns.meaning import read_typed
from pacebridge.io.columns.numbers import read_numbers
from pacebridge.io.columns.plain import if_plain
from pacebridge.io.files.table_layout import ROW_NAMES, Grid
from pacebridge.io.reading import GAP_WORDS, TableReading
from pacebridge.io.tables.sources import open_source, with_array_names
from pacebridge.io.tables.summary_rows import SUMMARY_LABEL, summary_row

_opened: ContextVar[list[tuple[object, "Table"]]] = ContextVar("tables")


def read_table(source: object, reading: TableReading, role: str = "table") -> "Table":
    """Open a file, a frame or a result. `role` is what messages call it, such as "sample sheet"."""
    if isinstance(source, Table):  # a study has read it already
        return source
    grid, origin = open_source(source, reading, role)
    if not grid.length:
        raise InputError(f"There are no rows of data in {origin}.")
    table = Table(with_array_names(grid), origin, reading)
    table.refuse_stray_rows()
    _opened.get([]).append((source, table))
    return table


@contextmanager
def checking_missing_values(words: Iterable[str]) -> Iterator[list[tuple[object, "Table"]]]:
    """Refuse a missing value written COLUMN=VALUE, unless the block reads a table that has it.

    Yields a list, which gains each source that the block opens, with its table.
    """
    opened: list[tuple[object, Table]] = []
    token = _opened.set(opened)
    try:
        yield opened
    finally:
        _opened.reset(token)
    for column in (word.rpartition("=")[0] for word in words):
        if column[:1].isalnum() and not any(table.has(column) for _, table in opened):
            cause = f"{opt('missing_value')} names the column {column!r}, which no table has."
            raise InputError(f"{cause} Correct its name.", column=column, option="missing_value")


class Table:
    """Each typed column is a new series with a RangeIndex, named as the caller spelled it."""

    checksum: JsonValue = None
    """Of its source when it was read, for a table that is passed on as an input."""

    def __init__(self, grid: Grid, origin: str, reading: TableReading) -> None:
        self.origin = origin
        self.columns = [name for name in grid.names if name]
        self._grid = grid
        self.reading = reading
        self._held: dict[str, pd.Series | pl.Series] = {}
        self._plain: dict[str, Floats | ExtensionArray | None] = {}
        self._read: dict[str, Column] = {}
        self._neighbours = cache(partial(_neighbours, grid))

    def without_stated_codes(self) -> Self:
        """As it would be read with no `missing_value`."""
        table = copy(self)
        table.reading, table._read = self.reading.model_copy(update={"missing_value": ()}), {}
        return table

    def columns_read(self) -> list[tuple[str, pd.Series | pl.Series, dict[str, Any]]]:
        """Those asked for so far, in order of name, as the source holds and describes them."""
        return [(name, self._held[name], self._stated(name)) for name in sorted(self._held)]

    def __len__(self) -> int:
        return self._grid.length

    def place(self, row: int) -> str:
        """Where the user finds a row, counted from 0: "line 12", or "row 11"."""
        return self._grid.place(int(row))

    def refusal(self, row: int, column: object, cause: str) -> InputError:
        """The error for one row."""
        place, name = self.place(row), None if column is None else str(column)
        message = f"In {self.origin}, {place}: {cause}"
        return InputError(message, file=self.origin, row=place, column=name)

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name, which may differ in case and spaces."""
        matches = self._matches(name)
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InputError(
                f"In {self.origin}, {len(matches)} columns could be {name!r}: "
                f"{name_some(matches)}. Rename all but one."
            )
        folded = {_fold(column): column for column in self.columns}
        near = [folded[key] for key in get_close_matches(_fold(name), folded)]
        raise InputError(
            f"There is no column {name!r} in {self.origin}. "
            + (f"Did you mean {name_some(near)}? " if near else "")
            + f"Its columns are {name_some(self.columns, 12)}.",
            file=self.origin,
            column=name,
        )

    def numbers(self, name: str) -> pd.Series:
        """Finite doubles, with NaN where a value is missing. TRUE is 1."""
        return _series(self._numbers(name), name)

    def ages(self, name: str) -> pd.Series:
        """Numbers in any unit, none of which is a code such as -999 or otherwise impossible."""
        ages, (named, _) = self._numbers(name), units_named(name)
        if (impossible := impossible_ages(ages, named)).any():
            cause = "cannot be an age: it is far from all the others, and is no age in years."
            self.column(name).refuse_strays(pl.Series(impossible), cause)
        if named == "years" and (unit := second_unit(ages)):
            self.column(name).refuse(
                ages > LONGEST_LIFE,
                f"seems to be in {unit}, among ages in years. Put them all in one unit or, if they "
                "are, give the column a name that says which, such as `age_days`.",
            )
        return _series(ages, name)

    def labels(self, name: str) -> pd.Series:
        """Text. A factor stays one, with its levels in their order."""
        if isinstance(plain := self._if_plain(name), ExtensionArray):
            return _series(plain.copy(), name)
        column = self.column(name)
        return _series(text.read_labels(column), name, column.declared)

    def typed(self, name: str, as_number: bool = False) -> pd.Series:
        """What the column means in a model: doubles, logicals, dates, text or a factor.

        A factor has its unused levels too, and any contrasts in `attrs["contrasts"]`.
        With `as_number`, value labels give way to their codes, and "6 months" is 6.
        """
        if (plain := self._if_plain(name)) is not None:
            return _series(plain.copy(), name)
        column = self.column(name)
        if as_number and column.is_coded:
            column = replace(column, is_coded=False, declared=Declared())
        return _series(read_typed(column, as_number), name, column.declared)

    def groups(self, name: str) -> pd.Series:
        """As `typed`, for a column whose values are levels even if they are numbers or dates."""
        self.refuse_rounded(name)
        try:
            values = self.typed(name)
        except InputError:  # 0, 1, 2 and 3+ are no numbers, but they are levels
            if not self.column(name).is_text:
                raise
            return self.labels(name)
        return values.astype("str") if values.dtype.kind == "M" else values

    def times(self, name: str) -> pd.Series:
        """Dates if the column holds dates, and otherwise numbers."""
        column = self.column(name).tidied()
        return _series((read_dates if share_of_dates(column) > 0.5 else read_numbers)(column), name)

    def sex(self, name: str) -> pd.Series:
        """The labels "female" and "male". Codes such as 1 and 2 stay as they are, as text."""
        return _series(text.read_sex(self.column(name).tidied()), name)

    def events(self, name: str, value: str | None = None) -> pd.Series:
        """1 for an event, 0 for none, or NaN. `value` is the one that marks an event."""
        return _series(text.read_events(self.column(name).tidied(), value), name)

    def ids(self, name: str, unique: bool = False, blanks: bool = False) -> pd.Series:
        """Text, none of it missing unless `blanks` are allowed and, if `unique`, none repeated."""
        return _series(text.read_ids(self.column(name).tidied(), unique, blanks), name)

    def as_written(self, name: str) -> pd.Series:
        """Text, with nothing merged or checked."""
        if isinstance(plain := self._if_plain(name), pd.arrays.ArrowStringArray):
            return _series(plain.copy(), name)
        return _series(text.as_written(self.column(name).tidied()), name)

    def select(
        self, numbers: Iterable[str] = (), labels: Iterable[str] = (), typed: Iterable[str] = ()
    ) -> pd.DataFrame:
        """Several columns. One that is named twice keeps its first type."""
        columns: dict[str, pd.Series] = {}
        for names, read in ((numbers, self.numbers), (labels, self.labels), (typed, self.typed)):
            columns |= {name: read(name) for name in names if name not in columns}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self)))

    def is_plain(self, name: str) -> bool:
        """Whether it is a frame's ordinary numbers or words, which reading leaves as they are."""
        return self._if_plain(name) is not None

    def refuse_rounded(self, name: str) -> None:
        """Refuse long IDs that were rounded as numbers."""
        if not self.is_plain(name):
            text.refuse_rounded(self.column(name))

    def refuse_shared(self, options: object, *names: str) -> None:
        """Refuse a column that two of these options name."""
        seen: dict[str, str] = {}
        for name in names:
            given = getattr(options, name)
            for column in filter(self.has, [given] if isinstance(given, str) else given or ()):
                if (found := self.find(column)) in seen:
                    cause = f"{opt(seen[found])} and {opt(name)} are both {column!r}."
                    raise InputError(f"{cause} Each needs its own.", column=found, option=name)
                seen[found] = name

    def refuse_stray_rows(self) -> None:
        """A last row of totals, or the header of a second file, would pass for a participant."""
        names = [name for name in self.columns if name != ROW_NAMES][:2]
        if self._grid.verbatim or len(names) < 2:
            return
        start, interpreted = self._grid.names.index(names[0]), self._grid.interpreted
        first = self._stored(names[0])
        last = str(first.array[-1] if isinstance(first, pd.Series) else first[-1]).strip()
        if not (interpreted or SUMMARY_LABEL.fullmatch(last)):
            return

        @cache
        def cells(at: int) -> pl.Series:
            values = as_cells(self._grid.column(start + at))
            is_plain = not (values.dtype.is_nested() or values.dtype in (pl.Duration, pl.Binary))
            return (values if is_plain else values.is_null()).cast(pl.String).str.strip_chars()

        row = summary_row(len(self), cells, len(self._grid.names) - start, interpreted)
        if row is not None:
            label = cells(0)[row] or ""
            what = "this row" if label in GAP_WORDS else repr(label)
            cause = f"{what} looks like a summary of the rows above. Remove it, or if it is"
            raise self.refusal(row, None, f"{cause} data, move it to the top.")
        second = self._grid.names.index(names[1]) - start
        for row in ((cells(0) == names[0]) & (cells(second) == names[1])).arg_true():
            raise self.refusal(row, None, "the header is repeated. Remove that row.")

    def _stored(self, name: str) -> pd.Series | pl.Series:
        return self._grid.column(self._grid.names.index(name))

    def _hold(self, found: str) -> pd.Series | pl.Series:
        if found not in self._held:
            self._held[found] = self._stored(found)
        return self._held[found]

    def _stated(self, found: str) -> dict[str, Any]:
        attrs = self._grid.attrs
        return {
            key: attrs[key][found]
            for key in ("labels", "missing", "contrasts", "periods")
            if key in attrs and isinstance(attrs[key], Mapping) and found in attrs[key]
        }

    def _if_plain(self, name: str) -> Floats | ExtensionArray | None:
        grid, reading = self._grid, self.reading
        if grid.interpreted or grid.verbatim or reading.missing_value or reading.letter_case:
            return None
        if name not in self._plain:
            values = self._hold(found := self.find(name))
            if isinstance(values, pl.Series) or self._stated(found):
                return None
            self._plain[name] = if_plain(values)
        return self._plain[name]

    def _numbers(self, name: str) -> Floats:
        plain = self._if_plain(name)
        return plain.copy() if isinstance(plain, np.ndarray) else read_numbers(self.column(name))

    def _matches(self, name: str) -> list[str]:
        exact = [name] * self.columns.count(name)
        return exact or [column for column in self.columns if _fold(column) == _fold(name)]

    def column(self, name: str) -> Column:
        if (found := self.find(name)) not in self._read:
            self._read[found] = self._column(found)
        return self._read[found]

    def _column(self, found: str) -> Column:
        """It must not refer to the table that keeps it, or both would wait for the collector."""
        grid, values, stated = self._grid, self._hold(found), self._stated(found)
        is_object = isinstance(values, pd.Series) and values.dtype.kind == "O"
        column = Column(
            found,
            as_cells(values),
            self.origin,
            lambda row: grid.place(int(row)),
            self.reading.for_column(lambda column: _fold(column) == _fold(found)),
            self._neighbours,
            grid.decimal_commas,
            Declared(**stated, ordered=is_object and getattr(values.dtype, "ordered", False)),
            # Numbers among words, as `read_excel` leaves them, have no type to keep.
            grid.interpreted or (is_object and pd.api.types.infer_dtype(values)[:5] == "mixed"),
            () if grid.verbatim else GAP_WORDS,
        )
        if grid.attrs.get("unsaved") and column.cells.is_null().all():
            cause = "is empty, and the workbook has formulas with no saved values."
            column.refuse(column.cells.is_null(), f"{cause} Open it in Excel, and save it.")
        if grid.verbatim:
            return column
        return (column.tidied() if column.interpreted else column).without_missing()


def _neighbours(grid: Grid) -> pl.Series:
    positions = range(min(len(grid.names), 200))
    columns = (as_cells(grid.column(position).head(1000)) for position in positions)
    texts = [cells for cells in columns if cells.dtype == pl.String]
    return pl.concat([pl.Series(dtype=pl.String), *texts]).drop_nulls().str.strip_chars()


@lru_cache(4096)
def _fold(name: str) -> str:
    return re.sub(r"[\s_]+", "", normalize("NFC", name)).casefold()


def _series(
    cells: pl.Series | Floats | ExtensionArray, name: str, declared: Declared | None = None
) -> pd.Series:
    if not isinstance(cells, pl.Series):
        return pd.Series(cells, name=name, copy=False)
    if declared and isinstance(cells.dtype, pl.Enum):
        codes = cells.to_physical().cast(pl.Int64).fill_null(-1).to_numpy(writable=True)
        levels = pd.Index(cells.dtype.categories.to_list(), dtype="str")
        factor = pd.Series(pd.Categorical.from_codes(codes, levels, declared.ordered), name=name)
        # As in R, a matrix of contrasts does not outlive the loss of a level.
        contrasts = declared.contrasts
        if isinstance(contrasts, str) or (contrasts is not None and len(contrasts) == len(levels)):
            factor.attrs["contrasts"] = contrasts
        return factor
    if cells.dtype == pl.String:
        return pd.Series(cells.to_arrow(), dtype="str", name=name)
    kind = "boolean" if cells.dtype == pl.Boolean and cells.has_nulls() else None
    return pd.Series(cells.to_numpy(), dtype=kind, name=name, copy=True)
