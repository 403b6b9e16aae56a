"""A figure that is laid out by measure, from its top left corner. That is exact, and quick."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from pacebridge.figures.style import INCH, literal, new_figure

SIZE = 7
"""Points."""


@lru_cache(4096)
def _letter_width(letter: str, bold: bool) -> float:
    font = FontProperties(size=SIZE, weight="bold" if bold else "normal")
    between, bars = (
        text_to_path.get_text_width_height_descent(text, font, False)[0]
        for text in (f"|{letter}|", "||")
    )
    return (between - bars) * INCH / 72


def text_width(text: str, bold: bool = False) -> float:
    return max(sum(_letter_width(one, bold) for one in line) for line in text.split("\n"))


def wrapped(text: str, width: float, bold: bool = False) -> str:
    """Broken at spaces, or anywhere in a word that is too long for a line."""
    lines = [""]
    for word in text.split():
        if lines[-1] and text_width(f"{lines[-1]} {word}", bold) > width:
            lines.append("")
        for letter in " " * bool(lines[-1]) + word:
            if text_width(lines[-1] + letter, bold) > width:
                lines.append("")
            lines[-1] += letter
    return "\n".join(lines)


class Sheet:
    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self.figure = new_figure(width / INCH, height / INCH)
        self.figure.set_layout_engine(None)

    def text(self, x: float, y: float, text: str, **look: Any) -> None:
        if text:
            place = x / self.width, 1 - y / self.height
            self.figure.text(*place, literal(text), size=SIZE, **look)

    def rule(self, left: float, right: float, y: float) -> None:
        ends = [left / self.width, right / self.width], [1 - y / self.height] * 2
        self.figure.add_artist(Line2D(*ends, color="black", linewidth=0.6))

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        across, up = self.width, self.height
        axes = self.figure.add_axes(
            (left / across, 1 - (top + height) / up, width / across, height / up)
        )
        axes.tick_params(labelsize=SIZE)
        return axes

    def legend(self, handles: Sequence[Artist], labels: Sequence[str]) -> None:
        """In one line along the top."""
        self.figure.legend(
            handles,
            list(map(literal, labels)),
            loc="upper left",
            bbox_to_anchor=(0, 1),
            ncols=len(labels),
            fontsize=SIZE,
            borderaxespad=0.1,
            columnspacing=1.2,
            handletextpad=0.5,
        )
