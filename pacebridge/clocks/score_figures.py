"""Figures of `score`."""

from math import ceil

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pacebridge.core.result import Result
from pacebridge.figures.score_panels import opacity
from pacebridge.figures.style import BLUE, GREY, ORANGE, VERMILION, caption, literal, new_figure

_FEWEST_PAIRS = 3
_FEW_CLOCKS = 12
"""Beyond this many, rows and cells shrink, and correlations are shown by colour alone."""


@caption("""Each sample's observed share of each clock's scoring probes, beside the share that a
    score needs. Where a clock's rules say so, probes count by their importance.""")
def coverage(result: Result) -> Figure:
    scores, clocks = result["scores"], result["clocks"]
    figure = new_figure(height=1.5 + max(0.55 * min(len(clocks), _FEW_CLOCKS), 0.18 * len(clocks)))
    axes = figure.subplots()
    rows = pd.Index(clocks["clock"]).get_indexer(pd.Index(scores["clock"]))
    heights = rows + np.random.default_rng(0).uniform(-0.25, 0.25, len(rows))
    scored = scores["score"].notna().to_numpy()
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
    few = len(clocks) <= _FEW_CLOCKS
    side = 1.8 + max(0.5 * min(len(clocks), _FEW_CLOCKS), 0.11 * len(clocks))
    figure = new_figure(side * len(panels) + 1.2, side)
    every = figure.subplots(1, len(panels), squeeze=False, sharey=True)[0]
    for axes, column in zip(every, panels, strict=True):
        wide = scores.pivot(index="sample", columns="clock", values=column)[clocks]
        matrix = wide.corr(min_periods=_FEWEST_PAIRS).to_numpy()
        image = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1)
        for (row, across), r in np.ndenumerate(matrix) if few else ():
            ink = "white" if abs(r) > 0.6 else "black"
            text = "NA" if np.isnan(r) else f"{r:.2f}"
            axes.text(across, row, text, ha="center", va="center", color=ink)
        names = [literal(name) for name in clocks]
        slant = {"rotation": 35 if few else 90, "va": "top" if few else "center"}
        axes.set_xticks(range(len(names)), names, ha="right", rotation_mode="anchor", **slant)
        axes.set_yticks(range(len(names)), names)
        axes.set_title(titles[column])
        axes.tick_params(length=0, labelsize=None if few else 7)
        axes.spines[:].set_visible(False)
    figure.colorbar(image, ax=every, label="Correlation", shrink=0.8, ticks=[-1, 0, 1])
    return figure


@caption("""Each clock against age, with Pearson's r and the least-squares line. For a clock in
    years, the dashed line is where the two are equal. A cross is a doubtful score.""")
def age(result: Result) -> Figure | None:
    if "age" not in result["scores"]:
        return None
    by_clock = result["scores"].dropna(subset=["score", "age"]).groupby("clock", sort=False)
    if not by_clock.ngroups:
        return None
    units = result["clocks"].set_index("clock").reindex(columns=["unit"])["unit"]
    few = by_clock.ngroups <= _FEW_CLOCKS
    columns = min(by_clock.ngroups, 3) if few else 6
    rows, side = ceil(by_clock.ngroups / columns), 3.2 if few else 2.1
    figure = new_figure(side * columns, 0.9 * side * rows + 0.3)
    for position, (name, scores) in enumerate(by_clock, 1):
        axes, unit = figure.add_subplot(rows, columns, position), units[str(name)]
        x, y, ok = scores["age"], scores["score"], scores["status"] == "ok"
        for shown, marker, colour in ((ok, "o", BLUE), (~ok, "x", ORANGE)):
            points = axes.scatter(
                x[shown], y[shown], 12, colour, marker=marker, alpha=opacity(len(x)), linewidths=0.8
            )
            points.set_rasterized(len(result["scores"]) > 2000)
        ends, title = np.array([x.min(), x.max()]), literal(name)
        if unit == "years":
            axes.plot(ends, ends, "--", color=GREY, linewidth=1)
        if len(x) >= _FEWEST_PAIRS and x.nunique() > 1 and y.nunique() > 1:
            axes.plot(ends, np.polyval(np.polyfit(x, y, 1), ends), color=VERMILION, linewidth=1.2)
            title += f"\nr = {x.corr(y):.2f}".replace("-", "−")
        axes.set_title(title, size=None if few else 9)
        axes.set_ylabel(unit if isinstance(unit, str) else "score", size=None if few else 8)
        axes.tick_params(labelsize=None if few else 8)
    figure.supxlabel("Age")
    return figure


FIGURES = {"coverage": coverage, "age": age, "correlations": correlations}
