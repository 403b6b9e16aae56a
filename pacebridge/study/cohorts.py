"""The report's table of cohorts. It holds counts and means, and no IDs."""

from collections.abc import Iterable

import pandas as pd

from pacebridge.io.tables import Table, read_table
from pacebridge.pace.people import UNITS_IN_A_YEAR, is_dates
from pacebridge.study.file import Cohort
from pacebridge.study.mistakes import Mistakes
from pacebridge.study.plan import Task

_MOST_SEX_CODES = 3


def describe_cohort(
    name: str, cohort: Cohort, path: object, tasks: Iterable[Task], mistakes: Mistakes
) -> dict[str, object]:
    """One row of the table. `path` is None for a cohort of betas alone."""
    row: dict[str, object] = {"Cohort": name}
    place = f"[cohorts.{name}]"
    table = None
    if path is not None:
        with mistakes.at(place):
            table = read_table(path, cohort)
    if table is None:
        return row
    columns = {}
    for role, column in cohort.roles().items():
        read = {"age": Table.times, "sex": Table.sex}.get(role, Table.as_written)
        with mistakes.at(f"{place}, `{role}`"):
            columns[role] = read(table, column)
    if "age" in columns and not is_dates(ages := columns.pop("age")):  # dates of birth are no ages
        columns["age"] = ages / _units_in_a_year(name, tasks)
    return row | _summarise(pd.DataFrame(columns, pd.RangeIndex(len(table))))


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
