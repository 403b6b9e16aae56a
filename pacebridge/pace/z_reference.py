"""Chooses the measurements that each biomarker is z-scored against.

The model of slopes has one intercept for all biomarkers, so their zeros must lie at the same age.
First measurements serve if the biomarkers start together. If not, a window of ages does, or failing
that one of years since baseline. A narrow window has few values, and a wide one lets their mean
ages drift apart. The window chosen has the least squared error in a zero,

    1/n + (lag / follow-up)²

where n is the fewest values that a biomarker has in a sex, and lag is the range of the biomarkers'
mean ages. That is in SDs, for biomarkers that change by about one SD during follow-up.
"""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.notes import note
from pacebridge.models.levels import as_factor
from pacebridge.pace.prepare_input import PrepareOptions

_TOGETHER = 1 / 20  # a lag, as a share of follow-up
_LONGEST_LAG = 1 / 4


class Reference(NamedTuple):
    basis: Literal["first", "all", "age", "years"]
    lower: float = np.nan
    upper: float = np.nan

    def chooses(self, rows: pd.DataFrame) -> pd.Series:
        if self.basis == "all":
            return pd.Series(True, rows.index)
        if self.basis == "first":
            return rows["years"] == rows.groupby("id")["years"].transform("min")
        return rows[self.basis].between(self.lower, self.upper)


def choose_reference(biomarkers: dict[str, pd.DataFrame], options: PrepareOptions) -> Reference:
    if options.reference_ages:
        return Reference("age", *options.reference_ages)
    starts = pd.Series(
        {name: rows.groupby("id")["years"].min().mean() for name, rows in biomarkers.items()}
    )
    follow_up = max(rows["years"].max() for rows in biomarkers.values())
    late = list(starts.index[starts - starts.min() > _TOGETHER * follow_up])
    if options.standardise != "shared":
        if late:
            note.caution(
                "Some biomarkers start well after others, so their zero lies at a later age, "
                f"which flattens the slopes. The default, {opt('standardise')} shared, avoids "
                "that."
            )
        return Reference(options.standardise)
    if not late:
        return Reference("first")
    for basis, words in (("age", "ages"), ("years", "years since baseline")):
        if window := _shared_window(list(biomarkers.values()), basis, follow_up):
            note.info(
                "Some biomarkers start well after others, so all were z-scored against the "
                f"{words} that they share: {window[0]:g} to {window[1]:g}."
            )
            return Reference("age" if basis == "age" else "years", *window)
    keep = "Keep" if options.age else f"Give {opt('age')}, keep"
    raise InputError(
        f"These biomarkers start well after others: {name_some(late, 20)}. No "
        f"{'age' if options.age else 'visit'} is shared by all, and z-scores from different ages "
        f"would flatten the slopes. {keep} only biomarkers that overlap, or accept that with "
        f"{opt('standardise')} first."
    )


def _shared_window(
    biomarkers: list[pd.DataFrame], basis: str, follow_up: float
) -> tuple[float, float] | None:
    known = [rows[basis].dropna() for rows in biomarkers]
    if any(values.empty for values in known):
        return None
    if max(values.min() for values in known) > min(values.max() for values in known):
        return None
    edges = _round_numbers(pd.concat(known).to_numpy())
    lower, upper = np.triu_indices(len(edges), 1)

    def within(values: pd.Series) -> tuple[Floats, Floats]:
        """The count and the sum in every window."""
        ordered = np.sort(values.dropna().to_numpy())
        first = np.searchsorted(ordered, edges, "left")[lower]
        last = np.searchsorted(ordered, edges, "right")[upper]
        sums = np.append(0, ordered.cumsum())
        return (last - first).astype(float), sums[last] - sums[first]

    counts: list[Floats] = []
    means = []
    for rows in biomarkers:
        n, sums = zip(*(within(own) for _, own in rows.groupby("sex")[basis]), strict=True)
        counts += n
        means.append(np.sum(sums, axis=0) / np.maximum(np.sum(n, axis=0), 1))
    fewest, lag = np.min(counts, axis=0), np.ptp(means, axis=0) / follow_up
    usable = np.flatnonzero((fewest >= 2) & (lag <= _LONGEST_LAG))
    if not len(usable):
        return None
    error = (1 / fewest[usable] + lag[usable] ** 2).round(10)
    best = usable[np.lexsort(((upper - lower)[usable], error))[0]]
    return float(edges[lower[best]]), float(edges[upper[best]])


def _round_numbers(values: Floats) -> Floats:
    """Multiples of a power of ten, 20 to 200 of them, that span the values."""
    power = np.floor(np.log10((np.ptp(values) or 1) / 20))
    steps = np.arange(np.floor(values.min() / 10**power), np.ceil(values.max() / 10**power) + 1)
    return np.asarray(steps * 10 ** max(power, 0) / 10 ** max(-power, 0))


def reference_moments(rows: pd.DataFrame, name: str, reference: Reference) -> pd.DataFrame:
    """The mean and SD to standardise each sex against."""
    by_sex = rows[reference.chooses(rows)].groupby("sex")["value"]
    moments = by_sex.agg(n="count", mean="mean", sd="std", distinct="nunique")
    moments = moments.reindex(pd.Index(as_factor(rows["sex"]).categories, name="sex"))
    if len(flat := moments.index[~(moments["distinct"] >= 2)]):
        raise InputError(
            f"Biomarker {name!r} cannot be z-scored: its reference values for {name_some(flat)} "
            f"are fewer than two, or all equal. Change {opt('standardise')} or "
            f"{opt('reference_ages')}, or leave it out."
        )
    return pd.DataFrame(moments.drop(columns="distinct").assign(**reference._asdict()))
