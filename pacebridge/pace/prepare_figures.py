"""Figures of a biomarker panel."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.figures.style import BLUE, GREY, caption, literal, new_figure

_MOST_PERIODS = 10


@caption("Each biomarker's mean z-score over follow-up, after any reversal, with its 95% interval.")
def trajectories(result: Result) -> Figure:
    means = _by_period(result["panel"])
    names = means["biomarker"].unique()
    columns = min(len(names), 6 if len(names) > 12 else 4)
    rows = -(-len(names) // columns)
    figure = new_figure(0.8 + 1.5 * columns, 0.7 + 1.5 * rows)
    first = None
    for position, name in enumerate(names, start=1):
        axes = figure.add_subplot(rows, columns, position, sharex=first, sharey=first)
        first = first or axes
        own = means[means["biomarker"] == name]
        axes.axhline(0, color=GREY, linewidth=0.5)
        axes.errorbar(
            own["years"], own["mean"], 1.96 * own["error"], marker="o", markersize=3, color=BLUE
        )
        axes.set_title(literal(name), fontsize=8)
        axes.tick_params(labelleft=(position - 1) % columns == 0, labelsize=8)
    figure.supxlabel("Years since baseline")
    figure.supylabel("Mean z-score")
    return figure


@caption("When each biomarker was measured. A point's area is its number of measurements.")
def schedule(result: Result) -> Figure:
    means = _by_period(result["panel"])
    row, names = pd.factorize(means["biomarker"])
    figure = new_figure(6.4, 1.2 + 0.24 * len(names))
    axes = figure.subplots()
    scale = 130 / means["n"].max()
    points = axes.scatter(means["years"], row, scale * means["n"], color=BLUE, linewidths=0)
    axes.set_yticks(range(len(names)), [literal(name) for name in names])
    axes.set(xlabel="Years since baseline", ylim=(len(names) - 0.4, -0.6))
    key = points.legend_elements("sizes", num=3, func=lambda area: area / scale, color=BLUE)
    figure.legend(*key, title="Measurements", loc="outside right center")
    return figure


def _by_period(panel: pd.DataFrame) -> pd.DataFrame:
    """Visits are periods that are parted by gaps in time, or else equal stretches of it."""
    years = np.sort(panel["years"].to_numpy())
    starts = years[1:][np.diff(years) > years[-1] / 100]
    shares = np.diff(np.searchsorted(years, [0, *starts, np.inf])) / len(years)
    if not 1 <= len(starts) < 2 * _MOST_PERIODS or shares.max() > 0.6:
        starts = np.linspace(0, years[-1], _MOST_PERIODS + 1)[:-1] + 1e-9
    period = np.searchsorted(starts, panel["years"], side="right")
    means = panel.groupby(["biomarker", period], sort=False).agg(
        years=("years", "mean"), mean=("value", "mean"), error=("value", "sem"), n=("value", "size")
    )
    order = pd.factorize(means.index.get_level_values(0))[0]
    means = means.reset_index("biomarker").iloc[np.lexsort((means["years"], order))]
    return means[means["n"] >= min(5, means["n"].max())]


FIGURES = {"trajectories": trajectories, "schedule": schedule}
