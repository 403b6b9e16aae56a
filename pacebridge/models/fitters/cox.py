"""R's `coxph`. The likelihood is in `numerics/cox_likelihood.py`, with its symbols.

With U_c the sum of cluster c's weighted scores, the robust covariance is I⁻¹(Σ U_c U_c')I⁻¹.
The three tests of β = β₀:   2(ℓ − ℓ₀),   (β − β₀)'V⁻¹(β − β₀),   g₀'I₀⁻¹g₀
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import FitError, InputError, name_some, opt
from pacebridge.core.notes import note
from pacebridge.core.tolerance import Tolerance
from pacebridge.models.cox_predictions import Predictions
from pacebridge.models.formula.arguments import bind
from pacebridge.models.formula.design import Design, design_of
from pacebridge.models.formula.model_frame import ModelFrame, model_frame
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Call, Node, is_call
from pacebridge.models.formula.terms import Formula, Term, Terms
from pacebridge.models.model import Aligned, Covariance, Model, choice, note_aliased
from pacebridge.models.model_call import Fitter
from pacebridge.models.survival_frame import (
    SURVIVAL,
    follow_up_of,
    jackknife_units,
    numbered,
    survival_terms,
)
from pacebridge.numerics.concordance import concordance
from pacebridge.numerics.cox_fit import CoxControl, CoxFit, fit_cox, generalised_inverse
from pacebridge.numerics.cox_likelihood import PartialLikelihood, time_scale
from pacebridge.numerics.risk_sets import RiskSets

Ties = Literal["efron", "breslow"]
_RESIDUALS = ["martingale", "deviance", "score", "schoenfeld", "dfbeta", "dfbetas", "scaledsch"]


def _control(
    eps: float | None = None,
    toler_chol: float | None = None,
    iter_max: int | None = None,
    toler_inf: float | None = None,
    outer_max: int | None = None,
    timefix: bool | None = None,
) -> CoxControl:
    """R's `coxph.control`. `outer.max` concerns only penalised terms."""
    limits = {"eps": eps, "toler_chol": toler_chol, "toler_inf": toler_inf}
    if (iter_max or 0) < 0 or any(one is not None and one <= 0 for one in limits.values()):
        raise InputError("coxph's tolerances must be above zero, and iter.max not below it.")
    given: dict[str, Any] = {**limits, "iter_max": iter_max, "timefix": timefix}
    return CoxControl(**{name: value for name, value in given.items() if value is not None})


def _read_control(node: Node) -> CoxControl:
    if not (isinstance(node, Call) and node.function in ("coxph.control", "list")):
        raise InputError(f"control = {node.text} is not supported. Write coxph.control(...).")
    return _control(**bind(node, _control))


Control = Annotated[CoxControl, _read_control]


def coxph(
    formula: Formula,
    data: Scope,
    weights: Node | None = None,
    subset: Node | None = None,
    *,
    ties: Ties | None = None,
    method: Ties | None = None,
    robust: bool | None = None,
    cluster: Node | None = None,
    id: Node | None = None,
    init: Node | None = None,
    control: Control | None = None,
    eps: float | None = None,
    toler_chol: float | None = None,
    iter_max: int | None = None,
    toler_inf: float | None = None,
    timefix: bool | None = None,
) -> "CoxModel":
    """Cox's proportional hazards model.

    Examples
    --------
    >>> import pacebridge
    >>> from pacebridge.models import coxph
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> fit = coxph("Surv(years_followed, died) ~ scale(true_pace) + age", people)
    >>> fit.table[["term", "hazard_ratio", "ratio_low", "ratio_high"]].round(2)
                   term  hazard_ratio  ratio_low  ratio_high
    0  scale(true_pace)          1.72       1.41        2.09
    1               age          1.11       1.08        1.13
    """
    loose = _control(eps, toler_chol, iter_max, toler_inf, None, timefix)
    if control is not None and loose != CoxControl():
        raise InputError("R ignores settings that lie outside `control`. Put them all inside it.")
    terms, cluster = survival_terms(formula, data, cluster)
    frame = model_frame(data, terms, subset, [weights, cluster, id], drop_levels=False)
    w = frame.weights(weights)
    if w is not None and not w.all():
        raise InputError("coxph() needs weights above zero. Leave the others out with `subset`.")
    model = cox_model(frame, w, method or ties, control or loose, init)

    follow_up = model.sets.follow_up
    fractional = w is not None and bool((w % 1).any())
    recurs = id is not None and np.bincount(numbered(frame, id), follow_up.event).max() > 1
    units = jackknife_units(
        frame, follow_up, cluster or id, robust, bool(cluster or fractional or recurs)
    )
    if cluster and robust is False:
        note.caution("With robust = FALSE the errors ignore the clusters, as in R.")
    groups = numbered(frame, cluster) if cluster and units is None else units
    covariance = model.covariance if units is None else model.robust(None, units)
    return replace(model, covariance=covariance, is_robust=units is not None, clusters=groups)


