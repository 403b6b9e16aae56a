"""CR2 for a mixed model, whose fitted covariance V is the working model, as in clubSandwich.

Generalised least squares is the ordinary kind on V^(−½)X and V^(−½)y, so the formulas are those of
`robust_covariance.py`, with each cluster's V as its T. No random effect may reach across clusters.
"""

from functools import partial

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.mixed.fit_mixed import MixedFit
from pacebridge.numerics.robust_covariance import Cr2
from pacebridge.numerics.sandwich import equal_sizes

_CLUSTERS_AT_ONCE = 2048


def mixed_cr2(fit: MixedFit, cluster: Ints) -> tuple[Cr2, Floats]:
    """The correction, and the whitened residuals. `fit.root` is their R⁻¹."""
    x = fit.design.x
    both = np.column_stack([x @ fit.root, fit.y - x @ fit.coefficients])
    for rows in equal_sizes(cluster, _CLUSTERS_AT_ONCE):
        values, axes = np.linalg.eigh(_covariances(fit, rows))
        both[rows] = axes @ (values[..., None] ** -0.5 * (axes.mT @ both[rows]))
    return Cr2(both[:, :-1], cluster, partial(_covariances, fit)), both[:, -1]


def _covariances(fit: MixedFit, rows: Ints) -> Floats:
    """V, for each line of row numbers."""
    V = np.tile(fit.residual_variance * np.eye(rows.shape[1]), (len(rows), 1, 1))
    for effect, G in zip(fit.design.effects, fit.variances, strict=True):
        z, level = effect.z.T[rows], effect.codes[rows]
        V += z @ G @ z.mT * (level[:, :, None] == level[:, None, :])
    return V
