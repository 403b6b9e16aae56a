"""R's `svyglm` and `svycoxph`: a weighted fit, with the design's variance of its rows' influences.

A fit with p coefficients has (PSUs − strata + 1 − p) degrees of freedom. For a test of some, with
V their covariance and V₀ the model's own, the design effects λ are the eigenvalues of V₀⁻¹V.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import note
from pacebridge.core.tolerance import Tolerance
from pacebridge.models.family_argument import StatedFamily, outcome_of
from pacebridge.models.fitters import cox, generalised
from pacebridge.models.formula.design import design_of
from pacebridge.models.formula.model_frame import ModelFrame, model_frame
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Call, Node, names_in, parse
from pacebridge.models.formula.terms import Formula, Terms, terms_of
from pacebridge.models.model import Aligned, Covariance, Model, choice, spread
from pacebridge.models.model_call import Fitter
from pacebridge.models.survey_design import Sample, StatedDesign, SurveyDesign
from pacebridge.models.survival_frame import survival_terms
from pacebridge.numerics.cox_fit import CoxControl
from pacebridge.numerics.design_variance import Lonely
from pacebridge.numerics.families import FAMILIES
from pacebridge.numerics.irls import Glm
from pacebridge.numerics.rao_scott import rao_scott_tail


def svyglm(
    formula: Formula,
    design: StatedDesign,
    subset: Node | None = None,
    family: StatedFamily = FAMILIES["gaussian"],
    start: Node | None = None,
    rescale: bool = True,
    *,
    data: Scope,
    weights: Node | None = None,
    offset: Node | None = None,
    control: generalised.Control | None = None,
    _lonely_psu: Lonely = "fail",
) -> "SurveyGlm":
    """A generalised linear model of a survey. Give `design` as text: "svydesign(ids = ~1, ...)".

    Examples
    --------
    >>> import pacebridge
    >>> from pacebridge.models import svyglm
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> design = "svydesign(ids = ~1, weights = ~w)"
    >>> people["w"] = 1 + people.index % 3
    >>> fit = svyglm("true_pace ~ scale(age)", people, design=design)
    >>> fit.table[["term", "estimate", "std_error"]].round(3)
              term  estimate  std_error
    0  (Intercept)     0.990      0.012
    1   scale(age)     0.065      0.011
    """
    sample = _sample(formula, design, data, subset, rescale)
    frame = model_frame(sample.scope, terms_of(formula), None, [weights, offset])
    columns, w = design_of(frame), _weights(sample, frame, weights)
    outcome = outcome_of(frame, family, w)
    problem = Glm(columns.matrix(frame), outcome, family, frame.offset(offset), **(control or {}))
    given = None if start is None else data.evaluate(start).numbers
    fit = generalised.fit_with_notes(problem, columns, given)
    own, scores = fit.root @ fit.root.T, fit.weights * fit.working_residuals
    influence = problem.x[:, fit.kept] * scores[:, None] @ own
    matrix, df = _design_covariance(sample, frame, influence, _lonely_psu)
    if df < 1:
        note.caution(
            "The design has too few PSUs for so many coefficients: no degrees of freedom are "
            "left, and so there are no p-values or intervals. Use fewer terms."
        )
    return SurveyGlm(
        frame=frame,
        design=columns,
        estimate=spread(fit.coefficients, fit.kept),
        covariance=Covariance(matrix, df if df > 0 else np.nan),
        offset=offset,
        solution=fit,
        own_covariance=own,
        df_residual=df,
        sampling_weights=sample.weights[frame.rows],
    )


def svycoxph(
    formula: Formula,
    design: StatedDesign,
    subset: Node | None = None,
    rescale: bool = True,
    *,
    data: Scope,
    ties: cox.Ties | None = None,
    method: cox.Ties | None = None,
    control: cox.Control | None = None,
    _lonely_psu: Lonely = "fail",
) -> "SurveyCox":
    """A Cox model of a survey. Give `design` as text: "svydesign(ids = ~1, ...)".

    Examples
    --------
    >>> import pacebridge
    >>> from pacebridge.models import svycoxph
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> design = "svydesign(ids = ~1, weights = ~w)"
    >>> people["w"] = 1 + people.index % 3
    >>> fit = svycoxph("Surv(years_followed, died) ~ age", people, design=design)
    >>> fit.table[["term", "estimate", "std_error"]].round(3)
      term  estimate  std_error
    0  age     0.123      0.011
    """
    sample = _sample(formula, design, data, subset, rescale)
    terms, cluster = survival_terms(formula, sample.scope, None)
    if cluster:
        raise InputError(f"In a survey, the clusters are the design's `ids`, not {cluster.text}.")
    frame = model_frame(sample.scope, terms, drop_levels=False)
    w = _weights(sample, frame, None)
    if not sample.weights.all():
        note.caution(
            "Some weights are zero. R's svycoxph (survey 4.5) then mismatches rows, and gives "
            "wrong errors or stops. These are its results for subset(design, weight > 0)."
        )
    model = cox.cox_model(_rows_of(frame, w > 0), w[w > 0], method or ties, control or CoxControl())
    influence = np.zeros((len(frame), model.kept.sum()))
    influence[w > 0] = model.influence()[:, model.kept]
    matrix, df = _design_covariance(sample, frame, influence, _lonely_psu)
    if df < 1:
        note.caution("The design has too few PSUs for so many coefficients, so trust no error.")
    own = {one.name: getattr(model, one.name) for one in fields(model) if one.name != "covariance"}
    return SurveyCox(
        **own,
        covariance=Covariance(matrix),
        own_covariance=model.covariance.matrix,
        df_residual=df,
        sampling_weights=w[w > 0],
    )


def _sample(
    formula: Call, design: SurveyDesign, data: Scope, subset: Node | None, rescale: bool
) -> Sample:
    if data.rows is not None:
        raise InputError("R ignores `data` here. Take rows with subset(svydesign(...), condition).")
    if "." in names_in(formula):
        raise InputError("A survey model cannot take `.` in its formula. Name the columns.")
    sample = design.sample(data)
    if subset is not None:
        if sample.scope[subset].missing.any():
            raise InputError(
                f"subset = {subset.text} is missing in some rows. To leave those out, write "
                "design = subset(svydesign(...), condition)."
            )
        sample = sample.subset(subset)
    if not sample.weights.any():
        raise InputError("No row with a weight above zero is left.")
    return replace(sample, weights=sample.weights / sample.weights.mean()) if rescale else sample


def _weights(sample: Sample, frame: ModelFrame, node: Node | None) -> Floats:
    own = frame.weights(node)
    if not (weights := sample.weights[frame.rows] * (1 if own is None else own)).any():
        raise InputError("No complete row has a weight above zero.")
    return weights


def _rows_of(frame: ModelFrame, chosen: Bools) -> ModelFrame:
    variables = {node: vector[chosen] for node, vector in frame.variables.items()}
    return replace(frame, variables=variables, rows=frame.rows[chosen])


def _design_covariance(
    sample: Sample, frame: ModelFrame, influence: Floats, lonely: Lonely
) -> tuple[Floats, int]:
    sampling = sample.sampling[frame.rows]
    df = sampling[sample.weights[frame.rows] > 0].df + 1 - influence.shape[1]
    return sampling.variance(influence, lonely), df


@dataclass(frozen=True, eq=False, kw_only=True)
class SurveyModel(Model):
    METHODS: ClassVar[tuple[str, ...]] = ("reg_term_test",)

    own_covariance: Floats
    """V₀."""
    df_residual: int
    sampling_weights: Floats

    @property
    def deviance(self) -> float:
        raise NotImplementedError

    @property
    def assign(self) -> Ints:
        """Each coefficient's term."""
        return self.design.assign

    def robust(self, kind: str | None, cluster: Ints | None) -> Covariance:
        raise InputError(f"{self.FUNCTION}() takes its errors from the design, and no others.")

    def reg_term_test(self, terms: str, df: float | None = None) -> pd.DataFrame:
        """R's `regTermTest`: Wald's F test that some terms, as in "race + smoker", add nothing.

        With `df=inf` it is a χ² test.
        """
        tested = terms_of(Call("~", (parse(terms.strip().removeprefix("~")),)))
        return self._test(self._among(tested), df or self.df_residual)

    def anova(self, others: Sequence[Self], **options: Any) -> pd.DataFrame:
        """Of two fits: Rao and Scott's likelihood ratio test, or with `method="Wald"`, Wald's."""
        method = choice(options.pop("method", None), ["LRT", "Wald"], "The method")
        test = choice(options.pop("test", None), ["F", "Chisq"], "The test")
        if options or len(others) != 1:
            self.unsupported("anova() of other than two fits, with `method` and `test`,")
        self.refuse_unlike(others)
        small, large = sorted([self, *others], key=lambda model: model.kept.sum())
        if not np.array_equal(small.sampling_weights, large.sampling_weights):
            raise InputError(
                "The fits have different designs or subsets. Give both the same, as in "
                "subset(svydesign(...), !is.na(x))."
            )
        added = ~large._among(small.design.terms) & (large.assign[large.kept] > 0)
        df = large.df_residual if test == "F" else np.inf
        return large._test(added, df, None if method == "Wald" else small.deviance - large.deviance)

    def design_effects(self, tested: Bools) -> Floats:
        part = np.ix_(tested, tested)
        ratio = np.linalg.solve(self.own_covariance[part], self.covariance.matrix[part])
        return np.asarray(np.linalg.eigvals(ratio).real)

    def _among(self, terms: Terms) -> Bools:
        """Which of the estimates belong to these terms."""
        own = list(map(set, self.design.terms.terms))
        if unknown := list(compress(terms.labels, (set(one) not in own for one in terms.terms))):
            raise InputError(f"The larger model has no term {name_some(unknown)}.")
        return np.isin(self.assign[self.kept], [own.index(set(one)) + 1 for one in terms.terms])

    def _test(self, tested: Bools, df: float, ratio: float | None = None) -> pd.DataFrame:
        beta, matrix = self.estimate[self.kept][tested], self.covariance.matrix[tested][:, tested]
        if not len(beta) or df <= 0:
            raise InputError("A test needs a coefficient, and degrees of freedom in the design.")
        if ratio is not None:
            statistic, p_value = ratio, rao_scott_tail(ratio, self.design_effects(tested), df)
        else:
            wald, count = float(beta @ np.linalg.solve(matrix, beta)), len(beta)
            statistic = wald if np.isinf(df) else wald / count
            p_value = float(chdtrc(count, wald) if np.isinf(df) else fdtrc(count, df, statistic))
        row = {"statistic": statistic, "df": len(beta), "df_residual": df, "p_value": p_value}
        return pd.DataFrame([row])


