"""Rows that are not independent: people with several rows, and clusters. See `clusters.R`."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from pacebridge.core import roles
from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.io.columns.labels import ROUNDED_ID
from pacebridge.io.tables.person_columns import check_people, note_repeated_people
from pacebridge.io.tables.table import Table
from pacebridge.numerics.sandwich import Sandwich
from pacebridge.validation.tidy_tables import tidy
from pacebridge.validation.validation_input import ValidationOptions

FEWEST_CLUSTERS = 4
_MATTERS = 1.2  # a ratio of standard errors that turns a test at 5% into one at 10%


class RowOptions(ValidationOptions):
    """For the stages whose models take rows to be independent."""

    id: roles.Id[str | None] = None
    """The column that identifies a person; by default `id`, if there is one. Where people have
    several rows, errors are clustered on them. A row without an ID is a person of its own."""
    independent_rows: bool = False
    """Count every row as another person, whatever the IDs say."""
    as_published: bool = False
    """Follow the authors' procedure, which takes rows to be independent unless --id is given."""

    @classmethod
    def published(cls, stated: Mapping[str, object]) -> dict[str, object]:
        return {"independent_rows": stated.get("id") is None}


def with_ids(frame: pd.DataFrame, table: Table, options: RowOptions) -> pd.DataFrame:
    """The frame with the column of IDs, if there is one."""
    name = id_column(table.columns, options)
    if name is None and not options.independent_rows:
        note_repeated_people(table)
    if name is None or name in frame:
        return frame
    ids = table.as_written(name)
    if not (options.independent_rows or table.is_plain(name)):
        refuse_rounded(table, ids)
    if not options.independent_rows:
        check_people(table, ids, frame[list(options.scores)])
    return pd.concat([frame, pd.Series(ids.array, frame.index, name=name)], axis=1)


def id_column(columns: Iterable[str], options: RowOptions) -> str | None:
    found = [name for name in columns if name.lower() == "id"]
    return options.id or ("id" if "id" in found else next(iter(found), None))


def refuse_rounded(table: Table, ids: pd.Series) -> None:
    """A spreadsheet writes long IDs as 2.00E+11, and so merges them."""
    rounded = ids[ids.astype("str").str.contains(ROUNDED_ID)]
    if len(merged := rounded[rounded.duplicated()]):
        raise table.refusal(
            merged.index[0],
            ids.name,
            f"column {ids.name!r}: "
            f"{merged.iloc[0]!r} is an ID that was rounded as a number, so it is now the same as "
            "others. Export the column again, as text.",
        )


def allows_for_people(table: pd.DataFrame, options: RowOptions) -> bool:
    """Whether any of the table's models can have errors clustered on people."""
    name = id_column(table.columns, options)
    return not (options.independent_rows or name is None or table[name].dropna().is_unique)


def repeated_people(
    table: pd.DataFrame,
    rows: pd.DataFrame,
    options: RowOptions,
    label: str,
    cluster: str | None = None,
) -> Ints | None:
    """The person of each of `rows`, if some have several and that is to be allowed for."""
    name = id_column(table.columns, options)
    if name is None:
        return None
    ids = table[name] if rows.index.equals(table.index) else table[name].loc[rows.index]
    person, known = ids.array.factorize()
    blank = person < 0
    person[blank] = len(known) + np.arange(blank.sum())
    if person.max() + 1 == len(rows):
        return None
    remedy = "The errors allow for that."
    if options.independent_rows:
        remedy = "Each row was counted as another person."
        if cluster is not None:
            remedy = f"Errors are clustered on {cluster!r} alone."
    people = person.max() + 1
    note.info(
        f"For {label}, the {len(rows)} rows come from {counted(people, 'person/people')}, by "
        f"{name!r}. {remedy}"
    )
    return None if options.independent_rows else np.asarray(person, dtype=np.intp)


def count_clusters(cluster: Ints | None) -> float:
    """NaN where rows are independent."""
    return np.nan if cluster is None else float(np.count_nonzero(np.bincount(cluster)))


def refuse_few(cluster: Ints, label: str) -> None:
    if (count := count_clusters(cluster)) < FEWEST_CLUSTERS:
        raise InputError(
            f"For {label}, clustered errors need at least {FEWEST_CLUSTERS} people or clusters, "
            f"and the rows have {count:.0f}. If these are sites or batches, give their column to "
            f"{opt('adjust')}, and not to {opt('cluster')} or {opt('id')}. If the column of IDs "
            f"does not identify people, give {opt('independent_rows')}."
        )


def robust_tidy(
    estimate: Floats, sandwich: Sandwich, contrasts: Floats, cluster: Ints, label: str
) -> pd.DataFrame:
    """A tidy table with corrected sandwich errors, and their degrees of freedom."""
    errors, df = sandwich.corrected(contrasts, cluster)
    if np.isnan(errors).any():
        note.caution(
            f"For {label}, a term that rests on one person or cluster has no robust error."
        )
    return tidy(estimate, errors, df).assign(df=df)


def beside(table: pd.DataFrame, other: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """The table, with another's errors, intervals and p-values for the same estimates."""
    return table.join(other[["std_error", "conf_low", "conf_high", "p_value"]].add_prefix(prefix))


def note_difference(robust: float, classical: float, label: str, as_published: bool) -> None:
    ratio = robust / classical
    if ratio > _MATTERS or ratio < 1 / _MATTERS:
        note.caution(
            f"For {label}, the robust error is {ratio:.1f} times the classical one. "
            + (
                "The classical one leads, as published, so do not rely on the interval or p-value."
                if as_published
                else "The robust one leads; the authors' procedure uses the classical one."
            )
        )


def number_people(ids: pd.Series) -> Ints:
    """Each row's person, from zero in order of appearance. Results hold these, not IDs."""
    return np.asarray(pd.factorize(ids)[0], dtype=np.intp)
