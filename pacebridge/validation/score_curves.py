"""Kaplan–Meier curves for low, middle and high scores. See `score_curves.R`.

`survival` has a row for each event time. `curves` reads the same estimate off at round times, with
its band and the number at risk, so that a figure shows nobody's time.
"""

from math import floor, log10

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.frames import Columns, text_array
from pacebridge.numerics.kaplan_meier import Curve, pointwise_interval, product_limit
from pacebridge.numerics.risk_sets import FollowUp
from pacebridge.validation.tidy_tables import Parts, keyed

POINTS_A_TICK = 10
_MOST_TICKS = 6


def score_curves(
    follow_up: FollowUp, z: Floats, weights: Floats | None = None, cluster: Ints | None = None
) -> Parts:
    """For the paper's groups, which are cut half an SD from the mean. Only `curves` is weighted."""
    z = z.round(9)  # so that rounding cannot move a score that lies on a cut
    groups = {"low": z < -0.5, "middle": np.abs(z) <= 0.5, "high": z > 0.5}
    grid = round_times(
        0 if follow_up.entry is None else follow_up.entry.min(), follow_up.time.max()
    )
    if cluster is None and weights is not None:
        cluster = np.arange(len(z))
    tables: dict[str, dict[str, Columns]] = {"groups": {}, "survival": {}, "curves": {}}
    for group, chosen in groups.items():
        if not chosen.any():
            continue
        own = follow_up[chosen]
        curve = product_limit(own)
        counts = {"n": [chosen.sum()], "events": [own.event.sum()], "last_time": [own.time.max()]}
        tables["groups"][group], tables["survival"][group] = counts, curve.at_events()
        if weights is not None:
            curve = product_limit(own, weights[chosen])
        units = None if cluster is None else cluster[chosen]
        tables["curves"][group] = _read_off(curve, own, grid, units)
    return {name: _by_group(parts) for name, parts in tables.items()}


def _by_group(parts: dict[str, Columns]) -> Columns:
    names = next(iter(parts.values()))
    sizes = [len(next(iter(part.values()))) for part in parts.values()]
    stacked = {name: np.concatenate([part[name] for part in parts.values()]) for name in names}
    return keyed(stacked, group=text_array([*parts], sizes))


def round_times(start: float, end: float) -> Floats:
    """From a tick at or before the start. Ticks lie 1, 2 or 5 times a power of ten apart."""
    span = end - start or 1
    power = floor(log10(span / _MOST_TICKS))
    step = next(step for step in (1, 2, 5, 10) if step * 10.0**power * _MOST_TICKS >= span)
    first = floor(start / (step * 10.0**power)) * POINTS_A_TICK
    counts = step * (first + np.arange(POINTS_A_TICK * (_MOST_TICKS + 1) + 1.0))
    times = counts * 10 ** max(power - 1, 0) / 10 ** max(1 - power, 0)  # 3 × 0.1 is not 0.3
    return np.asarray(times[times <= end])


def _read_off(curve: Curve, follow_up: FollowUp, grid: Floats, cluster: Ints | None) -> Columns:
    error = curve.greenwood() if cluster is None else curve.jackknife(cluster)
    at = np.searchsorted(curve.time, grid, "right")
    survival, error = np.append(1, curve.survival)[at], np.append(0, error)[at]
    low, high = pointwise_interval(survival, np.where(survival > 0, error, np.nan), "log", 0.95)
    entered = np.full(len(grid), len(follow_up.time))
    if follow_up.entry is not None:
        entered = np.searchsorted(np.sort(follow_up.entry), grid)
        entered[0] = (follow_up.entry == grid[0]).sum()
    at_risk = entered - np.searchsorted(np.sort(follow_up.time), grid)
    return {
        "time": grid,
        "at_risk": at_risk,
        "survival": survival,
        "conf_low": low,
        "conf_high": high,
    }
