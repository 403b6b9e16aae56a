"""Robust covariances with the conventions of sandwich's vcovHC and vcovCL, and of clubSandwich.

For n rows, p coefficients and G clusters, the sums of `numerics/robust_covariance.py` are scaled:

               HC0          HC1                          HC2, HC3, CR2
    rows       1            n/(n − p)                    1
    clusters   G/(G − 1)    G/(G − 1)·(n − 1)/(n − p)    1
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.models.model import Covariance, choice
from pacebridge.numerics.robust_covariance import Cr2, cluster_sums, inflated

POWERS = {"HC0": 0, "HC1": 0, "HC2": 0.5, "HC3": 1}
_FEW_CLUSTERS = 30


@dataclass(frozen=True, eq=False)
class Regression:
    """The weighted regression that a fit ends with. It has no aliased column."""

    x: Floats
    residuals: Floats
    weights: Floats
    root: Floats
    """(XᵀWX)⁻¹ is `root @ root.T`."""

    @cached_property
    def basis(self) -> Floats:
        return np.asarray(self.x @ self.root * np.sqrt(self.weights)[:, None])

    def counted(self, cluster: Ints | None) -> tuple["Regression", Ints | None]:
        """Without the rows of zero weight, which sandwich would count in some places only."""
        if (used := self.weights > 0).all():
            return self, cluster
        note.changed(
            "Rows of zero weight are left out of the robust errors. R's own miscounts them."
        )
        rest = Regression(self.x[used], self.residuals[used], self.weights[used], self.root)
        return rest, None if cluster is None else np.unique(cluster[used], return_inverse=True)[1]

    def sandwich(self, kind: str, cluster: Ints | None) -> Floats:
        """sandwich inflates each row's share w·e of the score, by the hat matrix X(XᵀWX)⁻¹XᵀW."""
        shares, root = self.weights * self.residuals, np.sqrt(self.weights)
        if power := POWERS[kind]:
            shares = inflated(self.basis, shares * root, power, cluster) / root
        scores = self.basis * (shares / root)[:, None]
        return sandwich_of(scores, self.root, cluster, scaling(kind, self.x, cluster))

    def cr2(self, working: Cr2) -> Covariance:
        return cr2_covariance(working, self.residuals * np.sqrt(self.weights), self.root)


def cr2_covariance(working: Cr2, residuals: Floats, root: Floats) -> Covariance:
    """From the weighted residuals, and R⁻¹."""

    def df(contrasts: Floats) -> Floats:
        return working.df(contrasts @ root)

    return Covariance(sandwich_of(working.scores(residuals), root), working.df(root), df)


def robust_kind(kind: str | None, cluster: Ints | None, default: str, *others: str) -> str:
    """One of HC0 to HC3 and the `others`, with a note if it does not suit these clusters."""
    kind = choice(kind, list(dict.fromkeys([default, *POWERS, *others])), "The type of covariance")
    if kind == "CR2" and cluster is None:
        raise InputError(f"CR2 errors need {opt('cluster')}.", option="cluster")
    if cluster is not None and kind != "CR2" and cluster.max() + 1 < _FEW_CLUSTERS:
        note.caution(
            f"With only {cluster.max() + 1} clusters, {kind} tends to give too small a p-value."
            + " CR2 allows for that." * ("CR2" in others)
        )
    return kind


def scaling(kind: str, x: Floats, cluster: Ints | None) -> float:
    n, p = len(x), int(x.shape[1])
    lost = n - p or np.nan
    if cluster is None:
        return n / lost if kind == "HC1" else 1
    few = float(cluster.max() + 1) / (int(cluster.max()) or np.nan)
    return {"HC0": few, "HC1": few * (n - 1) / lost}.get(kind, 1)


def sandwich_of(
    scores: Floats, root: Floats, cluster: Ints | None = None, factor: float = 1
) -> Floats:
    """`scores` has each row's u, in the coordinates of Q."""
    if np.isnan(scores).any():
        note.caution(
            "A coefficient rests on one row or cluster alone, so HC2 and HC3 are undefined. "
            "Merge rare levels, or use HC1."
        )
    influence = (scores if cluster is None else cluster_sums(scores, cluster)) @ root.T
    return np.asarray(factor * influence.T @ influence)
