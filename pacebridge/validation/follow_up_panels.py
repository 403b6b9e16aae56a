"""The grid of curves over time that cox and hazards share."""

from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.figures.score_panels import Tables, panels
from pacebridge.figures.style import literal, new_figure


def model_panels(result: Result, draw: Callable[[Axes, Tables], None]) -> Figure:
    """A panel for each score and outcome. `draw` is given that model's rows of every table."""
    figure, options = new_figure(4.8, 3.6), result.options
    for axes, tables in panels(result, result["models"][["score", "outcome"]], figure):
        draw(axes, tables)
        score, outcome = tables["models"][["score", "outcome"]].iloc[0]
        time = options["time"][options["event"].index(outcome) % len(options["time"])]
        axes.set_title(literal(f"{outcome}, by {score}"), weight="bold")
        axes.set_xlabel(literal(time))
        axes.margins(x=0)
    return figure
