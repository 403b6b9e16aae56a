"""Reads a study file, and finds what is wrong with it before any work is done."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from pacebridge.clocks.catalogue import load_clocks
from pacebridge.clocks.weights_table import probe_column
from pacebridge.core.errors import InputError
from pacebridge.core.notes import collect_notes
from pacebridge.core.result import Result
from pacebridge.core.terms import parse_terms
from pacebridge.io.atomic import StrPath
from pacebridge.io.tables import Table, read_table
from pacebridge.study.cohorts import describe_cohort, read_roles
from pacebridge.study.file import StudyFile, read_study_file
from pacebridge.study.inputs import Inputs
from pacebridge.study.mistakes import Mistakes
from pacebridge.study.plan import CLOCK, SHEET_INPUTS, Earlier, Planner, Sheet, Task
from pacebridge.study.sheet import Rows, not_joinable

# The stages share these names. Any other option is checked when its stage reads the table.
_COLUMNS = [
    *("id", "sample", "age", "sex", "scores", "outcome", "visit", "arm", "group", "cluster"),
    *("time", "event", "event_time", "entry", "strata", "biomarker", "value", "visit_effects"),
    "wave",
]
_TERMS = ["adjust", "covariates", "technical", "offset"]


@dataclass(frozen=True)
class Study:
    """A study file with no mistake that can be found without running it."""

    file: StudyFile
    tasks: list[Task]
    sheets: dict[str, tuple[Sheet, pd.DataFrame]]
    """Each cohort's table, with the ID, age and sex of its rows."""

    def describe_cohorts(self, results: Mapping[str, Result]) -> list[dict[str, object]]:
        return [
            describe_cohort(name, *self.sheets[name], self.tasks, results)
            if name in self.sheets
            else {"Cohort": name}
            for name in self.file.cohorts
        ]

    def input_paths(self) -> Iterator[Path]:
        yield self.file.path
        for task in self.tasks:
            for source in task.sources():
                if isinstance(source, Sheet | Path):
                    yield source.path if isinstance(source, Sheet) else source


def open_study(path: StrPath) -> Study:
    mistakes = Mistakes(path := Path(path).expanduser())
    file = read_study_file(path, mistakes)
    planner = Planner(file, mistakes)
    sheets, unsound = {}, set()
    with collect_notes():
        for name, cohort in file.cohorts.items():
            before = len(mistakes)
            table = next(iter(planner.files[name].get("table", [])), None)
            roles = read_roles(name, cohort, table, planner.tasks, mistakes)
            if roles is not None and isinstance(table, Path):
                sheets[name] = Sheet(table), roles
            if len(mistakes) > before:
                unsound.add(name)
        for task in planner.tasks:
            with mistakes.at(task.place):
                sound = task.name not in planner.flawed and task.cohort_name not in unsound
                _check_task(task, sound, mistakes)
    mistakes.refuse()
    return Study(file, planner.tasks, sheets)


def _check_task(task: Task, sound: bool, mistakes: Mistakes) -> None:
    before = len(mistakes)
    if sound and CLOCK in task.inputs:
        _clock_names(task)
    joined = {one.name: joined_columns(one) for one in task.joins}
    foreseen = len(joined) == len(set(task.keys.join)) and None not in joined.values()
    rows, blanks = None, {}
    if sheet := task.sheet():
        rows = Rows(task, sheet)
        blanks = {
            name: pd.DataFrame(np.nan, range(len(rows.kept)), columns or [])
            for name, columns in joined.items()
        }
        _check_namesakes(task, rows, blanks, mistakes)
    if foreseen:
        _check_columns(task, [*_tables(task, rows, blanks)], mistakes)
    # Reading betas is work, and earlier results do not exist yet.
    light = "betas" not in task.inputs and not any(isinstance(s, Earlier) for s in task.sources())
    if sound and foreseen and light and len(mistakes) == before:
        inputs = Inputs(task, {}, rows if task.joins or task.keys.where else None)
        try:
            task.stage.read(inputs.options(blanks))
        except InputError as error:
            about_age = repr(task.cohort.age) in str(error) and task.unwritten_age()
            mistakes.add(task.place, f"{inputs.reword(str(error))} {about_age or ''}".strip())


