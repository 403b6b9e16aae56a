"""The grid of curves over time that cox and hazards share."""

from collections.abc import Callable

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.report.style import literal, new_figure


def model_panels(result: Result, draw: Callable[[Axes, dict[str, pd.DataFrame]], None]) -> Figure:
    """A panel for each score and outcome. `draw` is given that model's rows of every table."""
    models, options = result["models"], result.options
    columns = 2 if len(models) == 4 else min(len(models), 3)
    rows = -(-len(models) // columns)
    figure = new_figure(1.2 + 4 * columns, 0.6 + 3.1 * rows)
    for panel, (score, outcome) in enumerate(zip(models["score"], models["outcome"], strict=True)):
        axes = figure.add_subplot(rows, columns, panel + 1)
        draw(
            axes,
            {
                name: table[(table["score"] == score) & (table["outcome"] == outcome)]
                for name, table in result.tables.items()
            },
        )
        time = options["time"][options["event"].index(outcome) % len(options["time"])]
        axes.set(title=literal(f"{outcome}, by {score}"), xlabel=literal(time))
        axes.margins(x=0)
    return figure
