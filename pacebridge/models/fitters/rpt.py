"""rptR's `rpt`, for a Gaussian outcome and random intercepts.

    repeatability = Gₜ/(ΣG + σ²),   and with `adjusted = FALSE`, Var(Xβ) joins the divisor

The interval is from refits to simulated outcomes. The likelihood ratio is of the fit without that
factor: by maximum likelihood if it is the only one, else by REML. Its p is half that of χ²₁.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Literal

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.progress import track
from pacebridge.core.tolerance import Tolerance
from pacebridge.models.fitters.lmer import LmerModel, lmer
from pacebridge.models.formula.arguments import constant_of
from pacebridge.models.formula.design import INTERCEPT
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Call, Node
from pacebridge.models.formula.terms import Formula
from pacebridge.models.mixed_model import PRECISION, complete_scope
from pacebridge.models.model import Covariance, Model
from pacebridge.models.model_call import Fitter
from pacebridge.numerics.least_squares import least_squares
from pacebridge.numerics.mixed.fit_mixed import MixedDesign, MixedFit
from pacebridge.numerics.mixed.one_way import Groups, Sums, boundary_p_value, fit_one_way
from pacebridge.numerics.mixed.simulation import simulate
from pacebridge.numerics.r_random import LARGEST_SEED, RRandom

RPTR = (
    "Stoffel MA, Nakagawa S, Schielzeth H (2017). rptR: repeatability estimation and variance "
    "decomposition by generalized linear mixed-effects models. Methods in Ecology and Evolution 8."
)
_OTHERS = ("Residual", "Overdispersion", "Fixed")
_MOST_DRAWS = 1_000_000


def _group_names(node: Node) -> tuple[str, ...]:
    nodes = node.arguments if isinstance(node, Call) and node.function == "c" else [node]
    names = [name for name in map(constant_of, nodes) if isinstance(name, str)]
    if len(set(names)) < len(nodes):
        raise InputError('`grname` has each name once, in quotes: "id", or c("id", "plate").')
    return tuple(names)


def rpt(
    formula: Formula,
    grname: Annotated[tuple[str, ...], _group_names],
    data: Scope,
    datatype: Literal["Gaussian"] = "Gaussian",
    *,
    CI: float = 0.95,
    nboot: int = 1000,
    npermut: int = 0,
    ratio: bool = True,
    adjusted: bool = True,
    seed: int = 1,
) -> "Repeatability":
    """The share of the variance that each grouping factor has, with a bootstrap interval.

    `seed` is not rptR's argument: it stands for `set.seed(seed)` just before the call.

    Examples
    --------
    >>> import pacebridge
    >>> from pacebridge.models import rpt
    >>> visits = pacebridge.simulate_trial()  # simulated
    >>> fit = rpt("pace ~ (1 | id)", visits, grname="id", nboot=20)
    >>> fit.table.iloc[:, :2].round(2)
      group  estimate
    0    id      0.73
    """
    if not (0 < CI < 1 and max(nboot, npermut) <= _MOST_DRAWS and abs(seed) <= LARGEST_SEED):
        raise InputError(
            f"`CI` lies between 0 and 1, `nboot` and `npermut` are at most {_MOST_DRAWS:,}, and "
            f"`seed` is at most {LARGEST_SEED}."
        )
    model = lmer(formula, complete_scope(data, [formula]))
    factors = _factors(model, grname)
    tested = [name for name in grname if name in factors]
    shown = [*tested, *(name for name in _OTHERS if name in grname)]
    rows = [[*factors, *_OTHERS].index(name) for name in shown]
    design, y, random = model.solution.design, model.solution.y, RRandom(seed)
    groups = Groups(design.effects[0].codes, design.x) if len(factors) == 1 else None

    def shares(outcomes: Iterable[Floats], count: int, label: str) -> Floats:
        if groups is None:
            each = track(chain.from_iterable(outcomes), label, count)
            found = np.array([_variances(design.fit(one)) for one in each]).T
        else:
            with_fixed = "Fixed" in shown or not adjusted
            found = _one_way_variances(groups, track(outcomes, label), with_fixed)
        total = found[:-1].sum(axis=0) + (0 if adjusted else found[-1])
        return np.asarray(np.insert(found, -1, found[-2], axis=0)[rows] / (total if ratio else 1))

    estimate = shares([y[None]], 1, "Fitting")[:, 0]
    table = pd.DataFrame({"group": shown, "estimate": estimate})
    table[["std_error", "conf_low", "conf_high", "likelihood_ratio", "p_value"]] = np.nan
    if nboot > 1:
        draws = shares(_simulated(model.solution, groups, nboot, random), nboot, "Bootstrap")
        table["std_error"] = draws.std(axis=1, ddof=1)
        table[["conf_low", "conf_high"]] = np.quantile(
            draws, [(1 - CI) / 2, (1 + CI) / 2], axis=1
        ).T
    for row, name in enumerate(tested):
        fitted, fall = _without(model.solution, groups, factors.index(name))
        table.loc[row, ["likelihood_ratio", "p_value"]] = fall, boundary_p_value(fall)
        if npermut > 1:
            permuted = (
                (fitted + (y - fitted)[random.sample(len(y))])[None] for _ in range(npermut - 1)
            )
            found = shares(permuted, npermut - 1, "Permuting")[row]
            table.loc[row, "permutation_p_value"] = (1 + (found >= estimate[row]).sum()) / npermut
    table["groups"] = pd.Series(
        [len(model.terms[factors.index(one)].grouping) for one in tested], dtype=float
    )
    return Repeatability(
        frame=model.frame,
        design=model.design,
        estimate=np.empty(0),
        covariance=Covariance(np.empty((0, 0))),
        table=table,
    )


def _factors(model: LmerModel, wanted: Sequence[str]) -> list[str]:
    factors = [term.grouping.name for term in model.terms]
    if len(set(factors)) < len(factors) or any(t.design.names != [INTERCEPT] for t in model.terms):
        raise InputError("rpt() supports one random intercept for each factor, and no slopes.")
    if set(wanted) - {*factors, *_OTHERS} or not set(wanted) & set(factors):
        raise InputError(
            f"`grname` names one or more of the grouping factors, {name_some(factors)}, and may "
            'add "Residual" and "Fixed".'
        )
    if model.frame.terms.offsets:
        raise InputError("rpt() takes no offset here. Subtract it from the outcome.")
    return factors


def _variances(fit: MixedFit) -> list[float]:
    """Each factor's, the residual's and the fixed effects'."""
    fixed = (fit.design.x @ fit.coefficients).var(ddof=1)
    return [*(G.item() for G in fit.variances), fit.residual_variance, float(fixed)]


