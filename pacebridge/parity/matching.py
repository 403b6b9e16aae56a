"""Pairs the columns and the rows of two tables."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Ints
from pacebridge.io.files.table_layout import ROW_NAMES
from pacebridge.parity.compared_table import ComparedTable
from pacebridge.parity.printed import Printed, are_printed_numbers
from pacebridge.parity.rules import is_ratio

# What R's functions call our columns, in order of preference, without case and punctuation.
_SPELLINGS = {
    "statistic": "z zvalue tvalue t tstat",
    "log_likelihood": "loglik",
    "n": "nobs",
    "events": "nevent",
    "estimate": "coef value est coefficient coefficients beta",
    "std_error": "robustse secoef se stderr",
    "p_value": "prz prt prchisq psatt pval p",
    "conf_low": "25 x25 lower lowercl lcl asymplcl l95 cilow cilower lowerci",
    "conf_high": "975 x975 upper uppercl ucl asympucl u95 cihigh ciupper upperci",
    "hazard_ratio": "expcoef hr",
    "ratio_low": "lower95",
    "ratio_high": "upper95",
    "df": "dfsatt",
    "weight": "s0 s1 coef estimate",
}
# Where ours has no column of ratios, these are exponentials of our estimates and their limits.
_EXPONENTIALS = {
    "estimate": "or oddsratio rr irr hr expcoef",
    "conf_low": "lower95",
    "conf_high": "upper95",
}
_IDS = ("id", "sample", "probe")
_MODELS = ("score", "outcome", "group", "exposure")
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
    """Which of our models theirs is, where we have several."""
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
        # A table of terms is not one without any, however well a lone row fits by position.
        named = bool(self.keys) or not {"term", ROW_NAMES} & set(self.theirs)
        paired = int((self.partners >= 0).sum()) * bool(shared) * named
        return paired / max(len(self.ours), len(self.theirs), 1), len(shared) + len(self.keys)


def match(
    ours: ComparedTable, theirs: ComparedTable, keys: Sequence[str], rename: Mapping[str, str]
) -> Match:
    theirs = theirs.with_intervals_split(ours) if "conf_low" in ours.columns else theirs
    theirs = theirs.with_terms_in_rows() if {"level", "term"} <= {*ours.columns} else theirs
    pairs = {ours.find(mine): theirs.find(other) for other, mine in rename.items()}
    _pair_by_name(pairs, ours.columns, theirs.columns)
    left, right = ours.values.copy(), theirs.values.copy()
    chosen = [ours.find(key) for key in keys]
    ids = (*_IDS, "level") if "term" in left else _IDS
    labels = chosen or [
        name for name in left.columns if left[name].dtype.kind != "f" or name in ids
    ]
    _pair_by_labels(pairs, ours, theirs, labels)
    for key in chosen:
        pairs[key] = pairs.get(key) or theirs.find(key)
    for mine, other in pairs.items():
        kinds = left[mine].dtype.kind + right[other].dtype.kind
        is_printed = kinds == "fO" and mine not in chosen and are_printed_numbers(right[other])
        if mine in ids or ("O" in kinds and not is_printed):
            left[mine], right[other] = _text(ours, mine, mine), _text(theirs, other, mine)
    if ROW_NAMES in right and ROW_NAMES not in pairs.values() and _counts(right[ROW_NAMES]):
        del right[ROW_NAMES]
    remarks = []
    if "effect" not in left and {"fixed", "ran_pars"} <= set(right.get("effect", ())):
        right = right[right["effect"] == "fixed"].reset_index(drop=True)  # broom.mixed's layout
        remarks.append("Only their rows of fixed effects are compared.")
    spare = right.drop(columns=list(pairs.values()))
    right = pd.DataFrame({mine: right[other] for mine, other in pairs.items()}, right.index)
    model, others = None, []
    if (models := _our_models(left, right)) is not None:
        model = _their_model(models, left, right, spare)
        others = [one for one in models.unique() if one != model]
        left = left[models == model].reset_index(drop=True)
    is_vector = right.shape[1] == spare.shape[1] == 1 and "estimate" not in right
    estimates = right.assign(estimate=spare.iloc[:, 0]) if is_vector else right
    if {"term", "estimate"} <= set(left) & set(estimates):
        mine_kept, kept = _estimated(left, estimates), _estimated(estimates, left)
        left = left[mine_kept].reset_index(drop=True)
        right, spare = (one[kept].reset_index(drop=True) for one in (right, spare))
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
    notes += remarks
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


def _estimated(table: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
    """All but the terms that neither side estimates. R's tables omit those, or give NA and 0."""
    return table["estimate"].notna() | table["term"].isin(other["term"][other["estimate"].notna()])


