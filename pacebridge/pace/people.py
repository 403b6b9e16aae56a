"""Reads what is known of each person once: sex, baseline age and survival."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.io.join import match_ids
from pacebridge.io.reading import TableReading
from pacebridge.io.tables import Table, read_table

LONGEST_LIFE = 125


def read_ages(table: Table, column: str) -> pd.Series:
    ages = table.numbers(column)
    impossible = np.flatnonzero((ages < 0) | (ages > LONGEST_LIFE))
    if len(impossible):
        row = impossible[0]
        raise InputError(
            f"In {table.origin}, {table.place(row)}: {ages[row]:g} in column {column!r} is not an "
            "age in years. Convert the ages or, if it marks a gap, give it as --missing-value."
        )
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
    ids: pd.Series, table: Table, id: str, age: str | None, constant: list[pd.Series]
) -> pd.DataFrame:
    """A row for each of `ids` that the table has, under that ID's own spelling.

    The table may have a row for each visit; the baseline age is then the lowest.
    """
    theirs = table.ids(id).astype("str")
    refuse_changes(table, theirs, constant)
    people = pd.DataFrame({id: theirs.unique()})
    for values in constant:
        people[values.name] = values.groupby(theirs, sort=False).first().array
    if age:
        people[age] = read_ages(table, age).groupby(theirs, sort=False).min().array
        if len(people) < len(table):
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
