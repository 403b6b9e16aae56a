"""Quantile normalisation to a target, as preprocessCore's `normalize.quantiles.use.target`.

    t   the sorted target, of length N
    m   the number of values that a sample has
    r   a value's rank among them, from 1; ties share their mean rank

The value becomes t at position 1 + (N − 1)(r − 1)/(m − 1), interpolated linearly.

Samples are rows here. Ranks come from counts, which can be added up over parts of a sample:

    r = 1/2 + (the values below + half of the values equal)
"""

import numpy as np

from pacebridge.core.arrays import Floats, Ints


def count_below(values: Floats, samples: Floats) -> Floats:
    """Row by row, how many of `samples` lie below each value, with equal ones counted as half.

    It sorts the rows of `samples` in place. Gaps are not counted; a gap's own count means nothing.
    """
    counts = np.zeros(values.shape)
    if not samples.size:
        return counts
    # A row is searched in order, and straight after its sorting, while it is in the cache.
    order = values.argsort()
    ascending = np.take_along_axis(values, order, 1)
    twice = np.empty(values.shape, np.intp)
    for sample, some, row in zip(samples, ascending, twice, strict=True):
        sample.sort()
        np.add(sample.searchsorted(some, "left"), sample.searchsorted(some, "right"), row)
    np.put_along_axis(counts, order, twice / 2, 1)
    return counts


def target_quantiles(target: Floats, counts: Floats, sizes: Ints) -> Floats:
    """The normalised values, from `count_below` and each sample's m."""
    position = (len(target) - 1) * (counts - 0.5) / np.maximum(sizes - 1, 1)[:, None]
    below = position.astype(np.intp)
    lower, upper = target.take(below, mode="clip"), target.take(below + 1, mode="clip")
    quantiles: Floats = lower + (position - below) * (upper - lower)
    return quantiles
