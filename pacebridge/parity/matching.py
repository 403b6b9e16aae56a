"""Pairs the columns and the rows of two tables."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Ints
from pacebridge.io.files.table_layout import ROW_NAMES
from pacebridge.io.tables.table import Table
from pacebridge.parity.sides import column_values

# What R's functions call our columns, in order of preference, without case and punctuation.
_SPELLINGS = {
    "estimate": "coef value est coefficient coefficients",
    "std_error": "robustse secoef se stderr",
    "p_value": "prz prt prchisq psatt pval p",
    "conf_low": "25 x25 lower lowercl lcl asymplcl l95",
    "conf_high": "975 x975 upper uppercl ucl asympucl u95",
    "hazard_ratio": "expcoef hr",
    "ratio_low": "lower95",
    "ratio_high": "upper95",
    "df": "dfsatt",
    "weight": "s0 s1 coef estimate",
}
_IDS = ("id", "sample", "probe")
_GAP = "NA"


@dataclass(frozen=True)
class Match:
    """Both tables under our column names, with the rows that belong together."""

    ours: pd.DataFrame
    theirs: pd.DataFrame
    keys: list[str]
    our_labels: pd.Series
    their_labels: pd.Series
    partners: Ints
    """For each of our rows, theirs or -1."""
    notes: list[str]
    model: str | None
    """The score whose model theirs is, where ours has several."""
    other_models: list[str]

    def aligned(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows that pair, indexed by their labels or, without a key, by their numbers."""
        rows = np.flatnonzero(self.partners >= 0)
        labels = pd.Index(self.our_labels.iloc[rows] if self.keys else rows + 1)
        theirs = self.theirs.iloc[self.partners[rows]]
        return self.ours.iloc[rows].set_axis(labels), theirs.set_axis(labels)

    @property
    def fit(self) -> tuple[float, int]:
        """How alike the tables are: the share of rows that pair, and then the columns that do."""
        shared = [name for name in self.ours if name in self.theirs and name not in self.keys]
        paired = int((self.partners >= 0).sum()) * bool(shared)
        return paired / max(len(self.ours), len(self.theirs), 1), len(shared) + len(self.keys)


def match(ours: Table, theirs: Table, keys: Sequence[str], rename: Mapping[str, str]) -> Match:
    pairs = {ours.find(mine): theirs.find(other) for other, mine in rename.items()}
    _pair_by_name(pairs, ours.columns, theirs.columns)
    left, right = _values(ours), _values(theirs)
    chosen = [ours.find(key) for key in keys]
    labels = chosen or [
        name for name in left.columns if left[name].dtype.kind != "f" or name in _IDS
    ]
    _pair_by_labels(pairs, ours, theirs, labels)
    for key in chosen:
        pairs[key] = pairs.get(key) or theirs.find(key)
    for mine, other in pairs.items():
        if mine in _IDS or "O" in (left[mine].dtype.kind, right[other].dtype.kind):
            left[mine], right[other] = _text(ours, mine), _text(theirs, other)
    if ROW_NAMES in right and ROW_NAMES not in pairs.values() and _counts(right[ROW_NAMES]):
        del right[ROW_NAMES]
    spare = right.drop(columns=list(pairs.values()))
    right = pd.DataFrame({mine: right[other] for mine, other in pairs.items()}, right.index)
    others = []
    if model := _their_score(left, right):
        others = [score for score in left["score"].unique() if score != model]
        left = left[left["score"] == model].reset_index(drop=True)
    chosen = chosen or _find_keys(left, right)
    our_labels, their_labels = _labels(left, chosen), _labels(right, chosen)
    partners = _numbered(their_labels).get_indexer(_numbered(our_labels))
    if alone := _lone_vector(left, right, spare, chosen, partners):
        pairs[alone] = spare.columns[0]
        right[alone] = spare.pop(spare.columns[0])
    notes = [
        f"Their {other!r} is taken as our {mine!r}."
        for mine, other in pairs.items()
        if _fold(mine) != _fold(other)
    ]
    if model:
        notes.append(f"Theirs is a model of {model!r}.")
    if not chosen and max(len(left), len(right)) > 1:
        notes.append("No key was found, so rows were matched by position. --key names one.")
    elif chosen and (our_labels.duplicated().any() or their_labels.duplicated().any()):
        notes.append(f"Rows with the same {', '.join(chosen)} were matched in order.")
    right = right.join(
        spare.rename(columns=lambda name: f"{name} (theirs)" if name in left else name)
    )
    return Match(left, right, chosen, our_labels, their_labels, partners, notes, model, others)


