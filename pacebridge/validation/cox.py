"""The `cox` stage: proportional hazards regression, and Kaplan–Meier curves."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pydantic import model_validator
from scipy.special import chdtrc

from pacebridge.core import roles
from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.errors import InputError, opt
from pacebridge.core.frames import Columns, quick_frame
from pacebridge.core.notes import note
from pacebridge.core.options import Names
from pacebridge.core.papers import FRAMINGHAM_PACE
from pacebridge.core.stage import Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.models.formula.syntax import names_in
from pacebridge.models.linked_rows import linked
from pacebridge.numerics.aliasing import triangular
from pacebridge.numerics.concordance import concordance
from pacebridge.numerics.cox_fit import CoxControl, CoxFit, fit_cox
from pacebridge.numerics.cox_likelihood import time_scale
from pacebridge.numerics.risk_sets import FollowUp, RiskSets
from pacebridge.numerics.sandwich import Sandwich
from pacebridge.validation.added_concordance import Ranking, added, comparisons
from pacebridge.validation.clusters import count_clusters, refuse_few, robust_tidy
from pacebridge.validation.exposures import (
    ExposureOptions,
    Model,
    Unit,
    as_exposure,
    build_model,
    each_model,
    informative_rows,
    model_rows,
    plain_errors,
    z_score,
)
from pacebridge.validation.follow_up import (
    FollowUpOptions,
    dependent_people,
    followed_rows,
    read_follow_up,
)
from pacebridge.validation.plain_regressions import plain_regression
from pacebridge.validation.regression_tolerances import ratio_tolerances
from pacebridge.validation.score_curves import score_curves
from pacebridge.validation.subgroups import Fitted, side_by_side, subgroups
from pacebridge.validation.survey_sample import Sample, numbered, sample_of
from pacebridge.validation.tidy_tables import (
    Parts,
    keyed,
    some_rows,
    tidy,
    tidy_columns,
    with_q_values,
    with_ratio,
)

_MANY_CLUSTERS = 50
_SWAPS = "Nearly equal risks can swap places."
_CONTROL = CoxControl(eps=1e-11, toler_chol=1e-13, iter_max=100)


class CoxOptions(ExposureOptions, FollowUpOptions):
    """Hazard ratios for each score, from Cox models with Efron's treatment of ties."""

    strata: roles.Other[Names] = ()
    """Columns whose combinations each get a baseline hazard of their own."""
    cluster: roles.Other[str | None] = None
    """The column that groups related rows, such as families, for robust standard errors."""
    as_published: bool = False
    """Follow the authors' procedure: rows are independent unless --id is given, and clustered
    errors are coxph's, with no correction for few clusters."""

    @model_validator(mode="after")
    def _one_design(self) -> Self:
        if self.cluster and self.weights:
            raise ValueError(f"With {opt('weights')}, give the clusters to {opt('psu')}.")
        return self


def read(options: CoxOptions) -> pd.DataFrame:
    return read_follow_up(options, options.strata, options.cluster)


def native(table: pd.DataFrame, options: CoxOptions) -> Output:
    sample, options = sample_of(table, options, options.cluster), options.within_groups()
    rankings: dict[tuple[int, str | None], dict[str, Ranking]] = defaultdict(dict)

    def each_group(table: pd.DataFrame, score: str, position: int, options: CoxOptions) -> Parts:
        table, unit = as_exposure(table, score, options)
        label, fits, parts = f"{score!r} and {options.event[position]!r}", {}, []
        for group, rows, name in subgroups(table, options.by, label):
            parts.append(part := _analysis(rows, score, position, name, sample, options))
            fits[group], rankings[position, group][score] = _regress(part, unit, sample, options)
        curves = _curves(parts, table[score], position, sample, options)
        return {**side_by_side(fits, sample), **curves}

    def compared(position: int, group: str | None) -> pd.DataFrame:
        def refit(score: str, rows: pd.Index) -> Ranking:
            table = as_exposure(sample.table, score, options)[0].loc[rows]
            part = _analysis(table, score, position, "", sample, options)
            return part.ranking(part.fit()[1])

        outcome = options.event[position]
        label = repr(outcome) + ("" if group is None else f" where {options.by!r} is {group!r}")
        found = comparisons(rankings[position, group], refit, sample, label)
        keys = {} if group is None else {"group": group}
        return quick_frame(keyed(found, outcome=outcome, **keys))

    tables = each_model(each_group, sample.table, options, options.event).tables
    if len(options.scores) > 1:
        pairs = pd.concat([compared(*key) for key in rankings], ignore_index=True)
        tables |= with_q_values({"comparisons": pairs})
    return Output(tables)


