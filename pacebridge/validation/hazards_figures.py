"""Figures of the `hazards` stage."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.figures.style import caption
from pacebridge.validation.follow_up_panels import model_panels


@caption("""The hazard over time at chosen values of the score, from a Royston–Parmar spline model,
    with the covariates at their means.""")
def curves(result: Result) -> Figure:
    return model_panels(result, _draw)


def _draw(axes: Axes, tables: dict[str, pd.DataFrame]) -> None:
    by_value = tables["curves"].sort_values("time").groupby("value")
    shades = colormaps["plasma"](np.linspace(0, 0.8, by_value.ngroups))
    for (value, curve), shade in zip(by_value, shades, strict=True):
        marker = "o" if len(curve) < 10 else ""
        axes.plot(curve["time"], curve["hazard"], marker=marker, color=shade, label=f"{value:.3g}")
    axes.set(ylabel="Hazard, per unit of time", ylim=(0, None))
    axes.legend(
        title="Score", title_fontsize=9, reverse=True, loc="upper left", bbox_to_anchor=(1, 1)
    )


FIGURES = {"curves": curves}