def _fold(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _values(table: Table) -> pd.DataFrame:
    columns = {name: column_values(table, name) for name in table.columns}
    return pd.DataFrame(columns, pd.RangeIndex(len(table)))


def _text(table: Table, name: str) -> pd.Series:
    text = table.as_written(name).astype("str")
    # R shows in a term's name that it was standardised, and we do not.
    is_term = name in ("term", ROW_NAMES)
    return text.str.replace(r"^scale\(([^()]+)\)$", r"\1", regex=True) if is_term else text


def _their_score(ours: pd.DataFrame, theirs: pd.DataFrame) -> str | None:
    """We stack a model for each score, and one fit in R has one of those among its terms."""
    if "score" not in ours or "score" in theirs or "term" not in theirs:
        return None
    named = set(ours["score"]) & set(theirs["term"])
    return str(named.pop()) if len(named) == 1 < ours["score"].nunique() else None


def _counts(values: pd.Series) -> bool:
    """Whether row names are only R's row numbers."""
    return values.dtype.kind == "f" and bool((values % 1 == 0).all())


def _pair_by_name(pairs: dict[str, str], ours: list[str], theirs: list[str]) -> None:
    wishes = [
        *((mine, other) for mine in ours for other in theirs if mine == other),
        *((mine, other) for mine in ours for other in theirs if _fold(mine) == _fold(other)),
        *(
            (mine, other)
            for mine in ours
            for spelling in _SPELLINGS.get(mine, "").split()
            for other in theirs
            if _fold(other) == spelling
        ),
    ]
    for mine, other in wishes:
        if mine not in pairs and other not in pairs.values():
            pairs[mine] = other


def _pair_by_labels(pairs: dict[str, str], ours: Table, theirs: Table, labels: list[str]) -> None:
    """Row names, or a column by another name, that mostly hold our labels."""
    for other in sorted(theirs.columns, key=ROW_NAMES.__eq__):  # row names may be mere numbers
        if other in pairs.values():
            continue
        offered = set(_text(theirs, other).dropna())
        shares = {}
        for mine in (name for name in labels if name not in pairs):
            known = set(_text(ours, mine).dropna())
            if 2 * len(known & offered) > min(len(known), len(offered)):
                shares[mine] = len(known & offered) / len(known | offered)
        if shares:
            pairs[max(shares, key=lambda name: shares[name])] = other


def _find_keys(ours: pd.DataFrame, theirs: pd.DataFrame) -> list[str]:
    """Our labels from the left, and then any numbers that both sides have, until rows differ."""
    shared = [name for name in ours.columns if name in theirs]
    leading = ours.columns[: np.argmax([*(kind.kind == "f" for kind in ours.dtypes), True])]
    keys = [name for name in leading if name in theirs] if len(leading) < ours.shape[1] else []
    labels = [name for name in shared if ours[name].dtype.kind != "f"]
    # The last column of numbers is never a key: a shuffled vector would agree with itself.
    numbers = [name for name in shared if name not in labels][:-1]
    same = [name for name in numbers if set(ours[name].dropna()) == set(theirs[name].dropna())]
    for name in (name for name in shared if name in (*labels, *same) and name not in keys):
        if not _labels(ours, keys).duplicated().any():
            break
        keys.append(name)
    return keys


def _labels(table: pd.DataFrame, keys: Sequence[str]) -> pd.Series:
    """What a row is matched by, and called in messages."""
    labels = pd.Series("", table.index, dtype="str")
    for position, key in enumerate(keys):
        text = table[key].astype("str").fillna(_GAP)
        is_number = table[key].dtype.kind == "f"
        labels += (" | " if position else "") + (text.str.removesuffix(".0") if is_number else text)
    return labels


def _numbered(labels: pd.Series) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([labels, labels.groupby(labels).cumcount()])


def _lone_vector(
    ours: pd.DataFrame, theirs: pd.DataFrame, spare: pd.DataFrame, keys: list[str], partners: Ints
) -> str | None:
    """Our column that is nearest to their only one, such as a named vector's."""
    paired = partners >= 0
    if len(theirs.columns) > len(keys) or spare.shape[1] != 1 or not paired.any():
        return None
    if (vector := spare.iloc[partners[paired], 0].to_numpy()).dtype.kind != "f":
        return None
    numbers = ours[paired].drop(columns=keys).select_dtypes("number")
    distances = numbers.sub(vector, axis="index").abs().median().dropna()
    return str(distances.idxmin()) if len(distances) else None
