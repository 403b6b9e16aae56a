"""Sums over the risk sets of a Cox model, in linear time.

Row i is at risk at the event times of its stratum in (entry_i, time_i]. Where d events share a
time, Efron lets the r-th of them (r = 0 … d − 1) see each of those d rows with weight 1 − r/d;
Breslow lets it see them whole. So with

    Y_ji = the weight of row i at event j:  0, 1, or 1 − r/d

`over_rows` gives Y v, and `over_events` Y'c. Neither forms Y. Each stratum is read from its
last time to its first, as a line of marks: one adds a row at its exit, and one takes it away at its
entry. A running total along that line is then the sum over those at risk.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.numerics.compiled_later import CompiledLater

SAME_TIME = float(np.sqrt(np.finfo(float).eps))


@dataclass(frozen=True, eq=False)
class FollowUp:
    """R's `Surv`."""

    time: Floats
    event: Bools
    entry: Floats | None = None

    def __getitem__(self, rows: Bools | Ints) -> "FollowUp":
        entry = None if self.entry is None else self.entry[rows]
        return FollowUp(self.time[rows], self.event[rows], entry)

    @property
    def all_times(self) -> Floats:
        """The exits, and then any entries."""
        return self.time if self.entry is None else np.concatenate([self.time, self.entry])

    def merged(self) -> "FollowUp":
        """Times that differ only by rounding become the smallest of them: coxph's `timefix`."""
        times = np.sort(self.all_times)
        distinct = times[_changes(times)]
        apart = distinct[1:] - distinct[:-1] > SAME_TIME * max(1, np.abs(distinct).mean())
        if apart.all():
            return self
        kept = distinct[np.append(True, apart)]
        times, n = kept[np.searchsorted(kept, self.all_times, side="right") - 1], len(self.time)
        return replace(self, time=times[:n], entry=None if self.entry is None else times[n:])


class RiskSets:
    """Values for rows come and go in its own `order`, along their last axis."""

    def __init__(
        self,
        follow_up: FollowUp,
        stratum: Ints | None = None,
        weights: Floats | None = None,
        efron: bool = True,
    ) -> None:
        self.follow_up, self.stratum, self.efron = follow_up, stratum, efron
        n, (marks, clock) = len(follow_up.time), _line_of_marks(follow_up, stratum)
        self.order: Ints = marks if len(marks) == n else marks[marks < n]
        self.event: Bools = follow_up.event[self.order]
        self.weights: Floats = np.ones(n) if weights is None else weights[self.order]
        self.failed: Ints = self.event.nonzero()[0]
        """The row of each event."""
        self.failing: Floats = self.weights * self.event

        self.rows: Ints = np.arange(n)
        self.signs: Floats = np.ones(n)
        self.event_marks = self.failed
        if len(marks) > n:
            self._add_entries(marks, clock & 1)
        self.opens: Bools = np.zeros(len(marks), dtype=bool)
        """Whether a mark is the first of its stratum."""
        if stratum is not None:
            self.opens = _changes(stratum[self.order[self.rows]])

        begins = _changes(clock[self.event_marks])
        self._starts, self._slot = begins.nonzero()[0], begins.cumsum() - 1
        self._ties, self.firsts = np.bincount(self._slot), self.event_marks[self._starts]
        """For each event time, the number of events, and the mark of the first."""
        self.first: Ints = self.firsts[self._slot]
        self._rest = 1 - efron * (self.event_marks - self.first) / self._ties[self._slot]
        own = self.weights[self.failed]
        self.event_weights = own if weights is None else self.tied_mean(own)
        self._line = self.rows, self.signs, self.opens.view(np.uint8), self.firsts, self._ties

    def _add_entries(self, marks: Ints, is_event: Ints) -> None:
        place, n = np.empty_like(marks), len(self.order)
        place[marks] = np.arange(len(marks))
        exits, entries, passed = place[self.order], place[self.order + n], is_event.cumsum()
        self.rows, self.signs = np.empty_like(marks), np.empty(len(marks))
        self.rows[exits] = self.rows[entries] = np.arange(n)
        # A row that meets no event is never added, so that its risk costs the others no digits.
        self.signs[exits] = self.event | (passed[entries] > passed[exits])
        self.signs[entries] = -self.signs[exits]
        self.event_marks = exits[self.failed]

    def restored(self, values: Floats) -> Floats:
        """With the rows in the order in which they were given, along the first axis."""
        whole = np.empty(values.T.shape)
        whole[self.order] = values.T
        return whole

    def over_rows(self, v: Floats, x: Floats, tied: bool = True) -> tuple[Floats, Floats]:
        """For each event: the sum of v over its risk set, and the means of x, weighted by v.

        `x` is columns by rows. Without `tied`, those who fail at that time are left out.
        """
        total, mean = np.empty(len(self.failed)), np.empty((len(x), len(self.failed)))
        given = *self._line, self._rest if tied else 0 * self._rest, v, x.ravel()
        steps = len(self.rows) * (len(x) + 2)
        sizes = len(x), len(v), len(self.firsts), len(total)
        _over_rows(steps, sizes, (*given, *np.zeros((2, len(x)))), total, mean.ravel())
        return total, mean

    def over_events(self, values: Floats, tied: bool = True) -> Floats:
        """For each row, the sum of the events' values over the risk sets that it is in."""
        total = np.zeros(len(self.order))
        given = *self._line, self._rest if tied else 0 * self._rest, values
        _over_events(len(self.rows), (len(self.rows), len(self.firsts), len(values)), given, total)
        return total

    def over_events_in(self, values: Floats, follow_up: FollowUp, stratum: Ints) -> Floats:
        """The same for other rows, which see each tied event whole. `values` is events by columns,
        and the result is those rows by columns."""
        rows = self.order[self.failed[::-1]]
        own = np.append(-1, np.zeros_like(rows) if self.stratum is None else self.stratum[rows])
        padded = pd.DataFrame(np.pad(values[::-1], ((1, 0), (0, 0))))
        so_far = padded.groupby(own).cumsum().to_numpy()
        keys = own + 1j * np.append(0, self.follow_up.time[rows])  # sorted by stratum, then time

        def until(times: Floats) -> Floats:
            place = np.searchsorted(keys, stratum + 1j * times, side="right") - 1
            return np.asarray(so_far[place * (own[place] == stratum)])

        return until(follow_up.time) - (0 if follow_up.entry is None else until(follow_up.entry))

    def tied_mean(self, values: Floats) -> Floats:
        """For each event, the mean of the values of the events at its time."""
        if len(self._starts) == len(self.failed):
            return values
        means = np.add.reduceat(values, self._starts, axis=-1) / self._ties
        return np.asarray(means.take(self._slot, axis=-1))


