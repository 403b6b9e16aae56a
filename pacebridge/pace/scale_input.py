"""The options of `scale`, and its raw input: slopes, and each person's survival."""

from dataclasses import dataclass
from typing import ClassVar, Self

import pandas as pd
from pydantic import Field, model_validator

from pacebridge.core import roles
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.options import Label, SheetInput, TableInput
from pacebridge.io.columns.dates import is_dates
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import read_table
from pacebridge.pace.last_visits import Lives, check_last_visits
from pacebridge.pace.person_table import (
    PersonOptions,
    match_people,
    read_times,
)

PUBLISHED_YEARS = 30
_RODENT_LIFE = 4  # years


class ScalingOptions(PersonOptions):
    PUBLISHED: ClassVar = {"follow_up": PUBLISHED_YEARS}

    event: roles.Other[str | None] = None
    """The column that records death. Without it, the result stops at the ratio."""
    event_value: Label | None = None
    """The value that marks a death, unless the column is 0/1 or logical."""
    event_time: roles.Other[str | None] = None
    """The column of time from baseline to death or censoring, in any unit. `pace` takes dates."""
    follow_up: float | None = Field(default=None, gt=0)
    """The years of follow-up: 30 in the paper, and by default the median span of visits."""
    min_share: float = Field(default=0.75, ge=0, le=1)
    """The share of the biomarkers that a person must have had measured twice."""
    as_published: bool = False
    """Scale over 30 years, and by the ratio's hazard even where that is not clearly above zero."""

    @model_validator(mode="after")
    def _survival_is_whole(self) -> Self:
        if (self.event or self.event_time) and not (self.event and self.event_time and self.age):
            raise ValueError(
                f"Scaling by mortality needs all of {opt('event')}, {opt('event_time')} and "
                f"{opt('age')}."
            )
        return self


class ScaleOptions(TableReading, ScalingOptions):
    """Scale slopes to a Pace of Aging, in years of ageing per calendar year.

    Within each sex, a slope is divided by the mean slope, and the spread of that ratio is set by
    comparing its Gompertz hazard of death with that of age.
    """

    slopes: TableInput
    """The participants table of `slopes`, or any table with the columns id and slope."""
    people: SheetInput
    """Each person's sex, baseline age and survival."""


@dataclass(frozen=True)
class Cohort:
    slopes: pd.DataFrame
    people: pd.DataFrame


def read_cohort(options: ScaleOptions) -> Cohort:
    table = read_table(options.slopes, options, "slopes")
    extras = [name for name in ("std_error", "span", "repeated", "biomarkers") if table.has(name)]
    slopes = table.select(numbers=["slope", *extras])
    slopes["id"] = table.ids("id" if table.has("id") else options.id, unique=True).astype("str")
    if options.event and not options.follow_up and "span" not in slopes:
        raise InputError(
            f"There is no column 'span' in {table.origin}, so give {opt('follow_up')}."
        )
    people = read_people(options.people, slopes["id"], options, options)
    if "span" in slopes:
        refuse_doubtful_ages(people, slopes["span"], options)
        if options.event:
            spans = people[options.id].map(slopes.set_index("id")["span"])
            way_out = (
                "If that column counts from another origin, such as an index date, count it from "
                f"each person's first visit, or use `pace` with {opt('event_origin')} zero."
            )
            check_last_visits(lives_of(people, spans, options), None, way_out)
    return Cohort(slopes, people)


def read_people(
    source: object,
    ids: pd.Series,
    options: ScalingOptions,
    reading: TableReading,
    allow_dates: bool = False,
    from_baseline: bool = True,
) -> pd.DataFrame:
    table = read_table(source, reading, "people")
    table.refuse_shared(options, "id", "sex", "age", "event", "event_time")
    columns = [table.sex(options.sex)] if options.sex else []
    if options.event and options.event_time:
        died = table.events(options.event, options.event_value)
        time = read_times(table, options.event_time, allow_dates)
        if not died.any():
            raise InputError(
                f"Column {options.event!r} of {table.origin} records no deaths. Leave out "
                f"{opt('event')} and {opt('event_time')} to stop at the ratio."
            )
        if from_baseline and not is_dates(time) and (time < 0).any():
            raise table.refusal(
                int(time.argmin()),
                options.event_time,
                f"column {options.event_time!r} is negative. It must be the time since baseline.",
            )
        # Each engine reads the code of a death for itself, so it keeps its label.
        labelled = died.map({1: options.event_value, 0: ""}) if options.event_value else died
        columns += [labelled, time]
    people = match_people(ids, table, options, columns, allow_dates)
    if options.event:
        _refuse_lost_survivors(people, table.origin, options)
    return people


def lives_of(people: pd.DataFrame, last_visits: pd.Series, options: ScalingOptions) -> Lives:
    ids, ages, ends = (people[name] for name in (options.id, options.age, options.event_time))
    return Lives(ids, ages, last_visits, ends, _deaths(people, options))


def _deaths(people: pd.DataFrame, options: ScalingOptions) -> pd.Series:
    return people[options.event] == (options.event_value or 1)


def _refuse_lost_survivors(people: pd.DataFrame, origin: str, options: ScalingOptions) -> None:
    """A join with a register of deaths leaves the living blank. The rest would all seem to die."""
    dead, unknown = _deaths(people, options), people[options.event].isna()
    living, untimed = ~dead & ~unknown, people[options.event_time].isna()
    if not living.any() and unknown.mean() > 0.05:
        column, blank = options.event, unknown
    elif untimed[living].mean() > untimed[dead].mean() + 0.2:
        column, blank = options.event_time, living & untimed
    else:
        return
    raise InputError(
        f"In {origin}, column {column!r} is blank for {blank.sum():,} of the people with no death "
        f"recorded, such as {name_some(people[options.id][blank], 3)}. Leaving out survivors would "
        "bias the hazards: mark them as alive, at the time that they were last known to be."
    )


def refuse_doubtful_ages(people: pd.DataFrame, spans: pd.Series, options: ScalingOptions) -> None:
    """A mouse's age in weeks passes for a person's in years, and would widen the pace 52-fold."""
    if not options.event or options.age_unit or is_dates(ages := people[options.age]):
        return
    if spans.quantile(0.9) < _RODENT_LIFE < ages.max() and _deaths(people, options).mean() > 0.1:
        raise InputError(
            f"Column {options.age!r} has ages up to {ages.max():.3g}, but the visits span under "
            f"{_RODENT_LIFE} years and many die, as in a study of mice. Give {opt('age_unit')}: "
            "years, months, weeks or days."
        )
