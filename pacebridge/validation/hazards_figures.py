"""Figures of the `hazards` stage."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.figures.score_panels import panel_title, panels
from pacebridge.figures.style import caption, literal, new_figure
from pacebridge.validation.follow_up_panels import time_of


@caption("""The hazard over time at chosen values of the score, from a Royston–Parmar spline model,
    with the covariates at their means.""")
def curves(result: Result) -> Figure:
    figure, models = new_figure(), result["models"][["score", "outcome"]].drop_duplicates()
    for axes, tables in panels(result, models, figure):
        score, outcome = tables["models"][["score", "outcome"]].iloc[0]
        by_value = tables["curves"].sort_values("time").groupby("value")
        shades = colormaps["plasma"](np.linspace(0, 0.8, by_value.ngroups))
        for (value, curve), shade in zip(by_value, shades, strict=True):
            marker, label = "o" if len(curve) < 10 else "", f"{value:.3g}"
            axes.plot(curve["time"], curve["hazard"], color=shade, marker=marker, label=label)
        axes.set(xlabel=literal(time_of(result, outcome)), ylabel="Hazard, per unit of time")
        axes.set_ylim(0, None)
        axes.margins(x=0)
        axes.legend(
            title="Score", reverse=True, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1
        )
        panel_title(axes, f"{outcome}, by {score}")
    return figure


FIGURES = {"curves": curves}
