"""The slope of a score on age, between people, with Ramsey's test that a line is enough."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from pacebridge.core import roles
from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.core.papers import FRAMINGHAM_PACE
from pacebridge.core.stage import Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.tables.table import read_table
from pacebridge.models.stage_design import build_design
from pacebridge.models.stage_terms import complete_rows, model_terms
from pacebridge.numerics.aliasing import ALIASING
from pacebridge.numerics.least_squares import least_squares
from pacebridge.validation.clusters import count_clusters, repeated_people
from pacebridge.validation.confounding import BY_WAVE, separable_terms
from pacebridge.validation.linear_scores import fit_score
from pacebridge.validation.plain_regressions import plain_regression
from pacebridge.validation.regression_tolerances import LEAST_SQUARES
from pacebridge.validation.score_values import refuse_constant
from pacebridge.validation.subgroups import Fitted, side_by_side, subgroups
from pacebridge.validation.survey_sample import Sample, SurveyOptions, sample_of, with_design
from pacebridge.validation.tidy_tables import (
    Parts,
    each_score,
    keyed,
    some_rows,
    with_q_values,
)
from pacebridge.validation.validation_input import read_columns, refuse_roles

_POINTS = 21


class AgeTrendOptions(SurveyOptions):
    """The slope of each score on age, between people, by least squares.

    Where people have several rows, errors are clustered on them. `within` gives their own change.
    """

    age: roles.Age[str]
    """The column of ages."""


def read(options: AgeTrendOptions) -> pd.DataFrame:
    table = read_table(options.table, options)
    frame = read_columns(table, options, {})
    refuse_roles(
        model_terms(frame, [], options.adjust), options.age, *options.scores, bare=options.age
    )
    return with_design(frame, table, options)


def native(table: pd.DataFrame, options: AgeTrendOptions) -> Output:
    sample = sample_of(table, options)

    def each_group(table: pd.DataFrame, score: str, options: AgeTrendOptions) -> Parts:
        groups = subgroups(table, options.by, f"'{score}'")
        fits = {group: _trend(rows, score, label, sample, options) for group, rows, label in groups}
        return side_by_side(fits, sample)

    return Output(with_q_values(each_score(each_group, sample.table, options.within_groups())))


def _trend(
    table: pd.DataFrame, score: str, label: str, sample: Sample, options: AgeTrendOptions
) -> Fitted:
    terms = model_terms(table, [options.age], options.adjust)
    rows = complete_rows(table, terms, [score], label)
    refuse_constant(scores := rows[score])
    values, ages = scores.to_numpy(), rows[options.age].to_numpy()
    design = build_design(terms, rows, options.reference)
    if not design.kept[1]:
        raise InputError(f"'{options.age}' does not vary among the rows that have {label}.")
    if not design.kept.all():
        slope_of, named = np.eye(1, len(design.kept), 1), design.design.column_terms()
        separable_terms(slope_of, design.whole, named, label, f"'{options.age}'", BY_WAVE)

    person, weights = repeated_people(table, rows, options, label), sample.weights_of(rows.index)
    line = np.tile(np.average(design.matrix, 0, weights), (_POINTS, 1))
    line[:, 1] = np.linspace(ages.min(), ages.max(), _POINTS)
    contrasts = np.vstack([np.eye(len(design.names)), line])
    fit = fit_score(design.matrix, scores, contrasts, sample, person, label)
    trend = some_rows(fit.found, slice(-_POINTS, None))
    del trend["p_value"], trend["df"]
    statistic, p_value = np.nan, np.nan
    if not sample.is_survey:
        statistic, p_value = _reset(design.matrix, values, fit.residuals, person)
        if np.isnan(statistic):
            note.caution(
                f"The RESET test of {label} needs more distinct fitted values, or more rows."
            )
    spread = np.cov(ages, values, aweights=weights)
    slope = dict(
        some_rows(fit.found, slice(1, 2)),
        r=spread[0, 1] / np.sqrt(spread[0, 0] * spread[1, 1]),
        reset_statistic=statistic,
        reset_p_value=p_value,
        n=len(rows),
        clusters=count_clusters(None if sample.is_survey else person),
    )
    tables = {
        "estimates": slope,
        "coefficients": keyed(some_rows(fit.found, slice(-_POINTS)), term=design.names),
        "trend": keyed(trend, age=line[:, 1]),
        "points": {"age": ages, "value": values},
    }
    return Fitted(tables, rows.index, lambda: fit.influence[:, [1]])


def _reset(
    design: Floats, values: Floats, residuals: Floats, person: Ints | None
) -> tuple[float, float]:
    """F and p for adding the square and the cube of the fitted values.

    With people, it is the clustered score test on their scores S: 2F = χ² = 1ᵀS(SᵀS)⁻¹Sᵀ1.
    """
    fitted, df = values - residuals, len(design) - design.shape[1] - 2
    if df < 1 or fitted.std() < ALIASING * values.std():
        return np.nan, np.nan
    # The same test as with raw powers, which for a score near 1 are almost collinear.
    standard = (fitted - fitted.mean()) / fitted.std()
    wider = np.column_stack([design, standard**2, standard**3])
    fit = least_squares(wider, residuals)
    if not fit.kept.all():
        return np.nan, np.nan
    if person is not None:
        added = (least_squares(design, power).residuals for power in wider.T[-2:])
        scores = np.array([np.bincount(person, power * residuals) for power in added], float).T
        chi_square = len(scores) - least_squares(scores, np.ones(len(scores))).rss
        return chi_square / 2, float(chdtrc(2, chi_square))
    statistic = float(((residuals - fit.residuals) ** 2).sum() / 2 / (fit.rss / df))
    return statistic, fdtrc(2, df, statistic)


STAGE = Stage(
    name="age-trend",
    options=AgeTrendOptions,
    positional=("table",),
    read=read,
    native=native,
    r_packages=lambda options: ("lmtest", *options.survey_packages()),
    tolerances=(
        *LEAST_SQUARES,
        Tolerance("estimates.r|*.reset_statistic|trend.age", 1e-10, "mixed", "Rounding."),
    ),
    plain_r=plain_regression,
    individuals=("points", "coefficients"),
    citations=(FRAMINGHAM_PACE,),
    tables={
        "estimates": "Each score's slope per unit of age, and its correlation `r` with age.",
        "coefficients": "Every term of every model.",
        "trend": "The fitted line, with its 95% band.",
        "points": "The ages and scores that the figure shows.",
    },
    example="""
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> result = pacebridge.age_trend(people, scores="true_pace", age="age", adjust="sex")
    >>> result.table[["estimate", "conf_low", "conf_high", "r"]].round(3)
       estimate  conf_low  conf_high      r
    0     0.009     0.006      0.011  0.369
    """,
)
