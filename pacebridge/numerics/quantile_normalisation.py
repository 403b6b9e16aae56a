"""Quantile normalisation to a target, as preprocessCore's `normalize.quantiles.use.target`.

    t   the sorted target, of length N
    m   the number of values that the sample has
    r   a value's rank among them, from 1; ties share their mean rank

The value becomes t at position 1 + (N − 1)(r − 1)/(m − 1), interpolated linearly.
"""

from collections.abc import Sequence

import numpy as np

from pacebridge.core.arrays import Floats

_WORTH_ORDERING = 1000
"""So many values are found sooner in their own order, which the processor's cache favours."""


def relative_ranks(values: Floats, sample: Sequence[Floats]) -> Floats:
    """(r − 1)/(m − 1) for some of a sample's values. The sample comes in sorted parts, gaps last.

    A gap's own result means nothing.
    """
    order = values.argsort() if len(values) > _WORTH_ORDERING else slice(None)
    ordered = values[order]
    below_and_up_to, size = np.zeros(len(values), np.intp), 0
    for part in sample:
        if len(part):
            below_and_up_to += part.searchsorted(ordered, "left")
            below_and_up_to += part.searchsorted(ordered, "right")
            size += int(part.searchsorted(np.nan))
    ranks = np.empty(len(values))
    ranks[order] = (below_and_up_to - 1) / (2 * max(size - 1, 1))
    return ranks


def target_quantiles(target: Floats, ranks: Floats) -> Floats:
    """The sorted target at these relative ranks."""
    position = (len(target) - 1) * ranks
    below = position.astype(np.intp)
    lower, upper = target.take(below, mode="clip"), target.take(below + 1, mode="clip")
    quantiles: Floats = lower + (position - below) * (upper - lower)
    return quantiles
