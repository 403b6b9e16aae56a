"""Times to an event: the options and the rows of cox and hazards. `follow_up.R` is its twin."""

from collections.abc import Iterable
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from pacebridge.core import roles
from pacebridge.core.arrays import Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.core.options import Label, Names, PythonOnly
from pacebridge.io.columns.ages import is_named_age
from pacebridge.io.tables.person_columns import likely_ids
from pacebridge.io.tables.table import Table, read_table
from pacebridge.numerics.risk_sets import SAME_TIME
from pacebridge.validation.clusters import (
    RowOptions,
    id_column,
    repeated_people,
    with_ids,
)
from pacebridge.validation.exposures import check_outcomes
from pacebridge.validation.survey_sample import SurveyOptions, with_design
from pacebridge.validation.validation_input import read_columns

_MOST_BLANK = 0.05
_NO_CHANCE = 5  # people
_SURVIVED = ("0", "0.0", "false", "no", "alive", "living", "censored")


class FollowUpOptions(RowOptions):
    time: roles.Time[Names]
    """The column of times to the event or to censoring: one for all events, or one for each."""
    event: roles.Other[Names]
    """The columns that say whether each event happened: 0 and 1, or FALSE and TRUE."""
    event_value: Annotated[Label | None, PythonOnly] = None
    """The value that marks an event, in a column that is coded otherwise. Every other value is
    censored, so give a code for unknown to --missing-value."""
    entry: roles.Other[str | None] = None
    """The column of times at which people came under observation, on the scale of --time."""

    @model_validator(mode="after")
    def _paired(self) -> Self:
        check_outcomes(self, self.event, "event")
        if len(self.time) not in (1, len(self.event)):
            raise ValueError(
                f"Give one {opt('time')} for all events, or one for each {opt('event')}, in order."
            )
        if self.entry in self.time or {*self.time, self.entry} & set(self.event):
            raise ValueError(
                f"{opt('time')}, {opt('event')} and {opt('entry')} must name different columns."
            )
        return self

    def time_of(self, position: int) -> str:
        return self.time[position % len(self.time)]


def read_follow_up(
    options: FollowUpOptions, groups: Iterable[str] = (), cluster: str | None = None
) -> pd.DataFrame:
    table = read_table(options.table, options)
    own = {name: table.groups(name) for name in groups}
    if cluster is not None:
        own[cluster] = table.labels(cluster)
    for name in filter(None, [*options.time, options.entry, options.age]):
        own[name] = table.numbers(name)
    for name in options.time if options.entry is None else ():
        table.column(name).refuse(
            own[name].to_numpy() < 0,
            f"is a negative time. Remove the row, or give {opt('missing_value')} if it marks a "
            "missing value.",
        )
    own |= {name: table.events(name, options.event_value) for name in options.event}
    for position, name in enumerate(options.event):
        _refuse_blank_survivors(table, own[name], own[options.time_of(position)], options)
    frame = read_columns(table, options, own)
    if isinstance(options, SurveyOptions):
        frame = with_design(frame, table, options)
        counted = frame[frame[options.weights] > 0] if options.weights else frame
    else:
        counted = frame = with_ids(frame, table, options)
    if options.independent_rows or options.as_published:
        return frame
    person = id_column(frame.columns, options)
    if not person and (ids := next(likely_ids(table), None)) is not None:
        person = str(ids.name)
        counted = counted.assign(**{person: ids})
    if person:
        repeated = counted[counted[person].duplicated(keep=False)]
        for position, name in enumerate(options.event):
            _refuse_visits(table, repeated, person, options.time_of(position), name, options)
    return frame


