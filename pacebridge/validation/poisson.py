"""The `poisson` stage: rate ratios for counts, such as diseases or limitations."""

from dataclasses import replace
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from pacebridge.core import roles
from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import FitError, InputError, opt
from pacebridge.core.notes import note
from pacebridge.core.options import Names
from pacebridge.core.papers import FRAMINGHAM_PACE
from pacebridge.core.result import Result
from pacebridge.core.stage import Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.tables.table import read_table
from pacebridge.models.formula.syntax import Name, is_call
from pacebridge.models.levels import is_number
from pacebridge.models.model import spread
from pacebridge.models.stage_design import (
    whole_design,
)
from pacebridge.models.stage_terms import StageTerms, model_terms
from pacebridge.numerics.families import FAMILIES, Outcome
from pacebridge.numerics.glm_profile import Profile
from pacebridge.numerics.irls import Glm, GlmFit
from pacebridge.validation.clusters import (
    allows_for_people,
    beside,
    count_clusters,
    note_difference,
    refuse_few,
    repeated_people,
    robust_tidy,
)
from pacebridge.validation.exposures import (
    SCORE,
    ExposureOptions,
    Model,
    Unit,
    build_model,
    check_outcomes,
    each_exposure,
    informative_rows,
    model_rows,
    plain_errors,
)
from pacebridge.validation.plain_regressions import plain_regression
from pacebridge.validation.regression_tolerances import ratio_tolerances
from pacebridge.validation.subgroups import Fitted
from pacebridge.validation.survey_sample import Sample, with_design
from pacebridge.validation.tidy_tables import Parts, keyed, some_rows, tidy, with_ratio
from pacebridge.validation.validation_input import read_columns


class PoissonOptions(ExposureOptions):
    """Rate ratios for each score, from Poisson regression, with robust errors."""

    outcome: roles.Outcome[Names]
    """The columns of counts."""
    baseline: Names = ()
    """The count at baseline, as a covariate: one column for each outcome, in order."""
    offset: roles.Term[Annotated[str | None, Field(min_length=1)]] = None
    """A term whose coefficient is fixed at 1, as in R: log(years) for rates per year."""
    as_published: bool = False
    """Follow the authors' procedure: classical errors and profile-likelihood intervals, with rows
    taken to be independent unless --id is given."""

    @model_validator(mode="after")
    def _paired(self) -> Self:
        check_outcomes(self, self.outcome, "outcome")
        if len(self.baseline) not in (0, len(self.outcome)):
            raise ValueError(
                f"Give one {opt('baseline')} for each {opt('outcome')}, in the same order."
            )
        if any(before == after for before, after in zip(self.baseline, self.outcome, strict=False)):
            raise ValueError(f"An outcome cannot be its own {opt('baseline')}.")
        return self

    def offset_terms(self, table: pd.DataFrame) -> StageTerms:
        return model_terms(table, [], filter(None, [self.offset]))


def read(options: PoissonOptions) -> pd.DataFrame:
    table = read_table(options.table, options)
    own = {name: table.numbers(name) for name in [*options.baseline, *options.outcome]}
    for name in options.outcome:
        wrong = (own[name] < 0) | (own[name] % 1 > 0)
        table.column(name).refuse(
            wrong,
            f"is not a count (0, 1, 2, …). Correct it, or give {opt('missing_value')} if it marks "
            "a missing value.",
        )
    frame = read_columns(table, options, own, filter(None, [options.offset]))
    if options.offset is not None:
        _check_offset(frame, options)
    return with_design(frame, table, options)


def _check_offset(frame: pd.DataFrame, options: PoissonOptions) -> None:
    terms = options.offset_terms(frame)
    column = next(iter(terms.columns), "")
    taken = {*terms.columns} & {*options.scores, *options.outcome}
    is_bare = terms.terms.labels == [Name(column).text]
    is_logged = [is_call(one, "log") for one in terms.terms.variables] == [True]
    are_numbers = column and all(is_number(frame[one]) for one in terms.columns)
    if taken or not (are_numbers and (is_bare or is_logged)):
        raise InputError(
            f"{opt('offset')} cannot be {options.offset!r}. Give a column of numbers or a "
            "logarithm, such as log(days/365.25), without a score or an outcome."
        )
    if is_bare:
        note.caution(
            f"The offset {column!r} is used as it is. For time at risk, give log({column})."
        )


def native(table: pd.DataFrame, options: PoissonOptions) -> Output:
    return each_exposure(_fit, table, options, options.outcome)


