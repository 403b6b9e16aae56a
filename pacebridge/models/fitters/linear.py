"""R's `lm`. With weights w, rows are multiplied by √w; those of zero weight count for nothing.

σ² = Σwe²/(n − p),   V = σ²(XᵀWX)⁻¹,   ℓ = ½[Σ log w − n(log 2π + 1 + log(Σwe²/n))]
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtrit

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.notes import note
from pacebridge.models.formula.contrasts import StatedContrasts
from pacebridge.models.formula.design import design_of
from pacebridge.models.formula.model_frame import model_frame
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Node
from pacebridge.models.formula.terms import Formula, terms_of
from pacebridge.models.model import Aligned, Covariance, Model, choice, note_aliased, spread
from pacebridge.models.model_call import Fitter
from pacebridge.models.robust import Regression, robust_kind
from pacebridge.numerics.least_squares import LeastSquares, least_squares
from pacebridge.numerics.robust_covariance import Cr2, diagonal_shape

R_CORE = "R Core Team. R: A Language and Environment for Statistical Computing."
_PERFECT = 1e-30  # the residual variance, as a share of the outcome's mean square


def lm(
    formula: Formula,
    data: Scope,
    subset: Node | None = None,
    weights: Node | None = None,
    *,
    contrasts: StatedContrasts | None = None,
    offset: Node | None = None,
) -> "LinearModel":
    """A linear model, by least squares.

    Examples
    --------
    >>> import pacebridge
    >>> from pacebridge.models import lm
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> fit = lm("true_pace ~ sex + scale(age)", people, vcov="HC3")
    >>> fit.table[["term", "estimate", "std_error"]].round(3)
              term  estimate  std_error
    0  (Intercept)     1.019      0.016
    1      sexmale    -0.046      0.021
    2   scale(age)     0.074      0.010
    """
    frame = model_frame(data, terms_of(formula, data.table), subset, [weights, offset])
    design = design_of(frame, contrasts=contrasts)
    x, y, w = design.matrix(frame), frame.response() - frame.offset(offset), frame.weights(weights)
    fit = (
        least_squares(x, y) if w is None else least_squares(x * np.sqrt(w)[:, None], y * np.sqrt(w))
    )
    if not fit.kept.all():
        note_aliased(compress(design.column_terms(), ~fit.kept))
    df = (len(y) if w is None else np.count_nonzero(w)) - len(fit.root)
    variance = fit.rss / df if df else np.nan
    if not variance > _PERFECT * (fit.effects @ fit.effects) / len(y):
        note.caution("The fit is perfect, so its errors and p-values mean nothing.")
    return LinearModel(
        frame=frame,
        design=design,
        estimate=spread(fit.coefficients, fit.kept),
        covariance=Covariance(variance * fit.root @ fit.root.T, float(df)),
        offset=offset,
        x=x,
        weights=w,
        solution=fit,
        df_residual=int(df),
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearModel(Model):
    FUNCTION = "lm"

    x: Floats
    weights: Floats | None
    solution: LeastSquares
    """Of the weighted rows."""
    df_residual: int

    @cached_property
    def variance(self) -> float:
        return self.solution.rss / self.df_residual if self.df_residual else np.nan

    def statistics(self) -> dict[str, float]:
        rss, rank, constant = (
            self.solution.rss,
            len(self.solution.root),
            self.design.terms.intercept,
        )
        n, df = self.df_residual + rank, rank - constant
        explained = np.sum(self.solution.effects[int(constant) :] ** 2)
        with np.errstate(all="ignore"):
            r_squared = explained / (explained + rss)
            statistic = explained / df / self.variance
            adjusted = 1 - (1 - r_squared) * np.divide(n - constant, self.df_residual)
        return {
            "n": n,
            "df_residual": self.df_residual,
            "sigma": np.sqrt(self.variance),
            "r_squared": r_squared,
            "adj_r_squared": adjusted,
            "statistic": statistic,
            "df": df,
            "p_value": fdtrc(df, self.df_residual, statistic),
        } | normal_likelihood(rss, n, rank, self.weights)

    def robust(self, kind: str | None, cluster: Ints | None) -> Covariance:
        """As in clubSandwich, CR2's working variances are equal, whatever the weights."""
        fit, kind = self.solution, robust_kind(kind, cluster, "HC1", "CR2")
        w = np.ones(len(self.x)) if self.weights is None else self.weights
        residuals = fit.residuals / np.sqrt(np.where(w > 0, w, 1))
        regression, cluster = Regression(self.x[:, fit.kept], residuals, w, fit.root).counted(
            cluster
        )
        if kind != "CR2" or cluster is None:
            return Covariance(regression.sandwich(kind, cluster), self.covariance.df)
        w = regression.weights
        working = (diagonal_shape(w**-0.5), w) if np.ptp(w) else (None, None)
        return regression.cr2(Cr2(regression.basis, cluster, *working))

    def predictor(self) -> str:
        return "identity"

    def residuals(self, kind: str | None = None) -> Aligned:
        kinds = ["response", "working", "pearson", "deviance"]
        if choice(kind, kinds, "A residual's type") in kinds[2:]:
            return self.frame.aligned(self.solution.residuals)
        fitted = self.x @ np.nan_to_num(self.estimate) + self.frame.offset(self.offset)
        return self.frame.aligned(self.frame.response() - fitted)

    def predict(  # type: ignore[override]
        self,
        new: Scope | None,
        se_fit: bool = False,
        interval: str | None = None,
        level: float = 0.95,
    ) -> Aligned:
        frame = self.new_frame(new)
        x = (self.x if new is None else self.design.matrix(frame))[:, self.kept]
        fit = x @ self.estimate[self.kept] + frame.offset(self.offset)
        interval = choice(interval, ["none", "confidence", "prediction"], "The interval")
        if interval == "none" and not se_fit:
            return frame.aligned(fit)
        share = np.sum((x @ self.solution.root) ** 2, axis=1)
        columns = {"fit": fit, "se_fit": np.sqrt(share * self.variance)}
        if interval == "prediction":
            with np.errstate(divide="ignore"):
                share = share + 1 / (1 if new is not None or self.weights is None else self.weights)
        if interval != "none":
            margin = stdtrit(self.df_residual, (1 + level) / 2) * np.sqrt(share * self.variance)
            columns |= {"lwr": fit - margin, "upr": fit + margin}
        return frame.aligned(np.column_stack(list(columns.values())), columns)

    def anova(self, others: Sequence[Self], **options: Any) -> pd.DataFrame:
        choice(options.pop("test", None), ["F"], "The test")
        if options:
            self.unsupported(f"The option {next(iter(options))!r} of anova()")
        return _nested([self, *others]) if others else self._sequential()

    def _sequential(self) -> pd.DataFrame:
        """What each term adds to those before it."""
        assign, count = self.design.assign[self.kept], len(self.design.terms.terms) + 1
        df = np.bincount(assign, minlength=count)[1:]
        squares = np.bincount(assign, self.solution.effects**2, count)[1:][df > 0]
        terms, df = list(compress(self.design.terms.labels, df)), df[df > 0]
        statistic = squares / df / self.variance
        columns = {
            "term": [*terms, "Residuals"],
            "df": [*df, self.df_residual],
            "sum_sq": [*squares, self.solution.rss],
            "statistic": [*statistic, np.nan],
            "p_value": [*fdtrc(df, self.df_residual, statistic), np.nan],
        }
        return pd.DataFrame(columns)


