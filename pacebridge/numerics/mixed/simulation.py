"""The outcomes of lme4's `simulate(fit, count)`, for a fit with random intercepts.

    (y − Xβ)/σ = Σθₜuₜ + e,   θₜ² = Gₜ/σ²

Every u is drawn before any e: one outcome after another, and in each, term by term.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.r_random import RRandom

_DRAWS_AT_ONCE = 2**17


def simulate(
    codes: Sequence[Ints], ratios: Sequence[float], count: int, random: RRandom
) -> Iterator[Floats]:
    """Batches with an outcome in each row. Each term has its rows' levels, and its θ²."""
    rows, firsts = len(codes[0]), np.cumsum([0, *(own.max() + 1 for own in codes)])
    step = max(1, _DRAWS_AT_ONCE // rows)
    sizes = [min(step, count - start) for start in range(0, count, step)]
    effects = [random.rnorm(size * firsts[-1]).reshape(size, -1) for size in sizes]
    for u in effects:
        outcomes = random.rnorm(len(u) * rows).reshape(-1, rows)
        for own, ratio, first in zip(codes, ratios, firsts, strict=False):
            outcomes += np.sqrt(ratio) * u[:, first + own]
        yield outcomes
