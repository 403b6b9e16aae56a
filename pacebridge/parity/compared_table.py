"""A table's cells as `compare` sees them. Each is read once, however many tables it is tried on."""

from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import polars as pl

from pacebridge.core.errors import InputError
from pacebridge.io.files.table_layout import ROW_NAMES
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.sources import open_source
from pacebridge.io.tables.table import Table
from pacebridge.parity.printed import split_interval


class ComparedTable:
    def __init__(self, source: object, origin: str) -> None:
        if isinstance(source, pd.Series | np.ndarray):
            source = pd.DataFrame(source).rename(columns=lambda name: name or "x")
        reading = TableReading(letter_case="keep")
        self._grid = open_source(source, reading, "table")[0]
        self._table = Table(self._grid, origin, reading)
        self._texts: dict[str, pd.Series] = {}
        self.columns, self.find = self._table.columns, self._table.find

    def text(self, name: str) -> pd.Series:
        if name not in self._texts:
            self._texts[name] = self._table.as_written(name).astype("str")
        return self._texts[name]

    @cached_property
    def values(self) -> pd.DataFrame:
        """Numbers, infinite ones too, where a whole column holds numbers; otherwise text."""
        columns = {name: self._values(name) for name in self.columns}
        return pd.DataFrame(columns, pd.RangeIndex(len(self._table)))

    def _values(self, name: str) -> object:
        stored = self._grid.column(self._grid.names.index(self.find(name)))
        is_plain = isinstance(stored, pd.Series) and not self._grid.attrs
        if is_plain and stored.dtype in (np.float64, np.int64):
            return np.asarray(stored, float)
        text = self.text(name)
        numbers = pl.from_pandas(text).cast(pl.Float64, strict=False)
        if numbers.null_count() == text.isna().sum():
            return numbers.to_numpy()
        with suppress(InputError):
            if (
                text.str.contains(r"\d").any()
                and (typed := self._table.typed(name)).dtype.kind == "f"
            ):
                return typed
        return text

    def with_intervals_split(self, ours: "ComparedTable") -> "ComparedTable":
        """With three columns for one of cells such as 1.31 (1.10, 1.56). A group of ours, such as
        40-49, is no interval."""
        for name, table in self._splits.items():
            labels = ours.values.select_dtypes(exclude="number")
            if not labels.isin(set(self.text(name).dropna())).any(axis=None):
                return table
        return self

    def with_terms_in_rows(self) -> "ComparedTable":
        """A matrix of levels by terms, as `coef` gives of a multinom, as one column."""
        if not {ROW_NAMES, "(Intercept)"} <= {*self.columns}:
            return self
        wide = self.values.drop(columns=ROW_NAMES).set_axis(self.text(ROW_NAMES))
        long = wide.unstack().rename_axis(["term", "level"])
        return ComparedTable(pd.Series(long, name="x").reset_index(), self._table.origin)

    @cached_property
    def _splits(self) -> dict[str, "ComparedTable"]:
        values, found = self.values, {}
        for name in values.select_dtypes(exclude="number").columns:
            if (parts := split_interval(values[name])) is not None:
                parts = parts.drop(columns=[one for one in parts if one in values and one != name])
                found[name] = ComparedTable(
                    values.drop(columns=name).join(parts), self._table.origin
                )
        return found
