"""Writes results as one self-contained HTML page, with its figures and tables beside it."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from pacebridge.core.progress import track
from pacebridge.core.result import Result
from pacebridge.figures.print_table import PrintTable
from pacebridge.io.outputs.results import save_report
from pacebridge.io.outputs.write import csv_text
from pacebridge.parity.differences import verdict
from pacebridge.report import formats
from pacebridge.report.contents import SavedStudy
from pacebridge.report.gallery import Gallery, is_large
from pacebridge.report.labelling import without_lone_estimates
from pacebridge.report.office import write_excel, write_word
from pacebridge.report.sections import Section, opening, sections_of
from pacebridge.report.side_by_side import compare_models, print_tables
from pacebridge.stages import as_declared, find_stage, module_of

_LARGEST_DOWNLOAD = 500_000  # cells; a larger table would make the page too heavy to open
_OFFICE = {"tables.docx": write_word, "tables.xlsx": write_excel}


@dataclass(frozen=True)
class _Part:
    """What the page shows of one study."""

    study: SavedStudy
    sections: Sequence[Section]
    opening: Sequence[Section]
    gallery: Gallery
    tables: dict[Section, list[PrintTable]]


def write_page(
    studies: Sequence[SavedStudy],
    folder: Path,
    include_ids: bool = False,
    all_figures: bool = False,
) -> Path:
    """Without `include_ids`, the page holds no table that its stage says holds individuals."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader("pacebridge.report"), PackageLoader("pacebridge", "")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= formats.FILTERS | {"declared": as_declared, "address": _address}

    results = [step.result for study in studies for step in study.steps]
    cited = [one for result in results for one in find_stage(result.stage).citations_for(result)]

    def render(figures: Path) -> str:
        numbers = count(1)
        parts = [
            _part(study, Gallery(figures, number, is_large(study) and not all_figures), numbers)
            for number, study in enumerate(studies, 1)
        ]
        tables = [table for part in parts for own in part.tables.values() for table in own]
        office = {}
        for name, write in _OFFICE.items() if tables else ():
            write(tables, figures / name)
            office[name] = (figures / name).read_bytes()
        return templates.get_template("page.html").render(
            parts=parts,
            office=office,
            references=dict.fromkeys(cited),
            downloads=lambda result: dict(_downloads(result, include_ids)),
            text_of=lambda stage: "/".join(module_of(stage).split(".")[1:]) + "_text.html",
            verdict=verdict,
            include_ids=include_ids,
        )

    return save_report(folder, render)


def _part(study: SavedStudy, gallery: Gallery, numbers: Iterator[int]) -> _Part:
    sections = sections_of(study)
    first = opening(study, sections)
    compared = {section: compare_models(section) for section in sections}
    for section in track(dict.fromkeys([*first, *sections]), "Drawing figures", len(sections)):
        gallery.add(section, compared[section])
    tables = {
        section: [
            replace(
                one,
                title=f"Table {next(numbers)}. {one.title}"
                + " (simulated data)" * section.simulated,
            )
            for one in print_tables(section, compared[section])
        ]
        for section in sections
    }
    return _Part(study, sections, first, gallery, tables)


def _downloads(result: Result, include_ids: bool) -> Iterator[tuple[str, bytes]]:
    withheld = () if include_ids else find_stage(result.stage).individuals
    for name, table in result.tables.items():
        if 0 < table.size <= _LARGEST_DOWNLOAD and name not in withheld:
            yield name, csv_text(table if include_ids else without_lone_estimates(table)).encode()


def _address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
