"""Reads what is known of each person once: sex, baseline age and survival."""

from collections.abc import Iterable
from typing import Annotated

import numpy as np
import pandas as pd

from pacebridge.core import roles
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.core.options import PythonOnly, StageOptions
from pacebridge.io.columns.ages import LONGEST_LIFE, UNITS_IN_A_YEAR, Unit
from pacebridge.io.columns.dates import is_dates
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.join import match_ids
from pacebridge.io.tables.table import Table, read_table

YEARS_IN_T = 5


class PersonOptions(StageOptions):
    id: roles.Id[str] = "id"
    """The column that identifies a person."""
    sex: roles.Sex[str | None] = None
    """The column of sex. Without it, everyone is one group."""
    age: roles.Age[str | None] = None
    """The column of age, at baseline or at each visit. `pace` also takes dates of birth."""
    age_unit: Annotated[Unit | None, PythonOnly] = None
    """The unit of the ages; years by default. It must be given if the data put years in doubt."""


def read_times(table: Table, column: str, allow_dates: bool) -> pd.Series:
    times = table.times(column)
    if is_dates(times) and not allow_dates:
        raise InputError(
            f"Column {column!r} of {table.origin} holds dates. Only `pace` can count them from "
            f"baseline, and only if {opt('time')} holds dates too. Otherwise, convert them to "
            "numbers."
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
        raise table.refusal(
            row,
            column,
            f"{given[row]:g} in column {column!r} is not an age in {unit or 'years'}. "
            f"Give {opt('age_unit')} or, if it marks a missing value, {opt('missing_value')}.",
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
            raise table.refusal(
                row,
                values.name,
                f"{ids[row]!r} has {values[row]} in column "
                f"{values.name!r}, but {first[row]} in an earlier row. A person needs one value.",
            )


def match_people(
    ids: pd.Series,
    table: Table,
    options: PersonOptions,
    constant: list[pd.Series],
    allow_dates: bool = False,
) -> pd.DataFrame:
    """A row for each of `ids` that the table has, under that ID's own spelling.

    The table may have a row for each visit; the baseline age is then the lowest. Where ages rise
    from visit to visit, it is unknown if a person's first row has none.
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
            note.changed(
                f"People have several rows in {table.origin}: baseline age is the lowest {age!r}, "
                "unless that could be a later visit's."
            )
            if (ages.groupby(theirs).nunique() > 1).any():
                people[age] = people[age].where(ages[~theirs.duplicated()].notna().to_numpy())
    once_each = read_table(people[[id]], TableReading(letter_case="keep"))
    once_each.origin = table.origin
    wanted = pd.Index(ids.astype("str").unique())
    rows = match_ids(wanted, once_each, id, "people")
    matched = people.iloc[rows[rows >= 0]].reset_index(drop=True)
    matched[id] = wanted[rows >= 0]
    return matched