def cox_model(
    frame: ModelFrame,
    weights: Floats | None,
    ties: Ties | None,
    control: CoxControl,
    init: Node | None = None,
) -> "CoxModel":
    """With the model's own covariance."""
    strata = [one for one in frame.terms.variables if is_call(one, "strata")]
    design, columns = _design(frame, strata)
    x, start = _covariates(design, columns, frame), None
    if init is not None and (start := frame.scope.evaluate(init).numbers).shape != x.shape[1:]:
        raise InputError(
            f"`init` needs {counted(x.shape[1], 'number(s)')}, one for each coefficient."
        )
    stratum = numbered(frame, *strata) if strata else None
    sets = RiskSets(follow_up_of(frame, control.timefix), stratum, weights, ties != "breslow")
    fit = fit_cox(sets, x, frame.offset(), control, start)
    if not np.isfinite(fit.likelihood.value + fit.covariance.sum()):
        raise FitError("The risks overflow. Look for extreme values in the offset or in `init`.")
    model = CoxModel(
        frame=frame,
        design=design,
        estimate=np.where(fit.kept, fit.beta, np.nan),
        covariance=Covariance(fit.covariance[fit.kept][:, fit.kept]),
        columns=columns,
        x=x,
        solution=fit,
        control=control,
        start=np.zeros(x.shape[1]) if start is None else start,
    )
    _note_trouble(model)
    return model


def _is_stratum(term: Term) -> bool:
    return len(term) == 1 and is_call(term[0], "strata")


def _design(frame: ModelFrame, strata: list[Node]) -> tuple[Design, Bools]:
    """Factors are coded as if there were an intercept, and a column for each stratum. The
    baseline hazards stand for those, so the mask leaves them out."""
    terms = replace(frame.terms, intercept=True)
    if any(is_call(one, "cluster") for one in terms.variables):
        terms = _rewritten(terms)
    if strata and not any(len(term) > 1 and set(term) & set(strata) for term in terms.terms):
        terms = _rewritten(terms.without(_is_stratum))
    design = design_of(frame, terms)
    return design, np.array([False, *(not _is_stratum(t) for t in terms.terms)])[design.assign]


def _rewritten(terms: Terms) -> Terms:
    """R drops a term by writing the formula out again, main effects first: a:b can become b:a."""
    order = list(dict.fromkeys(variable for term in terms.terms for variable in term))
    return replace(terms, terms=tuple(tuple(sorted(t, key=order.index)) for t in terms.terms))


def _covariates(design: Design, columns: Bools, frame: ModelFrame) -> Floats:
    matrix = design.matrix(frame)
    return matrix[:, 1:] if columns[1:].all() else matrix.T[columns].T


def _note_trouble(model: "CoxModel") -> None:
    fit = model.solution
    if not len(model.sets.failed):
        note.caution("There are no events, so nothing can be estimated. Check the status.")
    if not fit.kept.all():
        note_aliased(compress(model.column_terms, ~fit.kept))
    if model.control.iter_max < 2:
        return
    if not fit.converged:
        note.caution(
            f"The fit did not converge in iter.max = {counted(model.control.iter_max, 'step(s)')}."
        )
    if fit.diverging.any():
        terms = name_some(dict.fromkeys(compress(model.column_terms, fit.diverging)))
        note.separation(f"A coefficient of {terms} may be infinite, as when a group has no events.")