def _fold(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.replace("(-", "minus")).casefold()  # as in exp(-coef)


def _text(table: ComparedTable, name: str, role: str) -> pd.Series:
    """`role` is our name for the column. R's terms show scale(), and a stage's do not."""
    text = table.text(name)
    return text.str.replace(r"\bscale\(([^(),]+)\)", r"\1", regex=True) if role == "term" else text


def _row_names(ours: pd.DataFrame, theirs: pd.DataFrame) -> list[str]:
    return [name for name in (*_MODELS, "level", "term") if name in ours and name in theirs]


def _our_models(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.Series | None:
    """Each row's model, if we stack several where theirs is one."""
    keys = _row_names(ours, theirs)
    if not keys or "estimate" not in ours or theirs.duplicated(keys).any():
        return None
    apart: list[str] = []
    for name in (name for name in _MODELS if name in ours and name not in theirs):
        known = [*keys, *apart]
        if len(ours.drop_duplicates([*known, name])) > len(ours.drop_duplicates(known)):
            apart.append(name)
    return _labels(ours, apart) if apart else None


def _their_model(
    models: pd.Series, ours: pd.DataFrame, theirs: pd.DataFrame, spare: pd.DataFrame
) -> str:
    """The one with most of their rows, such as a score among the terms, and then the nearest."""
    keys = _row_names(ours, theirs)
    partners = pd.Index(_labels(theirs, keys)).get_indexer(pd.Index(_labels(ours, keys)))
    effects = [theirs[name] for name in theirs if name == "estimate" or is_ratio(str(name))]
    effects += [spare[name] for name in spare.select_dtypes("number")]
    values = Printed.of(effects[0]).value if effects else np.zeros(len(theirs))

    def distance(model: str) -> tuple[int, float]:
        rows = (models == model).to_numpy() & (partners >= 0)
        mine, other = ours["estimate"].to_numpy()[rows], values[partners[rows]]
        with np.errstate(all="ignore"):
            gaps = np.fmin(np.abs(other - mine), np.abs(np.log(other) - mine))
        return -int(rows.sum()), float(np.nansum(gaps))

    return str(min(models.unique(), key=distance))


def _are_fractions(values: pd.Series) -> bool:
    return values.dtype.kind == "f" and bool((values % 1 > 0).all())


def _counts(values: pd.Series) -> bool:
    """Whether row names are only R's row numbers."""
    return values.dtype.kind == "f" and bool((values % 1 == 0).all())


def _pair_by_name(pairs: dict[str, str], ours: list[str], theirs: list[str]) -> None:
    wishes = [
        # Beside a robust error, broom's std.error is the naive one.
        *(
            ("std_error", other)
            for other in theirs
            if _fold(other) == "robustse" and "std_error" in ours and other not in ours
        ),
        *((mine, other) for mine in ours for other in theirs if mine == other),
        *((mine, other) for mine in ours for other in theirs if _fold(mine) == _fold(other)),
        *(
            (mine, other)
            for spellings in (_SPELLINGS, _EXPONENTIALS)
            for mine in ours
            for spelling in spellings.get(mine, "").split()
            for other in theirs
            if _fold(other) == spelling
        ),
    ]
    for mine, other in wishes:
        if mine not in pairs and other not in pairs.values():
            pairs[mine] = other


def _pair_by_labels(
    pairs: dict[str, str], ours: ComparedTable, theirs: ComparedTable, labels: list[str]
) -> None:
    """Row names, or a column by another name, that mostly hold our labels."""
    for other in sorted(theirs.columns, key=ROW_NAMES.__eq__):  # row names may be mere numbers
        if other in pairs.values():
            continue
        shares = {}
        for mine in (name for name in labels if name not in pairs):
            if ours.values[mine].dtype.kind != "f" and _are_fractions(theirs.values[other]):
                continue
            known = set(_text(ours, mine, mine).dropna())
            offered = set(_text(theirs, other, mine).dropna())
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
    has_ratios = any(map(is_ratio, numbers.columns))
    if (
        "estimate" in distances
        and "std_error" in numbers
        and not (has_ratios or (vector <= 0).any())
    ):
        as_ratios = (numbers["estimate"] - np.log(vector)).abs().mul(vector).median()
        distances["estimate"] = min(distances["estimate"], as_ratios)
    return str(distances.idxmin()) if len(distances) else None
