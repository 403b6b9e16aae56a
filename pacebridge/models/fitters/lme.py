"""nlme's `lme` with a plain `random`: `lmer`'s fit, with nlme's degrees of freedom.

The strata are the grouping factors from the outermost, and then the rows. A column belongs to the
first one within whose groups it is constant. If stratum i has mᵢ groups and pᵢ columns,

    df = mᵢ − mᵢ₋₁ − pᵢ,   m₀ = 1 with an intercept, which itself gets the largest df

With maximum likelihood, nlme's summary multiplies the variances of the estimates by n/(n − p).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError, name_some
from pacebridge.models.formula.arguments import bind
from pacebridge.models.formula.contrasts import StatedContrasts
from pacebridge.models.formula.design import design_of
from pacebridge.models.formula.model_frame import model_frame
from pacebridge.models.formula.random_terms import RandomTerm, grouping_of, split_formula
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Call, Name, Node, chain
from pacebridge.models.formula.terms import Formula, terms_of
from pacebridge.models.mixed_model import (
    PRECISION,
    TOLERANCES,
    MixedModel,
    complete_scope,
    fit_and_note,
    mixed_design,
)
from pacebridge.models.model import Aligned, Covariance, choice
from pacebridge.models.model_call import Fitter
from pacebridge.numerics.mixed.fit_mixed import MixedDesign

NLME = "Pinheiro JC, Bates DM (2000). Mixed-Effects Models in S and S-PLUS. Springer."
_SAME = 1e-10  # a difference between rows, as a share of the column's largest value


def _levels(random: Node) -> list[tuple[Node, Node]]:
    """Each grouping factor and its effects, from the outermost."""
    match random:
        case Call("~", (Call("|", (effects, groups)),)):
            first, links = chain(groups, ["/"])
            factors = [first, *(factor for _, factor in links)]
            if all(isinstance(factor, Name) for factor in factors):
                return [(factor, effects) for factor in factors]
        case Call("list", [_, *_] as formulas, keywords):
            found = [
                [(Name(name), formula.arguments[0])] if name else _levels(formula)
                for name, formula in zip(keywords, formulas, strict=True)
                if isinstance(formula, Call)
                and (formula.function, len(formula.arguments)) == ("~", 1)
            ]
            if len(found) == len(formulas):
                return [level for levels in found for level in levels]
    raise InputError(
        f"random = {random.text} is not supported. Give ~ 1 | id, ~ time | site/id or "
        "list(site = ~ 1, id = ~ time)."
    )


def _random(node: Node) -> Call:
    """As lme4 would write it, with the outermost factor first."""
    bars: list[Node] = []
    factors: list[Node] = []
    for factor, effects in _levels(node):
        factors.append(factor)
        groups = reduce(lambda outer, inner: Call(":", (outer, inner)), factors)
        bars.append(Call("(", (Call("|", (effects, groups)),)))
    return Call("~", (reduce(lambda left, right: Call("+", (left, right)), bars),))


def _lme_control(
    maxIter: int = 50,
    msMaxIter: int = 50,
    tolerance: float = 1e-6,
    niterEM: int = 25,
    msMaxEval: int = 200,
    msTol: float = 1e-7,
    *,
    returnObject: bool = False,
    apVar: bool = True,
    opt: Literal["nlminb", "optim"] = "nlminb",
) -> None:
    """These steer R's search. Both engines go on to the optimum whatever they are."""


def _control(node: Node) -> None:
    if not (isinstance(node, Call) and node.function in ("lmeControl", "list")):
        raise InputError(f"control = {node.text} is not supported. Write out lmeControl(...).")
    bind(node, _lme_control)


