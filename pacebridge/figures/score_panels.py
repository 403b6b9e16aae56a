"""A panel for each score, for the validation stages."""

from collections.abc import Callable, Iterator
from math import ceil, floor, log10

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.figures.style import literal, new_figure

Tables = dict[str, pd.DataFrame]


def panels(result: Result, keys: pd.DataFrame, figure: Figure) -> Iterator[tuple[Axes, Tables]]:
    """A panel for each row of `keys`, with the rows of every table that hold those values.

    `figure` has the size of one panel, and grows to hold them all.
    """
    columns = 2 if len(keys) == 4 else min(len(keys), 3)
    rows = ceil(len(keys) / columns)
    figure.set_size_inches(*figure.get_size_inches() * [columns, rows])
    for position, (_, key) in enumerate(keys.iterrows(), 1):
        tables = {
            name: table[(table[keys.columns] == key).all(axis="columns")]
            for name, table in result.tables.items()
            if "score" in table
        }
        yield figure.add_subplot(rows, columns, position), tables


def score_panels(result: Result, draw: Callable[[Axes, Tables], None]) -> Figure:
    """`draw` is given each score's rows of every table."""
    figure = new_figure(3.9, 3.8)
    for axes, tables in panels(result, result.table[["score"]].drop_duplicates(), figure):
        draw(axes, tables)
        axes.set_title(literal(tables["estimates"]["score"].iloc[0]), weight="bold", pad=20)
    return figure


def subtitle(axes: Axes, text: str) -> None:
    axes.annotate(
        text, (0, 1), (0, 6), xycoords="axes fraction", textcoords="offset points", fontsize=9
    )


def with_interval(estimate: float, low: float, high: float) -> str:
    """To as many decimals as give the interval's width two digits."""
    decimals = max(0, 1 - floor(log10(high - low))) if high > low else 3
    numbers = [f"{number:.{decimals}f}".replace("-", "−") for number in (estimate, low, high)]
    return "{} (95% CI {} to {})".format(*numbers) if high >= low else numbers[0]


def opacity(count: int) -> float:
    """For marks that overlap more as there are more of them."""
    return float(min(0.8, max(0.05, 7 / count**0.5)))
