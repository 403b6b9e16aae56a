"""Refuses visits after death. Many of them mean that survival is counted from another origin."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.core.counts import agreed
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import note
from pacebridge.io.columns.ages import LONGEST_LIFE, UNITS_IN_A_YEAR

_DAY = 1 / UNITS_IN_A_YEAR["days"]


class Lives(NamedTuple):
    ids: pd.Series
    ages: pd.Series
    last_visits: pd.Series
    """Years since baseline."""
    ends: pd.Series
    """Time from baseline to death or censoring."""
    dead: pd.Series


def check_last_visits(lives: Lives, unit: float | None, way_out: str) -> None:
    """`unit` is the years in one unit of `lives.ends`, where that is known."""
    unit = unit or _longest_unit(lives)
    if unit is None:
        return
    late = _seen_later(lives, unit)
    if (risen := late & lives.dead).any():
        raise InputError(
            f"{risen.sum():,} of the {lives.dead.sum():,} people who died "
            f"{agreed(risen.sum(), 'has/have')} a visit after their time in column "
            f"{lives.ends.name!r}, such as {name_some(lives.ids[risen], 6)}. {way_out} Otherwise, "
            "correct those times, or leave out those visits or people."
        )
    if late.any():
        note.caution(
            f"A visit follows the time of censoring in {lives.ends.name!r} for {late.sum():,} of "
            f"{len(late):,} people. Both were used as given."
        )


def _longest_unit(lives: Lives) -> float | None:
    """The unit that is kindest to the data, or None if an unusual one would explain them."""

    def is_possible(unit: float) -> bool:
        return not (lives.ages + unit * lives.ends).quantile(0.9) > LONGEST_LIFE

    unit = next(filter(is_possible, (1 / n for n in UNITS_IN_A_YEAR.values())), _DAY)
    followed = (lives.last_visits > 0) & lives.ends.notna()
    if _seen_later(lives, unit)[followed].mean() > 0.5:
        needed = (lives.last_visits / lives.ends)[followed & lives.dead & (lives.ends > 0)].max()
        if is_possible(needed):
            return None
    return unit


def _seen_later(lives: Lives, unit: float) -> pd.Series:
    slack = max(unit * _rounding(lives.ends) + _rounding(lives.last_visits), _DAY)
    return lives.last_visits > unit * lives.ends + slack + 1e-9


def _rounding(times: pd.Series) -> float:
    """The step that these were rounded to, if it is 1, 0.1 or 0.01."""
    known = times.dropna().to_numpy(float)
    return next((10.0**-k for k in range(3) if np.allclose(known, known.round(k), 0, 1e-9)), 0)