def _one_way_variances(groups: Groups, batches: Iterable[Floats], with_fixed: bool) -> Floats:
    """The same, as rows. The outcomes themselves are kept only if the last is wanted."""
    kept, parts = [], []
    for batch in batches:
        parts.append(groups.sums(batch))
        kept += list(batch) if with_fixed else []
    between, within = Sums.joined(parts).variances()
    fixed = np.zeros(len(within))
    for number, y in enumerate(kept):
        fixed[number] = (y - groups.residuals(y, between[number] / within[number])).var(ddof=1)
    return np.array([between, within, fixed])


def _simulated(
    fit: MixedFit, groups: Groups | None, count: int, random: RRandom
) -> Iterator[Floats]:
    *between, within, _ = _variances(fit)
    mean = fit.design.x @ fit.coefficients
    if groups is not None:
        *between, within = groups.sums(fit.y[None]).variances()[:, 0]
        mean = fit.y - groups.residuals(fit.y, between[0] / within)
    codes = [effect.codes for effect in fit.design.effects]
    for batch in simulate(codes, [one / within for one in between], count, random):
        yield mean + np.sqrt(within) * batch


def _without(fit: MixedFit, groups: Groups | None, position: int) -> tuple[Floats, float]:
    """The fitted values without one factor, and the likelihood ratio."""
    design = fit.design
    if groups is not None:
        residuals = least_squares(design.x, fit.y).residuals
        return fit.y - residuals, fit_one_way(residuals, groups).likelihood_ratio
    others = [effect for number, effect in enumerate(design.effects) if number != position]
    smaller = MixedDesign(design.x, others).fit(fit.y)
    return smaller.fitted(), 2 * (fit.log_likelihood - smaller.log_likelihood)


@dataclass(frozen=True, eq=False, kw_only=True)
class Repeatability(Model):
    FUNCTION = "rpt"

    table: pd.DataFrame

    @property
    def names(self) -> list[str]:
        return []

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"repeatabilities": self.table}


_REFITS = "Where lme4's optimiser stops, in the fit and in each refit."
_TOLERANCES = (
    Tolerance("repeatabilities.groups", 0, "absolute", "Counts must be equal."),
    Tolerance("repeatabilities.likelihood_ratio", 1e-6, "mixed", "Rounding in lme4's deviance."),
    Tolerance("repeatabilities.estimate|*.std_error|*.conf_*", PRECISION, "mixed", _REFITS),
)
FITTERS = (Fitter(rpt, ("rptR", "lme4"), RPTR, PRECISION, _TOLERANCES),)
