"""Quantile normalisation to a target, as preprocessCore's `normalize.quantiles.use.target`.

    t   the sorted target, of length N
    m   the number of values that a sample has
    r   a value's rank among them, from 1; ties share their mean rank

The value becomes t at position 1 + (N − 1)(r − 1)/(m − 1), interpolated linearly.

Samples are rows here. Ranks come from counts, which can be added up over parts of a sample:

    r = 1/2 + (the values below + half of the values equal)
"""

import numpy as np
from numpy.typing import NDArray

from pacebridge.core.arrays import Bools, Floats, Ints

_MOST_TIES = 4
"""For each row. With more, it is quicker to sort the doubles than to settle the ties."""
_TURNED_AT_ONCE = 32_000
"""So many values stay in the processor's cache while their matrix is transposed."""


def copy_in_rows(samples: Floats, out: NDArray[np.floating]) -> None:
    """`out[:] = samples`, which is slow in one step if the rows of `samples` are scattered."""
    scattered = samples.strides[1] > samples.strides[0]
    step = max(1, _TURNED_AT_ONCE // len(samples) if scattered else samples.shape[1])
    for start in range(0, samples.shape[1], step):
        out[:, start : start + step] = samples[:, start : start + step]


def count_below(values: Floats, samples: Floats) -> Floats:
    """Row by row, how many of `samples` lie below each value, with equal ones counted as half.

    Gaps are not counted, and a gap's own count means nothing.
    """
    ordered = np.empty((len(samples), samples.shape[1] + 1))
    _copy_with_stop(samples, ordered)
    ordered.sort()
    return (_search(ordered, values, np.less) + _search(ordered, values, np.less_equal)) / 2


def count_below_own(values: Floats, samples: Floats, own: Bools) -> Floats:
    """`count_below`, where `own` marks the values that were taken from their rows of `samples`.

    Singles sort in half the time of doubles. Rounding to them keeps the order but can make ties,
    so wherever a value ties with any but itself, the doubles decide.
    """
    first = np.sort(samples[0])
    equal = first.searchsorted(values[0], "right") - first.searchsorted(values[0], "left")
    if np.count_nonzero(equal > own[0]) > _MOST_TIES // 2:  # rounded betas, which tie everywhere
        return count_below(values, samples)
    # In one piece, as the allocator gives two back to the system after every block.
    singles, ordered = np.empty((2, len(samples), samples.shape[1] + 1), np.float32)
    _copy_with_stop(samples, singles)
    for row, in_order in zip(singles, ordered, strict=True):
        in_order[:] = row
        in_order.sort()
    rough = values.astype(np.float32)
    below = _search(ordered, rough, np.less)
    rows, columns = np.nonzero(np.take_along_axis(ordered, below + own, 1) == rough)
    if len(rows) > _MOST_TIES * len(samples):
        return count_below(values, samples)
    counts: Floats = below + own / 2
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        near = samples[row][(singles[row] == rough[row, column]).nonzero()]
        value = values[row, column]
        twice = np.count_nonzero(near < value) + np.count_nonzero(near <= value)
        counts[row, column] = below[row, column] + twice / 2
    return counts


def _copy_with_stop(samples: Floats, out: NDArray[np.floating]) -> None:
    """With a gap after each row, at which every search stops."""
    copy_in_rows(samples, out[:, :-1])
    out[:, -1] = np.nan


def _search(ordered: NDArray[np.floating], values: NDArray[np.floating], before: np.ufunc) -> Ints:
    """`searchsorted` for all the rows at once: how many of its row come before each value."""
    flat, size = ordered.ravel(), ordered.shape[1]
    starts = size * np.arange(len(ordered))[:, None]
    places: Ints = starts.repeat(values.shape[1], axis=1)
    while half := size // 2:
        places += half * before(flat[half - 1 :].take(places), values)
        size -= half
    places -= starts
    return places


def target_quantiles(target: Floats, counts: Floats, sizes: Ints) -> Floats:
    """The normalised values, from `count_below` and each sample's m."""
    position = (len(target) - 1) * (counts - 0.5) / np.maximum(sizes - 1, 1)[:, None]
    below = position.astype(np.intp)
    lower, upper = target.take(below, mode="clip"), target.take(below + 1, mode="clip")
    quantiles: Floats = lower + (position - below) * (upper - lower)
    return quantiles
