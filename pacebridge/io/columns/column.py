"""One column of a table, as it was found, with what is needed to point at a cell."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import polars as pl

from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.io.reading import GAP_WORDS, TableReading

TRUTH = {"true": "1", "false": "0"}
_LONGEST_SHOWN = 60


@dataclass(frozen=True)
class Column:
    """Text cells are trimmed, and every kind of gap is null."""

    name: str
    cells: pl.Series
    origin: str
    place: Callable[[int], str]
    reading: TableReading
    neighbours: Callable[[], pl.Series]
    """Text cells from all over the table, which show how it writes numbers and dates."""
    decimal_commas: bool

    @property
    def is_text(self) -> bool:
        return self.cells.dtype in (pl.String, pl.Enum)

    def refusal(self, row: int, cause: str) -> InputError:
        """The error for one cell. `cause` continues the sentence that its value begins."""
        value = self.cells[row]
        shown = "the cell" if value is None else repr(str(value)[:_LONGEST_SHOWN])
        where = f"In {self.origin}, {self.place(row)}, column {self.name!r}"
        return InputError(
            f"{where}: {shown} {cause}", file=self.origin, row=self.place(row), column=self.name
        )

    def refuse(self, wrong: pl.Series | pd.Series, cause: str) -> None:
        """Raise for the first cell that is wrong, if any is."""
        if wrong.any():
            raise self.refusal(as_cells(wrong).arg_true()[0], cause)

    def refuse_strays(self, wrong: pl.Series, cause: str) -> None:
        """As `refuse`, for cells that may mark a gap. Lists them, so that one run finds all."""
        strays = self.cells.filter(wrong).unique(maintain_order=True)
        others = f" Other such values: {name_some(strays[1:], 12)}." if len(strays) > 1 else ""
        self.refuse(
            wrong, f"{cause} Correct it or, if it marks a gap, give {opt('missing_value')}.{others}"
        )


def without_gaps(cells: pl.Series, reading: TableReading | None) -> pl.Series:
    """Trim text, and turn NaN into null. With `reading`, so too the words and codes for a gap."""
    if cells.dtype.is_numeric():
        if reading and (codes := reading.gap_codes()):
            cells = blank(cells, cells.cast(pl.Float64).is_in(codes))
        return blank(cells, cells.is_nan()) if cells.dtype.is_float() else cells
    if isinstance(cells.dtype, pl.Enum):
        levels = without_gaps(cells.dtype.categories, reading).drop_nulls()
        text = without_gaps(cells.cast(pl.String), reading)
        return text.cast(pl.Enum(levels.unique(maintain_order=True)))
    if cells.dtype == pl.String:
        text = cells.str.strip_chars()
        return blank(text, text.is_in([*GAP_WORDS, *reading.missing_value])) if reading else text
    return cells


def blank(cells: pl.Series, where: pl.Series) -> pl.Series:
    """The cells, with nulls where the mask is true."""
    if not where.any():
        return cells
    return pl.select(pl.when(where).then(None).otherwise(cells)).to_series()


def as_cells(values: pd.Series | pl.Series) -> pl.Series:
    """Any frame's column in polars, where an Enum stands for a factor with its own order."""
    cells = _from_pandas(values) if isinstance(values, pd.Series) else values
    if cells.dtype == pl.Object:
        return _from_objects(pd.Series(cells.to_list(), dtype=object))
    if cells.dtype in (pl.Categorical, pl.Null):
        return cells.cast(pl.String)
    if cells.dtype.is_decimal():
        return cells.cast(pl.String).cast(pl.Float64)
    return cells


def _from_pandas(values: pd.Series) -> pl.Series:
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = [as_text(level) for level in values.cat.categories]
        codes = pl.Series(values.cat.codes.to_numpy(np.int64))
        text = pl.Series(levels, dtype=pl.String).gather(blank(codes, codes < 0))
        return text.cast(pl.Enum(list(dict.fromkeys(levels))))
    if isinstance(values.dtype, pd.SparseDtype):
        values = pd.Series(np.asarray(values))
    if isinstance(values.dtype, np.dtype) and values.dtype.kind == "f":
        return pl.Series(values.to_numpy(np.float64 if values.dtype.itemsize > 4 else np.float32))
    if values.dtype.kind in "Oc" and not isinstance(values.dtype, pd.StringDtype):
        return _from_objects(values.astype(object))
    return pl.from_pandas(values.rename("cells"))


def _from_objects(values: pd.Series) -> pl.Series:
    known = values.notna()
    kind = pd.api.types.infer_dtype(values[known])
    if kind in ("floating", "mixed-integer-float", "decimal"):
        return pl.Series(values.where(known, np.nan).to_numpy(np.float64))
    present = values.where(known, None).tolist()
    if kind != "string":
        present = [None if value is None else as_text(value) for value in present]
    return pl.Series(present, dtype=pl.String)


def as_text(value: object) -> str:
    """One value as a person would type it: the number 7.0 is 7."""
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, float | np.floating) and abs(float(value)) < 2**53 and value.is_integer():
        return str(int(value))
    if isinstance(value, date):
        return str(value).removesuffix(" 00:00:00")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
