"""Counts age and survival from each person's first visit, wherever the table counts them from."""

from typing import Literal

import pandas as pd

from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.notes import note
from pacebridge.io.columns.ages import LONGEST_LIFE, UNITS_IN_A_YEAR
from pacebridge.io.columns.dates import is_dates
from pacebridge.pace.last_visits import check_last_visits
from pacebridge.pace.prepare_input import PrepareOptions, is_measured, years_since_baseline
from pacebridge.pace.scale_input import ScalingOptions, lives_of


class OriginOptions(ScalingOptions, PrepareOptions):
    event_origin: Literal["baseline", "zero"] = "baseline"
    """Where --event-time counts from: the person's first visit, or the zero of --time, such as an
    index date. It is then in the unit of --time."""
    age_origin: Literal["baseline", "zero"] = "baseline"
    """When a person had the age in --age: at their first visit, or at the zero of --time."""


def count_from_baseline(
    people: pd.DataFrame, visits: pd.DataFrame, options: OriginOptions
) -> pd.DataFrame:
    """`people`, with whatever had another origin in years from baseline."""
    first = people[options.id].map(visits.groupby(options.id)[options.time].min())
    counted, in_a_year = people.copy(), UNITS_IN_A_YEAR[options.time_unit]
    for column, sign in ((options.age, -1), (options.event_time, 1)):
        if column and is_dates(people[column]):
            elapsed = pd.to_timedelta(people[column] - first.dt.normalize())
            counted[column] = sign * elapsed.dt.total_seconds() / 86_400 / UNITS_IN_A_YEAR["days"]
    if options.age and options.age_origin == "zero":
        counted[options.age] = people[options.age] + first / in_a_year
    if options.event_time and options.event_origin == "zero":
        counted[options.event_time] = (people[options.event_time] - first) / in_a_year
    return counted


def check_origins(people: pd.DataFrame, visits: pd.DataFrame, options: OriginOptions) -> None:
    _check_zeros(visits, options)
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
    if options.age and options.age_origin == "zero":
        wrong = (counted[options.age] < -1) | (counted[options.age] > LONGEST_LIFE)
        if wrong.any():  # an age in whole years may be up to a year short
            raise InputError(
                f"With {opt('age_origin')} zero, the first visit falls outside the life of "
                f"{name_some(ids[wrong], 12)}. Leave that option out if the ages are at baseline."
            )
    if options.event_time:
        _check_survival(people, counted, visits, options)


def _check_zeros(visits: pd.DataFrame, options: OriginOptions) -> None:
    if "zero" in (options.event_origin, options.age_origin) and is_dates(visits[options.time]):
        raise InputError(
            f"Column {options.time!r} holds dates, which have no zero. Leave out "
            f"{opt('event_origin')} and {opt('age_origin')}, and give dates of death and birth "
            "instead."
        )
    ages = visits.get(options.age)
    by_visit = ages is not None and ages.groupby(visits[options.id]).nunique().max() > 1
    if options.age_origin == "zero" and by_visit:
        raise InputError(
            f"Column {options.age!r} holds the age at each visit. Leave out {opt('age_origin')}."
        )
    if options.event_origin == "zero" and options.age_origin == "baseline" and not by_visit:
        note.caution(
            "Ages were taken as those at the first visit. If they are those at the zero of "
            f"{opt('time')}, give {opt('age_origin')} zero."
        )


def _check_survival(
    people: pd.DataFrame, counted: pd.DataFrame, visits: pd.DataFrame, options: OriginOptions
) -> None:
    years = years_since_baseline(visits, options)[is_measured(visits, options)]
    last_visits = people[options.id].map(years.groupby(visits[options.id]).max())
    lives, unit = lives_of(counted, last_visits, options), None
    way_out = (
        f"If that column counts from the zero of {opt('time')}, such as an index date, give "
        f"{opt('event_origin')} zero, and {opt('age_origin')} zero if the ages are at that time "
        "too."
    )
    if is_dates(people[options.event_time]):
        unit, way_out = 1.0, "Check that days and months were not swapped."
    elif options.event_origin == "zero":
        unit, way_out = 1.0, f"Check that it has the unit and the zero of {opt('time')}."
    check_last_visits(lives, unit, way_out)
