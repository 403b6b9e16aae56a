"""A panel for each score, for the validation stages."""

from collections.abc import Callable, Iterator
from math import ceil, floor, log10

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacebridge.core.labels import level_label
from pacebridge.core.result import Result
from pacebridge.figures.millimetres import wrapped
from pacebridge.figures.print_table import capitalised
from pacebridge.figures.style import COLUMN, INCH, PAGE, literal, new_figure

Tables = dict[str, pd.DataFrame]


def grid_shape(count: int) -> tuple[int, int]:
    columns = 2 if count == 4 else min(count, 3)
    return ceil(count / columns), columns


def panels(result: Result, keys: pd.DataFrame, figure: Figure) -> Iterator[tuple[Axes, Tables]]:
    """A panel for each row of `keys`, with the rows of every table that hold those values.

    `figure` is made one or two columns of a journal wide.
    """
    rows, columns = grid_shape(len(keys))
    width, height = COLUMN if columns == 1 else PAGE, rows * (56 if columns == 3 else 75)
    figure.set_size_inches(width / INCH, height / INCH)
    for position, (_, key) in enumerate(keys.iterrows(), 1):
        tables = {
            name: table[(table[keys.columns] == key).all(axis="columns")]
            for name, table in result.tables.items()
            if set(keys) <= set(table)
        }
        yield figure.add_subplot(rows, columns, position), tables


def score_panels(result: Result, draw: Callable[[Axes, Tables], None]) -> Figure:
    """`draw` is given each score's rows of every table, a subgroup at a time."""
    figure, by = new_figure(), result.options.get("by")
    keys = result.table[["score", "group"] if by else ["score"]].drop_duplicates()
    first: dict[str, Axes] = {}
    for axes, tables in panels(result, keys, figure):
        row = tables["estimates"].iloc[0]
        if first.setdefault(row["score"], axes) is not axes:
            axes.sharey(first[row["score"]])
        draw(axes, tables)
        subgroup = f", {by}: {level_label(row['group'], result, by)}" if by else ""
        panel_title(axes, row["score"] + subgroup, pad=16)
    return figure


def panel_title(axes: Axes, text: str, pad: float = 6) -> None:
    cell = axes.bbox.width / axes.figure.dpi * INCH
    axes.set_title(
        literal(wrapped(capitalised(text), 0.85 * cell, bold=True)), size=8, weight="bold", pad=pad
    )


def subtitle(axes: Axes, text: str) -> None:
    axes.annotate(
        text, (0, 1), (0, 5), xycoords="axes fraction", textcoords="offset points", fontsize=7
    )


def with_interval(estimate: float, low: float, high: float) -> str:
    """To as many decimals as give the interval's width two digits."""
    decimals = max(0, 1 - floor(log10(high - low))) if high > low else 3
    numbers = [f"{number:.{decimals}f}".replace("-", "−") for number in (estimate, low, high)]
    return "{} ({} to {})".format(*numbers) if high >= low else numbers[0]


def opacity(count: int) -> float:
    """For marks that overlap more as there are more of them."""
    return float(min(0.8, max(0.05, 7 / count**0.5)))
