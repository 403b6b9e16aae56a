"""A forest plot, one or two columns of a journal wide. Lengths are in millimetres."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from pacebridge.figures.effects import TESTS, Effects
from pacebridge.figures.millimetres import Sheet, text_width, wrapped
from pacebridge.figures.print_table import capitalised
from pacebridge.figures.style import COLUMN, GREY, PAGE, colour, literal

_MARKERS = "soD^v"
_LINE, _BETWEEN_BLOCKS, _GUTTER, _INDENT = 3.5, 1.5, 3.5, 2.0
_WIDEST_LABEL, _NARROWEST_PLOT = 55, 28
_LINES_A_PAGE = 50
_BLANK = {"facecolor": "white", "linewidth": 0, "pad": 1}  # where a heading meets the dashed line


def forest(effects: Effects) -> Figure | None:
    if effects.drawn.rows.empty:
        return None
    effects = effects.drawn.arranged(len(_MARKERS))
    return forest_page(effects, effects.rows)


def forest_pages(effects: Effects) -> tuple[Effects, list[pd.DataFrame]]:
    """The arguments of `forest_page`, for pages of much the same length."""
    if effects.drawn.rows.empty:
        return effects, []
    effects = effects.drawn.arranged(len(_MARKERS))
    rows = effects.rows
    block = rows.groupby(["heading", "row"], sort=False).ngroup()
    pages = -(-(len(rows) + rows["heading"].nunique()) // _LINES_A_PAGE)
    return effects, [page for _, page in rows.groupby(block * pages // (block.max() + 1))]


def forest_page(effects: Effects, rows: pd.DataFrame) -> Figure:
    """Some rows of arranged effects, on the axis that they all share."""
    series = list(effects.rows["series"].unique())
    labels = {row: wrapped(capitalised(row), _WIDEST_LABEL) for row in rows["row"].unique()}
    left = _INDENT + max(map(text_width, labels.values())) + _GUTTER
    columns = _columns(effects)
    widths = {
        name: _GUTTER + max(text_width(title, bold=True), *map(text_width, rows[name].unique()))
        for name, title in columns.items()
    }
    width = PAGE
    if len(series) == 1 and left + _NARROWEST_PLOT + widths["text"] <= COLUMN:
        width, widths = COLUMN, {"text": widths["text"]}
    right = width - sum(widths.values()) - 1

    key = [
        wrapped(capitalised(name), (width - 2) / len(series) - 11)
        for name in series
        if len(series) > 1
    ]
    top = max((_LINE * (name.count("\n") + 1) + 2 for name in key), default=0)
    top += _LINE * max(columns[name].count("\n") + 1 for name in widths) + 1.5
    y, words, places = top + 0.8, [], []
    for heading, under in rows.groupby("heading", sort=False):
        for line in wrapped(capitalised(str(heading)), width - 2, bold=True).splitlines():
            words.append((0.5, y + _LINE / 2 + 0.3, line, "bold"))
            y += _LINE + 0.6
        for row, block in under.groupby("row", sort=False):
            tall = max(len(block), labels[row].count("\n") + 1) * _LINE
            words.append((_INDENT, y + tall / 2, labels[row], "normal"))
            places += list(y + tall / 2 + _LINE * (np.arange(len(block)) - (len(block) - 1) / 2))
            y += tall + (_BETWEEN_BLOCKS if len(series) > 1 else 0.5)
    rows = rows.assign(y=places)

    axis_title = wrapped(effects.title, min(left + right, 2 * width - left - right) - 2)
    sheet = Sheet(width, y + 7 + _LINE * (axis_title.count("\n") + 1))
    for x, at, text, weight in words:
        sheet.text(
            x, at, text, weight=weight, va="center", bbox=_BLANK if weight == "bold" else None
        )
    edge = right
    for name, wide in widths.items():
        edge += wide
        sheet.text(edge, top - 1, columns[name], ha="right", va="bottom", weight="bold")
        cells = rows[["y", name]]
        if name == "interaction_p_value_text":  # one test for the block
            blocks = rows.groupby(["heading", "row"], sort=False)
            cells = blocks.agg({"y": "mean", name: "max"})
        for at, text in cells.itertuples(index=False):
            sheet.text(edge, at, text, ha="right", va="center_baseline")
    sheet.rule(0.5, edge, top)

    axes = sheet.axes(left, top, right - left, y - top)
    _marks(axes, rows, series)
    _axis(axes, effects, right - left)
    axes.set_ylim(y, top)
    axes.set_xlabel(literal(axis_title), size=7)
    if key:
        handles = [Line2D([], [], **_look(position, len(series))) for position in range(len(key))]
        sheet.legend(handles, key)
    return sheet.figure


def _columns(effects: Effects) -> dict[str, str]:
    rows = effects.rows
    name = effects.measure if len(effects.measure) < 20 else "Estimate"
    columns = {"text": f"{name}\n(95% CI)"}
    columns |= {
        f"{test}_text": title.replace("for ", "for\n")
        for test, title in TESTS.items()
        if rows[test].notna().any()
    }
    return columns | ({"counts": effects.counted} if rows["counts"].nunique() > 1 else {})


def _look(position: int, among: int) -> dict[str, Any]:
    """Shapes differ too, for print in grey."""
    shade = colour(position) if among > 1 else "black"
    return {"color": shade, "marker": _MARKERS[position], "markersize": 3.6, "linewidth": 0.9}


def _marks(axes: Axes, rows: pd.DataFrame, series: list[str]) -> None:
    for name, own in rows.groupby("series", sort=False):
        look = _look(series.index(str(name)), len(series))
        low, high = (own[end].clip(-1e30, 1e30) for end in ("low", "high"))
        axes.hlines(own["y"], low, high, color=look["color"], linewidth=look["linewidth"])
        axes.plot(own["middle"], own["y"], linestyle="none", **look)


def _axis(axes: Axes, effects: Effects, width: float) -> None:
    """An interval far wider than the estimates' own spread runs off the edge."""
    values = effects.rows[["middle", "low", "high"]].to_numpy()
    with np.errstate(divide="ignore"):
        values = np.log(values) if effects.is_ratio else values
    finite = np.append(values[np.isfinite(values)], 0)
    low, high = finite.min(), finite.max()
    if effects.is_ratio:
        middles = np.append(values[np.isfinite(values[:, 0]), 0], 0)
        low, high = max(low, middles.min() - 3, -60), min(high, middles.max() + 3, 60)
    margin = 0.05 * (high - low) or 1
    limits = np.array([low - margin, high + margin])
    most = int(np.clip(width // 8, 4, 7))
    locator: Any = MaxNLocator(most, steps=[1, 2, 2.5, 5, 10])
    if effects.is_ratio:
        axes.set_xscale("log")
        limits, decades = np.exp(limits), np.ptp(limits) / np.log(10)
        if decades > 0.75:
            locator = LogLocator(
                subs=(1, 2, 5) if 3 * decades <= most + 1 else (1,), numticks=most + 2
            )
    axes.set_xlim(*limits)
    axes.axvline(int(effects.is_ratio), color=GREY, linewidth=0.6, linestyle="--", zorder=0)
    axes.xaxis.set(major_locator=locator, minor_locator=NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:zg}".replace("-", "−")))
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
    axes.patch.set_visible(False)
