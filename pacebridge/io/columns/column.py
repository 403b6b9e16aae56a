"""One column of a table, as it was found, with what is needed to point at a cell."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import polars as pl

from pacebridge.core.arrays import Bools
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.io.columns.plain import are_words
from pacebridge.io.reading import GAP_WORDS, TableReading

WHOLE_NUMBER = r"^(-?[0-9]+)[.,]0+$"
_LONGEST_SHOWN = 60
_MOST_WORDS = 1000


@dataclass(frozen=True)
class Declared:
    """What a typed source says of a column, beside its values."""

    labels: Mapping[float | str, str] = field(default_factory=dict)
    missing: tuple[Sequence[float | str], tuple[float, float] | None] = ((), None)
    """The codes that mean missing, and a range of such codes."""
    ordered: bool = False
    contrasts: str | pd.DataFrame | None = None
    periods: int = 0
    """In a year, where a date is stored as a count of weeks, months or quarters since 1960."""


@dataclass(frozen=True)
class Column:
    name: str
    cells: pl.Series
    origin: str
    place: Callable[[int], str]
    reading: TableReading
    neighbours: Callable[[], pl.Series]
    """Text cells from all over the table, which show how it writes numbers and dates."""
    decimal_commas: bool
    declared: Declared
    interpreted: bool
    """Whether the cells are as a person typed them, and so have no type of their own."""
    missing_words: Sequence[str] = GAP_WORDS
    is_coded: bool = False
    """Whether every value has a label, which makes the column a factor."""

    @property
    def is_text(self) -> bool:
        return self.cells.dtype in (pl.String, pl.Enum)

    @cached_property
    def is_words(self) -> bool:
        if not self.is_text or ((first := self.cells.first()) and not are_words([str(first)])):
            return False
        kind = self.cells.dtype
        distinct = kind.categories if isinstance(kind, pl.Enum) else self.cells.unique()
        return len(distinct) < _MOST_WORDS and are_words(distinct.drop_nulls().to_list())

    def without_missing(self) -> Self:
        """With nulls for the values that the source, or the user, declares to mean missing."""
        words, labels = self.reading.missing_value, self.declared.labels
        codes, limits = self.declared.missing
        if not (words or labels or codes or limits):
            return self
        named = [code for word in words for code in self.codes_labelled(word, "missing_value")]
        marks = [*words, *map(as_text, [*codes, *named])]
        cells = without_marks(self.cells, marks)
        if limits:
            cells = blank(cells, cells.is_between(*limits))
        # Stata's .a and haven's tagged NA have labels too.
        kept = {code: labels[code] for code in labels if isinstance(code, str) == self.is_text}
        kept = {
            code: kept[code]
            for code in sorted(filter(pd.notna, kept))
            if as_text(code) not in marks and not (limits and limits[0] <= float(code) <= limits[1])
        }
        is_coded = bool(kept) and set(cells.drop_nulls().drop_nans().unique()) <= kept.keys()
        declared = replace(self.declared, labels=kept)
        return replace(self, cells=cells, declared=declared, is_coded=is_coded)

    def codes_labelled(self, word: str, option: str) -> list[float | str]:
        """Refuses a label that is also another code, as when Stata encodes "0" and "1" as 1, 2."""
        labels, word = self.declared.labels, word.strip()
        codes = [code for code in labels if labels[code] == word]
        codes = codes or [code for code in labels if labels[code].lower() == word.lower()]
        others = [as_text(code) for code in codes if as_text(code) != word]
        if others and not self.is_text and word in map(as_text, self.cells.unique()):
            raise InputError(
                f"In {self.origin}, column {self.name!r}: {word} is a code, and also the label of "
                f"the code {others[0]}. Give {opt(option)} the code that you mean, written "
                f"{float(word)} or {float(others[0])}.",
                file=self.origin,
                column=self.name,
                option=option,
            )
        return codes

    def tidied(self) -> Self:
        """With text trimmed, and nulls for NaN and for words such as NA."""
        if self.cells.dtype.is_float():
            return replace(self, cells=self.cells.fill_nan(None))
        if not (self.is_text and self.missing_words):
            return self
        text = self.cells.cast(pl.String).str.strip_chars()
        return replace(self, cells=blank(text, text.is_in(self.missing_words)), missing_words=())

    def refuse(self, wrong: pl.Series | pd.Series | Bools, cause: str) -> None:
        """Raise for the first wrong cell, if any. `cause` continues what its value begins."""
        if not wrong.any():
            return
        row = as_cells(pl.Series(wrong) if isinstance(wrong, np.ndarray) else wrong).arg_true()[0]
        value, place = _showable(self.cells[row : row + 1])[0], self.place(row)
        shown = "the cell" if value is None else repr(str(value)[:_LONGEST_SHOWN])
        message = f"In {self.origin}, {place}, column {self.name!r}: {shown} {cause}"
        raise InputError(message, file=self.origin, row=place, column=self.name)

    def refuse_strays(self, wrong: pl.Series, cause: str) -> None:
        """As `refuse`, for cells that may mean missing. Lists them, so that one run finds all."""
        strays = _showable(self.cells.filter(wrong).unique(maintain_order=True))
        others = f" Other such values: {name_some(strays[1:], 12)}." if len(strays) > 1 else ""
        self.refuse(
            wrong,
            f"{cause} Correct it or, if it means missing, give {opt('missing_value')}.{others}",
        )


def _showable(cells: pl.Series) -> pl.Series:
    """Python's own dates end in the year 9999."""
    return cells.dt.to_string("%F") if cells.dtype in (pl.Date, pl.Datetime) else cells


