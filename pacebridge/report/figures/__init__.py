"""Figures, drawn from results alone.

Stage `a-b` has the module `a_b`, whose `FIGURES` maps names to drawing functions, the main one
first. A function returns None where its figure does not apply, and its docstring is the caption.
"""

from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from inspect import getdoc
from typing import NamedTuple

from matplotlib.figure import Figure

from pacebridge.core.errors import InputError
from pacebridge.core.result import Result
from pacebridge.report.style import styled

Drawing = Callable[[Result], Figure | None]


class Captioned(NamedTuple):
    name: str
    figure: Figure
    caption: str


def draw_all(result: Result, only: str | None = None) -> Iterator[Captioned]:
    for name, drawing in _drawings(result.stage).items():
        if only in (None, name):
            with styled():
                figure = drawing(result)
            if figure is not None:
                yield Captioned(name, figure, " ".join((getdoc(drawing) or "").split()))


def draw(result: Result, name: str | None = None) -> Figure:
    for drawn in draw_all(result, name):
        return drawn.figure
    offered = ", ".join(drawn.name for drawn in draw_all(result)) or "none"
    raise InputError(f"This result has no figure {name or 'to draw'!r}. Its figures: {offered}.")


def _drawings(stage: str) -> dict[str, Drawing]:
    module = f"{__name__}.{stage.replace('-', '_')}"
    return dict(import_module(module).FIGURES) if find_spec(module) else {}
