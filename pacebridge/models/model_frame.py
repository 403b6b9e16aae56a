"""A model's terms, and the rows that have them all."""

from collections.abc import Iterable

import pandas as pd

from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import note
from pacebridge.models.terms import Term, parse_terms, quoted


def model_terms(
    table: pd.DataFrame, leading: Iterable[str | None], texts: Iterable[str]
) -> tuple[Term, ...]:
    """The terms of `texts`, after those of the `leading` columns that are given."""
    return parse_terms([*map(quoted, filter(None, leading)), *texts], table.columns)


def complete_rows(table: pd.DataFrame, columns: Iterable[str], model: str) -> pd.DataFrame:
    """Those columns, in the rows that have them all. `model` is its name in messages."""
    used = table[list(dict.fromkeys(columns))]
    gaps = used.isna()
    complete = ~gaps.any(axis="columns")
    if complete.all():
        return used
    where = name_some(sorted(used.columns[gaps.any()]), 10)
    if not complete.any():
        raise InputError(f"No row is complete for {model}: there are gaps in {where}.")
    note.dropped(
        f"For {model}, {(~complete).sum()} of {len(used)} rows were dropped for gaps in {where}."
    )
    return used[complete]
