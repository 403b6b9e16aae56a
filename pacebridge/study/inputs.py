"""Gives a task its data: the files, the cohort's sheet and the earlier results."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pandas as pd

from pacebridge.clocks.trained import trained_clock
from pacebridge.core.errors import PacebridgeError
from pacebridge.core.notes import collect_notes
from pacebridge.core.options import StageOptions
from pacebridge.core.result import Result
from pacebridge.study.mistakes import as_keys
from pacebridge.study.plan import CLOCK, Earlier, Sheet, Task
from pacebridge.study.sheet import Join, Rows


@dataclass(frozen=True)
class Inputs:
    task: Task
    results: Mapping[str, Result]
    rows: Rows | None = None
    """None where the stage can read the cohort's table as it is."""
    joins: tuple[Join, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def gather(cls, task: Task, results: Mapping[str, Result]) -> "Inputs":
        sheet, age = task.sheet(), tuple(filter(None, [task.unwritten_age()]))
        if sheet is None or not (task.joins or task.keys.where):
            return cls(task, results, notes=age)
        with collect_notes() as notes, cls(task, results).explained():
            rows = Rows(task, sheet)
            joins = tuple(rows.join(one, results[one.name]) for one in task.joins)
        return cls(task, results, rows, joins, (*age, *notes))

    def options(self, joined: Mapping[str, pd.DataFrame] | None = None) -> StageOptions:
        """`joined` stands in for the values of the joins."""
        values = {join.task: join.values for join in self.joins} if joined is None else joined
        frame = self.rows.frame(values) if self.rows else None

        def data(name: str, source: object) -> object:
            if isinstance(source, Sheet):
                return source.path if frame is None else frame
            if not isinstance(source, Earlier):
                return source
            result = self.results[source.task]
            return trained_clock(result, source.task) if name == CLOCK else result

        inputs = {
            name: [data(name, source) for source in sources]
            for name, sources in self.task.inputs.items()
        }
        options: StageOptions = self.task.stage.options.parse(self.task.arguments(inputs))
        return options

    def reword(self, message: str) -> str:
        """A stage's words, for someone who wrote a study file."""
        message = as_keys(message, self.task.stage.options)
        return self.rows.relocate(message) if self.rows else message

    def with_notes(self, result: Result) -> Result:
        return replace(result, notes=[*self.notes, *map(self.reword, result.notes)])

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except PacebridgeError as error:
            error.args = (f"Step {self.task.name}: {self.reword(str(error))}",)
            raise
