"""A few numbers by which a table of weights is known, in any order and however it was rounded.

With the weights w₀, w₁, … in the order of their probe IDs, they are the count and a digest of the
IDs, the length ‖w‖, and the projections Σ wⱼ·cos j and Σ wⱼ·sin j. They give no weight away.
"""

import hashlib
from typing import NamedTuple

import numpy as np
import pandas as pd

_ROUNDING = 5e-3
"""As a share of the length. It allows weights of two or three digits, and no other fit."""


class Signature(NamedTuple):
    probes: int
    digest: str
    length: float
    cosine: float
    sine: float

    @classmethod
    def of(cls, weights: "pd.Series[float]") -> "Signature":
        ordered = weights.sort_index()
        w, j = ordered.to_numpy(float), np.arange(len(ordered))
        digest = hashlib.sha256("\n".join(ordered.index.tolist()).encode()).hexdigest()[:12]
        return cls(len(w), digest, *map(float, (np.linalg.norm(w), w @ np.cos(j), w @ np.sin(j))))

    def matches(self, other: "Signature") -> bool:
        close = np.allclose(self[2:], other[2:], rtol=0, atol=_ROUNDING * self.length)
        return self[:2] == other[:2] and close
