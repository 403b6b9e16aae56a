"""What each format provides: a table of numbers with named rows and columns, as it lies."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from pacebridge.core.arrays import Floats, Ints
from pacebridge.io.betas.probes import Wanted
from pacebridge.io.betas.records import BetaReading

TILE_VALUES = 1_000_000
"""About how many values a tile holds, unless one line of the file has more."""
PREVIEW = 200
"""How many rows or columns are looked at to recognise a layout."""


class Block(NamedTuple):
    """A tile of a grid. Its offsets count only the rows and columns that were asked for."""

    values: Floats
    rows: "pd.Index[str]"
    first_row: int
    first_column: int


class Grid(ABC):
    origin: str
    """What messages call it."""
    rows: "pd.Index[str]"
    """The names of all rows, which may take a pass over the file."""
    columns: "pd.Index[str]"
    """The names of the columns, apart from the one that names the rows."""
    in_memory = False
    holds_m = False
    """Whether the file itself says that it holds M-values."""
    pads_columns = False
    """Whether a column with no name is only padding, as a spreadsheet leaves."""

    @abstractmethod
    def blocks(
        self, wanted: Wanted, columns: Ints, size: int, reading: BetaReading
    ) -> Iterator[Block]:
        """The wanted rows of these columns, in one pass, in tiles of about `size` values."""

    def first_rows(self) -> list[str]:
        return self.rows[:PREVIEW].tolist()

    def estimate_rows(self) -> int:
        """The number of rows, or a low guess where counting them would take long."""
        return len(self.rows)