@dataclass(frozen=True, eq=False, kw_only=True)
class CoxModel(Model):
    FUNCTION = "coxph"
    METHODS: ClassVar[tuple[str, ...]] = ("cox_zph",)
    RATIO = "hazard_ratio"

    columns: Bools
    """Which of the design's have a coefficient."""
    x: Floats
    solution: CoxFit
    control: CoxControl
    start: Floats
    is_robust: bool = False
    clusters: Ints | None = None

    @property
    def names(self) -> list[str]:
        return list(compress(self.design.names, self.columns))

    @property
    def sets(self) -> RiskSets:
        return self.solution.likelihood.sets

    @cached_property
    def column_terms(self) -> list[str]:
        return list(compress(self.design.column_terms(), self.columns))

    def term_columns(self) -> dict[str, Bools]:
        """For each term, which of the columns are its own."""
        labels = np.array(self.column_terms)
        return {term: labels == term for term in dict.fromkeys(self.column_terms)}

    def covariates(self, frame: ModelFrame) -> Floats:
        return self.x if frame is self.frame else _covariates(self.design, self.columns, frame)

    def counts(self) -> dict[str, float]:
        """The statistics that do not rest on the likelihood."""
        sets, risk = self.sets, np.zeros(len(self.x)) + self.frame.offset()
        # A column at a time, so that equal rows get exactly equal risks.
        for beta, column in zip(self.solution.beta, self.x.T, strict=True):
            risk += beta * column
        share, influence = concordance(sets, risk[sets.order])
        if self.clusters is not None:
            influence = _summed(influence[None], self.clusters[sets.order])[0]
        return {
            "n": len(self.frame),
            "events": len(sets.failed),
            "concordance": share,
            "concordance_std_error": np.sqrt(influence @ influence),
            "df": self.kept.sum(),
        }

    def statistics(self) -> dict[str, float]:
        fit, df, events = self.solution, self.kept.sum(), len(self.sets.failed)
        value = fit.likelihood.value
        tests = {
            "lr": 2 * (value - fit.initial_value),
            "wald": self.wald(),
            "score": fit.score_test,
        }
        if self.is_robust:
            tests["robust_score"] = self._robust_score()
        return {
            **self.counts(),
            **(chi_squared_tests(tests, df) if df else {}),
            "log_likelihood": value,
            "aic": 2 * (df - value),
            "bic": df * np.log(events or 1) - 2 * value,
        }

    def wald(self) -> float:
        return self._squared((self.estimate - self.start)[self.kept], self.covariance.matrix)

    def _robust_score(self) -> float:
        """As in R, it leaves out any offset."""
        assert self.clusters is not None
        null = PartialLikelihood(self.sets, self.solution.likelihood.x, self.start)
        scores = _summed(null.scores() * self.sets.weights, self.clusters[self.sets.order])
        return self._squared(scores.sum(axis=1), scores @ scores.T)

    def _squared(self, vector: Floats, covariance: Floats) -> float:
        inverse = generalised_inverse(covariance, self.control.toler_chol, np.ones(len(vector)))[0]
        return float(vector @ inverse @ vector)

    def influence(self) -> Floats:
        """R's dfbeta, rows by columns: about how far each row moves β."""
        scores = self.solution.likelihood.scores() * self.sets.weights
        return self.sets.restored(self.solution.covariance @ scores)

    def robust(self, kind: str | None, cluster: Ints | None) -> Covariance:
        if kind not in (None, "HC0") or (kind and cluster is not None):
            raise InputError(
                f"coxph() has its own robust errors: give {opt('cluster')} alone, or HC0 alone."
            )
        influence = self.influence().T[self.kept]
        if cluster is not None:
            influence = _summed(influence, cluster)
        return Covariance(influence @ influence.T)

    def fitted(self) -> Aligned:
        return self.predict(None, reference="sample")

    def predict(self, new: Scope | None, **options: Any) -> Aligned:
        return Predictions(self, new).of(**options)

    def residuals(self, kind: str | None = None) -> Aligned:
        kind = choice(kind, [*_RESIDUALS, "partial"], "A residual's type")
        sets, fit = self.sets, self.solution
        expected, event = sets.restored(fit.likelihood.expected), sets.follow_up.event
        martingale = event - expected
        if kind == "martingale":
            return self.frame.aligned(martingale)
        if kind == "deviance":
            halved = -martingale - np.log(np.where(event, expected, 1))
            return self.frame.aligned(np.sign(martingale) * np.sqrt(np.maximum(2 * halved, 0)))
        if kind == "partial":
            return self.predict(None, type="terms").add(self.frame.aligned(martingale), axis=0)
        if kind == "score":
            values = sets.restored(fit.likelihood.scores())
        elif kind in ("dfbeta", "dfbetas"):
            errors = np.sqrt(np.where(fit.kept, np.diag(fit.covariance), np.nan))
            values = self.influence() / (errors if kind == "dfbetas" else 1)
        else:
            by_row = np.full(self.x.T.shape, np.nan)
            by_row[:, sets.failed] = fit.likelihood.schoenfeld()
            values = sets.restored(by_row)
            if kind == "scaledsch":
                values = values @ fit.covariance * len(sets.failed) + np.nan_to_num(self.estimate)
        return self.frame.aligned(values, self.names)

    def cox_zph(self, transform: str = "km", terms: bool = True) -> pd.DataFrame:
        """R's `cox.zph`: a test of proportional hazards for each term, and for all together.

        `transform` is the scale of time: km, rank, identity or log. With `terms=False`, each
        coefficient is tested alone.
        """
        choice(transform, ["km", "rank", "identity", "log"], "The transform")
        if not (count := self.kept.sum()):
            raise InputError("The model has no coefficient to test.")
        if terms:
            own = (
                (term, np.flatnonzero(one[self.kept])) for term, one in self.term_columns().items()
            )
            tested = [(term, columns) for term, columns in own if len(columns)]
        else:
            tested = list(
                zip(compress(self.names, self.kept), np.arange(count)[:, None], strict=True)
            )
        names, columns = zip(*tested, ("GLOBAL", np.arange(count)), strict=True)
        if not np.isfinite(u := time_scale(self.sets, transform)).all():
            raise InputError("The log of time needs every event's time to be above zero.")
        statistic = self.solution.likelihood.proportionality(u, self.kept, columns)
        df = np.array(list(map(len, columns)))
        return pd.DataFrame(
            {"term": names, "statistic": statistic, "df": df, "p_value": chdtrc(df, statistic)}
        )

    def anova(self, others: Sequence[Self], **options: Any) -> pd.DataFrame:
        choice(options.pop("test", None), ["Chisq"], "The test")
        if options:
            self.unsupported(f"The option {next(iter(options))!r} of anova()")
        self.refuse_unlike(others)
        if any(one.is_robust for one in (self, *others)):
            raise InputError("anova() cannot use robust errors. Use contrast(), or robust = FALSE.")
        if others:
            return _likelihood_ratios([one.solution for one in (self, *others)])
        terms, offset = self.term_columns(), self.frame.offset()
        widths = np.cumsum([0, *(one.sum() for one in terms.values())])[:-1]
        smaller = [fit_cox(self.sets, self.x[:, :width], offset, self.control) for width in widths]
        table = _likelihood_ratios([*smaller, self.solution])
        table.insert(0, "term", ["NULL", *terms])
        return table

    def refuse_unlike(self, others: Sequence[Model]) -> None:
        super().refuse_unlike(others)
        for sets in (one.sets for one in others if isinstance(one, CoxModel)):
            same = sets.efron == self.sets.efron and np.array_equal(sets.weights, self.sets.weights)
            if not (same and np.array_equal(sets.stratum, self.sets.stratum)):  # type: ignore[arg-type]
                raise InputError("The fits differ in ties, strata or weights, so are not nested.")


