"""What every stage returns."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

import pandas as pd

from pacebridge.core.notes import Flag, Note

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

Scalar = float | int | bool | str | None
_ROWS_SHOWN = 20


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Named tables, with what is needed to trust and to repeat them."""

    stage: str
    tables: dict[str, pd.DataFrame]
    """The main table first. `result["name"]` is one of them."""
    summary: dict[str, Scalar]
    notes: list[Note]
    """Rows dropped, convergence, R's warnings. Each is text, with a `kind`."""
    provenance: dict[str, Any]
    """The engine, versions, options, seed and the inputs' checksums."""
    live: Any = None
    """What a subclass's methods work on. It is not saved."""

    @classmethod
    def of(cls, result: Result) -> Self:
        """The same result, with this class's methods."""
        return cls(**vars(result))

    def __post_init__(self) -> None:
        notes = [one if isinstance(one, Note) else Note(one) for one in self.notes]
        object.__setattr__(self, "notes", notes)

    @property
    def table(self) -> pd.DataFrame:
        """The main table."""
        return next(iter(self.tables.values()))

    @property
    def options(self) -> dict[str, Any]:
        """The settings that the stage ran with, defaults included."""
        return dict(self.provenance["options"])

    @property
    def flags(self) -> set[str]:
        """What is unusual about its fits: any of `singular`, `aliased` and `separation`."""
        return {str(note.kind) for note in self.notes if note.kind in get_args(Flag)}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self.tables:
            raise KeyError(f"This result has no table {name!r}, only {', '.join(self.tables)}.")
        return self.tables[name]

    def to_polars(self, name: str | None = None) -> pl.DataFrame:
        """The main table, or the named one, as a polars frame."""
        import polars as pl

        return pl.from_pandas(self.table if name is None else self[name])

    def plot(self, name: str | None = None) -> Figure:
        """Draw the stage's main figure, or the named one."""
        from pacebridge.report.drawing import draw

        return draw(self, name)

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write each table as CSV, and `result.json`. `pacebridge.load` reads them back."""
        from pacebridge.io.outputs.results import save_result

        return save_result(self, Path(folder))

    def __repr__(self) -> str:
        table = self.table.to_string(index=False, max_rows=_ROWS_SHOWN, float_format=show)
        return "\n".join([self._title(), table, *self.remarks()])

    def _repr_html_(self) -> str:
        table = self.table.to_html(index=False, max_rows=_ROWS_SHOWN, float_format=show)
        remarks = "<br>".join(map(escape, self.remarks()))
        return f"<p><b>{escape(self._title())}</b></p>{table}<p>{remarks}</p>"

    def _title(self) -> str:
        return (
            f"{self.stage} ({self.provenance['engine']} engine); tables: {', '.join(self.tables)}"
        )

    def remarks(self) -> list[str]:
        """The summary and the notes, a line each."""
        return [
            *(f"{name}: {show(value)}" for name, value in self.summary.items()),
            *(f"Note: {note}" for note in self.notes),
        ]


def show(value: object) -> str:
    """A value for the eye: six significant digits, and R's NA for a missing one."""
    if value is None or value is pd.NA or value != value:
        return "NA"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