def without_marks(cells: pl.Series, marks: Sequence[str]) -> pl.Series:
    """With nulls for these words or codes, where -9 is also -9.0. A factor loses the level."""
    if not marks:
        return cells
    words = pl.Series(marks, dtype=pl.String)
    if cells.dtype.is_numeric():
        kind = cells.dtype if cells.dtype.is_float() else pl.Float64
        return blank(cells, cells.cast(kind).is_in(words.cast(kind, strict=False).implode()))
    if isinstance(cells.dtype, pl.Enum):
        levels = without_marks(cells.dtype.categories, marks).drop_nulls()
        return cells.cast(pl.String).cast(pl.Enum(levels), strict=False)
    if cells.dtype in (pl.Date, pl.Datetime):
        return blank(cells, cells.dt.to_string("%F").is_in(words.str.head(10).implode()))
    if cells.dtype != pl.String:
        return cells
    text, words = (
        one.str.strip_chars().str.replace(WHOLE_NUMBER, "${1}") for one in (cells, words)
    )
    return blank(cells, text.is_in(words.implode()))


def readings_needed(fits: Mapping[str, pl.Series]) -> list[str]:
    """Of two ways to read cells, those that some cell cannot do without, the commoner first."""
    (one, fits_one), (other, fits_other) = fits.items()
    counts = {one: (fits_one & ~fits_other).sum(), other: (fits_other & ~fits_one).sum()}
    return sorted((way for way in counts if counts[way]), key=lambda way: -counts[way])


def blank(cells: pl.Series, where: pl.Series) -> pl.Series:
    """The cells, with nulls where the mask is true."""
    emptied = pl.when(where).then(None).otherwise(cells)
    return pl.select(emptied).to_series() if where.any() else cells


def as_cells(values: pd.Series | pl.Series) -> pl.Series:
    """Any frame's column in polars, where an Enum stands for a factor with its own order."""
    cells = _from_pandas(values) if isinstance(values, pd.Series) else values
    if cells.dtype == pl.Object:
        return _from_objects(pd.Series(cells.to_list(), dtype=object))
    if cells.dtype in (pl.Categorical, pl.Null):
        return cells.cast(pl.String)
    if cells.dtype == pl.Time:
        return (cells.to_physical() / 1e9).round(9)  # seconds, as in R, SPSS and SAS
    if cells.dtype.is_decimal():
        return cells.cast(pl.String).cast(pl.Float64)
    return cells


def _from_pandas(values: pd.Series) -> pl.Series:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biu" and values.dtype.isnative:
        return pl.Series(values.to_numpy())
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
    if kind in ("integer", "boolean", "date", "datetime", "time", "timedelta"):
        return as_cells(pl.Series(present, strict=False))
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