def chi_squared_tests(statistics: dict[str, float], df: int) -> dict[str, float]:
    found: dict[str, float] = {}
    for name, value in statistics.items():
        found |= {f"{name}_statistic": value, f"{name}_p_value": float(chdtrc(df, max(value, 0)))}
    return found


def _summed(values: Floats, cluster: Ints) -> Floats:
    """Columns by rows, as columns by clusters."""
    return np.array([np.bincount(cluster, one) for one in values], float).reshape(
        -1, cluster.max() + 1
    )


def _likelihood_ratios(fits: Sequence[CoxFit]) -> pd.DataFrame:
    """Each fit against the one before it."""
    value = pd.Series([fit.likelihood.value for fit in fits])
    statistic, df = 2 * value.diff().abs(), pd.Series([f.kept.sum() for f in fits]).diff().abs()
    columns = {"statistic": statistic, "df": df, "p_value": chdtrc(df.where(df > 0), statistic)}
    return pd.DataFrame({"log_likelihood": value, **columns})


TOLERANCES = (
    Tolerance("coefficients.hazard_ratio|coefficients.ratio_*", 1e-5, "log", "As the estimate."),
    Tolerance("*.*_statistic", 1e-5, "mixed", "It follows from the estimates and their errors."),
    Tolerance("*.concordance*", 1e-6, "absolute", "Nearly equal risks can swap places."),
)
FITTERS = (Fitter(coxph, ("survival",), SURVIVAL, tolerances=TOLERANCES),)
