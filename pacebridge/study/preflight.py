"""Reads a study file, and finds what is wrong with it before any work is done."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from pacebridge.clocks.catalogue import load_clocks
from pacebridge.clocks.clock import Clock
from pacebridge.core.errors import InputError
from pacebridge.core.home import user_path
from pacebridge.core.notes import collect_notes
from pacebridge.io.outputs.atomic import StrPath
from pacebridge.io.tables.table import checking_missing_values, read_table
from pacebridge.models.stage_terms import table_terms
from pacebridge.study.cohort_sheet import Join, Rows
from pacebridge.study.cohort_summary import read_roles
from pacebridge.study.label_checks import check_labels
from pacebridge.study.mistakes import Mistakes
from pacebridge.study.plan import Planner, Sheet, Task
from pacebridge.study.study_file import StudyFile, read_study_file
from pacebridge.study.task_inputs import Inputs


@dataclass(frozen=True)
class Study:
    """A study file with no mistake that can be found without running it."""

    file: StudyFile
    tasks: list[Task]
    roles: dict[str, pd.DataFrame]
    """For each cohort that has a table: the ID, age and sex of its rows."""

    def input_paths(self) -> Iterator[Path]:
        yield self.file.path
        for task in self.tasks:
            for source in task.sources():
                if isinstance(source, Sheet | Path):
                    yield source.path if isinstance(source, Sheet) else source


def open_study(path: StrPath) -> Study:
    mistakes = Mistakes(path := user_path(path))
    file = read_study_file(path, mistakes)
    planner = Planner(file, mistakes)
    roles, unsound = {}, set()
    declared = (word for task in planner.tasks for word in task.reading().missing_value)
    with collect_notes(), mistakes.at("The file"), checking_missing_values(declared):
        for name, sheet in planner.sheets.items():
            before = len(mistakes)
            with mistakes.at(f"[cohorts.{name}]"):
                cohort = file.cohorts[name]
                roles[name] = read_roles(name, cohort, sheet.read(cohort), planner.tasks, mistakes)
            if len(mistakes) > before:
                unsound.add(name)
        for task in planner.tasks:
            with mistakes.at(task.place):
                sound = task.name not in planner.flawed and task.cohort_name not in unsound
                _check_task(task, sound, mistakes)
        check_labels(file, planner, mistakes)
    mistakes.refuse()
    return Study(file, planner.tasks, roles)


def _check_task(task: Task, sound: bool, mistakes: Mistakes) -> None:
    before = len(mistakes)
    for name, sources in task.inputs.items():
        named = [source for source in sources if not isinstance(source, Task)]
        if sound and named and task.kind(name) == "clock":
            load_clocks(named, task.reading())
    rows, blanks = None, []
    if sheet := task.sheet():
        rows = Rows(task, sheet)
        for one in task.joins:
            with suppress(InputError):  # that task has a mistake
                blanks.append(_blank_join(one, rows))
        _check_namesakes(task, rows, blanks, mistakes)
    if len(blanks) < len(set(task.keys.join)):
        return
    if rows:
        for name in rows.waiting:
            rows.joined(blanks).find(name)
            rows.numbers_wanted(name)
    inputs = Inputs(task, {}, rows, blanks)
    _check_columns(inputs, mistakes)
    # Reading betas is work, and earlier results do not exist yet.
    if sound and not (task.has_betas or _uses_earlier(task.sources())) and len(mistakes) == before:
        try:
            task.stage.read(inputs.options())
        except InputError as error:
            about_age = error.column in task.columns("age") and task.unwritten_age()
            mistakes.add(task.place, f"{error} {about_age or ''}".strip())


def _uses_earlier(sources: Iterable[object]) -> bool:
    return any(isinstance(source, Task) for source in sources)


def _check_columns(inputs: Inputs, mistakes: Mistakes) -> None:
    task = inputs.task
    sheets = [name for name in task.inputs if task.kind(name) == "sheet"]
    if any(not task.inputs[name] or _uses_earlier(task.inputs[name]) for name in sheets):
        return
    tables = [read_table(inputs.data(name)[0], task.reading()) for name in sheets]
    for option, role in task.stage.options.roles().items():
        if not tables or option in task.inherited or role.unless in task.settings:
            continue
        value = task.settings.get(option)
        for text in value if isinstance(value, list) else [value]:
            if isinstance(text, str) and not any(table.has(text) for table in tables):
                with mistakes.at(f"{task.place}, `{option}`"):
                    if role.kind == "term":
                        table_terms(tables[0], [text])
                    else:
                        tables[0].find(text)


def _check_namesakes(task: Task, rows: Rows, joins: Iterable[Join], mistakes: Mistakes) -> None:
    """`clock = "Hannum"` gives `hannum`, and sheets often have a published `Hannum` too."""
    scores = task.columns("score")
    for join in joins:
        for own, column in product(rows.table.columns, join.values):
            if own in scores and column not in scores and own.lower() == str(column).lower():
                mistakes.add(
                    f"{task.place}, `{task.with_role('score')[0]}`",
                    f"{own!r} is a column of {rows.table.origin}, and the result of {join.task} is "
                    f"{column!r}. Write {column!r} for that result, or list both.",
                )


def _blank_join(task: Task, rows: Rows) -> Join:
    """The columns that joining this task's result will bring, with no values yet."""
    assert task.stage.joined
    inputs = {
        name: [_stand_in(one) if task.kind(name) == "clock" else one for one in sources]
        for name, sources in task.inputs.items()
    }
    with collect_notes():
        columns = list(task.stage.joined.columns(task.options(inputs)))
    values = pd.DataFrame(np.nan, range(len(rows.kept)), columns)
    return Join(task.name, task.stage.joined.table, pd.Series(), values)


def _stand_in(clock: object) -> object:
    """Only the name of a clock that an earlier step trains matters here."""
    return Clock(clock.name, pd.Series({"probe": 1.0})) if isinstance(clock, Task) else clock
