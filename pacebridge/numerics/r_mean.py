"""R's extended-precision `mean`, in plain doubles.

On rounded betas the last bit of a mean makes or breaks a tie. R on x86 works in 64 bits of
precision and corrects its first result in a second pass, which gives

    round₅₃(round₆₄(Σx / n))

In about one mean of a thousand, of thousands of values, R's last bit departs from this, and then
depends on the order of the values. Ours never does, nor does `exact_means` in probes.R, which the
R engine uses so that no tie can part the engines.

Here Σx is kept exactly, as `high + low`: each x is split at 2⁻³⁰, and neither part's sum fills a
double. So sums of blocks can be added up, in any order, and no long double is needed. This holds
for betas: |x| < 2, and up to 2²² values.
"""

from functools import reduce
from math import fsum

import numpy as np

from pacebridge.core.arrays import Floats, Ints

_SPLIT = 1.5 * 2.0**22
"""Adding this rounds to a multiple of 2⁻³⁰."""
_IN_CACHE = 150_000
_HALVES = 2.0**27 + 1
_EXTRA_STEPS = 2**11
"""The long doubles from one double to the next."""


def exact_sums(values: Floats, axis: int) -> Floats:
    """`high` and `low`, stacked, of the sums along an axis. NaN counts as zero."""
    slowest = int(np.argmax(values.strides))
    count = max(1, min(values.shape[slowest], values.size // _IN_CACHE))
    sums = (_split_sums(part, axis) for part in np.array_split(values, count, slowest))
    if slowest == axis:
        return reduce(np.add, sums)
    return np.concatenate(list(sums), axis=slowest + (slowest < axis))


def _split_sums(values: Floats, axis: int) -> Floats:
    low = values.copy(order="K")
    low[np.isnan(low)] = 0
    high = low + _SPLIT
    high -= _SPLIT
    low -= high
    return np.stack([high.sum(axis), low.sum(axis)])


def mean_of_sums(sums: Floats, counts: Ints) -> Floats:
    """NaN where the count is zero."""
    high, low = sums
    n = np.where(counts > 0, counts, np.nan)
    rough = (high + low) / n
    # In halves of 26 bits, rough·n is exact, and so is what it leaves of the sum.
    scaled = rough * _HALVES
    head = scaled - (scaled - rough)
    rest = (((high - head * n) + low) - (rough - head) * n) / n
    step = np.abs(np.nextafter(rough, np.copysign(np.inf, rest)) - rough) / _EXTRA_STEPS
    step = np.maximum(step, np.finfo(float).tiny)
    mean: Floats = rough + np.rint(rest / step) * step
    return mean


def accurate_mean(values: Floats) -> float:
    """Of numbers of any size. numpy's long double is only a double on Windows and Apple Silicon."""
    rough, n = float(np.mean(values)), len(values)
    if not abs(rough) < np.finfo(float).max / 4 / max(n, 1):  # not finite, or its sums might not be
        return rough
    return rough + fsum([*values.tolist(), *[-rough] * n]) / n


def r_mean(values: Floats, axis: int) -> Floats:
    """`mean(x, na.rm = TRUE)` along an axis."""
    return mean_of_sums(exact_sums(values, axis), np.count_nonzero(~np.isnan(values), axis))
