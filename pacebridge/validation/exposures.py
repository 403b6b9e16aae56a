"""Scores as exposures: what cox, hazards, poisson and multinomial share. See `exposures.R`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Annotated, TypeVar

import numpy as np
import pandas as pd

from pacebridge.core import roles
from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import FitError, InputError, name_some, opt
from pacebridge.core.notes import note
from pacebridge.core.stage import Output
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Name
from pacebridge.models.levels import as_labelled_factor
from pacebridge.models.stage_design import (
    StageDesign,
    factor_column,
    whole_design,
)
from pacebridge.models.stage_terms import StageTerms, complete_rows, model_terms
from pacebridge.numerics.aliasing import ALIASING, independent_columns, triangular
from pacebridge.numerics.newton import Maximum, Objective, maximise
from pacebridge.numerics.sandwich import Sandwich
from pacebridge.validation.clusters import refuse_few, robust_tidy
from pacebridge.validation.score_values import refuse_constant, residualise
from pacebridge.validation.subgroups import Fitted, side_by_side, subgroups
from pacebridge.validation.survey_sample import Sample, SurveyOptions, sample_of
from pacebridge.validation.tidy_tables import (
    Parts,
    Settings,
    each_score,
    keyed,
    stack_tables,
    tidy,
    with_q_values,
)
from pacebridge.validation.validation_input import ValidationOptions

SCORE = 1
"""The score's column in every model matrix, after the intercept."""
_UNBOUNDED = 100  # the standard error of a row's log risk; separation sends it to infinity
_SUSPECT = 10  # a term's effect on log risk, over its range


Unit = dict[str, str | float]


class ExposureOptions(SurveyOptions):
    age: Annotated[
        str | None,
        roles.Role("age", "Each score is residualised on age, and age joins the covariates."),
    ] = None
    """The column of ages. Each score is residualised on age, and age joins the covariates."""
    standardise: bool = True
    """Give effects per standard deviation of the score, rather than per unit."""


def as_exposure(
    table: pd.DataFrame, score: str, options: ExposureOptions
) -> tuple[pd.DataFrame, Unit]:
    """The table with the score residualised and z-scored, before any row is dropped; and the
    columns that say what an effect is per."""
    values = table[score]
    refuse_constant(values)
    if options.age is not None:
        values = residualise(values, table[options.age])
    exposed = table.copy(deep=False)
    exposed[score] = z_score(values) if options.standardise else values
    unit = "per SD" if options.standardise else "per unit"
    return exposed, {"unit": unit, "score_sd": values.std()}


def z_score(values: pd.Series) -> pd.Series:
    z = (values.to_numpy() - values.mean()) / values.std()
    return pd.Series(z, values.index, name=values.name, copy=False)


def each_model(
    fit: Callable[[pd.DataFrame, str, int, Settings], Parts],
    table: pd.DataFrame,
    options: Settings,
    outcomes: Sequence[str],
) -> Output:
    """Fit each score to each outcome, which `fit` is given by its position."""

    def each_outcome(table: pd.DataFrame, score: str, options: Settings) -> Parts:
        return stack_tables(
            {
                name: keyed(found, outcome=outcome)
                for name, found in fit(table, score, position, options).items()
            }
            for position, outcome in enumerate(outcomes)
        )

    return Output(with_q_values(each_score(each_outcome, table, options)))


Exposure = TypeVar("Exposure", bound=ExposureOptions)


def each_exposure(
    fit: Callable[[pd.DataFrame, str, int, str, Unit, Sample, Exposure], Fitted],
    table: pd.DataFrame,
    options: Exposure,
    outcomes: Sequence[str],
) -> Output:
    """As `each_model`, in each subgroup. `fit` is also given a label, the unit and the sample."""
    sample = sample_of(table, options)

    def each_group(table: pd.DataFrame, score: str, position: int, options: Exposure) -> Parts:
        table, unit = as_exposure(table, score, options)
        groups = subgroups(table, options.by, f"{score!r} and {outcomes[position]!r}")
        fits = {
            group: fit(rows, score, position, label, unit, sample, options)
            for group, rows, label in groups
        }
        return side_by_side(fits, sample)

    return each_model(each_group, sample.table, options.within_groups(), outcomes)