def _line_of_marks(follow_up: FollowUp, stratum: Ints | None) -> tuple[Ints, Ints]:
    """The order of `all_times`, and a clock that rises along it and is odd at events."""
    times, event = follow_up.all_times, follow_up.event
    order = (-times).argsort()
    clock = 2 * _changes(times[order]).cumsum()
    clock += (event if follow_up.entry is None else np.append(event, np.zeros_like(event)))[order]
    if stratum is not None:
        clock -= stratum.take(order, mode="wrap") * 2 * (len(times) + 1)
    within = clock.argsort(kind="stable")
    return order[within], clock[within]


@CompiledLater
def _over_rows(
    width: int,
    n: int,
    times: int,
    events: int,
    rows: Any,
    signs: Any,
    opens: Any,
    firsts: Any,
    ties: Any,
    rest: Any,
    v: Any,
    x: Any,
    others_x: Any,
    tied_x: Any,
    total: Any,
    mean: Any,
) -> None:
    columns, mark, event, others = range(width), 0, 0, 0.0
    for time in range(times):
        first, tied = firsts[time], 0.0
        end = first + ties[time]
        while mark < end:
            if opens[mark]:
                others = 0.0
                for column in columns:
                    others_x[column] = 0.0
            row = rows[mark]
            weight = signs[mark] * v[row]
            if mark < first:
                others += weight
                for column in columns:
                    others_x[column] += weight * x[column * n + row]
            else:
                tied += weight
                for column in columns:
                    tied_x[column] += weight * x[column * n + row]
            mark += 1
        for _ in range(ties[time]):
            share = rest[event]
            total[event] = whole = others + share * tied
            inverse = 1 / whole if whole else np.nan
            for column in columns:
                mean[column * events + event] = (
                    others_x[column] + share * tied_x[column]
                ) * inverse
            event += 1
        others += tied
        for column in columns:
            others_x[column] += tied_x[column]
            tied_x[column] = 0.0


@CompiledLater
def _over_events(
    marks: int,
    times: int,
    events: int,
    rows: Any,
    signs: Any,
    opens: Any,
    firsts: Any,
    ties: Any,
    rest: Any,
    values: Any,
    total: Any,
) -> None:
    time, event, so_far, seen = times, events, 0.0, 0.0
    first = marks  # the marks from here on have had their events added
    for mark in range(marks - 1, -1, -1):
        if time and mark == firsts[time - 1] + ties[time - 1] - 1:
            time, seen = time - 1, so_far
            first = firsts[time]
            for _ in range(ties[time]):
                event -= 1
                so_far += values[event]
                seen += rest[event] * values[event]
        total[rows[mark]] += signs[mark] * (seen if mark >= first else so_far)
        if opens[mark]:
            so_far = 0.0


def _changes(values: Floats | Ints) -> Bools:
    """Where a value is not the one before it."""
    changes = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return changes
