"""lme4's `lmer`, with lmerTest's degrees of freedom."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pacebridge.core.arrays import Floats
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError
from pacebridge.core.progress import track
from pacebridge.models.formula.arguments import bind, constant_of
from pacebridge.models.formula.contrasts import StatedContrasts
from pacebridge.models.formula.design import design_of
from pacebridge.models.formula.model_frame import model_frame
from pacebridge.models.formula.random_terms import RandomTerm, random_terms, split_formula
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Call, Node, is_call, parse, walk
from pacebridge.models.formula.terms import Formula
from pacebridge.models.mixed_model import (
    PRECISION,
    TOLERANCES,
    MixedModel,
    fit_and_note,
    mixed_design,
)
from pacebridge.models.model import Aligned, Covariance, choice, spread
from pacebridge.models.model_call import Fitter
from pacebridge.numerics.mixed.fit_mixed import MixedDesign

LME4 = (
    "Bates D, Mächler M, Bolker B, Walker S (2015). Fitting linear mixed-effects models using "
    "lme4. Journal of Statistical Software 67(1)."
)
Check = Literal["stop", "warning", "ignore"]


def _lmer_control(
    optimizer: Literal["nloptwrap", "bobyqa", "Nelder_Mead", "nlminbwrap", "optimx"] = "nloptwrap",
    *,
    optCtrl: Node | None = None,
    calc_derivs: bool = True,
    check_conv_singular: Literal["message", "warning", "ignore"] = "message",
    check_nobs_vs_rankZ: Literal["ignore"] = "ignore",
    check_nobs_vs_nRE: Check = "stop",
) -> bool:
    """Whether to refuse a term with as many effects as there are rows.

    The other settings steer R's search. Both engines go on to the optimum whatever they are.
    """
    settings = [] if optCtrl is None else [one for one in walk(optCtrl) if one is not optCtrl]
    if optCtrl and not (is_call(optCtrl, "list") and None not in map(constant_of, settings)):
        raise InputError("`optCtrl` must be a list of constants, such as list(maxfun = 2e5).")
    return check_nobs_vs_nRE == "stop"


def _control(node: Node) -> bool:
    if not (isinstance(node, Call) and node.function == "lmerControl"):
        raise InputError(f"control = {node.text} is not supported. Write out lmerControl(...).")
    return _lmer_control(**bind(node, _lmer_control))


def lmer(
    formula: Formula,
    data: Scope,
    REML: bool = True,
    control: Annotated[bool, _control] = True,
    *,
    subset: Node | None = None,
    weights: Node | None = None,
    offset: Node | None = None,
    contrasts: StatedContrasts | None = None,
) -> "LmerModel":
    """A linear mixed model, with Satterthwaite's degrees of freedom as lmerTest gives them.

    Examples
    --------
    >>> import pacebridge
    >>> from pacebridge.models import lmer
    >>> visits = pacebridge.simulate_trial()  # simulated
    >>> fit = lmer("pace ~ I(month / 12) + (1 | id)", visits)
    >>> fit.table[["term", "estimate", "std_error"]].round(3)
              term  estimate  std_error
    0  (Intercept)     0.994      0.006
    1  I(month/12)    -0.008      0.002
    """
    fixed, bars = split_formula(formula, data.table)
    if not bars:
        raise InputError("lmer() needs a random term, such as (1 | id). Without one, use lm().")
    also = [variable for bar in bars for variable in bar.variables]
    frame = model_frame(data, fixed, subset, [*also, weights, offset])
    design, terms = design_of(frame, contrasts=contrasts), random_terms(frame, bars)
    refuse_too_many(terms, len(frame), control)
    if (w := frame.weights(weights)) is not None and not w.all():
        raise InputError("In lmer() no weight can be zero. Leave those rows out with `subset`.")
    y = frame.response() - frame.offset(offset)
    fit = fit_and_note(mixed_design(frame, design, terms, w), y, REML)
    return LmerModel(
        frame=frame,
        design=design,
        estimate=spread(fit.coefficients, fit.design.kept),
        covariance=Covariance(
            fit.covariance, fit.satterthwaite(np.eye(len(fit.root))), fit.satterthwaite
        ),
        offset=offset,
        terms=terms,
        solution=fit,
    )


def refuse_too_many(terms: Sequence[RandomTerm], rows: int, count_effects: bool = True) -> None:
    """lme4's checks that each variance can be told from the residual's."""
    for term in terms:
        name, levels = term.grouping.name, len(term.grouping)
        if not 1 < levels < rows:
            raise InputError(
                f"{name} has {counted(levels, 'level(s)')} in {counted(rows, 'row(s)')}. A "
                "grouping factor needs two or more, and some level with several rows."
            )
        if count_effects and (count := levels * len(term.design.names)) >= rows:
            raise InputError(
                f"A term of {name} has {count} random effects for {rows} rows, so its variances "
                "cannot be told from the residual's. Leave out a slope. To fit it all the same, "
                'give control = lmerControl(check.nobs.vs.nRE = "ignore").'
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class LmerModel(MixedModel):
    FUNCTION = "lmer"

    def residuals(self, kind: str | None = None) -> Aligned:
        kinds = ["response", "working", "pearson", "deviance"]
        weighted = choice(kind, kinds, "A residual's type") in kinds[2:]
        return self.frame.aligned(
            self.errors * (self.solution.design.root_weights if weighted else 1)
        )

    def predict(  # type: ignore[override]
        self, new: Scope | None, re_form: str | float | None = None, allow_new_levels: bool = False
    ) -> Aligned:
        """`re_form` is None for all the random terms, "NA" for none, or some as "~ (1 | id)"."""
        terms = self.terms if re_form is None else self._named(re_form)
        return self.prediction(new, terms, 0.0 if allow_new_levels else None)

    def _named(self, re_form: str | float) -> list[RandomTerm]:
        if re_form == "NA" or re_form != re_form:
            return []
        formula = parse(str(re_form))
        if isinstance(formula, Call) and formula.function == "~":
            fixed, bars = split_formula(formula)
            found = [term for term in self.terms if term.bar in bars]
            if len(found) == len(bars) and not fixed.terms:
                return found
        raise InputError(
            f'`re_form` is "NA", or a formula of the fit\'s random terms, not {re_form!r}.'
        )

    def anova(self, others: Sequence[Self], refit: bool = True, **options: Any) -> pd.DataFrame:
        choice(options.pop("test", None), ["Chisq", "LRT"], "The test")
        return self.likelihood_ratios(others, refit, options)

    def intervals(self, level: float) -> Floats:
        """From the profile of the likelihood, which as in lme4 is never REML's."""
        from scipy.optimize import newton

        design, y = self.solution.design, self.solution.y
        best, z = design.fit(y, False), ndtri((1 + level) / 2)

        def beyond(rest: MixedDesign, column: Floats, value: float) -> float:
            fall = best.log_likelihood - rest.fit(y - value * column, False).log_likelihood
            return float(np.sqrt(2 * max(fall, 0)) - z)

        limits = np.full((len(self.kept), 2), np.nan)
        for j, row in enumerate(track(np.flatnonzero(self.kept), "Profiling", self.kept.sum())):
            rest = MixedDesign(np.delete(design.x, j, axis=1), design.effects, design.weights)
            centre, error = best.coefficients[j], np.sqrt(best.covariance[j, j])
            for side, margin in enumerate([-z * error, z * error]):
                limits[row, side] = newton(
                    partial(beyond, rest, design.x[:, j]),
                    centre + margin,
                    x1=centre + 1.05 * margin,
                    tol=1e-6 * error,
                )
        return limits


FITTERS = (
    Fitter(lmer, ("lmerTest", "lme4"), LME4, PRECISION, TOLERANCES, "profile", early_stop=1e-3),
)
