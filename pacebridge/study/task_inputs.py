"""Gives a task its data: the files, the cohort's sheet and the earlier results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pacebridge.clocks.trained import trained_clock
from pacebridge.core.notes import Note, collect_notes, note
from pacebridge.core.options import StageOptions
from pacebridge.core.result import Result
from pacebridge.study.cohort_sheet import Join, Rows
from pacebridge.study.plan import Sheet, Task


@dataclass(frozen=True)
class Inputs:
    task: Task
    results: Mapping[str, Result]
    rows: Rows | None
    """None where the task does not take the cohort's table."""
    joins: Sequence[Join] = ()
    notes: tuple[Note, ...] = ()

    @classmethod
    def gather(cls, task: Task, results: Mapping[str, Result]) -> "Inputs":
        with collect_notes() as notes:
            if effect := task.unwritten_age():
                note.info(effect)
            if task.keys.where and task.has_own_sd():
                note.caution(
                    "With `where`, an SD of a score is that of the selected rows alone. For "
                    "subgroups that share one SD and can be compared, use `by`."
                )
            rows = Rows(task, sheet, results) if (sheet := task.sheet()) else None
            joins = [rows.join(one, results[one.name]) for one in task.joins] if rows else []
        return cls(task, results, rows, joins, tuple(notes))

    def data(self, name: str) -> list[object]:
        """What one input stands for."""

        def resolve(source: object) -> object:
            if self.rows and source is self.task.cohort_sheet:
                return self.rows.joined(self.joins)
            if isinstance(source, Sheet):
                return source.read(self.task.reading())
            if not isinstance(source, Task):
                return source
            result = self.results[source.name]
            return trained_clock(result, source.name) if self.task.kind(name) == "clock" else result

        return [resolve(source) for source in self.task.inputs[name]]

    def options(self) -> StageOptions:
        return self.task.options({name: self.data(name) for name in self.task.inputs})
