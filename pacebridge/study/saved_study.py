"""A study's folder of results, and the report that is made from it.

study.json          the title, the labels, the cohort table and the steps that belong to the study
steps/NAME/         one saved result, with the table `parity` once it has been verified
report.html, figures/
"""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypeVar

import pandas as pd
from pydantic import BaseModel, Field

from pacebridge.core.errors import InputError
from pacebridge.core.home import user_path
from pacebridge.core.labels import Labels
from pacebridge.core.result import Result
from pacebridge.io.outputs.atomic import StrPath, atomic_file
from pacebridge.io.outputs.results import MARKER, PAGE, discard_report, has_report, load_result
from pacebridge.parity.differences import Finding
from pacebridge.report.contents import SavedStudy, Step

FORMAT_VERSION = 1
MANIFEST = "study.json"
COLLECTION = "studies.json"
STEPS = "steps"
PARITY = "parity"

_FolderName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Entry(BaseModel):
    name: _FolderName
    key: str
    """The digest of all that the result came from, which the result holds too."""
    cohort: str | None
    covariates: str | None
    simulated: bool
    beside: str | None = None
    where: dict[str, list[str] | None] = {}


class Manifest(BaseModel):
    """Written when the last step is done. Until the first run ends, it has no steps."""

    format_version: int = FORMAT_VERSION
    file: str
    title: str
    description: str = ""
    cohorts: list[dict[str, object]] = []
    steps: list[Entry] = []
    labels: Labels = Field(default_factory=Labels)
    findings: list[str] = []


class Collection(BaseModel):
    """Several studies that share a page, each in a folder beside this file."""

    format_version: int = FORMAT_VERSION
    studies: list[_FolderName]


Record = TypeVar("Record", Manifest, Collection)


def write_record(record: Manifest | Collection, path: Path) -> None:
    with atomic_file(path) as draft:
        draft.write_bytes(f"{record.model_dump_json(indent=2)}\n".encode())


def read_record(kind: type[Record], path: Path) -> Record:
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] <= FORMAT_VERSION:
            return kind.model_validate(content)
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError(
            f"{path} is damaged, or is not pacebridge's. Run the study into a new folder."
        ) from None
    raise InputError(
        f"{path} has format version {content['format_version']}, and this pacebridge reads up to "
        f"{FORMAT_VERSION}. Upgrade pacebridge."
    )


def key_of(result: Result) -> object:
    return result.provenance.get("study", {}).get("key")


def without_parity(result: Result) -> Result:
    tables = {name: table for name, table in result.tables.items() if name != PARITY}
    return replace(result, tables=tables)


def load_studies(folder: StrPath) -> list[SavedStudy]:
    """Open what `run` or `demo` wrote. One stage's saved result is a study of one step.

    Returns
    -------
    list of SavedStudy
        Each has a `title` and `steps`, and each step a `name` and a `result`.

    Examples
    --------
    >>> import pacebridge
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> folder = pacebridge.age_trend(people, scores="true_pace", age="age").save("trend")
    >>> [step.name for step in pacebridge.load_studies(folder)[0].steps]
    ['age-trend']
    """
    path = user_path(folder)
    if (path / COLLECTION).is_file():
        names = read_record(Collection, path / COLLECTION).studies
        return [load_study(path / name) for name in names]
    if (path / MARKER).is_file():
        result = load_result(path)
        return [_assemble(SavedStudy(path.resolve().name, [Step(result.stage, result)]))]
    return [load_study(path)]


def load_study(folder: Path) -> SavedStudy:
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"There are no results in {folder}. Name a folder that `run`, `demo` or -o wrote."
        )
    manifest = read_record(Manifest, folder / MANIFEST)
    steps = []
    for entry in manifest.steps:
        result = load_result(folder / STEPS / entry.name)
        if key_of(result) == entry.key:
            steps.append(Step(result=result, **entry.model_dump(exclude={"key"})))
    if not steps or len(steps) < len(manifest.steps):
        raise InputError(f"The last run into {folder} did not finish. Run {manifest.file} again.")
    cohorts = pd.DataFrame(manifest.cohorts).fillna("") if manifest.cohorts else None
    study = SavedStudy(manifest.title, steps, manifest.description, cohorts)
    return _assemble(replace(study, labels=manifest.labels, findings=manifest.findings))


def _assemble(study: SavedStudy) -> SavedStudy:
    """Parity is saved with the result that it judged, so it cannot outlive that result."""
    verified = any(PARITY in step.result.tables for step in study.steps)
    parity = pd.concat(map(_parity, study.steps), ignore_index=True) if verified else None
    steps = [replace(step, result=without_parity(step.result)) for step in study.steps]
    return replace(study, steps=steps, parity=parity)


def _parity(step: Step) -> pd.DataFrame:
    finding = Finding.uncompared("all", "This step has not been verified since it last ran.")
    unchecked = {"stage": step.result.stage, **finding._asdict(), "checked_with": ""}
    table = step.result.tables.get(PARITY, pd.DataFrame([unchecked]))
    table = table.assign(remark=table.get("remark", ""))  # a saved table need not have one
    return table.assign(step=step.name)[["step", *table.columns]]


def _collection_of(folder: Path) -> list[Path]:
    """The folder above, if this study shares a page there."""
    record = folder.absolute().parent / COLLECTION
    with suppress(OSError, InputError):
        if folder.name in read_record(Collection, record).studies:
            return [folder.parent]
    return []


def discard_reports(folder: Path) -> None:
    """Remove each page that shows this study."""
    for place in (folder, *_collection_of(folder)):
        discard_report(place)


def current_report(folder: Path) -> Path:
    """The page that shows this study, written now if it was discarded."""
    for place in _collection_of(folder):
        with suppress(InputError):  # another of its studies is unfinished
            return current_report(place)
    return folder / PAGE if has_report(folder) else write_report(folder)


def write_report(folder: StrPath, include_ids: bool = False, all_figures: bool = False) -> Path:
    """Write report.html and figures/ into a folder of results, and return the page's path.

    Returns
    -------
    Path
        The page, to open in a browser.

    Examples
    --------
    >>> import pacebridge
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> folder = pacebridge.age_trend(people, scores="true_pace", age="age").save("trend")
    >>> pacebridge.write_report(folder).name
    'report.html'
    """
    from pacebridge.report.page import write_page

    path = user_path(folder)
    return write_page(load_studies(path), path, include_ids, all_figures)
