"""The report's table of cohorts. It holds counts and means, and no IDs."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools
from pacebridge.core.errors import InputError
from pacebridge.core.notes import collect_notes
from pacebridge.core.result import Result
from pacebridge.io.tables import Table, read_table
from pacebridge.pace.people import UNITS_IN_A_YEAR, is_dates
from pacebridge.study.file import Cohort
from pacebridge.study.mistakes import Mistakes
from pacebridge.study.plan import Sheet, Task
from pacebridge.study.sheet import Rows

_MOST_SEX_CODES = 3
_NEEDED = ("scores", "age", "time", "outcome")


def read_roles(
    name: str, cohort: Cohort, path: object, tasks: Iterable[Task], mistakes: Mistakes
) -> pd.DataFrame | None:
    """The ID, age in years and sex of each row. `path` is None for a cohort of betas alone."""
    place = f"[cohorts.{name}]"
    table = None
    if path is not None:
        with mistakes.at(place):
            table = read_table(path, cohort)
    if table is None:
        return None
    columns = {}
    for role, column in cohort.roles().items():
        read = {"age": _ages, "sex": Table.sex}.get(role, Table.as_written)
        with mistakes.at(f"{place}, `{role}`"):
            columns[role] = read(table, column)
    if "age" in columns and not is_dates(ages := columns.pop("age")):  # dates of birth are no ages
        columns["age"] = ages / _units_in_a_year(name, tasks)
    return pd.DataFrame(columns, pd.RangeIndex(len(table)))


def _ages(table: Table, column: str) -> pd.Series:
    times = table.times(column)
    return times if is_dates(times) else table.ages(column)


def describe_cohort(
    name: str,
    sheet: Sheet,
    roles: pd.DataFrame,
    tasks: Sequence[Task],
    results: Mapping[str, Result],
) -> dict[str, object]:
    """The rows that at least one step analysed, and the number of the others."""
    analysed = np.zeros(len(roles), bool)
    with collect_notes():
        for task in (task for task in tasks if task.cohort_name == name):
            if not analysed.all() and (task.sheet() or "betas" in task.inputs):
                with suppress(InputError):  # betas that have nothing to do with the table
                    analysed |= _analysed(task, Rows(task, sheet), results)
    left_out = {"Rows not analysed": f"{(~analysed).sum():,}"}
    return {"Cohort": name} | _summarise(roles[analysed]) | left_out


def _analysed(task: Task, rows: Rows, results: Mapping[str, Result]) -> Bools:
    """Those that the result lists or, if it lists nobody, those that the model could use."""
    tables = results[task.name].tables.values()
    listed = next((one.iloc[:, 0] for one in tables if one.columns[0] in ("sample", "id")), None)
    if listed is not None:
        used = rows.partners(task, listed.drop_duplicates()) >= 0
    else:
        joins = [rows.join(one, results[one.name]) for one in task.joins]
        table = read_table(rows.frame({join.task: join.values for join in joins}), rows.reading)
        options = results[task.name].options
        needs = [np.atleast_1d(options[name]) for name in _NEEDED if options.get(name)]
        needs += [[term] for term in options.get("adjust", []) if table.has(term)]
        present = [[table.as_written(column).notna() for column in any_of] for any_of in needs]
        used = np.all([np.any(any_of, axis=0) for any_of in present], axis=0)
    return np.isin(np.arange(len(rows.table)), rows.kept[used])


def _units_in_a_year(cohort: str, tasks: Iterable[Task]) -> float:
    """A step that reads the cohort's ages may say that they are not in years."""
    for task in tasks:
        unit = str(task.settings.get("age_unit"))
        same_ages = task.cohort_name == cohort and task.settings.get("age") == task.cohort.age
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
