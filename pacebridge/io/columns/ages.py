"""Finds the numbers that cannot be ages, in a column whose unit is not known.

Ages may be in years, months, weeks or days, before birth, or centred, so no fixed range holds them.
What gives a false age away is that it stands apart from all the others.
"""

import re
from typing import Literal

import numpy as np

from pacebridge.core.arrays import Bools, Floats, Ints

LONGEST_LIFE = 125
_CONCEPTION = -0.8
_CODE = re.compile(r"-[1-9]|-(66|77|88|9\d)|-?(66+|77+|88+|99+)\d|(19\d|20[0-2])\d")
"""What surveys write for an unknown value (-9, -99, 888, 998, 9999), or a year of birth."""
_RARE, _FEWEST_IN_A_UNIT = 0.05, 10
Unit = Literal["years", "months", "weeks", "days"]
UNITS_IN_A_YEAR = {"years": 1, "months": 12, "weeks": 365.25 / 7, "days": 365.25}
_UNIT_WORDS: dict[Unit, str] = {"months": "month|mo|mth", "weeks": "week|wk", "days": "day"}
_COUNT = r"\d+|two|three|four|five|six|seven|eight|nine|ten|twelve|eighteen"
_AGE = re.compile(
    r"(baseline|base|bl|chron|chronological|entry|exit|visit|exam)?age"
    r"(at.+|(in)?(years?|yrs?|y|months?|weeks?|days?)|baseline|base|bl|entry|exit|visit|exam)?"
    r"((v|w|t|wave)?\d+)?(ch1)?|ridageyr"
)
"""A name that is plainly an age's, once in lower case and without separators. GrimAge is not."""


def impossible_ages(ages: Floats, unit: Unit = "years") -> Bools:
    """In a smaller `unit`, a possible age that stands apart must also look like a code."""
    not_years = (ages < _CONCEPTION) | (ages > LONGEST_LIFE)
    if not not_years.any():
        return not_years
    values, counts = np.unique(ages[~np.isnan(ages)], return_counts=True)
    strays = _strays(values, counts) if len(values) > 1 else np.empty(0)
    possible = (strays > 0) & (strays <= LONGEST_LIFE * UNITS_IN_A_YEAR[unit])
    return np.isin(ages, strays[~possible | _are_codes(strays)])


def _are_codes(values: Floats) -> Bools:
    return np.array([bool(_CODE.fullmatch(f"{value:.15g}")) for value in values], bool)


def _strays(values: Floats, counts: Ints) -> Floats:
    """Of sorted, distinct values."""
    not_years = (values < _CONCEPTION) | (values > LONGEST_LIFE)
    coded = not_years & _are_codes(values)
    rare = counts[not_years & ~coded].sum() <= max(_RARE * counts.sum(), 1)
    rest = values[~(not_years if rare else coded)]
    if not len(rest):
        return rest
    spread = np.ptp(rest)
    spacing = np.median(np.diff(rest)) if len(rest) > 1 else 0
    # A code below zero needs less room than a number that could be someone's age in days.
    in_years = rest[-1] <= LONGEST_LIFE
    near = max(3 * spacing, spread / 20) if spread else 50
    room = np.where(coded & (in_years | (values < 0)), near, max(spread, LONGEST_LIFE / 2))
    steps = np.diff(values)
    below = np.flatnonzero((values[:-1] < rest[0]) & (steps > room[:-1]))
    above = np.flatnonzero((values[1:] > rest[-1]) & (steps > room[1:]))
    first, last = below.max(initial=-1) + 1, above.min(initial=len(values)) + 1
    return np.concatenate([values[:first], values[last:]])


def second_unit(ages: Floats) -> Unit | None:
    """That of the ages above any in years, if in it they would lie among the rest."""
    if not (above := ages > LONGEST_LIFE).any():
        return None
    low, high = np.unique(ages[ages <= LONGEST_LIFE]), np.unique(ages[above])
    if min(len(low), len(high)) < _FEWEST_IN_A_UNIT or high[0] < 2 * low[-1]:
        return None
    fitting = (unit for unit in _UNIT_WORDS if np.median(high) / UNITS_IN_A_YEAR[unit] <= low[-1])
    unit = next(fitting, None)
    return unit if unit and np.median(high) / UNITS_IN_A_YEAR[unit] >= low[0] else None


def is_named_age(name: str) -> bool:
    return bool(_AGE.fullmatch(re.sub(r"[\W_]", "", name.lower())))


def units_named(name: str) -> tuple[Unit, Unit | None]:
    """The unit that an age's name states, and any other that it only mentions.

    `age_at_draw_months` is in months. `age_at_12_months` and `age_week0` name a visit.
    """
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).lower()
    if re.search(r"(\b|age|agein)(years?|yrs?)\b", words):
        return "years", None
    for unit, word in _UNIT_WORDS.items():
        follows_age = re.search(rf"(^|age ?(in ?)?)({word})s?( ?old)?( ch1)? ?$", words)
        is_plural = re.search(rf"(\b|age)({word})s\b", words)
        if follows_age or (is_plural and not re.search(rf"\b({_COUNT}) ({word})", words)):
            return unit, None
        if re.search(rf"(?<![a-z])({word})s?(?![a-z])", words):
            return "years", unit
    return "years", None
