"""The slope of a score on age, between people, with Ramsey's test that a line is enough."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from pacebridge.core.arrays import Floats
from pacebridge.core.design import ALIASING, build_design, independent_columns
from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.core.stage import Output, Stage
from pacebridge.core.terms import columns_of
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.tables import read_table
from pacebridge.numerics.least_squares import least_squares
from pacebridge.validation.people import (
    LEAST_SQUARES,
    other_terms,
    refuse_exact_fit,
    refuse_roles,
)
from pacebridge.validation.shared import (
    Tables,
    ValidationOptions,
    complete_rows,
    each_score,
    keyed,
    model_terms,
    read_columns,
    refuse_constant,
    tidy,
)

_POINTS = 21


class AgeTrendOptions(ValidationOptions):
    """The slope of each score on age, between people, by least squares.

    Give one row for each person; `within` is for repeated measures.
    """

    age: str
    """The column of ages."""


def read(options: AgeTrendOptions) -> pd.DataFrame:
    frame = read_columns(read_table(options.table, options), options, {})
    covariates = other_terms(model_terms(frame, [], options.adjust), options.age)
    refuse_roles(covariates, options.age, *options.scores)
    return frame


def native(table: pd.DataFrame, options: AgeTrendOptions) -> Output:
    return Output(each_score(_trend, table, options))


def _trend(table: pd.DataFrame, score: str, options: AgeTrendOptions) -> Tables:
    terms = model_terms(table, [options.age], options.adjust)
    rows = complete_rows(table, [score, *columns_of(terms)], f"'{score}'")
    refuse_constant(rows[score])
    values, ages = rows[score].to_numpy(), rows[options.age].to_numpy()
    design = build_design(terms, rows, options.reference)
    if not design.kept[1]:
        raise InputError(f"'{options.age}' does not vary among the rows that have '{score}'.")
    fit, df = least_squares(design.matrix, values), len(rows) - len(design.names)
    refuse_exact_fit(fit.residuals, values, df, score)

    def estimate(contrasts: Floats) -> pd.DataFrame:
        return tidy(contrasts @ fit.coefficients, fit.std_errors(contrasts, df), df)

    coefficients = estimate(np.eye(len(design.names)))
    statistic = _reset(design.matrix, values, fit.residuals)
    if np.isnan(statistic):
        note(f"The RESET test of '{score}' needs more distinct fitted values, or more rows.")
    slope = coefficients.iloc[[1]].assign(
        r=np.corrcoef(ages, values)[0, 1],
        reset_statistic=statistic,
        reset_p_value=fdtrc(2, df - 2, statistic),
        n=len(rows),
    )
    line = np.tile(design.matrix.mean(axis=0), (_POINTS, 1))
    line[:, 1] = np.linspace(ages.min(), ages.max(), _POINTS)
    return {
        "estimates": slope,
        "coefficients": keyed(coefficients, term=design.names),
        "trend": keyed(estimate(line).drop(columns="p_value"), age=line[:, 1]),
        "points": pd.DataFrame({"age": ages, "value": values}),
    }


def _reset(design: Floats, values: Floats, residuals: Floats) -> float:
    """The F statistic for adding the square and the cube of the fitted values."""
    fitted, df = values - residuals, len(design) - design.shape[1] - 2
    if df < 1 or fitted.std() < ALIASING * values.std():
        return np.nan
    # The same test as with raw powers, which for a score near 1 are almost collinear.
    standard = (fitted - fitted.mean()) / fitted.std()
    wider = np.column_stack([design, standard**2, standard**3])
    if not independent_columns(wider).all():
        return np.nan
    fit = least_squares(wider, residuals)
    return float(((residuals - fit.residuals) ** 2).sum() / 2 / (fit.rss / df))


STAGE = Stage(
    name="age-trend",
    options=AgeTrendOptions,
    positional=("table",),
    read=read,
    native=native,
    r_packages=("lmtest",),
    tolerances=(
        *LEAST_SQUARES,
        Tolerance("estimates.r|*.reset_statistic|trend.age", 1e-10, "mixed", "Rounding."),
    ),
)
