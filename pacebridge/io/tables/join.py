"""Joins on IDs, never on position."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import filterfalse
from unicodedata import normalize

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Ints
from pacebridge.core.counts import agreed
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.notes import note
from pacebridge.io.betas.probes import is_probe
from pacebridge.io.betas.sample_names import COUNTER
from pacebridge.io.files.table_layout import ROW_NAMES
from pacebridge.io.tables.table import Table

Ids = Sequence[str] | pd.Series | pd.Index
_ADVICE = "Check that both files use the same IDs, and list most of the same people or samples."
_FEWEST_LISTED, _MOST_DROPPED = 3, 10
_OTHER_COUNTER = re.compile(r"(?i)obs|row[ ._]?(id|no|number|names?)?|v1|n[or]\.?|level_0|_n_?|#")
_SPACE = re.compile(r"\s")
_R_NAME_START = re.compile(r"[^\W\d_]|\.(?![0-9])")
_NOT_IN_R_NAME = re.compile(r"[^\w.]")


def match_ids(ids: Ids, table: Table, column: str, what: str, *, blanks: bool = False) -> Ints:
    """The table's row for each ID, or -1. `what` is the IDs' plural noun, such as "samples".

    `ids` may repeat, as in a table of visits. The table's own may not, and with `blanks`
    it may have rows without one.
    """
    codes, wanted = pd.factorize(_index(ids), use_na_sentinel=False)
    offered = table.ids(column, unique=True, blanks=blanks).dropna()
    rows = _match(wanted, offered, table)
    if (rows < 0).any():
        missing, unused = wanted[rows < 0], offered[~offered.index.isin(rows)]
        # Losing the zeros of 001 to 099 among 500 IDs leaves over half, yet is a mistake.
        advice = _near_misses(missing, unused, table)
        if advice or not _is_enough(len(wanted) - len(missing), len(wanted), offered):
            with suppress(InputError):
                advice = advice or f"Name column {find_sample_column(wanted, table)!r} instead."
            raise InputError(
                f"Only {len(wanted) - len(missing):,} of the {len(wanted):,} {what} "
                f"{agreed(len(wanted) - len(missing), 'is/are')} in column {column!r} of "
                f"{table.origin}. Not found: {name_some(missing, 3)}. The column has "
                f"{name_some(unused if len(unused) else offered, 3)}. {advice or _ADVICE}"
            )
        note.dropped(
            f"{len(missing):,} of the {len(wanted):,} {what} {agreed(len(missing), 'is/are')} not "
            f"in {table.origin}, and {agreed(len(missing), 'was/were')} left out."
        )
    return np.asarray(rows[codes], dtype=np.intp)


def match_samples(samples: Ids, sheet: Table, column: str | None) -> Ints:
    """The sheet's row for each sample, or -1. Without `column`, the one that holds their names."""
    names = _index(samples)
    repeated = pd.Index(_keys(names.fillna("").tolist(), sheet)).duplicated()
    if repeated.any():
        raise InputError(
            f"Each sample needs a name of its own. Repeated: {name_some(names[repeated].unique())}."
        )
    column = column or find_sample_column(samples, sheet)
    return match_ids(samples, sheet, column, "samples", blanks=True)  # people with no sample


def find_sample_column(samples: Ids, sheet: Table, setting: str | None = None) -> str:
    """The column that holds the samples' names. Several may, if they agree on every row."""
    names = _index(samples)
    others = [*filterfalse(is_probe, sheet.columns)]  # the sheet may be the matrix too
    columns = {name: values for name in others if (values := _text(sheet, name)) is not None}
    rows = {name: _match(names, values, sheet) for name, values in columns.items()}
    counts = {name: int((found >= 0).sum()) for name, found in rows.items()}
    likely = [name for name in counts if _is_enough(counts[name], len(names), columns[name])]
    numbering = [name for name in likely if _numbers_the_rows(name, columns[name])]
    likely = sorted((one for one in likely if one not in numbering), key=lambda one: -counts[one])
    if not likely:
        every = [one for name in columns.keys() - numbering for one in columns[name].dropna()]
        advice = _near_misses(names, every, sheet) or _ADVICE
        if numbering:
            raise InputError(
                f"The samples' names, {name_some(names, 3)}, match only the row numbers of "
                f"{sheet.origin}. If those are their IDs, give {setting or opt('sample')} "
                f"{numbering[0]}. Otherwise: {advice}"
            )
        raise InputError(
            f"No column of {sheet.origin} holds even half of the samples' names, which are "
            f"{name_some(names, 3)}. Its first row is "
            f"{name_some((values.iloc[0] for values in columns.values()), 8)}. {advice}"
        )
    best = rows[likely[0]]
    if any(((rows[name] >= 0) & (rows[name] != best)).any() for name in likely):
        raise InputError(
            f"In {sheet.origin}, the columns {name_some(likely)} could each hold the samples' "
            f"names. {setting or opt('sample')} names the column."
        )
    return likely[0]