@dataclass(frozen=True, eq=False)
class _Analysis:
    """The rows of one model. Only the `informative` ones are in `model` and `sets`."""

    score: str
    rows: pd.DataFrame
    informative: Bools
    model: Model
    sets: RiskSets
    everyone: RiskSets
    has_people: bool
    cluster: Ints | None

    def fit(self) -> tuple[CoxFit, Floats]:
        """On the basis; and the coefficients of the design."""
        model = self.model
        fit = fit_cox(self.sets, model.basis[:, 1:], 0, _CONTROL)
        if not (fit.converged and fit.kept.all() and model.is_bounded(fit.covariance)):
            raise model.failure([fit.beta])
        return fit, model.back[1:, 1:] @ fit.beta

    def without_score(self) -> Floats:
        """The coefficients of the covariates' own model, with zeros for terms of the score."""
        design = self.model.design
        is_free = [self.score not in names_in(*term) for term in design.terms.terms.terms]
        free = np.array([True, *is_free])[design.design.assign[design.kept]]
        beta = np.zeros(len(free))
        if free[1:].any():
            matrix = design.matrix[:, free]
            back = np.linalg.inv(triangular(matrix) / np.sqrt(len(matrix)))[:, 1:]
            beta[free] = back @ fit_cox(self.sets, matrix @ back, 0, _CONTROL).beta
        return beta[1:]

    def ranking(self, beta: Floats) -> Ranking:
        risk, columns = np.full(len(self.rows), -np.inf), self.model.design.matrix.T[1:]
        # A column at a time, so that equal rows get exactly equal risks.
        risk[self.informative] = sum(b * c for b, c in zip(beta, columns, strict=True))
        share, influence = concordance(self.everyone, risk[self.everyone.order])
        return Ranking(share, self.everyone.restored(influence), self.rows.index)


def _follow_up(rows: pd.DataFrame, position: int, options: CoxOptions) -> FollowUp:
    names = filter(None, [options.time_of(position), options.entry])
    time, *entry = (rows[name].to_numpy(float) for name in names)
    return FollowUp(time, rows[options.event[position]].to_numpy() == 1, *entry).merged()


def _analysis(
    table: pd.DataFrame, score: str, position: int, label: str, sample: Sample, options: CoxOptions
) -> _Analysis:
    time, event = options.time_of(position), options.event[position]
    needed = [time, event, options.entry, *options.strata, options.cluster]
    terms, rows = model_rows(table, score, options, needed, label)
    if options.entry is not None:
        rows = followed_rows(rows, time, rows[options.entry], label)
    follow_up, weights = _follow_up(rows, position, options), sample.weights_of(rows.index)
    stratum = numbered(rows, *options.strata) if options.strata else None
    sets = everyone = RiskSets(follow_up, stratum, weights)

    informative = informative_rows(rows, terms, event, options.reference, label)
    used = rows
    if not informative.all():
        used = rows[informative]
        sets = RiskSets(
            follow_up[informative],
            None if stratum is None else stratum[informative],
            None if weights is None else weights[informative],
        )
    model = build_model(terms, used, options, label, sets.stratum)
    person = dependent_people(table, rows, position, options, label, options.cluster)
    cluster = person
    if options.cluster is not None:
        given = numbered(rows, options.cluster)
        cluster = given if person is None else linked(pd.DataFrame({0: given, 1: person}))
        if cluster.max() < given.max():
            note.changed(
                f"For {label}, the {given.max() + 1} clusters of {options.cluster!r} became "
                f"{cluster.max() + 1}, since those that share a person count as one."
            )
    return _Analysis(score, rows, informative, model, sets, everyone, person is not None, cluster)


def _regress(
    part: _Analysis, unit: Unit, sample: Sample, options: CoxOptions
) -> tuple[Fitted, Ranking]:
    model, used, (fit, beta) = part.model, part.rows.index[part.informative], part.fit()
    back = model.back[1:, 1:]
    cluster = None if part.cluster is None or sample.is_survey else part.cluster[part.informative]

    def influence() -> Floats:
        return fit.likelihood.sandwich(fit.covariance).influence(model.back[1:])

    found: pd.DataFrame | Columns
    if sample.is_survey:
        found = sample.tidy(beta, influence(), used, model.label)
    elif cluster is None:
        found = tidy_columns(beta, np.sqrt(np.diag(back @ fit.covariance @ back.T))) | {
            "df": np.nan
        }
    else:
        found = _clustered(beta, fit.likelihood.sandwich(fit.covariance), model, cluster, options)
    coefficients, ranking = with_ratio(found, "hazard_ratio"), part.ranking(beta)
    counts = {"n": len(part.rows), "events": len(part.sets.failed)}
    checks = {
        "log_likelihood": np.nan if sample.is_survey else fit.likelihood.value,
        "concordance": ranking.concordance,
        **_proportionality(fit, part, sample),
        "clusters": count_clusters(cluster),
        **added(ranking, part.ranking(part.without_score()), sample),
    }
    tables = {
        "estimates": some_rows(coefficients, slice(1)) | counts | unit,
        "coefficients": keyed(coefficients, term=model.design.names[1:]),
        "models": counts | checks,
    }
    return Fitted(tables, used, lambda: influence()[:, :1]), ranking


