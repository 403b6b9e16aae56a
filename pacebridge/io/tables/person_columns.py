"""Signs that a table's rows are not the separate people that they would be taken for."""

import re
from collections.abc import Iterator
from contextlib import suppress

import pandas as pd
import polars as pl

from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.io.columns.column import as_cells
from pacebridge.io.columns.labels import refuse_lost_zeros
from pacebridge.io.tables.table import Table

_PERSON = re.compile(
    r"(?i)(subject|subj|person|participant|patient|individual|donor)[ ._]?(id|no|number)?(:ch1)?"
    r"|(p|i|e|r|pt|pat|rand|share|usubj|dbgap_subject_)id|idno|seqn|hhidpn"
)
_FEWEST_PEOPLE, _MANY_BLANKS = 4, 0.2


def check_people(table: Table, ids: pd.Series, measures: pd.DataFrame) -> None:
    """A spreadsheet splits a person by losing zeros, or by merging cells, which leaves the ID on
    the first row alone. Only blanks in rows that have `measures` count."""
    if not table.is_plain(name := str(ids.name)):
        refuse_lost_zeros(table.column(name), as_cells(ids).cast(pl.String))
    if not ids.hasnans:
        return
    ids = ids[measures.notna().any(axis=1).to_numpy()]
    if not (blank := ids.isna().to_numpy()).any() or blank.all():
        return
    found = f"{counted(blank.sum(), 'the row(s) has/have', of=len(ids))} no {ids.name!r}"
    if not blank[0] and blank.mean() >= _MANY_BLANKS and ids.dropna().is_unique:
        raise table.refusal(
            ids.index[blank][0],
            ids.name,
            f"{found}, and no ID repeats, as when a person's cells were merged. Write each "
            "row's ID, with a new one for each further person.",
        )
    note.info(f"{found}. Each such row counts as a person of its own.")


def likely_ids(table: Table) -> Iterator[pd.Series]:
    """For a table with no stated IDs: the columns that may be theirs, or may hold groups."""
    for name in filter(_PERSON.fullmatch, table.columns):
        with suppress(InputError):
            ids = table.as_written(name)
            if _FEWEST_PEOPLE <= ids.nunique() < ids.count():
                yield ids


def note_repeated_people(table: Table) -> None:
    for ids in likely_ids(table):
        note.caution(
            f"Column {ids.name!r} repeats. If it identifies people, give it as {opt('id')}, or "
            "their rows may count as different people."
        )
