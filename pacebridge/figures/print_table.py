"""A table as a journal prints it: all text, for the page, for Word and for Excel."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isnan
from typing import NamedTuple


class Row(NamedTuple):
    """One with a single cell is a heading."""

    cells: Sequence[str]
    indented: bool = False


@dataclass(frozen=True)
class PrintTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    spans: Sequence[tuple[str, int]] = ()
    """A line above the header: each text, with the number of columns that it covers."""


def fixed(value: float, decimals: int) -> str:
    if abs(value) >= 1e7:
        return f"{value:.1e}".replace("-", "−")
    return "" if isnan(value) else f"{value:z,.{decimals}f}".replace("-", "−")


def probability(value: float) -> str:
    if value < 0.001 or value > 0.99:
        return "<0.001" if value < 0.001 else ">0.99"
    return fixed(value, 3 if value < 0.0995 else 2)


def capitalised(text: str) -> str:
    """For the start of a cell or a title. eGFR, p16 and a column's name such as t_0 are kept."""
    word = "".join(text.split()[:1]).rstrip(",:").replace("-", "")
    return (
        text[0].upper() + text[1:] if word.isascii() and word.isalpha() and word.islower() else text
    )


def listed(items: Iterable[object]) -> str:
    *others, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(others)} and {last}" if others else last
