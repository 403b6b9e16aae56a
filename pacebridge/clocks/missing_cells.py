"""The missing betas of a block, found once for all the clocks."""

import numpy as np

from pacebridge.clocks.panel import take_rows
from pacebridge.core.arrays import Floats, Ints


class MissingCells:
    """The row and column of each NaN, row by row."""

    def __init__(self, values: Floats) -> None:
        self.width = width = values.shape[1]
        # A product finds the rows that have any, at memory's speed. R's NA is a signalling NaN.
        with np.errstate(invalid="ignore"):
            rows = np.flatnonzero(np.isnan(values @ np.ones(width)))
        chosen = values if 2 * len(rows) > len(values) else take_rows(values, rows)
        row, self.columns = np.divmod(np.flatnonzero(np.isnan(chosen)), width)
        self.rows: Ints = row if chosen is values else rows[row]
        self.starts: Ints = np.append(0, np.bincount(self.rows, minlength=len(values)).cumsum())
        """Where each row's cells begin, and where the last one's end."""

    def among(self, rows: Ints) -> tuple[Ints, Ints]:
        """The cells of these rows: the position in `rows`, and the column."""
        if not len(self.rows):
            return self.rows, self.columns
        counts = self.starts[rows + 1] - self.starts[rows]
        position = np.repeat(np.arange(len(rows)), counts)
        shifts = self.starts[rows] - (counts.cumsum() - counts)
        return position, self.columns[np.arange(len(position)) + shifts[position]]