@dataclass(frozen=True, eq=False, kw_only=True)
class SurveyGlm(SurveyModel, generalised.GeneralisedModel):
    FUNCTION = "svyglm"

    @property
    def deviance(self) -> float:
        return self.solution.deviance

    def statistics(self) -> dict[str, float]:
        return {
            "n": int(np.count_nonzero(self.problem.outcome.weights)),
            "df_residual": self.df_residual,
            "deviance": self.deviance,
            "null_deviance": self.null_deviance,
            "aic": self._aic(),
        }

    def _aic(self) -> float:
        """Lumley and Scott's (2015): each coefficient but the intercept costs twice its design
        effect. A linear model pays for its variance σ² too."""
        slopes, family = self.assign[self.kept] > 0, self.problem.family
        if slopes.all() or not slopes.any() or self.df_residual < 1:
            return np.nan
        effects = float(self.design_effects(slopes).sum())
        if (family.name, family.link_name) != ("gaussian", "identity"):
            return self.deviance + 2 * effects
        w, squares = self.problem.outcome.weights, self.solution.working_residuals**2
        with np.errstate(all="ignore"):
            variance = w @ squares / w.sum()
            own = 2 * w.sum() / (w @ (squares / variance - 1) ** 2)
            return float(
                w.sum() * (np.log(2 * np.pi * variance) + 1) + 2 * (effects / variance + own)
            )

    def residuals(self, kind: str | None = None) -> Aligned:
        """Pearson's leave out the sampling weights, as R's do."""
        if kind != "pearson":
            return super().residuals(kind)
        pearson = super().residuals(kind).to_numpy()[self.frame.positions]
        with np.errstate(invalid="ignore"):
            shares = self.sampling_weights / self.sampling_weights.mean()
            return self.frame.aligned(pearson / np.sqrt(shares))


@dataclass(frozen=True, eq=False, kw_only=True)
class SurveyCox(SurveyModel, cox.CoxModel):
    FUNCTION = "svycoxph"
    METHODS = SurveyModel.METHODS  # cox.zph's test would ignore the design

    @property
    def deviance(self) -> float:
        return -2 * self.solution.likelihood.value

    @property
    def assign(self) -> Ints:
        return self.design.assign[self.columns]

    def statistics(self) -> dict[str, float]:
        df = self.kept.sum()
        tests = cox.chi_squared_tests({"wald": self.wald()}, df) if df else {}
        return {**self.counts(), **tests, "df_residual": self.df_residual}


LUMLEY = (
    "Lumley T (2004). Analysis of complex survey samples. Journal of Statistical Software 9(8)."
)
_DEVIANCE = Tolerance("*.*deviance", 1e-6, "mixed", "A saturated fit's is only rounding.")
FITTERS = (
    Fitter(svyglm, ("survey",), LUMLEY, tolerances=(_DEVIANCE,)),
    Fitter(svycoxph, ("survey", "survival"), LUMLEY, tolerances=cox.TOLERANCES),
)
