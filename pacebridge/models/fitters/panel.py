"""`plm::plm`: least squares on the transformed rows of `numerics/panel.py`.

Its robust errors are always clustered, on the person unless the time is asked for. For n rows,
p coefficients and G clusters, the plain sandwich is scaled by n/(n − p) for HC1, and by
G/(G − 1)·(n − 1)/(n − p) for sss, which is Stata's. HC2 and HC3 inflate each row by its leverage.
"""

from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.models.formula.design import INTERCEPT, design_of
from pacebridge.models.formula.model_frame import model_frame
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Node, is_call
from pacebridge.models.formula.terms import Formula, terms_of
from pacebridge.models.model import Aligned, Covariance, Model, choice, note_aliased
from pacebridge.models.model_call import Fitter
from pacebridge.models.panel_index import Panel, StatedIndex, indexed
from pacebridge.models.robust import POWERS, Regression, robust_kind, sandwich_of, scaling
from pacebridge.numerics.least_squares import LeastSquares
from pacebridge.numerics.panel import absorbed, fit_transformed, quasi_demeaned, swamy_arora, within
from pacebridge.numerics.robust_covariance import Cr2, inflated

PLM = (
    "Croissant Y, Millo G (2008). Panel data econometrics in R: the plm package. Journal of "
    "Statistical Software 27(2)."
)


def plm(
    formula: Formula,
    data: Scope,
    subset: Node | None = None,
    *,
    effect: Literal["individual", "time", "twoways"] = "individual",
    model: Literal["within", "random", "pooling", "fd"] = "within",
    random_method: Literal["swar"] = "swar",
    index: StatedIndex | None = None,
) -> "PanelModel":
    """A linear model of panel data: fixed effects, random effects, pooled, or first differences.

    Examples
    --------
    >>> import pacebridge
    >>> from pacebridge.models import plm
    >>> visits = pacebridge.simulate_trial()  # simulated
    >>> fit = plm("pace ~ age", visits, index=["id", "month"], model="within")
    >>> fit.table[["term", "estimate", "std_error"]].round(3)
      term  estimate  std_error
    0  age    -0.008      0.002
    """
    data, keys = indexed(data, index, formula)
    terms = terms_of(formula, data.table)
    if terms.offsets or any(is_call(variable, "|") for variable in terms.variables):
        raise InputError("Offsets, and instruments after a |, are not supported for plm().")
    if subset is not None and data.evaluate(subset).kind != "logical":
        raise InputError("plm() sorts the rows first, so `subset` must be a condition.")
    if model == "fd" and effect != "individual":
        raise InputError('First differences are within people, so effect = "individual".')
    frame = model_frame(data, terms, subset)
    design, panel = design_of(frame), Panel.of(frame, keys)
    matrix, groupings = (
        np.vstack([design.matrix(frame).T, frame.response()]).T,
        panel.groupings(effect),
    )
    rows, variances, lost = np.arange(len(frame)), None, 0
    transformed = matrix
    if model == "within":
        transformed, lost = within(matrix, groupings), absorbed(groupings)
    elif model == "random":
        variances = _variances(matrix, panel, effect, terms.intercept)
        transformed = quasi_demeaned(matrix, groupings, variances)
    elif model == "fd":
        earlier, rows = panel.successive
        if not len(rows):
            raise InputError("Nobody has two rows, so there are no differences. Check `index`.")
        transformed = matrix[rows] - matrix[earlier]
        transformed[:, : int(terms.intercept)] = 1
    fit, x = fit_transformed(transformed, matrix, terms.intercept and model != "within")
    if not fit.kept.any():
        raise InputError(f'No term varies enough for model = "{model}". Check it, and `index`.')
    note_aliased(term for term in compress(design.column_terms(), ~fit.kept) if term != INTERCEPT)
    df = len(x) - len(fit.root) - lost
    if df < 1 or not fit.rss > 1e-26 * np.sum(matrix[:, -1] ** 2):
        note.caution("The fit is perfect, so its errors and p-values mean nothing.")
    df_or_nan = df if df > 0 else np.nan
    return PanelModel(
        frame=frame,
        design=design,
        estimate=fit.coefficients,
        covariance=Covariance(
            fit.rss / df_or_nan * fit.root @ fit.root.T, np.inf if model == "random" else df_or_nan
        ),
        kind=model,
        effect=effect,
        panel=panel,
        rows=rows,
        x=x,
        solution=fit,
        df_residual=df_or_nan,
        variances=variances,
    )


def _variances(matrix: Floats, panel: Panel, effect: str, intercept: bool) -> Floats:
    if effect == "twoways" and not panel.is_balanced:
        raise InputError("Random effects of both kinds need a balanced panel here. Use lmer().")
    variances = swamy_arora(matrix, panel.groupings(effect), intercept, panel.is_balanced)
    if np.isnan(variances).any() or not variances[0]:
        raise InputError(
            "Random effects need more people, or times, than coefficients, and outcomes that vary "
            "within them. Check `index`, or use fewer terms."
        )
    if not variances.all():
        note.singular("A random effect's variance is estimated as zero.")
    return variances


