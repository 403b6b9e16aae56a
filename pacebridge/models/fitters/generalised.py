"""R's `glm`. `numerics/irls.py` has the fit, and `numerics/families.py` the families.

A smaller model loses the deviance ΔD on Δdf:   χ² = ΔD/φ,   F = ΔD/(φ·Δdf)
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.core.progress import track
from pacebridge.core.tolerance import Tolerance
from pacebridge.models.family_argument import StatedFamily, outcome_of
from pacebridge.models.fitters.linear import R_CORE
from pacebridge.models.formula.arguments import bind
from pacebridge.models.formula.contrasts import StatedContrasts
from pacebridge.models.formula.design import Design, design_of
from pacebridge.models.formula.model_frame import model_frame
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Call, Node
from pacebridge.models.formula.terms import Formula, terms_of
from pacebridge.models.model import Aligned, Covariance, Model, choice, note_aliased, spread
from pacebridge.models.model_call import Fitter
from pacebridge.models.robust import Regression, robust_kind
from pacebridge.numerics.families import FAMILIES
from pacebridge.numerics.glm_profile import Profile
from pacebridge.numerics.irls import Glm, GlmFit
from pacebridge.numerics.links import EPSILON
from pacebridge.numerics.robust_covariance import Cr2, diagonal_shape


def _glm_control(epsilon: float = 1e-8, maxit: int = 25, trace: bool = False) -> dict[str, Any]:
    if epsilon <= 0 or maxit < 1:
        raise InputError("`epsilon` and `maxit` must be above zero.")
    return {"epsilon": epsilon, "maxit": maxit}


def _control(node: Node) -> dict[str, Any]:
    if not (isinstance(node, Call) and node.function in ("glm.control", "list")):
        raise InputError(f"control = {node.text} is not supported. Give glm.control(maxit = 50).")
    return _glm_control(**bind(node, _glm_control))


Control = Annotated[dict[str, Any], _control]


def glm(
    formula: Formula,
    family: StatedFamily = FAMILIES["gaussian"],
    data: Scope = None,  # type: ignore[assignment]  # R's order; it is always given
    weights: Node | None = None,
    subset: Node | None = None,
    *,
    start: Node | None = None,
    offset: Node | None = None,
    control: Control | None = None,
    contrasts: StatedContrasts | None = None,
    epsilon: float | None = None,
    maxit: int | None = None,
    method: Literal["glm.fit"] = "glm.fit",
) -> "GeneralisedModel":
    """A generalised linear model, such as a logistic or a Poisson regression.

    Examples
    --------
    >>> import pacebridge
    >>> from pacebridge.models import glm
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> fit = glm("died ~ scale(true_pace) + age", people, family="binomial")
    >>> fit.table[["term", "estimate", "std_error"]].round(3)
                   term  estimate  std_error
    0       (Intercept)    -6.443      0.928
    1  scale(true_pace)     0.750      0.170
    2               age     0.182      0.026
    """
    direct: dict[str, Any] = {"epsilon": epsilon, "maxit": maxit}
    direct = {name: value for name, value in direct.items() if value is not None}
    if direct and control:
        raise InputError("Beside `control`, R ignores `epsilon` and `maxit`. Put them inside it.")
    frame = model_frame(data, terms_of(formula, data.table), subset, [weights, offset])
    design = design_of(frame, contrasts=contrasts)
    problem = Glm(
        design.matrix(frame),
        outcome_of(frame, family, frame.weights(weights)),
        family,
        frame.offset(offset),
        **(control or _glm_control(**direct)),
    )
    fit = fit_with_notes(problem, design, None if start is None else data.evaluate(start).numbers)
    return GeneralisedModel(
        frame=frame,
        design=design,
        estimate=spread(fit.coefficients, fit.kept),
        covariance=Covariance(
            fit.covariance, (fit.df_residual or np.nan) if family.dispersed else np.inf
        ),
        offset=offset,
        solution=fit,
    )


def fit_with_notes(problem: Glm, design: Design, start: Floats | None = None) -> GlmFit:
    """With a note for each of R's warnings, and for the separation that R passes over."""
    if start is not None and start.shape != (len(design.names),):
        raise InputError(
            f"`start` needs {counted(len(design.names), 'number(s)')}, one for each coefficient."
        )
    if not problem.outcome.weights.any():
        raise InputError("No row has any trials.")
    fit = problem.fit(start)
    if not fit.kept.all():
        note_aliased(compress(design.column_terms(), ~fit.kept))
    if not fit.converged:
        note.caution(
            f"The fit did not converge in {counted(problem.maxit, 'step(s)')}. Raise `maxit`."
        )
    if fit.halved:
        note.caution(
            "The fit stopped at the edge of the possible means, so its errors are unsound."
        )
    low, high = problem.family.limits
    if fit.separated:
        note_separation()
    elif fit.mu.min() < low + 10 * EPSILON or fit.mu.max() > high - 10 * EPSILON:
        note.caution("Some fitted means are at their limit. Look for extreme values of the terms.")
    if problem.family.dispersed and np.allclose(
        problem.outcome.y, fit.mu, 1e-12, 1e-14 * np.abs(fit.mu).max()
    ):
        note.caution("The fit is perfect, so its errors and p-values mean nothing.")
    if fit.log_likelihood == -np.inf and problem.family.name == "poisson":
        note.caution("Some counts are not whole, so the AIC is infinite. Consider quasipoisson.")
    return fit


