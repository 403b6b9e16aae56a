"""The options of `scale`, and its raw input: slopes, and each person's survival."""

from dataclasses import dataclass
from typing import Self

import pandas as pd
from pydantic import Field, model_validator

from pacebridge.core.errors import InputError
from pacebridge.core.options import Options, TableInput
from pacebridge.io.reading import TableReading
from pacebridge.io.tables import read_table
from pacebridge.pace.people import match_people, refuse_shared_columns


class ScalingOptions(Options):
    id: str = "id"
    """The column that identifies a person."""
    sex: str | None = None
    """The column of sex. Without it, everyone is one group."""
    age: str | None = None
    """The column of age at baseline, in years."""
    event: str | None = None
    """The column that records death. Without it, the result stops at the ratio."""
    event_value: str | None = None
    """The value that marks a death, unless the column is 0/1 or logical."""
    event_time: str | None = None
    """The column of time from baseline to death or censoring, in any unit."""
    follow_up: float | None = Field(default=None, gt=0)
    """Y, the years of follow-up: 30 in the paper, and by default the median span of visits."""
    min_share: float = Field(default=0.75, ge=0, le=1)
    """The share of the biomarkers that a person must have had measured twice."""

    @model_validator(mode="after")
    def _survival_is_whole(self) -> Self:
        if (self.event or self.event_time) and not (self.event and self.event_time and self.age):
            raise ValueError("Scaling by mortality needs all of --event, --event-time and --age.")
        return self


class ScaleOptions(TableReading, ScalingOptions):
    """Scale slopes to a Pace of Aging, in years of ageing per calendar year.

    Within each sex, a slope is divided by the mean slope, and the spread of that ratio is set by
    comparing its Gompertz hazard of death with that of age.
    """

    slopes: TableInput
    """The participants table of `slopes`, or any table with the columns id and slope."""
    people: TableInput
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
        raise InputError(f"There is no column 'span' in {table.origin}, so give --follow-up.")
    return Cohort(slopes, read_people(options.people, slopes["id"], options, options))


def read_people(
    source: object, ids: pd.Series, options: ScalingOptions, reading: TableReading
) -> pd.DataFrame:
    roles = ("id", "sex", "age", "event", "event_time")
    refuse_shared_columns((role.replace("_", "-"), getattr(options, role)) for role in roles)
    table = read_table(source, reading, "people")
    columns = [table.sex(options.sex)] if options.sex else []
    if options.event and options.event_time:
        died, time = (
            table.events(options.event, options.event_value),
            table.numbers(options.event_time),
        )
        if not died.any():
            raise InputError(
                f"Column {options.event!r} of {table.origin} records no deaths. Leave out --event "
                "and --event-time to stop at the ratio."
            )
        if (time < 0).any():
            raise InputError(
                f"In {table.origin}, {table.place(int(time.argmin()))}: column "
                f"{options.event_time!r} is negative. It must be the time since baseline."
            )
        # Each engine reads the code of a death for itself, so it keeps its label.
        labelled = died.map({1: options.event_value, 0: ""}) if options.event_value else died
        columns += [labelled, time]
    return match_people(ids, table, options.id, options.age, columns)
