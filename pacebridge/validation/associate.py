"""The `associate` stage: each score regressed on each exposure, with robust errors."""

from dataclasses import replace
from itertools import compress
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from pacebridge.core import roles
from pacebridge.core.arrays import Bools
from pacebridge.core.errors import InputError, opt
from pacebridge.core.frames import quick_frame, text_array
from pacebridge.core.notes import note
from pacebridge.core.options import Names
from pacebridge.core.result import Result
from pacebridge.core.stage import Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.tables.table import read_table
from pacebridge.models.formula.syntax import names_in
from pacebridge.models.stage_design import StageDesign, whole_design
from pacebridge.models.stage_terms import complete_rows, model_terms
from pacebridge.numerics.aliasing import independent_columns
from pacebridge.validation.clusters import count_clusters, repeated_people
from pacebridge.validation.linear_scores import fit_score
from pacebridge.validation.plain_regressions import plain_regression
from pacebridge.validation.regression_tolerances import LEAST_SQUARES
from pacebridge.validation.score_values import refuse_constant, residualise
from pacebridge.validation.subgroups import (
    Fitted,
    correlation_of,
    interaction_test,
    side_by_side,
    subgroups,
    wald_test,
)
from pacebridge.validation.survey_sample import Sample, SurveyOptions, sample_of, with_design
from pacebridge.validation.tidy_tables import (
    Parts,
    Tables,
    as_tables,
    each_score,
    keyed,
    stack_tables,
    with_q_values,
)
from pacebridge.validation.validation_input import note_interactions, read_columns, refuse_roles

_SCALED = ["estimate", "std_error", "conf_low", "conf_high"]


class AssociateOptions(SurveyOptions):
    """How each score differs with each exposure, by least squares with robust errors."""

    exposure: roles.Term[Annotated[Names, Field(min_length=1)]]
    """The exposures: a column, factor(x), log(x) or ns(x, 3). Each gets a model of its own, and
    a + b puts two in one."""
    age: Annotated[
        str | None,
        roles.Role("age", "It joins the covariates, and the SD is that of the residuals on age."),
    ] = None
    """The column of ages. It joins the covariates, and the SD is that of the residuals on age."""


def read(options: AssociateOptions) -> pd.DataFrame:
    table = read_table(options.table, options)
    frame = read_columns(table, options, {}, options.exposure)
    refuse_roles(model_terms(frame, [], [*options.adjust, *options.exposure]), *options.scores)
    exposed = model_terms(frame, [], options.exposure).columns
    note_interactions(model_terms(frame, [], options.adjust), exposed)
    return with_design(frame, table, options)


def native(table: pd.DataFrame, options: AssociateOptions) -> Output:
    sample = sample_of(table, options)

    def each_exposure(table: pd.DataFrame, score: str, options: AssociateOptions) -> Parts:
        refuse_constant(table[score])
        sd = (residualise(table[score], table[options.age]) if options.age else table[score]).std()
        return stack_tables(
            {
                name: keyed(found, exposure=exposure)
                for name, found in _regress(sample, score, sd, exposure, options).items()
            }
            for exposure in dict.fromkeys(options.exposure)
        )

    return Output(with_q_values(each_score(each_exposure, sample.table, options.within_groups())))


