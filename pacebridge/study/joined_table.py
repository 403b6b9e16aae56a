"""Some rows of a table, with columns from elsewhere. Messages still name its file and lines."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd
import polars as pl

from pacebridge.core.arrays import Bools, Ints
from pacebridge.io.columns.column import Column, blank
from pacebridge.io.files.table_layout import Grid
from pacebridge.io.outputs.checksums import fingerprint
from pacebridge.io.tables.table import Table


class JoinedTable(Table):
    """`own` maps its names to the whole table's, and `emptied` a column to the rows it loses."""

    def __init__(
        self,
        whole: Table,
        rows: Ints,
        own: Mapping[str, str],
        joined: Mapping[str, pd.Series],
        emptied: Mapping[str, Bools],
    ) -> None:
        columns = list(joined.values())
        grid = Grid(
            [*joined],
            columns.__getitem__,
            len(rows),
            lambda row: whole.place(rows[row]),
            verbatim=True,
        )
        super().__init__(grid, whole.origin, whole.reading)
        self.columns = [*own, *joined]
        self.checksum = [
            whole.checksum,
            fingerprint({"rows": rows, "joined": joined, "emptied": emptied}),
        ]
        self._whole, self._rows, self._own = whole, rows, own
        self._emptied = {self.find(name): at for name, at in emptied.items() if self.has(name)}

    def column(self, name: str) -> Column:
        found = self.find(name)
        column = self._own_column(found) if found in self._own else super().column(found)
        if found not in self._emptied:
            return column
        return replace(column, cells=blank(column.cells, pl.Series(self._emptied[found])))

    def _own_column(self, name: str) -> Column:
        whole = self._whole.column(self._own[name])

        def neighbours() -> pl.Series:  # any row may show how numbers and dates are written
            return pl.concat([whole.neighbours(), whole.cells.drop_nulls().cast(pl.String)])

        cells = whole.cells.gather(self._rows)
        return replace(whole, name=name, cells=cells, place=self.place, neighbours=neighbours)
