"""The one look of all figures."""

from collections.abc import Callable
from io import BytesIO
from typing import Any, NamedTuple

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure

from pacebridge.core.result import Result

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, GREY = "#CC79A7", "#56B4E9", "#666666"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, GREY)

INCH, COLUMN, PAGE = 25.4, 85.0, 180.0
"""In millimetres: an inch, and the widths of one and of two columns of a journal."""

STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.linewidth": 0.6,
    "axes.titlesize": 9,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "figure.labelsize": 8,
    "figure.titlesize": 9,
    "font.size": 8,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "savefig.dpi": 200,
    "svg.hashsalt": "pacebridge",
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
}


class _Figure(Figure):
    """Shows in a notebook without pyplot, whose global state a library should not touch."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


class Drawing(NamedTuple):
    """One of a stage's `FIGURES`. It draws None where it does not apply."""

    draw: Callable[[Result], Figure | None]
    caption: str
    remark: Callable[[Result], str] = lambda _: ""
    """What one result adds to the caption."""

    def caption_for(self, result: Result) -> str:
        return f"{self.caption} {self.remark(result)}".strip()


def caption(text: str) -> Callable[[Callable[[Result], Figure | None]], Drawing]:
    return lambda draw: Drawing(draw, " ".join(text.split()))


def new_figure(width: float = 6.4, height: float = 4.2) -> Figure:
    """An empty figure, sized in inches."""
    return _Figure(figsize=(width, height), layout="constrained")


def is_for_print(figure: Figure) -> bool:
    return round(figure.get_figwidth() * INCH, 1) in (COLUMN, PAGE)


def literal(text: object) -> str:
    """Users' text for a title, label or legend: `$` starts no formula, and `_` hides no entry."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def styled() -> Any:
    return mpl.rc_context(STYLE)
