"""The tail of Rao and Scott's (1984) likelihood ratio, which is distributed as Σ λ_k χ²_1.

With finite df its scale is uncertain, and it is compared with x·χ²_df/df in place of x. The tail is
Kuonen's (1999) saddlepoint approximation, on the cumulants K(ζ) = −½ Σ log(1 − 2ζλ):

    K′(ζ) = x,   w = sign(ζ)√(2(ζx − K(ζ))),   v = ζ√K″(ζ),   p = Φ(−w − log(v/w)/w)

Near the mean that is 0/0, and there, as in the survey package, two moments are matched instead.
"""

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtr

from pacebridge.core.arrays import Floats

_NEAR_MEAN = 1e-4


def rao_scott_tail(x: float, weights: Floats, df: float) -> float:
    from scipy.optimize import brentq

    if not (x > 0 and weights.max() > 0):
        return 1.0 if x <= 0 else np.nan
    x, weights = x / weights.max(), np.maximum(weights, 0) / weights.max()
    finite = np.isfinite(df)
    lam = np.append(weights, -x / df) if finite else weights
    times, at = (np.append(np.ones(len(weights)), df), 0) if finite else (np.ones(len(lam)), x)
    lowest = -df / x / 2 if finite else -len(lam) / x
    zeta = brentq(
        lambda z: times @ (lam / (1 - 2 * z * lam)) - at, *np.multiply([lowest, 0.5], 1 - 1e-12)
    )
    if abs(zeta) < _NEAR_MEAN:
        matched, ratio = weights.sum() ** 2 / (weights @ weights), x / weights.sum()
        return float(fdtrc(matched, df, ratio) if finite else chdtrc(matched, ratio * matched))
    w = np.sign(zeta) * np.sqrt(2 * zeta * at + times @ np.log1p(-2 * zeta * lam))
    v = zeta * np.sqrt(2 * times @ (lam / (1 - 2 * zeta * lam)) ** 2)
    return float(ndtr(-w - np.log(v / w) / w))
