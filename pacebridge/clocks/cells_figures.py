"""Figures of `cells`."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pacebridge.core.result import Result
from pacebridge.figures.style import caption, colour, literal, new_figure


@caption("Each sample's estimated fraction of each cell type. The bar marks the median.")
def fractions(result: Result) -> Figure:
    estimates = result["fractions"].drop(columns=["sample", "rmse", "coverage", "status"]).dropna()
    figure = new_figure(height=1.3 + 0.45 * estimates.shape[1])
    axes = figure.subplots()
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(estimates))
    for row, (_, values) in enumerate(estimates.items()):
        points = axes.scatter(values, row + jitter, 14, colour(row), alpha=0.6, linewidths=0)
        points.set_rasterized(estimates.size > 2000)
        axes.vlines(values.median(), row - 0.38, row + 0.38, "black")
    axes.set_yticks(range(estimates.shape[1]), [literal(name) for name in estimates])
    axes.invert_yaxis()
    axes.set(xlabel="Estimated fraction", title="Cell fractions")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


FIGURES = {"fractions": fractions}
