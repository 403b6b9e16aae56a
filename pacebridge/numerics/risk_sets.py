"""Sums over the risk sets of a Cox model, with Efron's treatment of ties, in linear time.

Row i is at risk at the event times of its stratum in (entry_i, time_i]. Where d events share a
time, the r-th of them (r = 0 … d − 1) sees each of those d rows with weight 1 − r/d. So with

    Y_ji = the weight of row i at event j:  0, 1, or 1 − r/d

`over_rows(v)` is Y v, and `over_events(c)` is Y'c. Neither forms Y.
"""

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools, Floats, Ints

SAME_TIME = float(np.sqrt(np.finfo(float).eps))


def merge_close(times: Floats) -> Floats:
    """Times that differ only by rounding become the smallest of them, as with coxph's timefix."""
    distinct = np.unique(times)
    gaps = np.diff(distinct)
    tied = (gaps <= SAME_TIME) | (gaps <= SAME_TIME * np.abs(distinct).mean())
    if not tied.any():
        return times
    kept = distinct[np.append(True, ~tied)]
    return np.asarray(kept[np.searchsorted(kept, times, side="right") - 1])


class RiskSets:
    """Rows may come in any order, but are summed fastest in order of stratum and time."""

    def __init__(self, time: Floats, event: Bools, entry: Floats | None, stratum: Ints) -> None:
        # One integer clock runs through the strata, one after another.
        both = time if entry is None else np.concatenate([time, entry])
        distinct, ticks = np.unique(both, return_inverse=True)
        span = len(distinct) + 1
        origin = stratum * span
        self.exit: Ints = origin + ticks[: len(time)] + 1
        self.entry: Ints = origin if entry is None else origin + ticks[len(time) :] + 1
        self.stratum_end: Ints = origin + span
        self.delayed = entry is not None
        self.event = event

        failed = np.flatnonzero(event)
        self.failed: Ints = failed[np.argsort(self.exit[failed], kind="stable")]
        """The row of each event, in order of stratum and time."""
        times, first, self._slot, self._ties = np.unique(
            self.exit[self.failed], return_index=True, return_inverse=True, return_counts=True
        )
        self._share = (np.arange(len(failed)) - first[self._slot]) / self._ties[self._slot]
        self._strata = times // span

        def latest(clock: Ints) -> Ints:
            """The stratum's last event time up to then; one past the end if there is none."""
            slot = np.searchsorted(times, clock, side="right") - 1
            return np.where((slot >= 0) & (self._strata[slot] == stratum), slot, len(times))

        self._last = latest(self.exit)
        self._missed = latest(self.entry) if self.delayed else None

    def over_rows(self, values: Floats) -> Floats:
        """For each event, the sum of the rows' values over its risk set."""
        change = self._binned(self._last, values)
        if self._missed is not None:
            change -= self._binned(self._missed, values)
        at_risk = _running_total(change[::-1], self._strata[::-1])[::-1]
        tied = self._binned(self._slot, values[self.failed])
        return at_risk[self._slot] - self._share * tied[self._slot]

    def over_events(self, values: Floats) -> Floats:
        """For each row, the sum of the events' values over the risk sets that it is in."""
        so_far = np.append(_running_total(self._binned(self._slot, values), self._strata), 0)
        total = so_far[self._last]
        if self._missed is not None:
            total -= so_far[self._missed]
        total[self.failed] -= self._binned(self._slot, self._share * values)[self._slot]
        return total

    def tied_mean(self, values: Floats) -> Floats:
        """For each event, the mean of the values of the events at its time."""
        return (self._binned(self._slot, values) / self._ties)[self._slot]

    def _binned(self, slots: Ints, values: Floats) -> Floats:
        return np.asarray(np.bincount(slots, values, len(self._ties) + 1)[:-1], dtype=float)


def _running_total(values: Floats, strata: Ints) -> Floats:
    """Afresh in each stratum: subtracting from one long total would lose the small strata."""
    if strata[0] == strata[-1]:
        return np.cumsum(values)
    return np.asarray(pd.Series(values).groupby(strata, sort=False).cumsum(skipna=False))
