"""Scores against age."""

from matplotlib.axes import Axes

from pacebridge.core.result import Result
from pacebridge.figures.effects import Effects
from pacebridge.figures.score_panels import (
    Tables,
    opacity,
    score_panels,
    subtitle,
    with_interval,
)
from pacebridge.figures.style import BLUE, VERMILION, Drawing
from pacebridge.validation.regression_effects import interval_of, model_notes


def _remark(result: Result) -> str:
    weighted = "The line, band and slope are survey-weighted; each point is drawn alike."
    return weighted if result.options.get("weights") else ""


trend = Drawing(
    lambda result: score_panels(result, _draw),
    "Each score against age, with the fitted line and its 95% band at the covariates' means. "
    "The slope's 95% interval is in brackets.",
    _remark,
)


def _draw(axes: Axes, tables: Tables) -> None:
    points, line, found = tables["points"], tables["trend"], tables["estimates"].iloc[0]
    marks = axes.scatter(points["age"], points["value"], s=10, color=BLUE, linewidths=0)
    marks.set(alpha=opacity(len(points)), rasterized=len(points) > 1000)
    axes.fill_between(
        line["age"], line["conf_low"], line["conf_high"], color=VERMILION, alpha=0.25, linewidth=0
    )
    axes.plot(line["age"], line["estimate"], color=VERMILION, linewidth=2)
    axes.set(xlabel="Age", ylabel="Score")
    slope = with_interval(*found[["estimate", "conf_low", "conf_high"]])
    subtitle(axes, f"Slope {slope}")
    axes.text(
        0.03,
        0.98,
        f"r = {found['r']:.2f}".replace("-", "−"),
        transform=axes.transAxes,
        va="top",
        fontsize=7,
    )


def slopes(result: Result) -> Effects:
    table, per = result["estimates"], f"per unit of {result.options['age']}"
    return Effects.of(
        result, table, "Between people", interval_of(table), "Slope", per, notes=model_notes(result)
    )


EFFECTS = {"slopes": slopes}
FIGURES = {"trend": trend}
