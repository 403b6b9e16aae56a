"""Kaplan–Meier curves, with bands and numbers at risk. Lengths are in millimetres."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pacebridge.core.result import Result
from pacebridge.figures.millimetres import SIZE, Sheet, text_width, wrapped
from pacebridge.figures.print_table import capitalised
from pacebridge.figures.score_panels import grid_shape
from pacebridge.figures.style import BLUE, COLUMN, GREY, PAGE, VERMILION, Drawing, literal
from pacebridge.validation.follow_up_panels import time_of
from pacebridge.validation.regression_effects import event_notes
from pacebridge.validation.score_curves import POINTS_A_TICK, round_times

_LOOKS: dict[str, tuple[str, Any]] = {
    "low": (BLUE, (0, (4, 0.8))),
    "middle": (GREY, (0, (1, 0.8))),
    "high": (VERMILION, "-"),
}
_FEWEST = 5
_KEY, _LINE, _BELOW = 6, 2.9, 21.5


def _panels(result: Result) -> Figure | None:
    curves = result["curves"] if "curves" in result.tables else _of_version_1(result)
    models = curves.groupby(["score", "outcome"], sort=False)
    rows, columns = grid_shape(models.ngroups)
    width = COLUMN if columns == 1 else PAGE
    cell, several = width / columns, len(result.options["event"]) > 1
    left = 11.5 + text_width(f"{np.nan_to_num(curves['at_risk'].max()):,.0f}") / 2
    wide, high = cell - left - 4, {1: 45, 2: 42, 3: 28}[columns]
    titles = [
        wrapped(capitalised(f"{outcome}, by {score}" if several else score), wide + 3, bold=True)
        for score, outcome in curves[["score", "outcome"]].drop_duplicates().to_numpy()
    ]
    above = 1.5 + _LINE * max(title.count("\n") + 1 for title in titles)
    tall = above + high + (_BELOW if "curves" in result.tables else 10)
    # Rare events would leave the curves along the top edge. The panels share one axis.
    lowest = 100 * curves.loc[~(curves["at_risk"] < _FEWEST), ["survival", "conf_low"]].min().min()
    bottom = next((one for one in (96, 80, 60) if lowest >= one), 0)
    sheet = Sheet(width, _KEY + rows * tall)
    for position, ((_, outcome), own) in enumerate(models):
        x, y = cell * (position % columns), _KEY + tall * (position // columns) + above
        axes = sheet.axes(x + left, y, wide, high)
        sheet.text(x + left, y - 1.2, titles[position], weight="bold", va="bottom")
        ticks = _draw(axes, own, bottom)
        axes.set_xlabel(literal(time_of(result, str(outcome))), size=SIZE, labelpad=1.5)
        if position % columns == 0:
            axes.set_ylabel("Event-free (%)", size=SIZE, labelpad=2)
        if "curves" in result.tables:
            start, end = axes.get_xlim()
            places = {one: x + left + wide * (one - start) / (end - start) for one in ticks}
            _at_risk(sheet, own, places, x + 0.5, y + high + 9.3)
    handles = [Line2D([], [], color=c, linestyle=s, linewidth=1) for c, s in _LOOKS.values()]
    sheet.legend(handles, [f"{group.capitalize()} score" for group in _LOOKS])
    return sheet.figure


def _draw(axes: Axes, curves: pd.DataFrame, bottom: int) -> list[float]:
    for group, curve in curves.groupby("group", sort=False):
        shade, style = _LOOKS[str(group)]
        shown = 100 * curve[["survival", "conf_low", "conf_high"]].mask(curve["at_risk"] < _FEWEST)
        band = curve["time"], shown["conf_low"], shown["conf_high"]
        axes.fill_between(*band, step="post", color=shade, alpha=0.16, linewidth=0)
        axes.step(curve["time"], shown["survival"], where="post", color=shade, ls=style, lw=1)
    times = curves["time"].unique()
    ticks = times[::POINTS_A_TICK].tolist()
    axes.set_xticks(ticks, [f"{tick:,.10g}" for tick in ticks])
    axes.set_yticks(np.linspace(bottom, 100, 5))
    axes.set(xlim=(times[0], max(times[-1], times[0] + 1e-9)), ylim=(bottom, 101 - bottom / 100))
    return list(ticks)


def _at_risk(
    sheet: Sheet, curves: pd.DataFrame, places: dict[float, float], x: float, y: float
) -> None:
    sheet.text(x, y, "At risk", va="center", style="italic")
    for line, (group, curve) in enumerate(curves.groupby("group", sort=False), 1):
        at, counts = y + line * _LINE, curve.set_index("time")["at_risk"]
        sheet.text(x, at, str(group).capitalize(), va="center", color=_LOOKS[str(group)][0])
        for time, place in places.items():
            text = f"<{_FEWEST}" if 0 < counts[time] < _FEWEST else f"{counts[time]:,.0f}"
            sheet.text(place, at, text, ha="center", va="center")


def _remark(result: Result) -> str:
    options = result.options
    sentences = {
        f"Bands are pointwise 95% intervals, drawn while {_FEWEST} or more are at risk.": (
            "curves" in result.tables
        ),
        f"Scores are residualised on {options['age']}.": options["age"],
        "The curves are not adjusted for covariates.": True,
        "They are of all subgroups together.": options.get("by"),
        "They are survey-weighted; the numbers at risk are not.": options.get("weights"),
        **dict.fromkeys(event_notes(result), True),
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _of_version_1(result: Result) -> pd.DataFrame:
    """Such a result has only the event times, and so no bands or numbers at risk."""
    keys, parts = ["score", "outcome", "group"], []
    for (score, outcome), groups in result["groups"].groupby(keys[:2], sort=False):
        steps = result["survival"]
        steps = steps[(steps["score"] == score) & (steps["outcome"] == outcome)]
        start = steps["time"].min() if result.options["entry"] else 0
        grid = round_times(start, groups["last_time"].max())
        for group, last in groups[["group", "last_time"]].to_numpy():
            own = steps[steps["group"] == group]
            share = np.append(1, own["survival"])[np.searchsorted(own["time"], grid, "right")]
            curve = {"time": grid, "survival": np.where(grid <= last, share, np.nan)}
            parts.append(
                pd.DataFrame({"score": score, "outcome": outcome, "group": group, **curve})
            )
    return pd.concat(parts, ignore_index=True).assign(
        at_risk=np.nan, conf_low=np.nan, conf_high=np.nan
    )


survival = Drawing(
    _panels,
    "Kaplan–Meier curves for low, middle and high scores, cut half an SD from the mean. They are "
    "read off at regular times, so that they show nobody's own.",
    _remark,
)
