"""R's random numbers (3.6 and later, default generators), so that a seed gives R's own draws.

set.seed(s)   x ← 69069·x + 1 mod 2³², from s; 51 values are discarded, and the next 624 are
              the state of the Mersenne Twister
index < m     the top 16 bits of ⌊bits/16⌋ + 1 draws, joined and masked to bits = ⌈log₂ m⌉;
              values ≥ m are rejected
rnorm         Φ⁻¹((⌊2²⁷·u₁⌋ + u₂)/2²⁷), with u = draw/2³²
"""

import numpy as np

from pacebridge.core.arrays import Floats, Ints

LARGEST_SEED = 2**31 - 1
_WORD = 2**32
# R takes 51 + 624 steps x ← 69069x + 1. After n, x = 69069ⁿ·seed + Σ 69069ᵏ over k < n, mod 2³².
_POWERS = np.cumprod([1] + [69069] * (51 + 624), dtype=np.uint32)
_FACTORS, _SHIFTS = _POWERS[1:], np.cumsum(_POWERS[:-1], dtype=np.uint32)


class RRandom:
    """The stream that follows `set.seed(seed)`."""

    def __init__(self, seed: int) -> None:
        key = (_FACTORS * np.uint32(seed % _WORD) + _SHIFTS)[-624:]
        self._twister = np.random.MT19937()
        self._twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 624}}

    def runif(self, size: int) -> Floats:
        draws = self._twister.random_raw(size) / _WORD
        return np.maximum(draws, 0.5 / (_WORD - 1))  # R never returns 0

    def rnorm(self, size: int) -> Floats:
        from scipy.special import ndtri

        coarse, fine = self.runif(2 * size).reshape(size, 2).T
        return np.asarray(ndtri((np.floor(2**27 * coarse) + fine) / 2**27))

    def sample(self, n: int, size: int | None = None) -> Ints:
        """`sample(n, size) - 1`: positions from zero, without replacement."""
        size = n if size is None else size
        if size > n:
            raise ValueError(f"Cannot draw {size} of {n} without replacement.")
        pool = list(range(n))
        chosen: list[int] = []
        position = joined = 0
        while len(chosen) < size:
            # Each choice takes a draw at least, so a block never runs ahead of R's stream.
            for top in (self._twister.random_raw(size - len(chosen)) >> 16).tolist():
                position, joined = position << 16 | top, joined + 16
                bits = (len(pool) - 1).bit_length()
                if joined <= bits:
                    continue
                position &= (1 << bits) - 1
                if position < len(pool):
                    chosen.append(pool[position])
                    pool[position] = pool[-1]
                    pool.pop()
                position = joined = 0
        return np.array(chosen, dtype=np.intp)

    def folds(self, n: int, count: int) -> Ints:
        """`sample(rep(1:count, length = n)) - 1`: each row's fold, as `cv.glmnet` draws it."""
        return self.sample(n) % count
