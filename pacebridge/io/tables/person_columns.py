"""Signs that a table's rows are not the separate people that they would be taken for."""

import re
from contextlib import suppress

import pandas as pd

from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.io.tables.table import Table

_PERSON = re.compile(
    r"(?i)(subject|subj|person|participant|patient|individual|donor)[ ._]?(id|no|number)?(:ch1)?"
    r"|pid|iid|randid|seqn"
)
_FEWEST_PEOPLE, _MANY_BLANKS = 4, 0.2


def check_blank_people(table: Table, ids: pd.Series, measures: pd.DataFrame) -> None:
    """Merged cells leave each ID on a person's first row alone. Only measured rows count."""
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


def note_repeated_people(table: Table) -> None:
    """For a table with no stated IDs: another column may be theirs, or may hold groups."""
    for name in filter(_PERSON.fullmatch, table.columns):
        with suppress(InputError):
            ids = table.as_written(name).dropna()
            if _FEWEST_PEOPLE <= ids.nunique() < len(ids):
                note.caution(
                    f"Column {name!r} repeats. If it identifies people, give it as "
                    f"{opt('id')}, or their rows may count as different people."
                )
