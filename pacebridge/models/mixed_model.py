"""A fitted linear mixed model, as `lmer` and `lme` share it. numerics/mixed has the maths."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, compress
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError
from pacebridge.core.frames import quick_frame, text_array
from pacebridge.core.notes import note
from pacebridge.core.progress import progress
from pacebridge.core.tolerance import Tolerance
from pacebridge.models.formula.design import Design
from pacebridge.models.formula.model_frame import ModelFrame, model_frame
from pacebridge.models.formula.random_terms import RandomTerm
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Name, Node, names_in
from pacebridge.models.formula.terms import Terms
from pacebridge.models.model import Aligned, Covariance, Model, frame_for_prediction, note_aliased
from pacebridge.models.robust import cr2_covariance
from pacebridge.numerics.mixed.blocks import parents_of
from pacebridge.numerics.mixed.cr2 import mixed_cr2
from pacebridge.numerics.mixed.fit_mixed import MixedDesign, MixedFit

PRECISION = 1e-4
_STOPS = "R's search uses only the likelihood, which is flat at its maximum."
TOLERANCES = (
    Tolerance("coefficients.df", 1e-3, "relative", "lmerTest takes numerical derivatives."),
    Tolerance("variances.covariance|ranef.estimate", PRECISION, "largest", _STOPS),
    Tolerance("variances.sd", 10 * PRECISION, "largest", _STOPS),
    Tolerance("variances.correlation", 10 * PRECISION, "absolute", _STOPS),
    Tolerance("*.log_likelihood|*.aic|*.bic", 1e-5, "absolute", "Rounding in a sum over the rows."),
    Tolerance("variances.groups|*.parameters", 0, "absolute", "Counts must be equal."),
)
_NO_SD = 1e-6  # of the residual's; a smaller one has no correlations
_LONG = 200_000  # rows by random effects, from which a fit can take a second


def complete_scope(data: Scope, nodes: Iterable[Node], subset: Node | None = None) -> Scope:
    """The rows that have all these columns. nlme and rptR choose them before any `scale()`."""
    columns = tuple(Name(name) for name in names_in(*nodes) if name in data.table)
    frame = model_frame(data, Terms(None, (), True, columns), subset, drop_levels=False)
    return replace(data, rows=frame.positions, learnt={})


def mixed_design(
    frame: ModelFrame, design: Design, terms: Sequence[RandomTerm], weights: Floats | None = None
) -> MixedDesign:
    found = MixedDesign(design.matrix(frame), [term.effect(frame) for term in terms], weights)
    if not found.kept.all():
        note_aliased(compress(design.column_terms(), ~found.kept))
    return found


def fit_and_note(design: MixedDesign, y: Floats, reml: bool) -> MixedFit:
    is_long = len(y) + design.fixed.stop**2 > _LONG
    with progress("Fitting") if is_long else nullcontext(lambda _: None) as advance:
        fit = design.fit(y, reml, advance)
    if not fit.optimum.determined:
        note.caution(
            "The data do not determine every variance, as when a grouping factor is a fixed "
            "effect too. Other values would fit as well, and could give other errors."
        )
    if fit.singular:
        note.singular("The fit is singular: a variance is zero, or a correlation is 1 or -1.")
    return fit


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedModel(Model):
    METHODS = ("VarCorr", "ranef")

    terms: Sequence[RandomTerm]
    solution: MixedFit

    @property
    def parameters(self) -> int:
        return len(self.solution.coefficients) + self.solution.design.layout.count

    def statistics(self) -> dict[str, float]:
        return self.statistics_of(self.solution)

    def statistics_of(self, fit: MixedFit) -> dict[str, float]:
        return {
            "n": len(self.frame),
            "sigma": np.sqrt(fit.residual_variance),
            "parameters": self.parameters,
            "log_likelihood": fit.log_likelihood,
            "aic": 2 * (self.parameters - fit.log_likelihood),
            "bic": np.log(self.rows_for_bic) * self.parameters - 2 * fit.log_likelihood,
        }

    @property
    def rows_for_bic(self) -> int:
        return len(self.frame)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"variances": self.VarCorr(), "ranef": self.ranef()}

    def diagnostics(self) -> dict[str, Any]:
        optimum = self.solution.optimum
        record = {
            "criterion": "REML" if self.solution.reml else "ML",
            "steps": optimum.steps,
            "decrement": float(optimum.decrement),
            "singular": self.solution.singular,
            "determined": optimum.determined,
        }
        return {"optimiser": record}

    def VarCorr(self) -> pd.DataFrame:
        """Each random term's variances and then its covariances, and last the residual's."""
        residual, texts, numbers = self.solution.residual_variance, [], []
        for term, G in zip(self.terms, self.solution.variances, strict=True):
            names, sd = term.design.names, np.sqrt(np.abs(G.diagonal()))
            divisor = np.where(sd > _NO_SD * np.sqrt(residual), sd, np.nan)
            for i, j in [*((i, i) for i in range(len(G))), *combinations(range(len(G)), 2)]:
                texts.append((term.grouping.name, names[i], None if i == j else names[j]))
                scaled = (sd[i], np.nan) if i == j else (np.nan, G[i, j] / divisor[i] / divisor[j])
                numbers.append((G[i, j], *scaled, len(term.grouping)))
        texts.append(("Residual", None, None))  # type: ignore[arg-type]
        numbers.append((residual, np.sqrt(residual), np.nan, np.nan))
        return quick_frame(
            dict(zip(["group", "term", "other_term"], zip(*texts, strict=True), strict=True)),
            dict(
                zip(["covariance", "sd", "correlation", "groups"], np.array(numbers).T, strict=True)
            ),
        )

    def ranef(self) -> pd.DataFrame:
        """The predicted random effects: a row for each grouping factor, term and level."""
        order = list(dict.fromkeys(term.grouping for term in self.terms))
        pairs = zip(self.terms, self.solution.modes, strict=True)
        groups, names, levels, values = list[str](), list[str](), list[str](), list[Floats]()
        for term, modes in sorted(pairs, key=lambda pair: order.index(pair[0].grouping)):
            groups += [term.grouping.name] * len(modes)
            names += term.design.names
            levels += term.grouping.labels * len(modes)
            values += list(modes)
        sizes = list(map(len, values))
        texts = {
            "group": text_array(groups, sizes),
            "term": text_array(names, sizes),
            "level": text_array(levels),
        }
        return quick_frame(texts, {"estimate": np.concatenate(values)})

    @cached_property
    def errors(self) -> Floats:
        """y less the fixed and the random effects."""
        return self.solution.y - self.solution.fitted()

    def prediction(
        self, new: Scope | None, terms: Sequence[RandomTerm], unseen: float | None
    ) -> Aligned:
        """With the effects of `terms`. A new group's are `unseen`, and refused if that is None."""
        frame = self.frame
        if new is not None:
            also = [variable for term in terms for variable in term.bar.terms.variables]
            scope = replace(new, learnt=self.frame.scope.learnt)
            frame = frame_for_prediction(scope, self.design, self.offset, *also)
        found = self.design.matrix(frame) @ np.nan_to_num(self.estimate) + frame.offset(self.offset)
        for term in terms:
            codes = term.grouping.codes if new is None else term.grouping.find(frame)
            if unseen is None and (codes < 0).any():
                raise InputError(
                    f"In {counted((codes < 0).sum(), 'row(s)')}, {term.grouping.name} is missing "
                    "or has a level that the fit did not see. Give allow_new_levels=True to "
                    'predict them without its effects, or re_form="NA" to leave out all random '
                    "effects."
                )
            modes = self.solution.modes[self.terms.index(term)]
            effects = np.where(codes < 0, unseen or 0.0, modes[:, codes])
            found += (term.design.matrix(frame).T * effects).sum(axis=0)
        return frame.aligned(found)

    def robust(self, kind: str | None, cluster: Ints | None) -> Covariance:
        """By default, on the grouping factor that has the fewest levels."""
        if kind != "CR2":
            self.unsupported("Any robust covariance but CR2")
        design = self.solution.design
        if design.weights is not None or self.offset or self.frame.terms.offsets:
            self.unsupported("CR2 with weights or an offset")
        if cluster is None:
            cluster = min(design.effects, key=lambda effect: effect.levels).codes
        for term, effect in zip(self.terms, design.effects, strict=True):
            if parents_of(effect, cluster) is None:
                raise InputError(
                    f"CR2 needs each level of {term.grouping.name} to lie within one cluster. "
                    "Cluster on the outermost factor, and make a crossed one a fixed effect."
                )
        return cr2_covariance(*mixed_cr2(self.solution, cluster), self.solution.root)

    def likelihood_ratios(
        self, others: Sequence[Self], refit: bool, options: Mapping[str, Any]
    ) -> pd.DataFrame:
        """Each fit against the next smaller one. `model` is its place among those given."""
        if options:
            self.unsupported(f"The option {next(iter(options))!r} of anova()")
        if not others:
            raise InputError(
                f"anova() of one {self.FUNCTION}() fit is not supported. To test a term, give the "
                "fit without it too: smaller.anova(larger)."
            )
        self.refuse_unlike(others)
        models = [self, *others]
        fits = [one.solution for one in models]
        if refit:
            fits = [fit.design.fit(fit.y, False) if fit.reml else fit for fit in fits]
        if any(fit.reml for fit in fits) and not all(
            one.solution.reml and sorted(one.names) == sorted(self.names) for one in models
        ):
            raise InputError(
                "REML likelihoods compare only with each other, and only if the fixed effects are "
                "the same. Fit all the models by maximum likelihood."
            )
        table = pd.DataFrame(
            [one.statistics_of(fit) for one, fit in zip(models, fits, strict=True)]
        )
        table = table.drop(columns=["n", "sigma"]).sort_values("parameters", kind="stable")
        table.insert(0, "model", table.index + 1)
        statistic, df = 2 * table["log_likelihood"].diff().clip(0), table["parameters"].diff()
        p_value = chdtrc(df.where(df > 0), statistic)
        return table.assign(statistic=statistic, df=df, p_value=p_value).reset_index(drop=True)