def check_outcomes(options: ValidationOptions, outcomes: Sequence[str], option: str) -> None:
    if not outcomes or len(set(outcomes)) < len(outcomes):
        raise ValueError(f"Give {opt(option)} at least one column, and each column only once.")
    if both := sorted(set(outcomes) & {*options.adjust, options.age}):
        raise ValueError(f"The column {both[0]!r} cannot be both an outcome and a covariate.")


def model_rows(
    table: pd.DataFrame,
    score: str,
    options: ValidationOptions,
    needed: Iterable[str | None],
    label: str,
    covariates: Iterable[str] = (),
) -> tuple[StageTerms, pd.DataFrame]:
    """The terms, with the score first, and the rows that have them and the `needed` columns."""
    terms = model_terms(table, [score, options.age, *covariates], options.adjust)
    return terms, complete_rows(table, terms, filter(None, needed), label)


def informative_rows(
    rows: pd.DataFrame,
    terms: StageTerms,
    outcome: str,
    reference: Mapping[str, str],
    label: str,
) -> Bools:
    """Which rows add to the likelihood: all but those of a covariate's level with no events.

    Such a level has a coefficient of −∞, so a fit to the other rows gives the limit that the other
    coefficients tend to. Its rows are still in the analysis, with a risk of zero, and are counted.
    """
    happened = rows[outcome].to_numpy() > 0
    if not happened.any():
        raise InputError(
            f"There are no events for {label}: {outcome!r} is 0 in all {len(rows)} rows used. "
            "Check that column and what the others lack."
        )
    keep = np.ones(len(rows), dtype=bool)
    scope = Scope(rows)
    for variable in [term[0] for term in terms.terms.terms[1:] if len(term) == 1]:
        column = variable.name if isinstance(variable, Name) else factor_column(variable, rows)
        if column is not None:
            values = rows[column]
            if not (factor_column(variable, rows) or _binary(values)):
                continue
        elif scope[variable].kind in ("factor", "text", "logical"):
            column, values = (
                terms.plain([variable.text])[0],
                pd.Series(scope[variable].values, rows.index),
            )
        else:
            continue
        codes = values.factorize(use_na_sentinel=False)[0]
        eventless = (np.bincount(codes, happened) == 0)[codes]
        if not eventless.any():
            continue
        levels = list(as_labelled_factor(values[eventless]).categories)
        if (first := reference.get(column)) in levels:
            raise InputError(
                f"For {label}, the reference level {first!r} of {column!r} has no "
                f"events. Give {opt('reference')} another level."
            )
        note.separation(
            f"For {label}, {counted(eventless.sum(), 'row(s) has/have', of=len(rows))} a level of "
            f"{column!r} with no events ({len(levels)} of its levels). The fitted risk there is "
            "zero (separation), and such a level gets no coefficient."
        )
        keep &= ~eventless
    return keep


def _binary(values: pd.Series) -> bool:
    x = values.to_numpy(float)
    return bool(((x == x.min()) | (x == x.max())).all())