@dataclass(frozen=True, eq=False, kw_only=True)
class PanelModel(Model):
    """As in plm, an aliased column has no coefficient at all."""

    FUNCTION = "plm"

    kind: str
    effect: str
    panel: Panel
    rows: Ints
    """The frame's row for each of `x`. A difference belongs to its later row."""
    x: Floats
    """Transformed."""
    solution: LeastSquares
    df_residual: float
    variances: Floats | None

    @property
    def names(self) -> list[str]:
        return list(compress(self.design.names, self.solution.kept))

    def statistics(self) -> dict[str, float]:
        """R² is the squared correlation of the transformed outcome with its fit."""
        fit, n = self.solution, len(self.x)
        fitted, first = self.x @ self.estimate, int(self.names[0] == INTERCEPT)
        df, chi_square = (
            len(self.estimate) - first,
            self.df_residual * float(np.sum(fit.effects[first:] ** 2)),
        )
        with np.errstate(all="ignore"):
            r_squared = np.corrcoef(fitted, fitted + fit.residuals)[0, 1] ** 2 if df else 0.0
            chi_square = chi_square / (fit.rss or np.nan) if df else np.nan
        statistic = chi_square if self.kind == "random" else chi_square / max(df, 1)
        return {
            "n": n,
            "individuals": self.panel.person.max() + 1,
            "times": self.panel.time.max() + 1,
            "df_residual": self.df_residual,
            "deviance": fit.rss,
            "r_squared": r_squared,
            "adj_r_squared": 1 - (1 - r_squared) * (n - 1) / self.df_residual,
            "statistic": statistic,
            "df": df,
            "p_value": chdtrc(df, statistic)
            if self.kind == "random"
            else fdtrc(df, self.df_residual, statistic),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        if self.variances is None:
            return {}
        effects = ["individual", "time"] if self.effect == "twoways" else [self.effect]
        columns = {"group": ["idiosyncratic", *effects], "variance": self.variances}
        return {"variances": pd.DataFrame(columns).assign(sd=np.sqrt(self.variances))}

    def robust(self, kind: str | None, cluster: Ints | None) -> Covariance:
        fit, by = self.solution, self._clustered_on(cluster)
        cluster = np.unique(by[self.rows], return_inverse=True)[1]
        if not cluster.any():
            raise InputError("There is only one cluster, so there are no robust errors.")
        kind = robust_kind(kind, cluster, "HC0", "sss", "CR2")
        regression = Regression(self.x, fit.residuals, np.ones(len(self.x)), fit.root)
        if kind == "CR2":
            return regression.cr2(self._working(regression.basis, by, cluster))
        residuals = fit.residuals
        if power := POWERS.get(kind):
            residuals = inflated(regression.basis, residuals, power)
        factor = scaling("HC1", self.x, cluster) if kind == "sss" else scaling(kind, self.x, None)
        matrix = sandwich_of(regression.basis * residuals[:, None], fit.root, cluster, factor)
        return Covariance(matrix, self.df_residual)

    def _clustered_on(self, cluster: Ints | None) -> Ints:
        if cluster is None:
            note.info("The errors are clustered on the index's first column, as in plm's vcovHC.")
            return self.panel.person
        for own in (self.panel.person, self.panel.time):
            if np.array_equal(pd.factorize(own)[0], cluster):
                return own
        raise InputError(
            f"plm() clusters only on a column of its `index`. Make {opt('cluster')} the index, or "
            "use lm(), with factor(id) for fixed effects.",
            option="cluster",
        )

    def _working(self, basis: Floats, by: Ints, cluster: Ints) -> Cr2:
        """Fixed effects that cross the clusters add to the leverage. Random ones cannot cross."""
        groupings = self.panel.groupings(self.effect)
        crossing = [group for group in groupings if group is not by]
        if self.variances is not None:
            if crossing:
                self.unsupported("With random effects that cross the clusters, CR2")
            ratio = self.variances[1] / self.variances[0]
            return Cr2(
                basis,
                cluster,
                lambda rows: np.eye(rows.shape[1]) + np.full((len(rows), 1, 1), ratio),
            )
        if self.kind != "within" or not crossing:
            return Cr2(basis, cluster)
        columns = 1.0 * (crossing[0][:, None] == np.arange(crossing[0].max() + 1))
        columns = within(columns, [by]) if len(groupings) == 2 else columns
        axes, lengths, _ = np.linalg.svd(columns, full_matrices=False)
        return Cr2(basis, cluster, absorbed=axes[:, lengths > 1e-8])

    def fitted(self) -> Aligned:
        """Of the transformed outcome."""
        return self._aligned(self.x @ self.estimate)

    def residuals(self, kind: str | None = None) -> Aligned:
        choice(kind, ["response"], "A residual's type")
        return self._aligned(self.solution.residuals)

    def predict(self, new: Scope | None) -> Aligned:  # type: ignore[override]
        """Of the outcome itself. The fit's rows have their fixed effects, and new rows the mean."""
        if self.kind == "fd":
            return self.fitted() if new is None else self.unsupported("Predicting new differences")
        if self.kind == "within" and new is None:
            return self.frame.aligned(self.frame.response() - self.solution.residuals)
        level = np.mean(self.frame.response() - self._linear(None)) if self.kind == "within" else 0
        return self.new_frame(new).aligned(self._linear(new) + level)

    def _linear(self, new: Scope | None) -> Floats:
        return self.design.matrix(self.new_frame(new))[:, self.solution.kept] @ self.estimate

    def _aligned(self, values: Floats) -> Aligned:
        whole = np.full(len(self.frame), np.nan)
        whole[self.rows] = values
        return self.frame.aligned(whole)


FITTERS = (
    Fitter(
        plm,
        ("plm",),
        PLM,
        intervals="normal",
        leading_columns=lambda arguments: 0 if "index" in arguments else 2,
    ),
)
