"""Writes results as one self-contained HTML page, with its figures beside it as SVG and PNG."""

import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from pacebridge.core.progress import track
from pacebridge.core.result import Result
from pacebridge.figures.style import GREY, styled
from pacebridge.io.outputs.results import save_report
from pacebridge.io.outputs.write import csv_text
from pacebridge.parity.verify import verdict
from pacebridge.report import formats
from pacebridge.report.contents import SavedStudy, Step
from pacebridge.report.drawing import Captioned, draw_all
from pacebridge.report.overview import overview
from pacebridge.stages import as_declared, find_stage, module_of

_PIXELS_IN_AN_INCH = 80
_LARGEST_DOWNLOAD = 500_000  # cells; a larger table would make the page too heavy to open


@dataclass(frozen=True)
class _Picture:
    source: str
    caption: str
    file: str
    width: int


def write_page(studies: Sequence[SavedStudy], folder: Path, include_ids: bool = False) -> Path:
    """Without `include_ids`, the page holds no table that its stage says holds individuals."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader("pacebridge.report"), PackageLoader("pacebridge", "")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= formats.FILTERS | {"declared": as_declared}

    results = [step.result for study in studies for step in study.steps]
    cited = [one for result in results for one in find_stage(result.stage).citations_for(result)]

    def render(figures: Path) -> str:
        return templates.get_template("page.html").render(
            studies=studies,
            pictures=_draw(studies, figures),
            references=dict.fromkeys(cited),
            downloads=lambda result: dict(_downloads(result, include_ids)),
            text_of=lambda stage: "/".join(module_of(stage).split(".")[1:]) + "_text.html",
            verdict=verdict,
            include_ids=include_ids,
        )

    return save_report(folder, render)


def _draw(studies: Sequence[SavedStudy], folder: Path) -> dict[tuple[int, int], list[_Picture]]:
    """By the numbers of the study and of the step. Step 0 is the study's overview."""
    parts: list[tuple[int, int, SavedStudy, Step | None]] = [
        (number, position, study, step)
        for number, study in enumerate(studies, start=1)
        for position, step in enumerate([None, *study.steps])
    ]
    pictures = {}
    shown: set[str] = set()
    for number, position, study, step in track(parts, "Drawing figures", len(parts)):
        drawn = draw_all(step.result) if step else overview(study.steps)
        simulated = step.simulated if step else any(one.simulated for one in study.steps)
        prefix = re.sub(r"[^\w.]+", "-", f"{number}.{position}-{step.name if step else 'overview'}")
        saved = [_save(one, folder / f"{prefix}-{one.name}", simulated) for one in drawn]
        # Covariate sets share their unadjusted figures, which the page shows once.
        pictures[number, position] = [one for one in saved if one.source not in shown]
        shown |= {one.source for one in saved if step and step.covariates}
    return pictures


def _save(drawn: Captioned, stem: Path, simulated: bool) -> _Picture:
    figure, png = drawn.figure, Path(f"{stem}.png")
    with styled():
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # the layout is the slow part, and one serves both files
        if simulated:  # in the file itself, which may travel without the page
            right, top = figure.get_tightbbox().padded(0.04).max
            mark = figure.text(right, top, "Simulated data", color=GREY, fontsize=8)
            mark.set(transform=figure.dpi_scale_trans, ha="right", va="bottom")
        bounds = figure.get_tightbbox().padded(0.08)
        figure.savefig(png, bbox_inches=bounds)
        figure.savefig(f"{stem}.svg", bbox_inches=bounds, metadata={"Date": None})
    source = _address("image/png", png.read_bytes())
    return _Picture(source, drawn.caption, stem.name, round(_PIXELS_IN_AN_INCH * bounds.width))


def _downloads(result: Result, include_ids: bool) -> Iterator[tuple[str, str]]:
    withheld = () if include_ids else find_stage(result.stage).individuals
    for name, table in result.tables.items():
        if 0 < table.size <= _LARGEST_DOWNLOAD and name not in withheld:
            yield name, _address("text/csv", csv_text(table).encode())


def _address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
