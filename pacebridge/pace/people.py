"""Reads what is known of each person once: sex, baseline age and survival."""

from collections.abc import Iterable
from typing import Annotated, Literal

import numpy as np
import pandas as pd

from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.core.options import PythonOnly, StageOptions
from pacebridge.io.ages import LONGEST_LIFE
from pacebridge.io.join import match_ids
from pacebridge.io.reading import TableReading
from pacebridge.io.tables import Table, read_table

YEARS_IN_T = 5
Unit = Literal["years", "months", "weeks", "days"]
UNITS_IN_A_YEAR = {"years": 1, "months": 12, "weeks": 365.25 / 7, "days": 365.25}


class PersonOptions(StageOptions):
    id: str = "id"
    """The column that identifies a person."""
    sex: str | None = None
    """The column of sex. Without it, everyone is one group."""
    age: str | None = None
    """The column of age, at baseline or at each visit. `pace` also takes dates of birth."""
    age_unit: Annotated[Unit | None, PythonOnly] = None
    """The unit of the ages: years, unless the data put that in doubt."""


def is_dates(values: pd.Series) -> bool:
    return values.dtype.kind == "M"


def read_times(table: Table, column: str, allow_dates: bool) -> pd.Series:
    times = table.times(column)
    if is_dates(times) and not allow_dates:
        raise InputError(
            f"Column {column!r} of {table.origin} holds dates. Only `pace` can count them from "
            "baseline, and only if --time holds dates too. Otherwise, convert them to numbers."
        )
    return times


def read_ages(table: Table, column: str, unit: Unit | None, allow_dates: bool = False) -> pd.Series:
    """Years, or dates of birth."""
    given = read_times(table, column, allow_dates)
    if is_dates(given):
        return given
    ages = given / UNITS_IN_A_YEAR[unit or "years"]
    impossible = np.flatnonzero((ages < 0) | (ages > LONGEST_LIFE))
    if len(impossible):
        row = impossible[0]
        raise InputError(
            f"In {table.origin}, {table.place(row)}: {given[row]:g} in column {column!r} is not an "
            f"age in {unit or 'years'}. Give --age-unit or, if it marks a gap, --missing-value."
        )
    table.ages(column)  # in weeks or days, a code such as 999 is within a lifetime
    return ages


def refuse_changes(table: Table, ids: pd.Series, columns: Iterable[pd.Series]) -> None:
    """Each of these columns must have one value for a person, in however many rows."""
    for values in columns:
        first = values.groupby(ids).transform("first")
        changed = np.flatnonzero(values.notna() & (values != first))
        if len(changed):
            row = changed[0]
            raise InputError(
                f"In {table.origin}, {table.place(row)}: {ids[row]!r} has {values[row]} in column "
                f"{values.name!r}, but {first[row]} in an earlier row. A person needs one value."
            )


def match_people(
    ids: pd.Series,
    table: Table,
    options: PersonOptions,
    constant: list[pd.Series],
    allow_dates: bool = False,
) -> pd.DataFrame:
    """A row for each of `ids` that the table has, under that ID's own spelling.

    The table may have a row for each visit; the baseline age is then the lowest.
    """
    id, age = options.id, options.age
    theirs = table.ids(id).astype("str")
    refuse_changes(table, theirs, constant)
    people = pd.DataFrame({id: theirs.unique()})
    for values in constant:
        people[values.name] = values.groupby(theirs, sort=False).first().array
    if age:
        ages = read_ages(table, age, options.age_unit, allow_dates)
        people[age] = ages.groupby(theirs, sort=False).min().array
        if is_dates(ages):
            refuse_changes(table, theirs, [ages])
        elif len(people) < len(table):
            note(f"People have several rows in {table.origin}: baseline age is the lowest {age!r}.")
    once_each = read_table(people[[id]], TableReading(letter_case="keep"))
    once_each.origin = table.origin
    wanted = pd.Index(ids.astype("str").unique())
    rows = match_ids(wanted, once_each, id, "people")
    matched = people.iloc[rows[rows >= 0]].reset_index(drop=True)
    matched[id] = wanted[rows >= 0]
    return matched


def refuse_shared_columns(roles: Iterable[tuple[str, str | None]]) -> None:
    """Takes pairs of an option and the column that it names."""
    seen: dict[str, str] = {}
    for option, column in roles:
        if column in seen:
            raise InputError(
                f"Column {column!r} is given both as --{seen[column]} and as --{option}."
            )
        if column:
            seen[column] = option