def note_separation() -> None:
    note.separation(
        "Some outcomes are predicted perfectly (separation), as in a level with no events. A huge "
        "coefficient is then really infinite, and its error and p-value mean nothing."
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class GeneralisedModel(Model):
    FUNCTION = "glm"

    solution: GlmFit

    @property
    def problem(self) -> Glm:
        return self.solution.problem

    @cached_property
    def null_deviance(self) -> float:
        """With the intercept alone, if there is one, and the offset."""
        problem, outcome = self.problem, self.problem.outcome
        if not self.design.terms.intercept:
            with np.errstate(all="ignore"):
                return problem.deviance(problem.family.link.inverse(0 * outcome.y + problem.offset))
        if np.ndim(problem.offset):
            return replace(problem, x=problem.x[:, :1]).fit(eta=self.solution.eta).deviance
        mean = np.average(outcome.y, weights=outcome.weights)
        return 0.0 if np.ptp(outcome.y) == 0 else problem.deviance(np.full_like(outcome.y, mean))

    def statistics(self) -> dict[str, float]:
        fit = self.solution
        n, parameters = (
            fit.df_residual + len(fit.root),
            len(fit.root) + self.problem.family.dispersed,
        )
        return {
            "n": n,
            "df_residual": fit.df_residual,
            "deviance": fit.deviance,
            "df_null": n - self.design.terms.intercept,
            "null_deviance": self.null_deviance,
            "dispersion": fit.dispersion,
            "log_likelihood": fit.log_likelihood,
            "aic": 2 * (parameters - fit.log_likelihood),
            "bic": np.log(len(self.frame)) * parameters - 2 * fit.log_likelihood,
        }

    def robust(self, kind: str | None, cluster: Ints | None) -> Covariance:
        fit, kind = self.solution, robust_kind(kind, cluster, "HC0", "CR2")
        weights = self.problem.working(fit.eta, fit.mu)[0] if kind == "CR2" else fit.weights
        whole = Regression(self.problem.x[:, fit.kept], fit.working_residuals, weights, fit.root)
        regression, cluster = whole.counted(cluster)
        if kind != "CR2" or cluster is None:
            return Covariance(regression.sandwich(kind, cluster))
        used = weights > 0
        variances = self.problem.family.variance(fit.mu[used]) / self.problem.outcome.weights[used]
        shape = diagonal_shape(variances) if np.ptp(variances) else None
        return regression.cr2(Cr2(regression.basis, cluster, shape))

    def intervals(self, level: float) -> Floats:
        limits = np.full((len(self.kept), 2), np.nan)
        rows = np.flatnonzero(self.kept)
        for row, own in zip(track(rows, "Profiling", len(rows)), np.eye(len(rows)), strict=True):
            limits[row] = Profile(self.solution, own).interpolated_limits(level)
        return limits

    def predictor(self) -> str:
        return self.problem.family.link_name

    def fitted(self) -> Aligned:
        return self.frame.aligned(self.solution.mu)

    def residuals(self, kind: str | None = None) -> Aligned:
        family, outcome, mu = self.problem.family, self.problem.outcome, self.solution.mu
        values = outcome.y - mu
        match choice(kind, ["deviance", "pearson", "working", "response"], "A residual's type"):
            case "deviance":
                squares = np.maximum(outcome.weights * family.deviance(outcome.y, mu), 0)
                values = np.sign(values) * np.sqrt(squares) * (self.solution.df_residual > 0)
            case "pearson":
                values = values * np.sqrt(outcome.weights / family.variance(mu))
            case "working":
                values = self.solution.working_residuals
        return self.frame.aligned(values)

    def predict(  # type: ignore[override]
        self, new: Scope | None, type: str | None = None, se_fit: bool = False
    ) -> Aligned:
        frame, link = self.new_frame(new), self.problem.family.link
        x = (self.problem.x if new is None else self.design.matrix(frame))[:, self.kept]
        eta = x @ self.estimate[self.kept] + frame.offset(self.offset)
        on_link = choice(type, ["link", "response"], "The type") == "link"
        fit = eta if on_link else link.inverse(eta)
        if not se_fit:
            return frame.aligned(fit)
        error = np.sqrt(np.einsum("ij,ij->i", x @ self.covariance.matrix, x))
        error = error if on_link else error * np.abs(link.slope(eta))
        return frame.aligned(np.column_stack([fit, error]), ["fit", "se_fit"])

    def anova(self, others: Sequence[Self], **options: Any) -> pd.DataFrame:
        """The test is F where the dispersion is estimated, and otherwise χ², unless `test` says."""
        self.refuse_unlike(others)
        fits = [model.solution for model in (self, *others)]
        if len({(one.problem.family.name, one.problem.family.link_name) for one in fits}) > 1:
            raise InputError("The fits have different families or links, so they are not nested.")
        largest, dispersed = (
            min(fits, key=lambda fit: fit.df_residual),
            self.problem.family.dispersed,
        )
        tests = ["F", "Chisq", "LRT"] if dispersed else ["Chisq", "LRT", "F"]
        test = choice(options.pop("test", None), tests, "The test")
        if options:
            self.unsupported(f"The option {next(iter(options))!r} of anova()")
        table = pd.DataFrame(
            [(fit.df_residual, fit.deviance) for fit in fits] if others else self._sequential(),
            columns=["df_residual", "residual_deviance"],
        )
        df, gain = -table["df_residual"].diff(), -table["residual_deviance"].diff()
        if not others:
            gain = gain.clip(lower=0)
            table.insert(0, "term", ["NULL", *self.design.terms.labels])
        chi_square = (gain * np.sign(df) / largest.dispersion).where((df != 0) & (gain * df >= 0))
        statistic = chi_square / df.abs() if test == "F" else chi_square
        p_value = chdtrc(df.abs(), chi_square)
        if test == "F" and dispersed:
            p_value = fdtrc(df.abs(), largest.df_residual, statistic)
        return table.assign(df=df, deviance=gain, statistic=statistic, p_value=p_value)

    def _sequential(self) -> list[tuple[float, float]]:
        """The residual df and deviance with no term, and after each."""
        problem, count = self.problem, len(self.design.terms.terms)
        found = [(self.statistics()["df_null"], self.null_deviance)]
        for term in track(range(1, count + 1), "Fitting models", count):
            fit = (
                replace(problem, x=problem.x[:, self.design.assign <= term]).fit()
                if term < count
                else self.solution
            )
            found.append((fit.df_residual, fit.deviance))
        return found


FITTERS = (
    Fitter(
        glm,
        (),
        R_CORE,
        tolerances=(
            Tolerance("*.*deviance", 1e-6, "mixed", "A saturated fit's is only rounding."),
        ),
        intervals="profile",
    ),
)
