"""Writes one task as a call of its R function, and saves the data that the call reads."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from pacebridge.clocks.catalogue import load_clocks
from pacebridge.core.arrays import Ints
from pacebridge.core.errors import InputError
from pacebridge.core.options import StageOptions
from pacebridge.core.r_source import PlainR, indented, literal
from pacebridge.engines import Job
from pacebridge.io.tables.join import match_samples
from pacebridge.io.tables.table import Table
from pacebridge.rbridge.serialize import rds
from pacebridge.study.plan import Sheet, Task
from pacebridge.study.task_inputs import Inputs

_WIDTH = 120
_TOKEN = re.compile(r"""(?:"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`|#.*|.)+?(?:, |\+ |$)""")


@dataclass
class DataFolder:
    """The project's data. What several steps share is saved once."""

    folder: Path
    names: dict[bytes, str] = field(default_factory=dict)

    def save(self, name: str, value: object) -> str:
        """The R expression that reads it back."""
        path, digest = self.folder / f"{name}.rds", hashlib.sha256()
        with path.open("wb") as file:
            for piece in rds(value):
                file.write(piece)
                digest.update(piece)
        first = self.names.setdefault(digest.digest(), path.name)
        if first != path.name:
            path.unlink()
        return f"readRDS({literal(f'{self.folder.name}/{first}')})"


def wrapped(line: str) -> str:
    """Broken after commas and plus signs, but never inside text or a name."""
    lines, margin = [""], " " * (len(line) - len(line.lstrip()) + 4)
    for piece in _TOKEN.findall(line):
        if lines[-1] and len(lines[-1] + piece.rstrip()) > _WIDTH:
            lines.append(margin)
        lines[-1] += piece
    return "\n".join(one.rstrip() for one in lines)


class Call:
    def __init__(self, inputs: Inputs, data: DataFolder) -> None:
        self._inputs, self._task, self._data = inputs, inputs.task, data
        self._options: StageOptions = inputs.options()
        self._chained: set[str] = set()
        self._job = Job.read(inputs.task.stage, self._options)

    def plain(self) -> PlainR | None:
        """Names outside ASCII can be written only as text, whatever R's locale."""
        write, result = self._task.stage.plain_r, self._inputs.results[self._task.name]
        found = write(self._job.data, self._options, result) if write else None
        safe = found and all(line.isascii() and line.isprintable() for line in found.lines)
        return found if safe else None

    def source(self, plain: PlainR | None) -> str:
        task = self._task
        call = self._plain_call(plain) if plain else self._stage_call()
        remarks = [
            f"# The analysis has only the rows where {literal(column)} is {literal(labels)}.\n"
            for column, labels in task.keys.where.items()
        ] + [
            f"# The data were chosen with pacebridge's result of {one.name}, and not with R's.\n"
            for one in task.earlier()
            if one.name not in self._chained and one not in task.joins
        ]
        return f"{''.join(remarks)}step({literal(task.name)}, {call})\n"

    def _plain_call(self, plain: PlainR) -> str:
        table = next(iter(self._job.r_arguments().values()))
        data = self._expression(next(iter(self._options.inputs())), table)
        return "\n".join(["{", f"  d <- {data}", *map(wrapped, indented(plain.lines)), "}"])

    def _stage_call(self) -> str:
        stage, settings, lines = self._task.stage, self._options.settings_for_r(), []
        for name, value in self._job.r_arguments().items():
            label = f"{name} = " if name else ""
            if name in settings and value == settings[name]:
                if name in self._options.model_fields_set and value not in (None, (), {}):
                    lines.append(label + literal(value))
            elif value is not None:
                lines.append(label + self._expression(name or stage.positional[0], value))
        arguments = ",\n  ".join(lines)
        return f"{stage.r_function}(\n  {arguments}\n)"

    def _expression(self, name: str, value: object) -> str:
        sources = self._task.inputs.get(name, [])
        file = f"{self._task.name}-{name}"
        if any(isinstance(one, Task) for one in sources) and self._task.kind(name) == "clock":
            parts = [self._clocks(f"{file}-{at}", one) for at, one in enumerate(sources, 1)]
            return "c(\n    " + ",\n    ".join(parts) + "\n  )"
        if isinstance(value, pd.DataFrame):
            match sources:
                case [Task(name=earlier)]:
                    for table, frame in self._inputs.results[earlier].tables.items():
                        if set(value) <= set(frame):
                            return self._table_of(earlier, table)
                case [Sheet() as sheet] if sheet is self._task.cohort_sheet and self._inputs.joins:
                    return self._joined(name, file, value)
        return self._data.save(file, value)

    def _clocks(self, file: str, source: object) -> str:
        if not isinstance(source, Task):
            return self._data.save(file, load_clocks(source, self._task.reading()))
        self._chained.add(source.name)
        return f"trained_clock({literal(source.name)})"

    def _table_of(self, task: str, table: str) -> str:
        self._chained.add(task)
        return f"result({literal(task)})$tables${table}"

    def _joined(self, name: str, file: str, frame: pd.DataFrame) -> str:
        """The sheet's own columns are saved, with the IDs by which R joins the rest."""
        rows, joins = self._inputs.rows, self._inputs.joins
        assert rows is not None
        table = getattr(self._options, name)
        named = rows.names(joins)
        owners = {spelling: origin for origin, spelling in named.items()}
        origins = {
            column: owners[table.find(column)] for column in frame.columns if table.has(column)
        }
        own, pipe = frame.copy(), []
        for join in joins:
            columns = {
                mine: theirs for mine, (task, theirs) in origins.items() if task == join.task
            }
            if not columns:
                continue
            by = f"{join.ids.name} in {join.task}"
            own = own.drop(columns=list(columns))
            own[by] = join.ids.reindex(self._sheet_rows(frame, table)).array
            picks = (
                literal(list(columns))
                if list(columns) == list(columns.values())
                else literal(columns)
            )
            source = self._table_of(join.task, join.table)
            pipe.append(f"join({source}, by = {literal(by)},\n         columns = {picks})")
        return " |>\n    ".join([self._data.save(file, own), *pipe])

    def _sheet_rows(self, frame: pd.DataFrame, table: Table) -> Ints:
        """A stage lists samples in its matrix's order or, if it has none, in the sheet's."""
        if self._task.has_betas:
            return match_samples(frame.iloc[:, 0], table, self._task.keyed_by.get("sample"))
        if len(frame) != len(table):
            raise InputError("R cannot repeat this join. Add the columns to the cohort's table.")
        return np.arange(len(frame))