def _proportionality(fit: CoxFit, part: _Analysis, sample: Sample) -> dict[str, float]:
    alone, together, label = np.nan, np.nan, part.model.label
    if sample.is_survey:
        note.info("Proportional hazards are not tested: the test does not allow for a design.")
    elif part.has_people:
        note.caution(
            f"For {label}, proportional hazards are not tested: the test needs independent rows."
        )
    else:
        # The first column of the basis is the score, centred and scaled.
        tested = np.arange(1), np.arange(len(fit.beta))
        alone, together = fit.likelihood.proportionality(time_scale(part.sets), fit.kept, tested)
        if np.isnan(together):
            alone = np.nan
            note.caution(
                f"For {label}, there are too few event times to test proportional hazards."
            )
    p_values = chdtrc([1, len(fit.beta)], [alone, together])
    return {"ph_p_value": p_values[0], "ph_global_p_value": p_values[1]}


def _curves(
    parts: list[_Analysis], score: pd.Series, position: int, sample: Sample, options: CoxOptions
) -> Parts:
    """Of all subgroups together."""
    rows = pd.concat([part.rows for part in parts]) if options.by else parts[0].rows
    cluster = parts[0].cluster
    if sample.is_survey or options.by:
        units = sample.units_of(rows.index)
        cluster = units if units.max() + 1 < len(rows) else None
    z, weights = z_score(score).reindex(rows.index).to_numpy(), sample.weights_of(rows.index)
    return score_curves(_follow_up(rows, position, options), z, weights, cluster)


def _clustered(
    beta: Floats, sandwich: Sandwich, model: Model, cluster: Ints, options: CoxOptions
) -> pd.DataFrame:
    contrasts, label = model.back[1:], model.label
    if not options.as_published:
        refuse_few(cluster, label)
        return robust_tidy(beta, sandwich, contrasts, cluster, label)
    if (count := count_clusters(cluster)) == 1:
        raise InputError(
            f"For {label}, there is only one cluster. Leave out {opt('cluster')} or {opt('id')}."
        )
    if count < _MANY_CLUSTERS:
        note.caution(
            f"For {label}, coxph's errors are too small with {count:.0f} clusters. Without "
            f"{opt('as_published')} they are corrected."
        )
    return tidy(beta, plain_errors(sandwich, contrasts, cluster)).assign(df=np.nan)


STAGE = Stage(
    name="cox",
    options=CoxOptions,
    positional=("table",),
    read=read,
    native=native,
    r_packages=lambda options: ("survival", *options.survey_packages()),
    tolerances=(
        Tolerance("models.added_concordance_p_value", 1e-4, "log", _SWAPS),
        Tolerance("comparisons.*_value", 1e-4, "log", _SWAPS),
        Tolerance("models.*concordance*|comparisons.estimate", 1e-7, "absolute", _SWAPS),
        Tolerance("comparisons.std_error|comparisons.conf_*", 1e-7, "absolute", _SWAPS),
        *ratio_tolerances(1e-7, "coxph stops when the likelihood settles, just short of the top."),
        Tolerance("*.survival", 1e-12, "absolute", "Rounding in a long product."),
    ),
    plain_r=plain_regression,
    individuals=("coefficients", "groups", "survival", "curves"),
    citations=(FRAMINGHAM_PACE,),
    tables={
        "estimates": "Each score's `hazard_ratio` for each outcome, by default per SD.",
        "coefficients": "Every term of every model.",
        "models": "Each model's concordance, what the score adds, and tests of proportionality.",
        "groups": "The people and events with low, middle and high scores.",
        "survival": "Those groups' Kaplan–Meier curves, with every step, unweighted.",
        "curves": "The curves as drawn: at round times, with 95% bands.",
        "comparisons": "With several scores: the difference in concordance of each pair.",
    },
    example="""
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> result = pacebridge.cox(
    ...     people, scores="true_pace", time="years_followed", event="died", age="age"
    ... )
    >>> result.table[["hazard_ratio", "ratio_low", "ratio_high"]].round(2)
       hazard_ratio  ratio_low  ratio_high
    0          1.65       1.37        1.98
    """,
)