@dataclass(frozen=True)
class Model:
    """One score and one outcome. It is fitted on a basis, so that collinearity costs no digits."""

    label: str
    design: StageDesign

    @cached_property
    def triangle(self) -> Floats:
        """The design is `basis @ triangle`."""
        matrix = self.design.matrix
        triangle = triangular(matrix) / np.sqrt(len(matrix))
        return np.asarray(triangle * np.sign(np.diag(triangle))[:, None])

    @cached_property
    def back(self) -> Floats:
        """Turns coefficients of the basis into those of the design."""
        return np.asarray(np.linalg.inv(self.triangle))

    @cached_property
    def basis(self) -> Floats:
        """A column of ones, then uncorrelated columns of mean 0 and variance 1."""
        return (self.back.T @ self.design.matrix.T).T

    def maximise(self, objective: Objective, start: Floats, slopes: Sequence[slice]) -> Maximum:
        """The maximum, if it is finite. Each of `slopes` picks coefficients of basis[:, 1:]."""
        best, reached = -np.inf, start

        def watched(parameters: Floats) -> tuple[float, Floats, Floats]:
            nonlocal best, reached
            evaluation = objective(parameters)
            if evaluation[0] > best:
                best, reached = evaluation[0], parameters
            return evaluation

        try:
            with np.errstate(all="ignore"):
                fit = maximise(watched, start)
        except FitError:
            raise self.failure([reached[part] for part in slopes]) from None
        if not all(self.is_bounded(fit.covariance[part, part]) for part in slopes):
            raise self.failure([fit.estimate[part] for part in slopes])
        return fit

    def is_bounded(self, covariance: Floats) -> bool:
        """Given that of the coefficients of basis[:, 1:]."""
        x = self.basis[:, 1:]
        largest = np.einsum("ij,ij->i", x @ covariance, x).max()
        return bool(largest < _UNBOUNDED**2) or self._is_determined(covariance)

    def _is_determined(self, covariance: Floats) -> bool:
        """One extreme value makes its own row's risk uncertain, but no coefficient."""
        back, columns = self.back[1:, 1:], self.design.matrix[:, 1:].T
        spread = np.array([np.ptp(np.quantile(np.unique(x), [0.25, 0.75])) for x in columns])
        return bool((np.diag(back @ covariance @ back.T) * spread**2 < _SUSPECT**2).all())

    def failure(self, slopes: Sequence[Floats] = ()) -> FitError:
        spread = np.ptp(self.design.matrix[:, 1:], axis=0)
        suspect: Bools = np.zeros(len(spread), dtype=bool)
        for slope in slopes:
            suspect |= np.abs(self.back[1:, 1:] @ slope) * spread > _SUSPECT
        if not suspect.any():
            return FitError(
                f"The fit for {self.label} did not converge: the data do not determine every "
                "coefficient. Use a simpler model, or more events."
            )
        return FitError(
            f"The fit for {self.label} has no finite estimate (separation): the outcome is "
            f"predicted perfectly by {name_some(compress(self.design.names[1:], suspect), 10)}. "
            "Merge rare levels, look for extreme values, or use fewer terms."
        )


def build_model(
    terms: StageTerms,
    rows: pd.DataFrame,
    options: ValidationOptions,
    label: str,
    stratum: Ints | None = None,
) -> Model:
    """Columns that are aliased, within strata if there are any, are dropped. The score never is."""
    design = whole_design(terms, rows, options.reference)
    matrix = design.whole
    tested = matrix
    if stratum is not None:
        _, first, position = np.unique(stratum, return_index=True, return_inverse=True)
        tested = matrix - matrix[first[position]]
        tested *= np.linalg.norm(tested, axis=0) > ALIASING * np.linalg.norm(matrix, axis=0)
        tested[:, 0] = 1
    kept = independent_columns(tested)
    # R would drop a covariate instead, and report an effect that is not adjusted for it.
    score_last = [0, *range(SCORE + 1, len(kept)), SCORE]
    if not (kept.all() or independent_columns(tested[:, score_last])[-1]):
        raise InputError(
            f"For {label}, the score is constant or fixed by the covariates in the "
            f"{len(rows)} rows used, so it has no effect of its own. Use fewer covariates."
        )
    return Model(label, design.keeping(kept))


def coefficient_table(
    fit: Maximum,
    back: Floats,
    label: str,
    cluster: Ints | None = None,
    sandwich: Callable[[Floats, Floats], Sandwich] | None = None,
) -> pd.DataFrame:
    """The tidy table of `back @ fit.estimate`, with the model's own errors or clustered ones."""
    estimate = back @ fit.estimate
    if cluster is None or sandwich is None:
        return tidy(estimate, np.sqrt(np.diag(back @ fit.covariance @ back.T))).assign(df=np.nan)
    refuse_few(cluster, label)
    return robust_tidy(estimate, sandwich(fit.estimate, fit.covariance), back, cluster, label)


def plain_errors(sandwich: Sandwich, contrasts: Floats, cluster: Ints) -> Floats:
    """NaN where the residuals cancel, as in a group of one: a sandwich would claim certainty."""
    errors = sandwich.plain(contrasts, cluster)
    own = np.diag(contrasts @ sandwich.covariance @ contrasts.T)
    return np.where(errors**2 > 1e-8 * own, errors, np.nan)
