"""Personal trajectories, after Figure 3 of the FraminghamPACE paper."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.figures.effects import Effects
from pacebridge.figures.print_table import capitalised
from pacebridge.figures.score_panels import (
    Tables,
    opacity,
    score_panels,
    subtitle,
    with_interval,
)
from pacebridge.figures.style import BLUE, VERMILION, caption, literal
from pacebridge.validation.regression_effects import interval_of, model_notes


@caption(
    "A thin line for each person, and the mean trend within people. The slope's 95% interval "
    "is in brackets."
)
def trajectories(result: Result) -> Figure:

    time = result.summary.get("time_unit", result.options["time"])

    def draw(axes: Axes, tables: Tables) -> None:
        rows, trend, found = tables["trajectories"], tables["trend"], tables["estimates"].iloc[0]
        starts = np.flatnonzero(np.diff(rows["person"])) + 1
        paths = np.split(rows[["time", "value"]].to_numpy(), starts)
        lines = LineCollection(paths, colors=BLUE, linewidths=0.6, alpha=opacity(len(paths)) / 2)
        lines.set_rasterized(len(paths) > 500)
        axes.add_collection(lines)
        axes.plot(trend["time"], trend["value"], color=VERMILION, linewidth=2.5)
        axes.set(xlabel=literal(capitalised(str(time))), ylabel="Score")
        subtitle(axes, f"Slope {with_interval(*found[['estimate', 'conf_low', 'conf_high']])}")

    return score_panels(result, draw)


def slopes(result: Result) -> Effects:
    table, yearly = result["estimates"], result.summary.get("time_unit")
    per = "per year" if yearly else f"per unit of {result.options['time']}"
    notes = [*model_notes(result), "n counts measurements."]
    return Effects.of(result, table, "Within people", interval_of(table), "Slope", per, notes=notes)


EFFECTS = {"slopes": slopes}
FIGURES = {"trajectories": trajectories}
