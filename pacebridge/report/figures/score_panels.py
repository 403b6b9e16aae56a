"""A panel for each score, for the stages that have a score as the outcome."""

from collections.abc import Callable
from math import ceil, floor, log10

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.report.style import literal, new_figure

Tables = dict[str, pd.DataFrame]


def score_panels(result: Result, draw: Callable[[Axes, Tables], None]) -> Figure:
    """`draw` is given each score's rows of every table."""
    scores = result.table["score"].unique()
    columns = 2 if len(scores) == 4 else min(len(scores), 3)
    rows = ceil(len(scores) / columns)
    figure = new_figure(3.9 * columns, 3.8 * rows)
    for position, score in enumerate(scores, 1):
        axes = figure.add_subplot(rows, columns, position)
        tables = {
            name: table[table["score"] == score]
            for name, table in result.tables.items()
            if "score" in table
        }
        draw(axes, tables)
        axes.set_title(literal(score), weight="bold", pad=20)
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