def lme(
    fixed: Formula,
    data: Scope,
    random: Annotated[Call, _random],
    *,
    subset: Node | None = None,
    method: Literal["REML", "ML"] = "REML",
    control: Annotated[None, _control] = None,
    contrasts: StatedContrasts | None = None,
) -> "LmeModel":
    """A linear mixed model with nested grouping factors, and nlme's degrees of freedom.

    Examples
    --------
    >>> import pacebridge
    >>> from pacebridge.models import lme
    >>> visits = pacebridge.simulate_trial()  # simulated
    >>> fit = lme("pace ~ I(month / 12)", visits, random="~ 1 | id")
    >>> fit.table[["term", "estimate", "std_error"]].round(3)
              term  estimate  std_error
    0  (Intercept)     0.994      0.006
    1  I(month/12)    -0.008      0.002
    """
    own, bars = terms_of(fixed, data.table), split_formula(random)[1]
    if own.offsets:
        raise InputError("lme() takes no offset. Subtract it from the outcome, or use lmer().")
    also = [variable for bar in bars for variable in bar.variables]
    scope = complete_scope(data, [fixed, *own.variables, *also], subset)
    frame = model_frame(scope, own, also=also)
    design, terms = design_of(frame, contrasts=contrasts), []
    for bar in bars:
        grouping = replace(
            grouping_of(frame, bar.factors), name=bar.factors[-1].name, separator="/"
        )
        terms.append(RandomTerm(bar, design_of(frame, bar.terms), grouping))
    mixed = mixed_design(frame, design, terms)
    if not mixed.kept.all():
        aliased = dict.fromkeys(np.array(design.column_terms())[~mixed.kept].tolist())
        raise InputError(
            f"{name_some(aliased)} is constant, or aliased with other terms, which lme() cannot "
            "fit. Leave it out, or use lmer()."
        )
    fit = fit_and_note(mixed, frame.response(), method == "REML")
    rows, columns = mixed.x.shape
    inflation = 1 if fit.reml else rows / (rows - columns)
    df = _stratum_df(mixed)

    def fewest(contrasts: Floats) -> Floats:
        return np.asarray(np.where(contrasts != 0, df, np.inf).min(axis=1))

    return LmeModel(
        frame=frame,
        design=design,
        estimate=fit.coefficients,
        covariance=Covariance(inflation * fit.covariance, df, fewest),
        terms=terms,
        solution=fit,
    )


def _stratum_df(design: MixedDesign) -> Floats:
    x, same = design.x, _SAME * np.abs(design.x).max(axis=0)
    varies = [np.ptp(x, axis=0) > same]
    for codes, levels, _ in design.effects:
        example = np.empty(levels, np.intp)
        example[codes] = np.arange(len(x))
        varies.append(np.abs(x - x[example[codes]]).max(axis=0) > same)
    stratum = np.sum(varies, axis=0)
    groups = [*(effect.levels for effect in design.effects), len(x)]
    df = np.diff(groups, prepend=0) - np.bincount(stratum, minlength=len(groups) + 1)[1:]
    if stratum.all():
        df[1:] += 1
    else:
        df[0] -= 1
    found = np.append(df.max(), df)[stratum]
    return np.where(found > 0, found, np.nan)


@dataclass(frozen=True, eq=False, kw_only=True)
class LmeModel(MixedModel):
    FUNCTION = "lme"

    @property
    def rows_for_bic(self) -> int:
        return self.solution.optimum.point.data.freedom

    def residuals(self, kind: str | None = None) -> Aligned:
        plain = (
            choice(kind, ["response", "pearson", "normalized"], "A residual's type") == "response"
        )
        return self.frame.aligned(
            self.errors / (1 if plain else np.sqrt(self.solution.residual_variance))
        )

    def predict(self, new: Scope | None, level: int | None = None) -> Aligned:  # type: ignore[override]
        """With the effects of the `level` outermost factors. A new group has no prediction."""
        if level not in (None, *range(len(self.terms) + 1)):
            raise InputError(f"The level is from 0 to {len(self.terms)} here, not {level!r}.")
        return self.prediction(new, self.terms[:level], np.nan)

    def anova(self, others: Sequence[Self], **options: Any) -> pd.DataFrame:
        return self.likelihood_ratios(others, False, options)


FITTERS = (Fitter(lme, ("nlme",), NLME, PRECISION, TOLERANCES, early_stop=1e-3),)
