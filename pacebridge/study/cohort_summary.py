"""The report's table of cohorts. It holds counts and means, and no IDs."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools
from pacebridge.core.errors import InputError
from pacebridge.core.notes import collect_notes
from pacebridge.core.result import Result
from pacebridge.io.columns.ages import UNITS_IN_A_YEAR
from pacebridge.io.columns.dates import is_dates
from pacebridge.io.tables.table import Table
from pacebridge.study.cohort_sheet import Rows
from pacebridge.study.mistakes import Mistakes
from pacebridge.study.plan import Task
from pacebridge.study.study_file import Cohort
from pacebridge.study.task_inputs import Inputs

_MOST_SEX_CODES = 3


def read_roles(
    name: str, cohort: Cohort, table: Table, tasks: Iterable[Task], mistakes: Mistakes
) -> pd.DataFrame:
    """The ID, age in years and sex of each row."""
    columns = {}
    for role, column in cohort.columns().items():
        read = {"age": _ages, "sex": Table.sex}.get(role, Table.as_written)
        with mistakes.at(f"[cohorts.{name}], `{role}`"):
            columns[role] = read(table, column)
    if "age" in columns and not is_dates(ages := columns.pop("age")):  # dates of birth are no ages
        columns["age"] = ages / _units_in_a_year(name, tasks)
    return pd.DataFrame(columns, pd.RangeIndex(len(table)))


def _ages(table: Table, column: str) -> pd.Series:
    times = table.times(column)
    return times if is_dates(times) else table.ages(column)


def describe_cohort(
    name: str, roles: pd.DataFrame | None, gathered: Iterable[Inputs], results: Mapping[str, Result]
) -> dict[str, object]:
    """The rows that at least one step analysed, and the number of the others."""
    if roles is None:
        return {"Cohort": name}
    analysed = np.zeros(len(roles), bool)
    for inputs in (one for one in gathered if one.task.cohort_name == name):
        task = inputs.task
        if task.cohort_sheet and (inputs.rows or task.has_betas) and not analysed.all():
            with collect_notes(), suppress(InputError):  # the betas may not be the table's
                rows = inputs.rows or Rows(task, task.cohort_sheet, results)
                analysed[rows.kept[_analysed(inputs, rows, results[task.name])]] = True
    left_out = {"Rows not analysed": f"{(~analysed).sum():,}"}
    return {"Cohort": name} | _summarise(roles[analysed]) | left_out


def _analysed(inputs: Inputs, rows: Rows, result: Result) -> Bools:
    """Those that the result lists or, if it lists nobody, those that the model could use."""
    task, tables = inputs.task, result.tables
    for table in (tables[name] for name in task.stage.individuals if name in tables):
        for key in (key for key in ("sample", "id") if key in table):
            return rows.partners(task, table[key].drop_duplicates()) >= 0
    sheet = rows.joined(inputs.joins)
    needs = [task.columns(kind) for kind in ("score", "age", "time", "outcome", "weight")]
    needs += [[term] for term in task.columns("term") if sheet.has(term)]
    present = [[sheet.as_written(column).notna() for column in one] for one in needs if one]
    return np.asarray(np.all([np.any(any_of, axis=0) for any_of in present], axis=0))


def _units_in_a_year(cohort: str, tasks: Iterable[Task]) -> float:
    """A step that reads the cohort's ages may say that they are not in years."""
    for task in tasks:
        unit = str(task.settings.get("age_unit"))
        same_ages = task.cohort_name == cohort and task.cohort.age in task.columns("age")
        if same_ages and unit in UNITS_IN_A_YEAR:
            return UNITS_IN_A_YEAR[unit]
    return 1


def _summarise(rows: pd.DataFrame) -> dict[str, object]:
    summary: dict[str, object] = {"Rows": f"{len(rows):,}"}
    if rows.empty:
        return summary
    people = rows
    if "id" in rows:
        people = (rows.sort_values("age") if "age" in rows else rows).groupby("id").first()
        visits = rows["id"].value_counts()
        summary["People"] = f"{len(people):,}"
        spread = f" ({visits.min()} to {visits.max()})" if visits.nunique() > 1 else ""
        summary["Rows a person, median (range)"] = f"{visits.median():g}{spread}"
    if "age" in people and people["age"].count() > 1:
        age = people["age"]
        summary["First age, mean (SD)"] = f"{age.mean():.1f} ({age.std():.1f})"
        summary["Age range"] = f"{rows['age'].min():.1f} to {rows['age'].max():.1f}"
    if "sex" in people and people["sex"].nunique() <= _MOST_SEX_CODES:
        shares = people["sex"].astype("str").value_counts(normalize=True).sort_index()
        summary["Sex"] = ", ".join(f"{label}: {share:.0%}" for label, share in shares.items())
    return summary
