"""Dates of birth and death, counted from the day of each person's first visit."""

import pandas as pd

from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import note
from pacebridge.pace.cohort import ScalingOptions
from pacebridge.pace.people import LONGEST_LIFE, UNITS_IN_A_YEAR, is_dates


def count_from_baseline(
    people: pd.DataFrame, visits: pd.Series, options: ScalingOptions
) -> pd.DataFrame:
    """`people` with age and survival in years. `visits` holds their dates, indexed by ID."""
    counted = people.copy()
    for column, sign in ((options.age, -1), (options.event_time, 1)):
        if column and is_dates(people[column]):
            baseline = _day_of("min", visits, people[options.id])
            days = pd.to_timedelta(people[column] - baseline).dt.total_seconds() / 86_400
            counted[column] = sign * days / UNITS_IN_A_YEAR["days"]
    return counted


def check_dates(people: pd.DataFrame, visits: pd.Series, options: ScalingOptions) -> None:
    counted, ids = count_from_baseline(people, visits, options), people[options.id]
    for column, side in ((options.age, "after"), (options.event_time, "before")):
        if column and is_dates(people[column]):
            wrong = (counted[column] < 0) | (counted[column] > LONGEST_LIFE)
            if wrong.any():
                raise InputError(
                    f"The date in column {column!r} is {side} the first visit, or over "
                    f"{LONGEST_LIFE} years from it, for {name_some(ids[wrong], 12)}. Correct the "
                    "dates, or leave those people out."
                )
    if options.event_time and is_dates(ends := people[options.event_time]):
        early = ids[ends < _day_of("max", visits, ids)]
        if len(early):
            note(
                f"A visit follows the date in {options.event_time!r} for {len(early):,} of "
                f"{len(ids):,} people. Both were used as given."
            )


def _day_of(which: str, visits: pd.Series, ids: pd.Series) -> pd.Series:
    days: pd.Series = ids.map(visits.groupby(level=0).agg(which)).dt.normalize()
    return days