def _fit(
    table: pd.DataFrame,
    score: str,
    position: int,
    label: str,
    unit: Unit,
    sample: Sample,
    options: PoissonOptions,
) -> Fitted:
    outcome, baseline = options.outcome[position], options.baseline[position : position + 1]
    offset = options.offset_terms(table)
    needed = [outcome, *offset.columns]
    terms, rows = model_rows(table, score, options, needed, label, baseline)
    informative = informative_rows(rows, terms, outcome, options.reference, label)
    model = build_model(terms, rows[informative], options, label)
    person = repeated_people(table, rows, options, label)
    rows, person = rows[informative], None if person is None else person[informative]
    counts = rows[outcome].to_numpy(float)
    known = whole_design(offset, rows, {}).matrix[:, 1:].sum(axis=1)
    fit = _finite_fit(model, counts, known, sample.weights_of(rows.index))
    if sample.is_survey:
        influence = fit.sandwich().influence(model.back)
        coefficients = sample.tidy(model.back @ fit.coefficients, influence, rows.index, label)
    elif options.as_published and not allows_for_people(sample.table, options):
        coefficients = _published(model, fit)
    else:
        coefficients = _robust(model, fit, person)
    sizes = {"n": len(informative), "events": int((counts > 0).sum())}
    checks = {
        "log_likelihood": fit.log_likelihood,
        "dispersion": fit.pearson_dispersion,
        "clusters": count_clusters(person),
    }
    if sample.is_survey:
        checks = dict.fromkeys(checks, np.nan)
    own = some_rows(coefficients, slice(SCORE, SCORE + 1))
    usual = {name: own[name] for name in coefficients.loc[:, :"df"].columns}
    limits = [name for name in coefficients.columns if "conf_" in name]
    tables: Parts = {
        "estimates": with_ratio(usual, "rate_ratio") | sizes | own | unit,
        "coefficients": keyed(coefficients.drop(columns=limits), term=model.design.names),
        "models": pd.DataFrame([sizes | checks]),
    }
    return Fitted(tables, rows.index, lambda: fit.sandwich().influence(model.back[[SCORE]]))


def _finite_fit(model: Model, counts: Floats, offset: Floats, weights: Floats | None) -> GlmFit:
    """glm's errors come from the weights before its last step, so one more is taken."""
    outcome = Outcome(counts, np.ones(len(counts)) if weights is None else weights)
    problem = Glm(model.basis, outcome, FAMILIES["poisson"], offset, epsilon=1e-11, maxit=100)
    try:
        near = problem.fit()
        fit = replace(problem, maxit=1).fit(eta=near.eta)
    except FitError:
        raise model.failure() from None
    settled = fit.kept.all() and fit.weights @ (fit.eta - near.eta) ** 2 < 1e-8
    if not (settled and not fit.separated and model.is_bounded(fit.covariance[1:, 1:])):
        raise model.failure([np.nan_to_num(spread(fit.coefficients, fit.kept))[1:]])
    return replace(fit, problem=problem)


def _classical(model: Model, fit: GlmFit) -> pd.DataFrame:
    """Wald's errors and p-values. The score's interval is the profile likelihood's."""
    errors = np.linalg.norm(model.back @ fit.root, axis=1)
    table = tidy(model.back @ fit.coefficients, errors).assign(df=np.nan)
    try:
        with np.errstate(all="ignore"):
            limits = Profile(fit, model.back[SCORE]).exact_limits(0.95)
    except FitError:
        note.caution(f"For {model.label}, the profile interval could not be found.")
        limits = [np.nan, np.nan]
    table.at[SCORE, "conf_low"], table.at[SCORE, "conf_high"] = limits
    return table


def _robust(model: Model, fit: GlmFit, person: Ints | None) -> pd.DataFrame:
    classical = _classical(model, fit)
    if person is None:
        person = np.arange(len(model.basis))
    else:
        refuse_few(person, model.label)
    estimate = model.back @ fit.coefficients
    robust = robust_tidy(estimate, fit.sandwich(), model.back, person, model.label)
    note_difference(robust["std_error"][SCORE], classical["std_error"][SCORE], model.label, False)
    return beside(robust, classical, "classical_")


def _published(model: Model, fit: GlmFit) -> pd.DataFrame:
    classical = _classical(model, fit)
    errors = plain_errors(fit.sandwich(), model.back, np.arange(len(model.basis)))
    note_difference(errors[SCORE], classical["std_error"][SCORE], model.label, True)
    robust = tidy(classical["estimate"], errors)
    return classical.assign(robust_std_error=errors, robust_p_value=robust["p_value"])


_INTERPOLATED = "R interpolates the profile between a few fits; we solve for the limit."


def _tolerances(result: Result) -> tuple[Tolerance, ...]:
    leading = (
        Tolerance("estimates.conf_*", 1e-3, "mixed", _INTERPOLATED),
        Tolerance("estimates.ratio_*", 1e-3, "relative", _INTERPOLATED),
    )
    return (
        *(leading if "robust_std_error" in result.table else ()),
        Tolerance("estimates.classical_conf_*", 1e-3, "mixed", _INTERPOLATED),
        Tolerance("models.dispersion", 1e-7, "mixed", "It follows from the estimates."),
        *ratio_tolerances(1e-7, "glm stops when the deviance settles, just short of the top."),
    )


STAGE = Stage(
    name="poisson",
    options=PoissonOptions,
    positional=("table",),
    read=read,
    native=native,
    r_packages=lambda options: ("sandwich", *options.survey_packages()),
    tolerances=_tolerances,
    early_stop=lambda _: 5e-4,
    plain_r=plain_regression,
    individuals=("coefficients",),
    citations=(FRAMINGHAM_PACE,),
    tables={
        "estimates": "Each score's `rate_ratio` for each count, by default per SD.",
        "coefficients": "Every term of every model.",
        "models": "Each model's size, log likelihood and `dispersion`.",
    },
    example="""
    >>> import numpy as np
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> people["diseases"] = np.random.default_rng(1).poisson(np.exp(people["true_pace"]))
    >>> result = pacebridge.poisson(people, scores="true_pace", outcome="diseases", age="age")
    >>> result.table[["rate_ratio", "ratio_low", "ratio_high"]].round(2)
       rate_ratio  ratio_low  ratio_high
    0        1.21       1.13         1.3
    """,
)
