"""Age and sex from a sample sheet."""

import pandas as pd

from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.notes import collect_notes, note
from pacebridge.io.tables.join import match_samples
from pacebridge.io.tables.table import Table

_OLDEST = 130


def read_sheet(
    sheet: Table, samples: "pd.Index[str]", id_column: str | None, columns: dict[str, pd.Series]
) -> pd.DataFrame:
    """A row for each sample that the sheet has: its name, then these columns."""
    with collect_notes():  # its note says that the others are left out, but they are still scored
        rows = match_samples(samples.tolist(), sheet, id_column)
    if (unmatched := int((rows < 0).sum())) > 0:
        note.dropped(
            f"{unmatched:,} of {len(rows):,} samples are not in {sheet.origin}, so have no age."
        )
    matched = pd.DataFrame(columns).iloc[rows[rows >= 0]].reset_index(drop=True)
    matched.insert(0, id_column or "sample", samples[rows >= 0], allow_duplicates=True)
    return matched


def read_years(sheet: Table, column: str) -> pd.Series:
    """Ages for a clock that weighs them, and so needs years."""
    ages = sheet.ages(column)
    if (odd := (ages < 0) | (ages > _OLDEST)).any():
        raise sheet.refusal(
            int(odd.argmax()),
            column,
            f"{ages[odd].iloc[0]:g} in column {column!r} is not an age in years. "
            f"If it marks a gap, say so with {opt('missing_value')}.",
        )
    return ages


def read_sexes(sheet: Table, column: str, female: str | None) -> pd.Series:
    """`female` and `male`. A code must be explained, by the user or by the column's name."""
    sexes = sheet.sex(column)
    labels = set(sexes.dropna())
    if labels <= {"female", "male"}:
        return sexes
    if female is None and column.lower() == "female":
        return sheet.events(column).map({1: "female", 0: "male"}).astype("str")
    if female not in labels or len(labels) > 2:
        raise InputError(
            f"In {sheet.origin}, column {column!r} holds {name_some(sorted(labels))}. Say which "
            f"one marks women with {opt('female')}, and any that marks a gap with "
            f"{opt('missing_value')}."
        )
    return sexes.map({label: "female" if label == female else "male" for label in labels})