def _refuse_visits(
    table: Table, rows: pd.DataFrame, person: str, time: str, event: str, options: FollowUpOptions
) -> None:
    """A person's outcome copied to each visit makes later scores predict the time before them."""
    people = rows.dropna(subset=[time, event]).groupby(person)
    age = options.age or next(filter(is_named_age, rows.select_dtypes("number").columns), "age")
    if age in rows and age not in options.scores:
        # Relatives under one ID can share a time by chance, but most of those with events do not.
        aged_cases = (people[age].nunique() > 1) & (people[event].max() == 1)
        outcomes = people[[time, event, *filter(None, [options.entry])]].nunique()
        if (outcomes[aged_cases] == 1).all(axis="columns").mean() > 0.5:
            raise InputError(
                f"In {table.origin}, {age!r} differs between rows of a person that have the same "
                f"{time!r} and {event!r}, so these are visits, and each would count as a whole "
                f"follow-up. Keep each person's baseline row, or give each row its own "
                f"{opt('entry')} and {opt('time')}, with the event in the last row alone."
            )
    if options.entry is not None:
        # Were events recurrent, someone would have episodes both with and without one.
        shares = people[event].mean()[people[time].nunique() > 1]
        always, never = (shares == 1).sum(), (shares == 0).sum()
        if min(always, never) >= _NO_CHANCE and always + never == len(shares):
            raise InputError(
                f"In {table.origin}, {event!r} marks every episode of "
                f"{counted(always, 'person/people')} and never only some of a person's, so one "
                "event would count several times. Mark it in each person's last episode alone."
            )


def _refuse_blank_survivors(
    table: Table, events: pd.Series, times: pd.Series, options: FollowUpOptions
) -> None:
    """A column of causes of death is blank for the living. Without them, everyone would die."""
    name, blank = str(events.name), events.isna()
    if not blank.any():
        return
    written = table.without_stated_codes().as_written(name)  # a code for unknown is not a blank
    if (events == 0).any():
        if options.event_value is None or written.str.lower().isin(_SURVIVED).any():
            return
        blank = written.isna()
        blank = blank[times.notna()]
    if blank.mean() > _MOST_BLANK:
        raise InputError(
            f"In {table.origin}, column {name!r} is blank in {blank.sum():,} of {len(blank):,} "
            "rows, which may be the survivors. Leaving them out would bias the hazards. Give "
            "them a code, such as 0, or remove the rows if their outcome is unknown."
        )


def dependent_people(
    table: pd.DataFrame,
    rows: pd.DataFrame,
    position: int,
    options: FollowUpOptions,
    label: str,
    cluster: str | None = None,
) -> Ints | None:
    """As `repeated_people`, but None where each person's rows are successive episodes with an event
    in the last at most: the likelihood is then that of one row a person."""
    person = repeated_people(table, rows, options, label, cluster)
    if person is None:
        return None
    cases = person[rows[options.event[position]] == 1]
    if (people := len(np.unique(cases))) < len(cases):
        note.caution(
            f"For {label}, {len(cases)} events are counted, but {counted(people, 'person/people')} "
            "had the event. That is right for replicates of a baseline sample, or events that "
            "recur. If the rows are visits, the estimate is biased: keep the baseline rows, or "
            f"give episodes with {opt('entry')}, and the event in the last alone."
        )
    if options.entry is None:
        return person
    columns = options.entry, options.time_of(position), options.event[position]
    order = np.lexsort((rows[options.entry], person))
    start, end, event = (rows[name].to_numpy(float)[order] for name in columns)
    overlaps = end[:-1] - start[1:] > SAME_TIME * max(1, np.abs(end).max())
    same = np.diff(person[order]) == 0
    return person if (same & (overlaps | (event[:-1] == 1))).any() else None


def followed_rows(
    rows: pd.DataFrame, time: str, entry: pd.Series | float, label: str
) -> pd.DataFrame:
    """Without the rows that end no later than they start, which R's `Surv` treats as gaps."""
    followed = rows[time] - entry > SAME_TIME * max(1, rows[time].abs().max())
    if not followed.any():
        raise InputError(f"For {label}, no row's {time!r} is later than its entry. Check both.")
    if not followed.all():
        dropped = f"{counted((~followed).sum(), 'row(s) was/were', of=len(rows))} dropped"
        note.dropped(f"For {label}, {dropped} for having no time at risk.")
    return rows[followed]
