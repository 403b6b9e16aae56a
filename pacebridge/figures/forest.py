"""The forest plot that cox, poisson and multinomial share."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from pacebridge.core.result import Result
from pacebridge.figures.style import GREY, colour, literal, new_figure


def forest(result: Result, name: str) -> Figure:
    """A row for each score, under a heading for each outcome. `name` is the kind of ratio."""
    estimates = result["estimates"]
    outcomes = estimates["outcome"]
    if "level" in estimates:
        outcomes = outcomes + ": " + estimates["level"] + " vs " + estimates["reference"]
    groups = estimates.groupby(outcomes, sort=False)
    scores = list(estimates["score"].unique())
    lines = len(estimates) + groups.ngroups
    longest = max(len(str(text)) for text in [*scores, *groups.groups])
    figure = new_figure(6.0 + 0.09 * longest, 1.0 + 0.28 * lines)
    axes = figure.subplots()
    digits = 3 if (estimates["ratio_high"] - estimates["ratio_low"]).min() < 0.04 else 2
    labels: dict[int, str] = {}
    line = 0
    for outcome, rows in groups:
        labels[line] = literal(outcome)
        line += 1
        for _, row in rows.iterrows():
            low, middle, high = row["ratio_low"], np.exp(row["estimate"]), row["ratio_high"]
            shade = colour(scores.index(row["score"]))
            axes.plot([low, high], [line, line], color=shade, linewidth=1.5)
            axes.plot(middle, line, "s", color=shade, markersize=5.5)
            interval = f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"
            if np.isnan(low):
                interval = f"{middle:.{digits}f}"
            _beside(axes, line, interval, f"{row['events']:,} / {row['n']:,}")
            labels[line] = literal(row["score"])
            line += 1
    _beside(axes, 0, f"{name if len(name) < 15 else 'Ratio'} (95% CI)", "Events / n", weight="bold")

    axes.set_yticks(list(labels), list(labels.values()))
    for heading in np.cumsum([0, *groups.size()[:-1] + 1]):
        axes.get_yticklabels()[heading].set_fontweight("bold")
    axes.set_ylim(lines - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    _ratio_axis(axes)
    axes.set_xlabel(f"{name} per {'SD' if result.options['standardise'] else 'unit'} of the score")
    return figure


def _beside(axes: Axes, line: int, interval: str, counts: str, weight: str = "normal") -> None:
    for text, points, side in ((interval, 10, "left"), (counts, 205, "right")):
        axes.annotate(
            text,
            (1, line),
            (points, 0),
            xycoords=axes.get_yaxis_transform(),
            textcoords="offset points",
            ha=side,
            va="center",
            fontsize=9,
            weight=weight,
        )


def _ratio_axis(axes: Axes) -> None:
    """Logarithmic, with plain numbers."""
    axes.axvline(1, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    if high / low < 6:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    else:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 200 else (1,)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