def _tables(
    task: Task, rows: Rows | None, blanks: Mapping[str, pd.DataFrame]
) -> Iterator[Table | None]:
    """The tables whose columns the options name; None for one that is not there to look at."""
    for name in (name for name in SHEET_INPUTS if name in task.inputs):
        match task.inputs[name]:
            case [Sheet()] if rows:
                table = read_table(rows.frame(blanks), rows.reading)
                table.origin = " joined with ".join([rows.table.origin, *blanks])
                yield table
            case [Path() as path]:
                yield read_table(path, task.reading())
            case _:
                yield None


def _check_columns(task: Task, offered: list[Table | None], mistakes: Mistakes) -> None:
    tables = [table for table in offered if table is not None]
    if not tables or len(tables) < len(offered):
        return
    columns = _COLUMNS + ([] if "biomarker" in task.settings else ["biomarkers"])
    for option, value in task.settings.items():
        if option in task.inherited or option not in task.stage.options.model_fields:
            continue
        for text in value if isinstance(value, list) else [value]:
            if isinstance(text, str) and not any(table.has(text) for table in tables):
                with mistakes.at(f"{task.place}, `{option}`"):
                    if option in columns:
                        tables[-1].find(text)
                    elif option in _TERMS:
                        _check_term(text, tables[-1])


def _check_term(text: str, table: Table) -> None:
    """As everywhere, letter case and spaces may differ."""

    def fold(words: str) -> str:
        return "".join(words.split()).replace("_", "").lower().replace("i(", "I(")

    with suppress(InputError):
        parse_terms([fold(text)], map(fold, table.columns))
        return
    parse_terms([text], table.columns)


def _check_namesakes(
    task: Task, rows: Rows, joined: Mapping[str, pd.DataFrame], mistakes: Mistakes
) -> None:
    """`clock = "Hannum"` gives `hannum`, and sheets often have a published `Hannum` too."""
    given = task.settings.get("scores", [])
    scores = given if isinstance(given, list) else [given]
    for step, columns in joined.items():
        for own, column in product(rows.table.columns, columns):
            if own in scores and column not in scores and own.lower() == str(column).lower():
                mistakes.add(
                    f"{task.place}, `scores`",
                    f"{own!r} is a column of {rows.table.origin}, and the result of {step} is "
                    f"{column!r}. Write {column!r} for that result, or list both.",
                )


def joined_columns(task: Task) -> list[str] | None:
    """The columns that joining this task's result will bring; None if they cannot be foreseen."""
    if "scores" in task.stage.options.model_fields or task.stage.name in ("train", "prepare"):
        raise not_joinable(task.stage.name)
    with suppress(InputError, LookupError):  # that task has a mistake, or a stage not listed
        return _BRINGS[task.stage.name](task)
    return None


def _clock_names(task: Task) -> list[str]:
    sources = task.inputs[CLOCK]
    trained = [source.task for source in sources if isinstance(source, Earlier)]
    others = [source for source in sources if not isinstance(source, Earlier)]
    clocks = load_clocks(others, task.reading()) if others or not trained else []
    return [*trained, *(clock.name for clock in clocks)]


def _score_columns(task: Task) -> list[str]:
    suffixes = ["", "_residual"] if "samples" in task.inputs else [""]
    return [name + suffix for suffix in suffixes for name in _clock_names(task)]


def _cell_columns(task: Task) -> list[str]:
    reference = task.inputs["reference"][0]
    table = read_table(reference, task.reading(), "reference")
    return [*(name for name in table.columns if name != probe_column(table)), "rmse", "coverage"]


_BRINGS: dict[str, Callable[[Task], list[str]]] = {
    "score": _score_columns,
    "cells": _cell_columns,
    "slopes": lambda _: ["slope", "std_error", "span", "repeated", "biomarkers"],
    "scale": lambda _: ["ratio", "pace", "slope"],
    "pace": lambda _: ["ratio", "pace", "slope", "std_error", "span", "repeated"],
}
