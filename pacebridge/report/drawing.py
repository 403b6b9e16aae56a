"""Draws a result's figures, which its stage lists as `FIGURES`, the main one first."""

from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from matplotlib.figure import Figure

from pacebridge.core.errors import InputError
from pacebridge.core.labels import Labels
from pacebridge.core.result import Result
from pacebridge.figures.style import styled
from pacebridge.report.labelling import labelled
from pacebridge.stages import module_of


class Captioned(NamedTuple):
    name: str
    figure: Figure
    caption: str


def figures_of(stage: str) -> ModuleType:
    """It has `FIGURES`, and may have `EFFECTS` to set side by side, and `TABLES` to print."""
    return import_module(f"{module_of(stage)}_figures")


def draw_all(result: Result, only: str | None = None) -> Iterator[Captioned]:
    result = labelled(result, Labels())
    for name, drawing in figures_of(result.stage).FIGURES.items():
        if only in (None, name):
            with styled():
                figure = drawing.draw(result)
            if figure is not None:
                yield Captioned(name, figure, drawing.caption_for(result))


def draw(result: Result, name: str | None = None) -> Figure:
    for drawn in draw_all(result, name):
        return drawn.figure
    offered = ", ".join(drawn.name for drawn in draw_all(result)) or "none"
    raise InputError(f"This result has no figure {name or 'to draw'!r}. Its figures: {offered}.")
