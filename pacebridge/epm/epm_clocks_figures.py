"""The pacemaker beside the clocks, after Figures 9 and 10 of its paper."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.epm.epm_clocks import min_max
from pacebridge.epm.epm_figures import AGE, draw_points, show_p
from pacebridge.epm.trends import best_curve, best_trend
from pacebridge.figures.style import BLUE, GREY, VERMILION, caption, literal, new_figure


@caption("The pacemaker's and each clock's ages, scaled from 0 to 1, with the best trend of each.")
def trends(result: Result) -> Figure:
    comparison = result["comparison"]
    figure, panels = _panels(len(comparison), 3.9)
    for axes, row in zip(panels, comparison.to_dict("records"), strict=True):
        samples, fits = (_of(result, name, row["clock"]) for name in ("samples", "trends"))
        for measure, who, colour in (
            (row["measure"], "Clock", VERMILION),
            ("epigenetic_age", "Pacemaker", BLUE),
        ):
            _draw_scaled(axes, samples, measure, fits[fits["measure"] == measure], who, colour)
        kind = ", untransformed" if row["measure"] == "untransformed" else ""
        axes.set_title(f"{literal(row['clock'])}{kind}: R² = {row['r_squared']:.3f}")
        axes.set(xlabel=AGE, ylabel="Scaled age")
        axes.legend(loc="upper left", bbox_to_anchor=(0, -0.18))
    return figure


@caption("Each site's rate in the pacemaker against its weight in the clock.")
def weights(result: Result) -> Figure:
    comparison = result["comparison"].drop_duplicates("clock")
    figure, panels = _panels(len(comparison), 4.4)
    for axes, row in zip(panels, comparison.to_dict("records"), strict=True):
        sites = _of(result, "sites", row["clock"])
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.axvline(0, color=GREY, linewidth=0.6)
        points = axes.scatter(
            sites["weight"], sites["rate"], c=sites["start"], s=16, vmin=0, vmax=1, linewidths=0
        )
        test = f"r = {row['weight_correlation']:.3f}, {show_p(row['p_value'])}"
        axes.set_title(f"{literal(row['clock'])}: {test}")
        axes.set(xlabel="Weight in the clock", ylabel="Rate in the pacemaker")
    figure.colorbar(points, ax=panels, label="Start")
    return figure


def _draw_scaled(
    axes: Axes, samples: pd.DataFrame, measure: str, fits: pd.DataFrame, who: str, colour: str
) -> None:
    ages, values = samples["age"], samples[measure].to_numpy()
    draw_points(axes, ages, min_max(values), colour)
    if not best_trend(fits):
        axes.plot([], [], "o", color=colour, markersize=3, label=f"{who}: no trend with age")
        return
    curve, grid = best_curve(fits), np.linspace(ages.min(), ages.max(), 300)
    r_squared = fits[fits["best"]]["r_squared"].item()
    label = f"{who}: {curve.trend.replace('_', ' ')}, R² = {r_squared:.3f}"
    axes.plot(grid, (curve(grid) - values.min()) / np.ptp(values), color=colour, label=label)


def _panels(count: int, width: float) -> tuple[Figure, list[Axes]]:
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = new_figure(width * columns + 0.6, 4.2 * rows)
    return figure, [figure.add_subplot(rows, columns, at + 1) for at in range(count)]


def _of(result: Result, table: str, clock: str) -> pd.DataFrame:
    return result[table][result[table]["clock"] == clock]


FIGURES = {"trends": trends, "weights": weights}
