"""Sums over the risk sets of a Cox model, in linear time.

Row i is at risk at the event times of its stratum in (entry_i, time_i]. Where d events share a
time, Efron lets the r-th of them (r = 0 … d − 1) see each of those d rows with weight 1 − r/d;
Breslow lets it see them whole. So with

    Y_ji = the weight of row i at event j:  0, 1, or 1 − r/d

`over_rows(v)` is Y v, and `over_events(c)` is Y'c. Neither forms Y. Each stratum is read from its
last time to its first, as a line of marks: one adds a row at its exit, and one takes it away at its
entry. A running total along that line is then the sum over those at risk.
"""

from dataclasses import dataclass, replace

import numpy as np

from pacebridge.core.arrays import Bools, Floats, Ints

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
        n, copies = len(follow_up.time), 1 + (follow_up.entry is not None)
        marks, clock, self._blocks = _line_of_marks(follow_up, stratum)
        self.order: Ints = marks if copies == 1 else marks[marks < n]
        self.event: Bools = follow_up.event[self.order]
        self.weights: Floats = np.ones(n) if weights is None else weights[self.order]
        self.failed: Ints = np.flatnonzero(self.event)
        """The row of each event."""
        self.marks: Ints = self.failed if copies == 1 else np.flatnonzero(clock & 1)
        """The mark of each event."""
        self.opens: Bools = np.zeros(len(marks), dtype=bool)
        """Whether a mark is the first of its stratum."""
        for part, size in self._blocks:
            self.opens[part][::size] = True

        begins = _changes(clock[self.marks])
        self._starts, self._slot = np.flatnonzero(begins), np.cumsum(begins) - 1
        self._ties = np.bincount(self._slot)[self._slot]
        self.first: Ints = self.marks[self._starts][self._slot]
        self.last: Ints = self.first + self._ties - 1
        """The marks of the first and the last event that each is tied with."""
        self._tied = not begins.all()
        self._share = (self.marks - self.first) / self._ties if efron and self._tied else None
        self.event_weights = self.tied_mean(self.weights[self.failed])

        self._rows: Ints | None = None
        if copies == 2:
            place = np.empty_like(marks)
            place[marks] = np.arange(len(marks))
            self._exits, self._entries = place[self.order], place[self.order + n]
            self._rows, self._signs = np.empty_like(marks), np.empty(len(marks))
            self._rows[self._exits] = self._rows[self._entries] = np.arange(n)
            # A row that meets no event is never added, so that its risk costs the others no digits.
            passed = np.cumsum(clock & 1)
            self._signs[self._exits] = self.event | (passed[self._entries] > passed[self._exits])
            self._signs[self._entries] = -self._signs[self._exits]

    def restored(self, values: Floats) -> Floats:
        """With the rows in the order in which they were given, along the first axis."""
        whole = np.empty(values.T.shape)
        whole[self.order] = values.T
        return whole

    def over_rows(self, values: Floats) -> Floats:
        """For each event, the sum of the rows' values over its risk set."""
        total = self.running(values if self._rows is None else self.signed(values))
        at_risk = total.take(self.last, axis=-1)
        if self._share is not None:
            at_risk *= 1 - self._share
            at_risk += total.take(self.first - 1, axis=-1) * (self._share * ~self.opens[self.first])
        return at_risk

    def over_events(self, values: Floats) -> Floats:
        """For each row, the sum of the events' values over the risk sets that it is in."""
        total = self.so_far(values)
        if self._tied:
            unseen = 0 if self._share is None else self._tied_sum(self._share * values)
            total[..., self.marks] = total.take(self.first, axis=-1) - unseen
        return self.by_row(total)

    def over_events_in(self, values: Floats, follow_up: FollowUp, stratum: Ints) -> Floats:
        """The same for other rows, in their own order, which see every tied event whole."""
        if not len(self.failed):
            return np.zeros((*values.shape[:-1], len(stratum)))
        so_far = self.so_far(values)[..., self.first]
        rows = self.order[self.failed]
        own = np.zeros_like(rows) if self.stratum is None else self.stratum[rows]
        keys = own + 1j * self.follow_up.time[rows]  # which sort by stratum, and then by time
        order = np.argsort(keys)

        def until(times: Floats) -> Floats:
            place = np.searchsorted(keys[order], stratum + 1j * times, side="right") - 1
            return np.asarray(
                so_far[..., order[place]] * ((place >= 0) & (own[order[place]] == stratum))
            )

        return until(follow_up.time) - (0 if follow_up.entry is None else until(follow_up.entry))

    def tied_mean(self, values: Floats) -> Floats:
        """For each event, the mean of the values of the events at its time."""
        return self._tied_sum(values) / self._ties if self._tied else values

    def running(self, values: Floats, backwards: bool = False) -> Floats:
        """Along the marks, afresh in each stratum: one long total would lose the small strata."""
        total, step = np.empty(values.shape), -1 if backwards else 1
        for part, size in self._blocks:
            shape = (*values.shape[:-1], (part.stop - part.start) // size, size)
            given, found = (one[..., part].reshape(shape)[..., ::step] for one in (values, total))
            np.add.accumulate(given, axis=-1, out=found)
        return total

    def so_far(self, values: Floats) -> Floats:
        """For each mark, the sum of the events' values from there to its stratum's first time."""
        placed = np.zeros((*values.shape[:-1], len(self.opens)))
        placed[..., self.marks] = values
        return self.running(placed, backwards=True)

    def by_mark(self, values: Floats) -> Floats:
        """Each mark gets its row's value."""
        return values if self._rows is None else values.take(self._rows, axis=-1)

    def signed(self, values: Floats) -> Floats:
        """The same, and negative at an entry."""
        return values if self._rows is None else self.by_mark(values) * self._signs

    def by_row(self, values: Floats) -> Floats:
        """The value at each row's exit, less that at its entry."""
        if self._rows is None:
            return values
        return values.take(self._exits, axis=-1) - values.take(self._entries, axis=-1)

    def _tied_sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts, axis=-1).take(self._slot, axis=-1)


def _line_of_marks(
    follow_up: FollowUp, stratum: Ints | None
) -> tuple[Ints, Ints, list[tuple[slice, int]]]:
    """The order of `all_times`; a clock that rises along it, and is odd at events; and the runs
    of strata that have equally many marks, with that number, so that each run is one matrix."""
    times, event = follow_up.all_times, follow_up.event
    copies = len(times) // len(event)
    order = np.argsort(-times)
    clock = 2 * np.cumsum(_changes(times[order]))
    clock += (event if copies == 1 else np.append(event, np.zeros_like(event)))[order]
    blocks = [(slice(0, len(times)), len(times))]
    if stratum is not None:
        sizes = copies * np.bincount(stratum)
        place = np.argsort(np.argsort(sizes, kind="stable"))
        clock += np.tile(place[stratum], copies)[order] * 2 * (len(times) + 1)
        distinct, counts = np.unique(sizes[sizes > 0], return_counts=True)
        ends = np.cumsum(distinct * counts)
        runs = zip((ends - distinct * counts).tolist(), ends.tolist(), distinct, strict=True)
        blocks = [(slice(start, end), int(size)) for start, end, size in runs]
    within = np.argsort(clock, kind="stable")
    return order[within], clock[within], blocks


def _changes(values: Floats | Ints) -> Bools:
    """Where a value is not the one before it."""
    changes = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return changes
