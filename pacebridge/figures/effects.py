"""Estimates that can stand side by side, in one table and one forest plot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pacebridge.core.labels import level_label
from pacebridge.core.result import Result
from pacebridge.figures.print_table import fixed, probability

TESTS = {"p_value": "P", "q_value": "q", "interaction_p_value": "P for interaction"}
_NUMBERS = ["middle", "low", "high", *TESTS, "n", "events"]


@dataclass(frozen=True)
class Effects:
    """What a function among a stage's `EFFECTS` makes of a result."""

    rows: pd.DataFrame
    """`heading` (an outcome), `row` (a score), `series` (a subgroup or model) and the numbers."""
    measure: str
    """Such as "Hazard ratio"."""
    per: str = ""
    """Such as "per SD of the score"."""
    is_ratio: bool = False
    notes: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        result: Result,
        table: pd.DataFrame,
        heading: pd.Series,
        interval: Sequence[pd.Series],
        measure: str,
        per: str = "",
        is_ratio: bool = False,
        notes: Sequence[str] = (),
    ) -> "Effects":
        """From a table with `score`, and any of `group`, `n`, `events` and the tests."""
        series: pd.Series | str = ""
        if (by := result.options.get("by")) and "group" in table:
            series = table["group"].fillna("All").map(lambda one: level_label(one, result, by))
        rows = table.assign(**dict(zip(_NUMBERS, interval, strict=False)))
        rows = rows.reindex(columns=_NUMBERS).astype(float)
        rows = rows.assign(heading=heading, row=table["score"], series=series)
        return cls(rows, measure, per, is_ratio, notes)

    @property
    def title(self) -> str:
        return f"{self.measure} {self.per}".strip()

    def arranged(self, most_series: int) -> "Effects":
        """In blocks that share a heading and a row, with the numbers as `text` too."""
        rows = self.rows
        if rows["series"].nunique() > most_series:
            rows = rows.assign(heading=rows["heading"] + ": " + rows["row"], row=rows["series"])
            rows = rows.assign(series="")
        elif rows["row"].nunique() == 1 < rows["heading"].nunique():
            rows = rows.assign(heading=rows["row"], row=rows["heading"])
        order = [pd.factorize(rows[key])[0] for key in ("series", "row", "heading")]
        rows = rows.iloc[np.lexsort(order)].reset_index(drop=True)
        texts = {f"{name}_text": rows[name].map(probability) for name in TESTS}
        counts = [
            " / ".join(filter(None, [fixed(events, 0), fixed(n, 0)]))
            for events, n in zip(rows["events"], rows["n"], strict=True)
        ]
        return replace(self, rows=rows.assign(text=self._intervals(rows), counts=counts, **texts))

    @property
    def counted(self) -> str:
        return "Events / n" if self.rows["events"].notna().any() else "n"

    def _intervals(self, rows: pd.DataFrame) -> list[str]:
        """To the same decimals, unless the intervals' widths are of different orders."""
        width = (rows["high"] - rows["low"]).where(lambda width: (width > 0) & (width < np.inf))
        wanted = np.clip(np.ceil(np.log10(4 / width)), 2 if self.is_ratio else 0, 12)
        decimals = pd.Series(wanted).fillna(2).astype(int)
        if np.ptp(decimals) <= 2:
            decimals[:] = int(np.ceil(decimals.median()))
        dash = "–" if self.is_ratio else " to "
        return [
            fixed(middle, digits)
            + (f" ({fixed(low, digits)}{dash}{fixed(high, digits)})" if high >= low else "")
            for middle, low, high, digits in zip(
                rows["middle"], rows["low"], rows["high"], decimals, strict=True
            )
        ]
