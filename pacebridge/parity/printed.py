"""Numbers as they are printed: rounded, exponentiated, bounded as <0.001, or with an interval."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_STARS = r"(?:\s*\*+|\s+\.)?"
_CELL = rf"^(<)?\s*({_NUMBER}){_STARS}$"
_LIMITS = rf"({_NUMBER})\s*(?:,|;|–|-|to)\s*({_NUMBER})"
_INTERVAL = rf"^(?:({_NUMBER}){_STARS}\s*(?=[(\[]))?[(\[]?{_LIMITS}[)\]]?{_STARS}$"
_MOST_DIGITS = 12  # more are not rounding for the eye


def _parts(text: pd.Series, pattern: str) -> pd.DataFrame | None:
    """The pattern's groups, if every cell has it."""
    text = text.astype("str").str.replace("−", "-")
    text = text.mask(text.str.match(r"NA\b"))
    parts = text.str.extract(pattern)
    found = parts.notna().any(axis="columns")
    return parts if found.any() and found.equals(text.notna()) else None


def are_printed_numbers(text: pd.Series) -> bool:
    return _parts(text, _CELL) is not None


def split_interval(text: pd.Series) -> pd.DataFrame | None:
    """The columns of cells such as 1.31 (1.10, 1.56), or 1.10 to 1.56."""
    if (parts := _parts(text, _INTERVAL)) is None:
        return None
    parts.columns = pd.Index(["estimate", "conf_low", "conf_high"])
    return parts.astype(float).dropna(axis="columns", how="all")


@dataclass(frozen=True)
class Printed:
    """A column's numbers, and the range from which each could have been rounded."""

    value: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        below = np.zeros(len(column), bool)
        if column.dtype.kind != "f" and (parts := _parts(column, _CELL)) is not None:
            below, column = parts[0].notna().to_numpy(), parts[1]
        value = column.to_numpy(float, na_value=np.nan)
        half = np.zeros(len(value))
        rounded = np.isfinite(value) & ~below
        half[rounded] = _last_place(value[rounded]) / 2
        return cls(value, np.where(below, 0, value - half), value + half)

    def logarithm(self) -> Self:
        with np.errstate(divide="ignore"):
            return type(self)(*(np.log(np.maximum(one, 0)) for one in vars(self).values()))

    def nearest(self, ours: Floats) -> Floats:
        return np.where(np.isnan(ours), self.value, np.clip(ours, self.low, self.high))

    @property
    def margin(self) -> Floats:
        """Half of each range, which is zero for a missing or an infinite value."""
        with np.errstate(invalid="ignore"):
            return np.nan_to_num((self.high - self.low) / 2, posinf=np.inf)


def _last_place(values: Floats) -> Floats | float:
    """A column is rounded to some decimals, or to some significant digits. Its longest cell shows
    how many of either, and each cell gets the coarser reading, which is the true one."""
    places = []
    for value in values[values != 0]:
        mantissa, exponent = f"{abs(value):.14e}".split("e")
        digits = len(mantissa.replace(".", "").rstrip("0"))
        if digits > _MOST_DIGITS:
            return 0
        places.append((int(exponent), digits))
    if not places:
        return 1
    exponents, counts = np.transpose(places)
    last = np.full(len(values), min((exponents - counts + 1).min(), 0))
    last[values != 0] = np.maximum(last[values != 0], exponents - counts.max() + 1)
    return np.asarray(10.0**last)
