"""Draws and saves a study's figures: all, or of a very large study the first of each kind."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, takewhile
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from pacebridge.core.result import Result
from pacebridge.figures.forest import forest_page, forest_pages
from pacebridge.figures.style import GREY, Drawing, is_for_print, styled
from pacebridge.report.contents import SavedStudy
from pacebridge.report.sections import Model, Section
from pacebridge.report.side_by_side import Compared

_PIXELS_IN_AN_INCH = 120
_PANELS_A_FIGURE = 12
_MANY_MODELS = 100
_MOST_OF_MAIN, _MOST_OF_OTHERS = 18, 5
"""A large study's panels of one kind of figure. A figure, or fifty texts, counts as one more."""


@dataclass(frozen=True)
class Picture:
    png: bytes
    caption: str
    file: str
    width: int


@dataclass(frozen=True)
class _Plan:
    name: str
    file: str
    draw: Callable[[], Figure | None]
    caption: str
    simulated: bool


def is_large(study: SavedStudy) -> bool:
    totals = accumulate(len(_models_in(step.result)) for step in study.steps)
    return any(total > _MANY_MODELS for total in totals)


def _models_in(result: Result) -> pd.DataFrame:
    """Its scores and outcomes, if its stage fits a model for each."""
    keys = [key for key in ("score", "outcome") if key in result.table]
    fits_each = keys and "scores" in result.options
    return result.table[keys].drop_duplicates() if fits_each else pd.DataFrame()


@dataclass
class Gallery:
    """One study's figures."""

    folder: Path
    number: int
    abridged: bool
    pictures: dict[Section, list[Picture]] = field(default_factory=dict)
    _spent: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, section: Section, compared: Sequence[Compared]) -> None:
        pictures = self.pictures[section] = []
        stems: Counter[str] = Counter()
        for plan in _plans(section, compared, partial(self._is_wanted, section)):
            with styled():
                if (figure := plan.draw()) is None:
                    continue
                self._spent[section.stage, plan.name] += (
                    1 + len(figure.axes) + len(figure.texts) // 50
                )
                stem = re.sub(r"[^\w.]+", "-", f"{self.number}.{plan.file}-{plan.name}")
                stems[stem] += 1
                stem += f"-{stems[stem]}" * (stems[stem] > 1)
                inches = self._save(figure, self.folder / stem, plan.simulated)
            png = (self.folder / f"{stem}.png").read_bytes()
            shown = (one.png for own in self.pictures.values() for one in own)
            if pictures and png in shown:  # as the unadjusted curves of two steps can be
                for suffix in ("png", "svg", "pdf"):
                    (self.folder / f"{stem}.{suffix}").unlink(missing_ok=True)
            else:
                pictures.append(
                    Picture(png, plan.caption, stem, round(_PIXELS_IN_AN_INCH * inches))
                )

    def _is_wanted(self, section: Section, name: str) -> bool:
        most = _MOST_OF_MAIN if name == next(iter(section.figures.FIGURES)) else _MOST_OF_OTHERS
        return not self.abridged or self._spent[section.stage, name] < most

    def _save(self, figure: Figure, stem: Path, simulated: bool) -> float:
        """Returns the width."""
        bounds = figure.bbox_inches.frozen()
        if layout := figure.get_layout_engine():
            layout.execute(figure)  # the slow part, and one serves all the files
            figure.set_layout_engine(None)
            if not is_for_print(figure):
                bounds = figure.get_tightbbox().padded(0.08)
        if simulated:  # in the file itself, which may travel without the page
            x, y = (bounds.x1 - 0.03, bounds.y1) / figure.get_size_inches()
            figure.text(x, y, "Simulated data", color=GREY, size=7, ha="right", va="bottom")
            bounds = Bbox.from_extents(bounds.x0, bounds.y0, bounds.x1, bounds.y1 + 0.15)
        # Embedding a PDF's fonts takes as long as all the rest, so only real data get one.
        to_submit = is_for_print(figure) and not (self.abridged or simulated)
        figure.savefig(f"{stem}.png", bbox_inches=bounds, dpi=300 if to_submit else 200)
        figure.savefig(f"{stem}.svg", bbox_inches=bounds, metadata={"Date": None})
        if to_submit:
            figure.savefig(f"{stem}.pdf", bbox_inches=bounds, metadata={"CreationDate": None})
        return float(bounds.width)


def _plans(
    section: Section, compared: Sequence[Compared], is_wanted: Callable[[str], bool]
) -> Iterator[_Plan]:
    """The main figure first."""
    drawings, file = section.figures.FIGURES, f"{section.models[0].position}-{section.name}"
    for name, stacked in (one for one in compared if one.name in drawings and is_wanted(one.name)):
        effects, pages = forest_pages(stacked)
        for number, rows in enumerate(pages, 1):
            if not is_wanted(name):
                break
            part = [f"Part {number} of {len(pages)}."] * (len(pages) > 1)
            caption = " ".join([drawings[name].caption, *part, *effects.notes])
            yield _Plan(name, file, partial(forest_page, effects, rows), caption, section.simulated)
    # A regression's other figures are unadjusted, so its first covariate set serves for all.
    models = section.plainest if section.is_comparable else section.models
    for model in models:
        for name, drawing in drawings.items():
            if name not in getattr(section.figures, "EFFECTS", {}) and is_wanted(name):
                plans = _own_plans(model, name, drawing, len(models) > 1, section.is_comparable)
                yield from takewhile(lambda plan: is_wanted(plan.name), plans)


def _own_plans(
    model: Model, name: str, drawing: Drawing, named: bool, is_pooled: bool
) -> Iterator[_Plan]:
    """Many scores and outcomes are drawn a figure's worth at a time.

    `is_pooled` says that subgroups share a panel.
    """
    result, step = model.result, model.step
    keys = _models_in(result)
    in_subgroups = result.options.get("by") and "group" in result.table and not is_pooled
    size = max(1, _PANELS_A_FIGURE // (result.table["group"].nunique() if in_subgroups else 1))

    def draw(start: int) -> Figure | None:
        if len(keys) <= size:
            return drawing.draw(result)
        chosen = keys.iloc[start : start + size]
        tables = {
            name: table.merge(chosen) if set(keys) <= set(table) else table
            for name, table in result.tables.items()
        }
        return drawing.draw(replace(result, tables=tables))

    caption = f"{model.label}: " * named + " ".join(
        [drawing.caption_for(result), *model.restriction]
    )
    for start in range(0, len(keys) or 1, size):
        file = f"{model.position}-{step.name}"
        yield _Plan(name, file, partial(draw, start), caption, step.simulated)
