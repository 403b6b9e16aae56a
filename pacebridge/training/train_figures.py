"""Figures of `train`."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from pacebridge.core.counts import counted
from pacebridge.core.result import Result, show
from pacebridge.figures.style import BLUE, GREY, VERMILION, caption, literal, new_figure


@caption("""Cross-validation error along the grid of lambda, with one standard error on either side.
    The vertical line marks the lambda of the bags. The top axis counts the probes selected.""")
def cv(result: Result) -> Figure:
    curve, chosen = result["cv"], float(result.summary["lambda"] or 0)
    lambdas, mse, se = curve["lambda"], curve["mse"], curve["mse_se"]
    figure = new_figure()
    axes = figure.subplots()
    axes.fill_between(lambdas, mse - se, mse + se, color=BLUE, alpha=0.2, linewidth=0)
    axes.plot(lambdas, mse, color=BLUE)
    axes.axvline(chosen, color=VERMILION, linestyle="--", label=f"λ = {chosen:.3g}")
    axes.set(xscale="log", xlabel="λ", ylabel="Mean squared error")
    axes.set_title(f"Cross-validation, {_model(result)}")
    axes.legend()
    if result.options["alpha"] > 0:
        ticks = curve.iloc[np.unique(np.linspace(0, len(curve) - 1, 8).astype(int))]
        top = axes.secondary_xaxis("top")
        top.set_xticks(ticks["lambda"], [f"{count:,}" for count in ticks["selected"]], color=GREY)
        top.set_xlabel("Probes selected", color=GREY)
        top.minorticks_off()
    return figure


@caption("""The clock's score against the outcome in the training samples, with the least-squares
    line. The fit in these samples flatters the clock; the hold-out R² is the fairer figure.""")
def fit(result: Result) -> Figure:
    outcome, score = result["fitted"]["outcome"], result["fitted"]["score"]
    figure = new_figure(5.2, 4.6)
    axes = figure.subplots()
    points = axes.scatter(outcome, score, 12, BLUE, alpha=0.5, linewidths=0)
    points.set_rasterized(len(outcome) > 2000)
    ends = np.array([outcome.min(), outcome.max()])
    axes.plot(ends, np.polyval(np.polyfit(outcome, score, 1), ends), color=VERMILION)
    own, held_out = (
        f"{value:.2f}" if isinstance(value := result.summary[name], float) else show(value)
        for name in ("r_squared_score", "holdout_r_squared_score")
    )
    axes.set(xlabel=literal(result.options["outcome"]), ylabel="Score, from the probes alone")
    axes.set_title(f"R² {own} in training, {held_out} held out")
    return figure


@caption("The probes ranked by importance, which is |weight| times SD as a share of the total.")
def importance(result: Result) -> Figure:
    shares = result["probes"]["importance"].to_numpy()
    shares = np.sort(shares[shares > 0])[::-1]
    ranks, total = np.arange(1, len(shares) + 1), shares.cumsum()
    half = int(np.searchsorted(total, 0.5))
    figure = new_figure(height=5)
    above, below = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    above.plot(np.append(0, ranks), np.append(0, total), color=BLUE)
    above.plot(ranks[half], total[half], "o", color=BLUE)
    above.annotate(
        f"{counted(ranks[half], 'probe(s) carries/carry', of=len(shares))} half",
        (ranks[half], total[half]),
        (10, -10),
        textcoords="offset points",
    )
    above.set(ylabel="Cumulative importance", title=f"Importance, {_model(result)}")
    below.plot(ranks, shares, color=VERMILION)
    below.set(xlabel="Probes, by rank", ylabel="Of each probe", ylim=(0, None))
    below.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    below.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    for axes in (above, below):
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _model(result: Result) -> str:
    alpha = result.options["alpha"]
    return {0: "ridge", 1: "lasso"}.get(alpha, f"elastic net (α = {alpha:g})")


FIGURES = {"cv": cv, "fit": fit, "importance": importance}