def _regress(
    sample: Sample, score: str, sd: float, exposure: str, options: AssociateOptions
) -> Tables:
    """Subgroups share one model matrix, so that a level or a spline means the same in each."""
    table, label = sample.table, f"{score!r} and {exposure!r}"
    # The exposure comes last, so that it is what gives way to a covariate that fixes it.
    terms = model_terms(table, [options.age], [*options.adjust, exposure])
    rows = complete_rows(table, terms, [score, *filter(None, [options.by])], label)
    whole = whole_design(terms, rows, options.reference)
    wanted = [set(term) for term in model_terms(table, [], [exposure]).terms.terms]
    is_own = np.array([False, *(set(term) in wanted for term in terms.terms.terms)])
    own = is_own[whole.design.assign]
    design = _with_whole_exposure(whole, own, label)
    fits = {}
    for group, chosen, name in subgroups(rows, options.by, label):
        part = replace(design, whole=design.whole[rows.index.get_indexer(chosen.index)])
        fits[group] = _fit(
            _estimable(part, own, name), own, chosen[score], sd, sample, options, name
        )
    tables = as_tables(side_by_side(fits, sample))
    if options.by:
        found, correlation = tables["estimates"], correlation_of(list(fits.values()), sample)
        joint = interaction_test(found, correlation, len(found) // len(fits))
        tables["models"]["joint_interaction_p_value"] = joint
    return tables


def _with_whole_exposure(design: StageDesign, own: Bools, label: str) -> StageDesign:
    """Without aliased columns. A covariate that is part of the exposure, as age is of a spline of
    age, gives way to it: otherwise only the rest of the exposure would be tested."""
    x, assign = design.whole, design.design.assign
    uses = [set(), *(set(names_in(*term)) for term in design.terms.terms.terms)]
    exposed = [uses[term] for term in np.unique(assign[own])]
    alone = own | (assign == 0)
    kept, overlaps = np.ones(len(own), dtype=bool), False
    for term in np.unique(assign[~alone]):
        if uses[term] <= set().union(*exposed):
            beyond = independent_columns(np.hstack([x[:, alone], x[:, assign == term]]))
            kept[assign == term] = is_more = beyond[alone.sum() :].any()
            overlaps |= bool(is_more) and uses[term] in exposed
    kept[np.flatnonzero(kept)] = independent_columns(x[:, kept])
    design = design.keeping(kept)
    if not (own & kept).any():
        raise InputError(
            f"For {label}, the exposure is constant or fixed by the covariates in the "
            f"{len(x)} rows used, so it has no effect of its own. Use fewer covariates."
        )
    if overlaps or kept[alone].sum() < independent_columns(x[:, alone]).sum():
        note.caution(
            f"For {label}, a covariate holds part of the exposure, so the estimates and the joint "
            "test are only of what the exposure adds to it. For its whole effect, leave that "
            "covariate out."
        )
    return design


def _estimable(design: StageDesign, own: Bools, label: str) -> StageDesign:
    kept = design.kept.copy()
    kept[design.kept] = independent_columns(design.matrix)
    if (own & design.kept & ~kept).any():
        raise InputError(
            f"For {label}, the exposure lacks a level or does not vary, so the subgroups cannot be "
            f"compared. Merge levels, or leave out {opt('by')}."
        )
    return replace(design, kept=kept)


def _fit(
    design: StageDesign,
    own: Bools,
    score: pd.Series,
    sd: float,
    sample: Sample,
    options: AssociateOptions,
    label: str,
) -> Fitted:
    own, names = own[design.kept], design.names
    person = repeated_people(sample.table, score.to_frame(), options, label)
    cluster = np.arange(len(score)) if person is None else person
    fit = fit_score(design.matrix, score, np.eye(len(names)), sample, cluster, label)
    found = quick_frame(fit.found)[own]
    per_sd = (found[_SCALED] / sd).add_suffix("_per_sd")
    estimates = found.join(per_sd).assign(score_sd=sd, n=len(score))
    fitted = Fitted({}, score.index, lambda: fit.influence[:, own])
    checks = {
        "n": len(score),
        "joint_p_value": wald_test(found, correlation_of([fitted], sample), np.eye(len(found))),
        "clusters": count_clusters(None if sample.is_survey else person),
    }
    against = text_array(list(compress(design.references(), own)))
    tables = {
        "estimates": keyed(estimates, term=list(compress(names, own))) | {"against": against},
        "coefficients": keyed(fit.found, term=names),
        "models": checks,
    }
    return replace(fitted, tables=tables)


def _has_joint_test(result: Result) -> bool:
    return bool(result["estimates"].filter(["score", "exposure", "group"]).duplicated().any())


_KORN = (
    "Korn EL, Graubard BI (1990). Simultaneous testing of regression coefficients with complex "
    "survey data: use of Bonferroni t statistics. The American Statistician 44:270-276."
)
STAGE = Stage(
    name="associate",
    options=AssociateOptions,
    positional=("table",),
    read=read,
    native=native,
    r_packages=AssociateOptions.survey_packages,
    tolerances=(Tolerance("estimates.*_sd", 1e-10, "mixed", "Rounding."), *LEAST_SQUARES),
    plain_r=plain_regression,
    individuals=("coefficients",),
    citations=lambda result: (_KORN,) if _has_joint_test(result) else (),
    tables={
        "estimates": "Each score's difference by each exposure, in its own units and per SD.",
        "coefficients": "Every term of every model.",
        "models": "Each model's size, and the joint test of its exposure.",
    },
    example="""
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> result = pacebridge.associate(people, scores="true_pace", exposure="sex", age="age")
    >>> result.table[["term", "estimate", "estimate_per_sd", "p_value"]].round(2)
          term  estimate  estimate_per_sd  p_value
    0  sexmale     -0.05            -0.25     0.03
    """,
)
