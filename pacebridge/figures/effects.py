"""Estimates that can stand side by side, in one table and one forest plot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pacebridge.core.arrays import Floats
from pacebridge.core.frames import quick_frame
from pacebridge.core.labels import level_label, level_ranks
from pacebridge.core.result import Result
from pacebridge.figures.print_table import fixed, probability

TESTS = {"p_value": "P", "q_value": "q", "interaction_p_value": "P for interaction"}
_NUMBERS = ["middle", "low", "high", *TESTS, "n", "events"]


def decimals_for(low: ArrayLike, high: ArrayLike, is_ratio: bool = False) -> Floats:
    """Enough that an interval is ten units of the last digit wide, or four for a ratio."""
    with np.errstate(all="ignore"):
        wanted = np.ceil(np.log10((4 if is_ratio else 10) / np.subtract(high, low)))
    return np.asarray(np.where(np.isfinite(wanted), wanted, 2).clip(2 if is_ratio else 0, 12))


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
    row_title: str = "Score"
    decimals: int = 0
    """The fewest to print."""

    @classmethod
    def of(
        cls,
        result: Result,
        table: pd.DataFrame,
        heading: pd.Series | list[str] | str,
        interval: Sequence[pd.Series],
        measure: str,
        per: str = "",
        is_ratio: bool = False,
        notes: Sequence[str] = (),
    ) -> "Effects":
        """From a table with `score`, and any of `group`, `n`, `events` and the tests."""
        series: pd.Series | str = ""
        order = None
        if (by := result.options.get("by")) and "group" in table:
            ranks = level_ranks(table["group"].dropna(), result, by)
            order = np.argsort([ranks.get(one, -1) for one in table["group"]], kind="stable")
            series = table["group"].fillna("All").map(lambda one: level_label(one, result, by))
            per = f"{per}, by {by}"
        numbers = dict(zip(_NUMBERS, interval, strict=False))
        numbers |= {name: table[name] for name in _NUMBERS[3:] if name in table}
        row = table["score"]
        if "condition" in table and "term" not in table and any(table["condition"]):
            row = row + table["condition"].map(lambda one: one and f", {one}")
        rows = quick_frame(
            {"heading": heading, "row": row, "series": series},
            {name: numbers.get(name, np.nan) for name in _NUMBERS},
        )
        return cls(rows if order is None else rows.iloc[order], measure, per, is_ratio, notes)

    @property
    def title(self) -> str:
        return f"{self.measure} {self.per}".strip()

    def arranged(self, most_series: int) -> "Effects":
        """In blocks that share a heading and a row, with the numbers as `text` too."""
        rows, title = self.rows, self.row_title
        if rows["series"].nunique() > most_series:
            rows = rows.assign(heading=rows["heading"] + ": " + rows["row"], row=rows["series"])
            rows, title = rows.assign(series=""), "Model or subgroup"
        elif rows["row"].nunique() == 1 < rows["heading"].nunique():
            rows, title = rows.assign(heading=rows["row"], row=rows["heading"]), ""
        labels = {key: rows[key].tolist() for key in ("series", "row", "heading")}
        copies: Counter[tuple[str, ...]] = Counter()
        for at, key in enumerate(zip(*labels.values(), strict=True)):
            copies[key] += 1
            if copies[key] > 1:
                labels["row"][at] += f" ({copies[key]})"
        order = np.lexsort([pd.factorize(np.array(one, object))[0] for one in labels.values()])
        names = {key: [labels[key][at] for at in order] for key in ("heading", "row", "series")}
        numbers = {name: rows[name].to_numpy()[order] for name in _NUMBERS}
        texts = {f"{name}_text": list(map(probability, numbers[name])) for name in TESTS}
        texts["text"] = self._intervals(*(numbers[name] for name in _NUMBERS[:3]))
        for place in np.flatnonzero(np.isnan(numbers["middle"])):
            texts["text"][place] = "–" if texts["p_value_text"][place] else "Not estimable"
        texts["counts"] = [
            " / ".join(filter(None, [fixed(events, 0), fixed(n, 0)]))
            for events, n in zip(numbers["events"], numbers["n"], strict=True)
        ]
        return replace(self, rows=quick_frame(names | numbers | texts), row_title=title)

    @property
    def drawn(self) -> "Effects":
        """Without the rows that have no estimate, such as a joint test."""
        return replace(self, rows=self.rows.dropna(subset="middle"))

    @property
    def counted(self) -> str:
        return "Events / n" if self.rows["events"].notna().any() else "n"

    def _intervals(self, middles: Floats, lows: Floats, highs: Floats) -> list[str]:
        """To the decimals that most need, or more for an interval that is narrower."""
        wanted = decimals_for(lows, highs, self.is_ratio).clip(self.decimals)
        if len(known := wanted[~np.isnan(middles)]) and np.ptp(known) <= 2:
            alike = np.ptp(known) <= 1 and not self.is_ratio
            wanted = wanted.clip(known.max() if alike else np.ceil(np.median(known)))
        dash = "–" if self.is_ratio else " to "
        return [
            fixed(middle, digits)
            + (f" ({fixed(low, digits)}{dash}{fixed(high, digits)})" if high >= low else "")
            for middle, low, high, digits in zip(
                middles, lows, highs, wanted.astype(int), strict=True
            )
        ]
