"""Age and sex from the sample sheet of `score` or `qc`."""

from contextlib import suppress

import pandas as pd

from pacebridge.core.counts import agreed, counted
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.notes import collect_notes, note
from pacebridge.io.columns.ages import UNITS_IN_A_YEAR, units_named
from pacebridge.io.columns.numbers import time_unit
from pacebridge.io.tables.join import match_samples
from pacebridge.io.tables.table import Table

OLDEST = 130


def read_sheet(
    sheet: Table,
    samples: "pd.Index[str]",
    id_column: str | None,
    columns: dict[str, pd.Series],
    lacking: str,
) -> pd.DataFrame:
    """A row for each sample that the sheet has: its name, then these columns.

    `lacking` says what the other samples go without.
    """
    with collect_notes():  # its note says that the others are left out, but they stay
        rows = match_samples(samples.tolist(), sheet, id_column)
    if (unmatched := int((rows < 0).sum())) > 0:
        note.dropped(
            f"{counted(unmatched, 'sample(s) is/are', of=len(rows))} not in {sheet.origin}, so "
            f"{agreed(unmatched, 'has/have')} no {lacking}."
        )
    matched = pd.DataFrame(columns, range(len(sheet))).iloc[rows[rows >= 0]].reset_index(drop=True)
    matched.insert(0, id_column or "sample", samples[rows >= 0], allow_duplicates=True)
    return matched


def read_years(sheet: Table, column: str, weighed: bool) -> pd.Series:
    """Ages for clocks in years. Those that are `weighed` by a clock can be nothing else."""
    ages = sheet.ages(column)
    written = time_unit(sheet.column(column).tidied().cells)
    named, mentioned = units_named(column)
    unit = written or named
    if mentioned and not written:
        note.caution(
            f"Column {column!r} was read as years. If it is in {mentioned}, call it "
            f"`age_{mentioned}`."
        )
    if unit != "years":
        note.changed(f"Column {column!r} was read as {unit}, and turned into years.")
        ages = ages / UNITS_IN_A_YEAR[unit]
    if weighed and (odd := (ages < 0) | (ages > OLDEST)).any():
        raise sheet.refusal(
            int(odd.argmax()),
            column,
            f"{ages[odd].iloc[0]:g} in column {column!r} is not an age in years. "
            f"If it marks a missing age, say so with {opt('missing_value')}.",
        )
    return ages


def sex_column(sheet: Table, named: str | None) -> str | None:
    return named or next(filter(sheet.has, ("sex", "female")), None)


def read_sexes(sheet: Table, column: str, female: str | None) -> pd.Series:
    """`female` and `male`. A code must be explained, by the user or by the column's name."""
    sexes, written = sheet.sex(column), sheet.as_written(column)
    labels = set(sexes.dropna())
    marked = sexes == female
    if female is not None:
        marked |= written.str.lower() == female.lower()
    women = set(sexes[marked])
    if not women and labels <= {"female", "male"}:
        return sexes
    if female is None and column.lower() == "female":
        with suppress(InputError):
            return sheet.events(column).map({1: "female", 0: "male"}).astype("str")
    holds = f"In {sheet.origin}, column {column!r} holds {name_some(sorted(set(written.dropna())))}"
    if women and "female" in labels - women:
        raise InputError(
            f"{holds}, and one of those means female already. Leave out {opt('female')}, or "
            "recode the column."
        )
    if not women or len(labels - women) > 1:
        raise InputError(
            f"{holds}. Say which one marks women with {opt('female')}, and any that marks a "
            f"missing sex with {opt('missing_value')}."
        )
    return sexes.map({label: "female" if label in women else "male" for label in labels})