def normal_likelihood(rss: float, n: int, rank: int, weights: Floats | None) -> dict[str, float]:
    logs = 0 if weights is None else np.log(weights[weights > 0]).sum()
    with np.errstate(divide="ignore"):
        log_likelihood = (logs - n * (np.log(2 * np.pi * rss / n) + 1)) / 2
    return {
        "log_likelihood": log_likelihood,
        "aic": 2 * (rank + 1 - log_likelihood),
        "bic": np.log(n) * (rank + 1) - 2 * log_likelihood,
    }


def _nested(models: Sequence[LinearModel]) -> pd.DataFrame:
    """Each fit against the one before it, on the largest one's variance."""
    models[0].refuse_unlike(models[1:])
    largest = min(models, key=lambda model: model.df_residual)
    table = pd.DataFrame(
        {"df_residual": [m.df_residual for m in models], "rss": [m.solution.rss for m in models]}
    )
    df, gain = -table["df_residual"].diff(), -table["rss"].diff()
    statistic = (gain / df / largest.variance).where((df != 0) & (gain * df >= 0))
    p_value = fdtrc(df.abs(), largest.df_residual, statistic)
    return table.assign(df=df, sum_sq=gain, statistic=statistic, p_value=p_value)


FITTERS = (Fitter(lm, (), R_CORE),)
