"""`MASS::rlm`. `numerics/huber.py` has the fit. With weights w, rows are multiplied by √w.

At u = e/s, with m and v the mean and the variance of ψ′(u), Huber's covariance is

    V = κ²·s²Σψ(u)²/(n − p)/m²·(XᵀX)⁻¹,    κ = 1 + p·v/(n·m²)
"""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from itertools import compress
from typing import Annotated, Literal

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import note
from pacebridge.models.family_argument import word_of
from pacebridge.models.fitters.linear import normal_likelihood
from pacebridge.models.formula.contrasts import StatedContrasts
from pacebridge.models.formula.design import design_of
from pacebridge.models.formula.model_frame import model_frame
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Node
from pacebridge.models.formula.terms import Formula, terms_of
from pacebridge.models.model import Aligned, Covariance, Model, choice
from pacebridge.models.model_call import Fitter
from pacebridge.models.robust import POWERS, robust_kind, sandwich_of, scaling
from pacebridge.numerics.huber import HUBER_K, MEstimate, Psi, bisquare, clipped, hampel, huber
from pacebridge.numerics.least_squares import least_squares
from pacebridge.numerics.robust_covariance import inflated

MASS = "Venables WN, Ripley BD (2002). Modern Applied Statistics with S, 4th edition. Springer."
_PSI: dict[str, Callable[..., Psi]] = {
    "psi.huber": clipped,
    "psi.bisquare": bisquare,
    "psi.hampel": hampel,
}


def _psi(node: Node) -> Callable[..., Psi]:
    if word_of(node) not in _PSI:
        raise InputError(f"psi = {node.text} is not supported. Give {', '.join(_PSI)}.")
    return _PSI[word_of(node)]


def rlm(
    formula: Formula,
    data: Scope,
    weights: Node | None = None,
    *,
    subset: Node | None = None,
    contrasts: StatedContrasts | None = None,
    psi: Annotated[Callable[..., Psi], _psi] = clipped,
    k: float | None = None,
    c: float | None = None,
    scale_est: Literal["MAD", "Huber", "proposal 2"] = "MAD",
    k2: float = HUBER_K,
    maxit: int = 20,
    acc: float = 1e-4,
    method: Literal["M"] = "M",
    wt_method: Literal["inv.var"] = "inv.var",
) -> "ResistantModel":
    """A linear model that resists outlying outcomes, by Huber's M-estimator.

    Examples
    --------
    >>> import pacebridge
    >>> from pacebridge.models import rlm
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> fit = rlm("true_pace ~ scale(age)", people)
    >>> fit.table[["term", "estimate", "std_error"]].round(3)
              term  estimate  std_error
    0  (Intercept)     0.999      0.011
    1   scale(age)     0.070      0.011
    """
    tuning = {name: value for name, value in {"k": k, "c": c}.items() if value is not None}
    if not set(tuning) <= set(signature(psi).parameters):
        raise InputError("`k` goes with psi.huber, and `c` with psi.bisquare or psi.hampel.")
    if min(maxit, k2, *tuning.values()) <= 0:
        raise InputError("`maxit`, `k`, `c` and `k2` must be above zero.")
    frame = model_frame(data, terms_of(formula, data.table), subset, [weights], drop_levels=False)
    design, w = design_of(frame, contrasts=contrasts), frame.weights(weights)
    x, y = design.matrix(frame), frame.response() - frame.offset()
    if w is not None:
        x, y = x * np.sqrt(w)[:, None], y * np.sqrt(w)
    plain, chosen = least_squares(x, y), psi(**tuning)
    if not plain.kept.all():
        aliased = dict.fromkeys(compress(design.column_terms(), ~plain.kept))
        raise InputError(
            f"rlm() takes no aliased column, and {name_some(aliased)} has one. Leave that term "
            "out or, if a factor has unused levels, write factor(column)."
        )
    fit = huber(x, y, maxit, acc, chosen, None if scale_est == "MAD" else k2)
    if not fit.converged:
        note.caution(f"The fit did not converge in {counted(maxit, 'step(s)')}. Raise `maxit`.")
    if fit.scale <= 1e-10 * np.abs(y).max():
        note.caution("Most rows are fitted perfectly, so the errors and p-values mean nothing.")
    return ResistantModel(
        frame=frame,
        design=design,
        estimate=fit.coefficients,
        covariance=Covariance(_variance(fit, chosen) * plain.root @ plain.root.T),
        x=x,
        weights=w,
        psi=chosen,
        solution=fit,
    )


def _variance(fit: MEstimate, psi: Psi) -> float:
    n, p = len(fit.residuals), len(fit.coefficients)
    if not fit.scale or n == p:
        return np.nan
    u = fit.residuals / fit.scale
    slope, squares = psi.slope(u), np.sum((fit.residuals * psi.weight(u)) ** 2)
    kappa = 1 + p * slope.var(ddof=1) / (n * slope.mean() ** 2)
    return float(squares / (n - p) * (kappa / slope.mean()) ** 2)


@dataclass(frozen=True, eq=False, kw_only=True)
class ResistantModel(Model):
    FUNCTION = "rlm"
    METHODS = ("robust_weights",)

    x: Floats
    """Of the weighted rows."""
    weights: Floats | None
    psi: Psi
    solution: MEstimate

    def statistics(self) -> dict[str, float]:
        fit = self.solution
        n = len(self.x) if self.weights is None else int(np.count_nonzero(self.weights))
        rss = float(fit.residuals @ fit.residuals)
        return {"n": n, "sigma": fit.scale} | normal_likelihood(
            rss, n, len(self.kept), self.weights
        )

    def robust_weights(self) -> Aligned:
        """How far each row was trusted, from 0 to 1: R's `fit$w`."""
        return self.frame.aligned(self.solution.weights)

    def robust(self, kind: str | None, cluster: Ints | None) -> Covariance:
        """The scores are ψ(u)·x, and the information is Σ|ψ′(u)|·xxᵀ/s."""
        fit, kind = self.solution, robust_kind(kind, cluster, "HC0")
        if self.weights is not None:
            self.unsupported("With weights, a robust covariance")
        if cluster is not None and POWERS[kind]:
            self.unsupported(f"With clusters, {kind}")
        u = fit.residuals / (fit.scale or np.nan)
        shares = fit.residuals * self.psi.weight(u)
        if POWERS[kind]:
            trusted = self.x * np.sqrt(fit.weights)[:, None]
            shares = inflated(np.linalg.qr(trusted)[0], shares, POWERS[kind])
        inner = least_squares(self.x * np.sqrt(np.abs(self.psi.slope(u)))[:, None], shares)
        if not inner.kept.all():
            self.unsupported("Where a coefficient rests on outliers alone, a robust covariance")
        scores = self.x @ inner.root * shares[:, None]
        return Covariance(sandwich_of(scores, inner.root, cluster, scaling(kind, self.x, cluster)))

    def predictor(self) -> str:
        return "identity"

    def predict(self, new: Scope | None) -> Aligned:  # type: ignore[override]
        frame = self.new_frame(new)
        return frame.aligned(self.design.matrix(frame) @ self.estimate + frame.offset())

    def residuals(self, kind: str | None = None) -> Aligned:
        if choice(kind, ["response", "pearson"], "A residual's type") == "pearson":
            return self.frame.aligned(self.solution.residuals)
        return self.frame.aligned(self.frame.response()) - self.fitted()


FITTERS = (Fitter(rlm, ("MASS",), MASS),)
