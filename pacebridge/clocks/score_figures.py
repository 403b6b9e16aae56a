"""Figures of `score`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pacebridge.core.result import Result
from pacebridge.figures.style import BLUE, GREY, VERMILION, caption, literal, new_figure

_FEWEST_PAIRS = 3


@caption("""Each sample's observed share of each clock's scoring probes, beside the share that a
    score needs. By FraminghamPACE's rules, probes count by their importance.""")
def coverage(result: Result) -> Figure:
    scores, clocks = result["scores"], result["clocks"]
    figure = new_figure(height=1.5 + 0.55 * len(clocks))
    axes = figure.subplots()
    rows = pd.Index(clocks["clock"]).get_indexer(pd.Index(scores["clock"]))
    heights = rows + np.random.default_rng(0).uniform(-0.25, 0.25, len(rows))
    scored = (scores["status"] == "ok").to_numpy()
    for shown, label, marker, colour in (
        (scored, "Scored", "o", BLUE),
        (~scored, "No score", "x", VERMILION),
    ):
        if shown.any():
            shares = scores["coverage"][shown]
            axes.scatter(
                shares, heights[shown], 16, colour, marker=marker, alpha=0.6, label=label
            ).set_rasterized(len(scores) > 2000)
    middles = np.arange(len(clocks))
    axes.vlines(clocks["threshold"], middles - 0.4, middles + 0.4, GREY, "--", label="Threshold")
    axes.set_yticks(middles, [literal(name) for name in clocks["clock"]])
    axes.set(ylim=(len(clocks) - 0.5, -0.5), xlabel="Coverage", title="Coverage of each sample")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


@caption("""Pearson correlations among the clocks, over the samples that both have scored. With a
    sample sheet, the second panel shows them for the age-residualised scores.""")
def correlations(result: Result) -> Figure | None:
    scores = result["scores"]
    clocks = result["clocks"].query(f"scored >= {_FEWEST_PAIRS}")["clock"].tolist()
    if len(clocks) < 2:
        return None
    titles = {"score": "Scores", "residual": "Age-residualised scores"}
    panels = [column for column in titles if column in scores and scores[column].notna().any()]
    side = 1.8 + 0.5 * len(clocks)
    figure = new_figure(side * len(panels) + 1.2, side)
    every = figure.subplots(1, len(panels), squeeze=False, sharey=True)[0]
    for axes, column in zip(every, panels, strict=True):
        wide = scores.pivot(index="sample", columns="clock", values=column)[clocks]
        matrix = wide.corr(min_periods=_FEWEST_PAIRS).to_numpy()
        image = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1)
        for (row, across), r in np.ndenumerate(matrix):
            ink = "white" if abs(r) > 0.6 else "black"
            text = "NA" if np.isnan(r) else f"{r:.2f}"
            axes.text(across, row, text, ha="center", va="center", color=ink)
        names = [literal(name) for name in clocks]
        axes.set_xticks(range(len(names)), names, rotation=35, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
        axes.set_title(titles[column])
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    figure.colorbar(image, ax=every, label="Correlation", shrink=0.8, ticks=[-1, 0, 1])
    return figure


FIGURES = {"coverage": coverage, "correlations": correlations}
