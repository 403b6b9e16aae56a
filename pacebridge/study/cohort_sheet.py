"""A cohort's table as one task sees it: some of its rows, and earlier results joined by ID."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools, Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import collect_notes, note
from pacebridge.core.result import Result
from pacebridge.io.tables.join import find_sample_column, match_ids
from pacebridge.io.tables.table import Table, read_table
from pacebridge.study.joined_table import JoinedTable
from pacebridge.study.plan import Sheet, Task
from pacebridge.study.study_file import Unquoted

_MOST_GROUPS = 20


@dataclass(frozen=True)
class Join:
    """An earlier result's numbers, for the rows of a sheet."""

    task: str
    table: str
    ids: pd.Series
    """For each row, its ID as the result spells it, or missing. Named `sample` or `id`."""
    values: pd.DataFrame


class Rows:
    """The rows of the cohort's table that pass a task's `where`.

    Without the `results` of earlier steps, the conditions on joined columns are left `waiting`.
    """

    def __init__(
        self, task: Task, sheet: Sheet, results: Mapping[str, Result] | None = None
    ) -> None:
        self._task, self.table = task, sheet.read(task.reading())
        where = task.keys.where
        self.waiting = [name for name in where if task.keys.join and not self.table.has(name)]
        self._keep(self._select({name: where[name] for name in where if name not in self.waiting}))
        if results is not None:
            self._refuse_shared_names(results)
            if self.waiting:
                self._keep(self._select_joined(results))

    def _refuse_shared_names(self, results: Mapping[str, Result]) -> None:
        """A table's own `passed` must not stand in for that of `qc`."""
        own = {*self._task.keys.where} - {*self.waiting, *self._task.cohort.columns().values()}
        for earlier in self._task.joins:
            for name in sorted(own & {*_numbers(earlier, results[earlier.name])}):
                step = earlier.name.partition(".")[0]
                way_out = (
                    f'Write "{step}.{name}" or "{self._task.cohort_name}.{name}", or rename'
                    if name in self.table.columns
                    else "Rename"
                )
                raise InputError(
                    f"`where` names {name!r}, which both {self.table.origin} and the result of "
                    f"{step} have. {way_out} the table's column.",
                    column=name,
                )

    def _keep(self, selected: Bools) -> None:
        # A matrix is matched against the whole sheet, so there a row is emptied and not removed.
        # So it is in a survey, whose design needs every row.
        whole = self._task.has_betas or bool(self._task.columns("weight"))
        self.kept: Ints = np.flatnonzero(selected | whole)
        self._selected = selected[self.kept]

    def _select_joined(self, results: Mapping[str, Result]) -> Bools:
        """A row that the joined result lacks does not pass."""
        with collect_notes():
            joins = [self.join(one, results[one.name]) for one in self._task.joins]
        table, passes = self.joined(joins), self._selected.copy()
        owners = {table.find(name): owner for (owner, _), name in self.names(joins).items()}
        met = [name for name in self._task.keys.where if name not in self.waiting]
        for name in self.waiting:
            meeting = table.numbers(name).isin(self.numbers_wanted(name)).to_numpy()
            if not (passes := passes & meeting).any():
                raise self._unmet(name, met, owners[table.find(name)])
            met.append(name)
        note.info(
            f"{counted(passes.sum(), 'the row(s) was/were', of=self._selected.sum())} selected by "
            f"{' and '.join(self.waiting)}, from an earlier step."
        )
        return np.isin(np.arange(len(self.table)), self.kept[passes])

    def numbers_wanted(self, column: str) -> list[float]:
        """What `where` asks of a joined column. True is 1."""
        labels = self._task.keys.where[column]
        try:
            return [float({"TRUE": "1", "FALSE": "0"}.get(label, label)) for label in labels]
        except ValueError:
            raise InputError(
                f"`where` asks for {name_some(labels)}, but the joined column {column!r} holds "
                "numbers."
            ) from None

    def _select(self, where: Mapping[str, tuple[str, ...]]) -> Bools:
        kept = np.ones(len(self.table), bool)
        for column, labels in where.items():
            kept &= np.logical_or.reduce([self._holding(column, label) for label in labels])
            if not kept.any():
                raise self._unmet(column, [*where][: [*where].index(column)])
        if where:
            shown = "; ".join(f"{name} is {self._shown(name, where[name])}" for name in where)
            note.info(
                f"{counted(kept.sum(), 'the row(s) was/were', of=len(kept))} selected: {shown}."
            )
        return kept

    def _unmet(self, column: str, met: Sequence[str], step: str = "") -> InputError:
        """`column`'s condition removed the last of the rows that those of `met` had kept."""
        wanted = self._shown(column, self._task.keys.where[column])
        among = f", among those that meet its conditions on {name_some(met)}" * bool(met)
        source = f" That column comes from step {step}: see that step's notes and table."
        return InputError(
            f"No row of {self.table.origin} meets the condition of `where` that {column!r} is "
            f"{wanted}{among}.{source * bool(step)}",
            column=column,
        )

    def _shown(self, column: str, labels: tuple[str, ...]) -> str:
        if self._is_private(column):
            return f"among {len(labels):,} listed in the study file"
        return " or ".join(labels)

    def public_where(self) -> dict[str, list[str] | None]:
        """The task's `where`, without the values that a report may not show."""
        return {
            column: None if self._is_private(column) else list(labels)
            for column, labels in self._task.keys.where.items()
        }

    def _is_private(self, column: str) -> bool:
        """Whether the values asked of it could single out a person."""
        if column in self.waiting:
            return not set(self.numbers_wanted(column)) <= {0, 1}
        person = self._task.cohort.id or self._task.keyed_by.get("id")
        is_id = column.lower() in ("id", str(person).lower())
        values = self.table.as_written(column).dropna()
        return is_id or values.is_unique or values.nunique() > _MOST_GROUPS

    def _holding(self, column: str, label: str) -> pd.Series:
        """Whole levels, by any of their spellings. Stored text and codes have one level each."""
        values, stored = self.table.labels(column).astype("str"), self.table.column(column)
        ways = [values == label, self.table.as_written(column) == label]
        if label in ("TRUE", "FALSE") and stored.interpreted:  # pandas writes True
            ways.append(values.str.upper() == label)
        with suppress(ValueError):  # 1.0 is 1
            is_code = stored.is_coded and isinstance(label, Unquoted)
            ways.insert(0 if is_code else 2, self.table.numbers(column) == float(label))
        keeps_type = stored.is_coded or (stored.is_text and not stored.interpreted)
        found = [values[way].dropna().unique() for way in ways if way.any()]
        if not found or (keeps_type and len(found[0]) > 1):
            raise InputError(
                f"`where` asks for {label!r}, but column {column!r} of {self.table.origin} holds "
                f"{name_some(found[0] if found else values.dropna().unique(), 8)}."
            )
        return values.isin(found[0] if keeps_type else np.concatenate(found))

    def ids(self, column: str) -> pd.Series:
        ids = self.table.as_written(column).iloc[self.kept].reset_index(drop=True)
        return ids.where(self._selected)

    def join(self, earlier: Task, result: Result) -> Join:
        """Rows that the result lacks get missing values, and each stage drops and counts them."""
        assert earlier.stage.joined
        name, task = earlier.stage.joined.table, earlier.name
        ids, numbers = result[name].iloc[:, 0], _numbers(earlier, result)
        rows = self.partners(earlier, ids)
        wanted = rows[self._selected]
        if lacking := int((wanted < 0).sum()):
            note.dropped(
                f"{counted(lacking, 'the row(s) has/have', of=len(wanted))} no match in the result "
                f"of {task}."
            )
        for doubt in doubts(result) if (doubts := earlier.stage.joined.doubts) else ():
            note.caution(f"In the result of {task}, {doubt}")
        matched = pd.concat([ids, numbers], axis=1).reindex(rows).reset_index(drop=True)
        return Join(task, name, matched.iloc[:, 0], matched.iloc[:, 1:].astype(float))

    def partners(self, earlier: Task, theirs: pd.Series) -> Ints:
        """For each row, its place among the samples or people of a task's result, or -1."""
        ours = self.ids(self._key_column(earlier, theirs))
        offered = read_table(theirs.to_frame(), self.table.reading)
        offered.origin = f"the result of {earlier.name}"
        with collect_notes():
            found = _match(ours.dropna(), offered, self.table.origin)
        return found.reindex(ours.index, fill_value=-1).to_numpy()

    def _key_column(self, earlier: Task, theirs: pd.Series) -> str:
        role = str(theirs.name)
        used = earlier.keyed_by if earlier.cohort_name == self._task.cohort_name else {}
        if named := (self._task.cohort.columns() | used).get(role):
            return named
        if role == "id":
            return self._task.keyed_by.get("id", "id")
        return find_sample_column(theirs, self.table, "The cohort's `sample`")

    def names(self, joins: Sequence[Join]) -> dict[tuple[str, str], str]:
        """What each task's column is called. A name that two have gets its owner's in front."""
        owners = {"": self.table.columns} | {join.task: [*join.values] for join in joins}
        counts = Counter(column for columns in owners.values() for column in set(columns))
        fixed = self._task.cohort.columns().values()
        return {
            (owner, column): column
            if counts[column] == 1 or (not owner and column in fixed)
            else f"{owner.partition('.')[0] or self._task.cohort_name}.{column}"
            for owner, columns in owners.items()
            for column in columns
        }

    def joined(self, joins: Sequence[Join]) -> Table:
        """The table that the stage is given."""
        if not (joins or self._task.keys.where):
            return self.table
        names = self.names(joins)
        own = {names["", column]: column for column in self.table.columns}
        others = {
            names[join.task, column]: join.values[column]
            for join in joins
            for column in join.values.columns
        }
        # Without its weight, its outcome or its age, a sample is left out of the fit.
        needed = next(filter(None, map(self._task.columns, ("weight", "outcome", "age"))), [])
        emptied = {} if self._selected.all() else dict.fromkeys(needed, ~self._selected)
        return JoinedTable(self.table, self.kept, own, others, emptied)


def _numbers(task: Task, result: Result) -> pd.DataFrame:
    """The columns that a later step may join."""
    assert task.stage.joined
    numbers = result[task.stage.joined.table].iloc[:, 1:].select_dtypes("number")
    return numbers.drop(columns="age", errors="ignore")  # only copied from a sheet


def _match(ours: pd.Series, offered: Table, origin: str) -> pd.Series:
    """The result's row for each ID, or -1. Most IDs of the shorter side must match."""
    key, distinct = offered.columns[0], ours.drop_duplicates()
    if len(distinct) <= len(offered):
        return pd.Series(match_ids(ours, offered, key, f"IDs of {origin}"), ours.index)
    listed = read_table(distinct.to_frame(), offered.reading)
    listed.origin = origin
    places = match_ids(offered.ids(key), listed, str(ours.name), f"IDs of {offered.origin}")
    rows = pd.Series(np.flatnonzero(places >= 0), distinct.to_numpy()[places[places >= 0]])
    return ours.map(rows).fillna(-1).astype(int)
