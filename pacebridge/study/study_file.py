"""The sections of a study file. A step's other keys are the options of its stage."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, PlainValidator

from pacebridge.core.errors import InputError
from pacebridge.core.home import user_path
from pacebridge.core.labels import Labels
from pacebridge.core.options import Names, Options
from pacebridge.core.stage import Engine
from pacebridge.io.betas import BetaReading
from pacebridge.io.columns.column import as_text
from pacebridge.io.files.text import read_text
from pacebridge.io.outputs import windows
from pacebridge.study.mistakes import Mistakes, unknown

Section = TypeVar("Section", bound=Options)
ROLES = ("id", "sample", "age", "sex")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}")


class Unquoted(str):
    """A value that the study file gives as a number."""


def _as_labels(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [value]
    return tuple(item if isinstance(item, str) else Unquoted(as_text(item)) for item in items)


def _as_sections(value: object) -> object:
    if isinstance(value, dict) and (
        stray := [key for key in value if key not in Labels.model_fields]
    ):
        sections = ", ".join(f"[labels.{name}]" for name in Labels.model_fields)
        raise ValueError(f"{stray[0]!r} belongs under one of {sections}")
    return value


class Heading(Options):
    """The top of the file."""

    title: str = ""
    description: str = ""
    simulated: bool = False
    as_published: bool = False
    engine: Engine = "native"
    cohorts: dict[str, dict[str, Any]] = {}  # noqa: RUF012 (pydantic copies defaults)
    covariate_sets: dict[str, Names] = {}  # noqa: RUF012
    steps: dict[str, dict[str, Any]] = {}  # noqa: RUF012
    labels: Annotated[Labels, BeforeValidator(_as_sections)] = Field(default_factory=Labels)
    findings: Names = ()
    """The steps that the report opens with."""


class Cohort(BetaReading):
    """A cohort's files, how to read them, and the columns that every step should know."""

    table: str | None = None
    betas: Names = ()
    id: str | None = None
    sample: str | None = None
    age: str | None = None
    sex: str | None = None
    simulated: bool = False

    def reading(self) -> dict[str, Any]:
        return self.model_dump(include=self.model_fields_set & BetaReading.model_fields.keys())

    def columns(self) -> dict[str, str]:
        return {role: column for role in ROLES if (column := getattr(self, role))}


class StepKeys(Options):
    """The keys that every step may have, whatever its stage."""

    stage: str | None = None
    cohort: Names = ()
    join: Names = ()
    where: dict[str, Annotated[tuple[str, ...], PlainValidator(_as_labels)]] = {}  # noqa: RUF012
    covariate_sets: Names = ()
    beside: str | None = None
    """An earlier step of the same stage, whose table and forest plot this one joins."""
    repeated_people: bool = False
    """Has no effect, since the stages allow for people with several rows."""
    engine: Engine | None = None


@dataclass(frozen=True)
class StudyFile:
    path: Path
    heading: Heading
    cohorts: dict[str, Cohort]
    steps: dict[str, tuple[StepKeys, dict[str, Any]]]
    """Each step's own keys, and the options for its stage."""

    @property
    def title(self) -> str:
        return self.heading.title or self.path.stem

    def locate(self, name: str) -> Path:
        """A study that was written on Windows may part its folders with backslashes."""
        folder = self.path.parent.absolute()
        as_written = folder / user_path(name)
        if os.path.lexists(as_written):
            return as_written
        return folder / user_path(name.replace("\\", "/"))


def read_study_file(path: Path, mistakes: Mistakes) -> StudyFile:
    heading = _parse(Heading, _read_toml(path), "The top of the file", mistakes)
    if not heading.steps:
        mistakes.add("The file", "It has no step. Add a section such as [steps.score].")
    for kind in ("cohorts", "covariate_sets", "steps"):
        _check_names(kind, list(getattr(heading, kind)), mistakes)
    cohorts = {
        name: _parse(Cohort, section, f"[cohorts.{name}]", mistakes)
        for name, section in heading.cohorts.items()
    }
    steps = {}
    for name, section in heading.steps.items():
        options = dict(section)
        own = {key: options.pop(key) for key in StepKeys.model_fields if key in options}
        steps[name] = _parse(StepKeys, own, f"[steps.{name}]", mistakes), options
    _check_layout(heading.findings, {name: keys for name, (keys, _) in steps.items()}, mistakes)
    return StudyFile(path, heading, cohorts, steps)


def _check_layout(findings: Names, steps: Mapping[str, StepKeys], mistakes: Mistakes) -> None:
    for name in (name for name in findings if name not in steps):
        mistakes.add("`findings`", str(unknown("step", name, steps)))
    leading: dict[str, str] = {}
    for name, keys in steps.items():
        alike = [one for one, stage in leading.items() if stage == (keys.stage or name)]
        if keys.beside is None:
            leading[name] = keys.stage or name
        elif keys.beside not in alike:
            mistake = unknown(
                "earlier step of this stage, with no `beside`, called", keys.beside, alike
            )
            mistakes.add(f"[steps.{name}], `beside`", str(mistake))


def _read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no study file {path}. `pacebridge init` writes one.")
    try:
        return tomllib.loads(read_text(path, None))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, a path with "
            "backslashes needs 'single' ones, and each section needs a name of its own."
        ) from None


def _parse(
    model: type[Section], values: Mapping[str, object], place: str, mistakes: Mistakes
) -> Section:
    """Without its wrong keys, if it has any, so that the rest can still be checked."""
    sound = {}
    for key, value in values.items():
        with mistakes.at(place):
            model.parse({key: value})
            sound[key] = value
    return model.parse(sound)


def _check_names(kind: str, names: list[str], mistakes: Mistakes) -> None:
    """Names become folders, also on systems that ignore letter case."""
    folded = [name.lower() for name in names]
    for position, name in enumerate(names):
        place = f"[{kind}.{name}]"
        if not _NAME.fullmatch(name):
            mistakes.add(place, "A name is at most 60 letters (A to Z), digits, - and _.")
        elif name.lower() in folded[:position]:
            mistakes.add(place, "Another name differs from this only in letter case. Rename one.")
        elif kind == "steps" and (cause := windows.objection(name)):
            mistakes.add(place, f"{cause}. Rename the step.")