def _numbers_the_rows(name: str, values: pd.Series) -> bool:
    """As R and pandas write them, also after the rows were sorted or some were dropped."""
    if not (name == ROW_NAMES or COUNTER.fullmatch(name) or _OTHER_COUNTER.fullmatch(name)):
        return False
    are_counts = values.str.fullmatch("0|[1-9][0-9]{0,8}").all()
    return bool(are_counts and values.astype(int).max() <= _MOST_DROPPED * len(values))


def _is_enough(matched: int, wanted: int, offered: pd.Series) -> bool:
    """Half of the IDs; or most of the table's own, as when it lists a subcohort."""
    return 2 * matched >= wanted or matched >= max(_FEWEST_LISTED, 0.75 * offered.count())


def _index(ids: Ids) -> "pd.Index[str]":
    index: pd.Index[str] = pd.Index(pd.Series(ids, dtype="str"))
    return index


def _text(sheet: Table, name: str) -> pd.Series | None:
    try:
        return sheet.as_written(name)
    except InputError:  # a repeated name, or a column of lists: neither is the one
        return None


def _keys(ids: Iterable[str], table: Table) -> list[str]:
    """What IDs are compared by: an accent or a space is the same however it is encoded."""
    keys = [_SPACE.sub(" ", normalize("NFC", name)) for name in ids]
    return list(map(str.upper, keys)) if table.reading.letter_case == "ignore" else keys


def _match(wanted: pd.Index, offered: pd.Series, table: Table) -> Ints:
    """Exact matches, and then the names that R changed on one side, where only one fits."""
    ours = _keys(wanted.fillna("").tolist(), table)
    last_first = offered.dropna()[::-1]
    rows = dict(zip(_keys(last_first.tolist(), table), last_first.index, strict=True))
    if unmatched := _by_r_name(set(ours) - rows.keys() - {""}):
        unused = _by_r_name(rows.keys() - ours)
        for r_name in unmatched.keys() & unused.keys():
            if r_name in (unmatched[r_name], unused[r_name]):
                rows[unmatched[r_name]] = rows[unused[r_name]]
    return np.array([rows.get(key, -1) for key in ours], dtype=np.intp)


def _by_r_name(ids: set[str]) -> dict[str, str]:
    """Each ID under what `make.names` makes of it, without those that it makes the same."""
    r_names = {
        name: _NOT_IN_R_NAME.sub(".", name if _R_NAME_START.match(name) else f"X{name}")
        for name in ids
    }
    counts = Counter(r_names.values())
    return {r_name: name for name, r_name in r_names.items() if counts[r_name] == 1}


def _without_zeros(name: str) -> str:
    return re.sub(r"^(X(?=0))?0*(?=[0-9])", "", name)


def _near_misses(missing: Iterable[str], unused: Iterable[str], table: Table) -> str | None:
    """How IDs that were meant to match came to differ, if it shows."""
    wanted, offered = set(map(str, missing)), set(unused)
    ours, theirs = wanted - offered, offered - wanted
    if set(map(_without_zeros, ours)) & set(map(_without_zeros, theirs)):
        return "Leading zeros were lost on one side, as spreadsheets lose them: save IDs as text."
    if any(re.match(r"[0-9]([.,][0-9]+)?E\+[0-9]+_", name) for name in theirs):
        return "A spreadsheet rounded the chips' IDs: export them again, as text."
    recased = set(map(str.upper, ours)) & set(map(str.upper, theirs))
    if recased and table.reading.letter_case is None:
        return (
            f"Some differ only in letter case: give {opt('letter_case')} ignore, or "
            f"{opt('letter_case')} keep."
        )
    return None
