"""A few numbers by which a table of weights is known. They give no weight away.

A signature knows the whole table, in any order and to two or three digits. With the weights w₀,
w₁, … in the order of their probe IDs, it is the count and a digest of the IDs, the length ‖w‖, and
the projections Σ wⱼ·cos j and Σ wⱼ·sin j.

An outline knows a table that was cut, shrunk or coarsely rounded. It is the IDs and signs of the 20
largest weights, and their root mean square.
"""

import hashlib
from typing import NamedTuple

import numpy as np
import pandas as pd

_ROUNDING = 5e-3
"""As a share of the length. It allows weights of two or three digits, and no other fit."""
_DUST = 1e-14
"""As a share of the length: what arithmetic leaves in place of a zero."""
_LARGEST = 20
_FEWEST_SHARED = 3
_SIZES = (0.6, 1.6)


def without_dust(weights: "pd.Series[float]") -> "pd.Series[float]":
    kept: pd.Series[float] = weights[weights.abs() > _DUST * float(np.linalg.norm(weights))]
    return kept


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


class Outline(NamedTuple):
    size: float
    signed: str
    """Such as `+cg00000029 -cg00000108`."""

    @classmethod
    def of(cls, weights: "pd.Series[float]") -> "Outline":
        largest = weights[weights.sort_index().abs().nlargest(_LARGEST).index]
        signed = (f"{'+' if weight > 0 else '-'}{probe}" for probe, weight in largest.items())
        return cls(float(np.sqrt((largest**2).mean())), " ".join(signed))

    @property
    def signs(self) -> dict[str, int]:
        return {word[1:]: 1 if word[0] == "+" else -1 for word in self.signed.split()}

    def share_in(self, weights: "pd.Series[float]") -> float:
        """Of its probes, those that have their sign; 0 if their weights are of another size."""
        signs = self.signs
        theirs = np.array([sign * weights.get(probe, 0.0) for probe, sign in signs.items()])
        agreeing = theirs[theirs > 0]
        if len(agreeing) < _FEWEST_SHARED:
            return 0
        like_size = _SIZES[0] < np.sqrt(np.mean(agreeing**2)) / self.size < _SIZES[1]
        return len(agreeing) / len(signs) if like_size else 0
