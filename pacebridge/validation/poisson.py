"""The `poisson` stage: rate ratios for counts, such as diseases or limitations."""

from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from pacebridge.core.design import is_number, model_matrix
from pacebridge.core.errors import FitError, InputError
from pacebridge.core.notes import note
from pacebridge.core.options import Names
from pacebridge.core.stage import Output, Stage
from pacebridge.core.terms import Term, columns_of, parse_terms, variables_of
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.tables import read_table
from pacebridge.numerics.newton import Maximum
from pacebridge.numerics.poisson import Poisson
from pacebridge.numerics.profile import profile_interval
from pacebridge.validation.exposures import (
    SCORE,
    ExposureOptions,
    Model,
    as_exposure,
    build_model,
    check_outcomes,
    each_model,
    informative_rows,
    model_rows,
    ratio_tolerances,
    robust_errors,
    transformed,
    with_ratio,
)
from pacebridge.validation.shared import Tables, keyed, read_columns, refuse_cells, tidy

_OVERDISPERSED = 1.5


class PoissonOptions(ExposureOptions):
    """Rate ratios for each score, from Poisson regression, with profile-likelihood intervals."""

    outcome: Names
    """The columns of counts."""
    baseline: Names = ()
    """The count at baseline, as a covariate: one column for each outcome, in order."""
    offset: Annotated[str | None, Field(min_length=1)] = None
    """A term whose coefficient is fixed at 1, as in R: log(years) for rates per year."""

    @model_validator(mode="after")
    def _paired(self) -> Self:
        check_outcomes(self, self.outcome, "outcome")
        if len(self.baseline) not in (0, len(self.outcome)):
            raise ValueError("Give one --baseline for each --outcome, in the same order.")
        if any(before == after for before, after in zip(self.baseline, self.outcome, strict=False)):
            raise ValueError("An outcome cannot be its own --baseline.")
        return self

    def offset_terms(self, table: pd.DataFrame) -> tuple[Term, ...]:
        return parse_terms(filter(None, [self.offset]), table.columns)


def read(options: PoissonOptions) -> pd.DataFrame:
    table = read_table(options.table, options)
    own = {name: table.numbers(name) for name in [*options.baseline, *options.outcome]}
    for name in options.outcome:
        wrong = (own[name] < 0) | (own[name] % 1 > 0)
        refuse_cells(
            table,
            own[name],
            wrong,
            "is not a count (0, 1, 2, …). Correct it, or give --missing-value if it marks a gap.",
        )
    frame = read_columns(table, options, own, filter(None, [options.offset]))
    if options.offset is not None:
        _check_offset(frame, options)
    return frame


def _check_offset(frame: pd.DataFrame, options: PoissonOptions) -> None:
    (column, function, _), *others = variables_of(options.offset_terms(frame))
    taken = column in (*options.scores, *options.outcome)
    if others or taken or function not in ("", "log") or not is_number(frame[column]):
        raise InputError(
            f"--offset cannot be {options.offset!r}. Give a column of numbers or log(column), "
            "other than a score or an outcome."
        )
    if not function:
        note(f"The offset {column!r} is used as it is. For time at risk, give log({column}).")


def native(table: pd.DataFrame, options: PoissonOptions) -> Output:
    return each_model(_fit, table, options, options.outcome)


def _fit(table: pd.DataFrame, score: str, position: int, options: PoissonOptions) -> Tables:
    outcome, baseline = options.outcome[position], options.baseline[position : position + 1]
    label = f"{score!r} and {outcome!r}"
    table = as_exposure(table, score, options)
    offset = options.offset_terms(table)
    needed = [outcome, *columns_of(offset)]
    terms, rows = model_rows(table, score, options, needed, label, baseline)
    n, rows = len(rows), rows[informative_rows(rows, terms, outcome, options.reference, label)]
    model = build_model(terms, rows, options, label)
    counts = rows[outcome].to_numpy(float)
    likelihood = Poisson(model.basis, counts, model_matrix(offset, rows, {})[0][:, 1:].sum(axis=1))
    fit = model.maximise(likelihood.objective, likelihood.start(), [slice(1, None)])
    return _tables(model, likelihood, fit, n)


def _tables(model: Model, likelihood: Poisson, fit: Maximum, n: int) -> Tables:
    beta, std_error = transformed(model.back, fit.estimate, fit.covariance)
    sandwich = likelihood.sandwich(fit.estimate, fit.covariance)
    wald, robust = tidy(beta, std_error), tidy(beta, robust_errors(model.back, sandwich, std_error))
    beside = {"robust_std_error": robust["std_error"], "robust_p_value": robust["p_value"]}
    low, high = _interval(model, likelihood, fit)
    effect = with_ratio(wald.loc[[SCORE]].assign(conf_low=low, conf_high=high), "rate_ratio")

    dispersion = likelihood.dispersion(fit.estimate)
    if dispersion > _OVERDISPERSED:
        note(
            f"For {model.label}, the counts vary {dispersion:.1f} times as much as Poisson counts, "
            "so the interval is too narrow. See robust_std_error."
        )
    counts = {"n": n, "events": int((likelihood.counts > 0).sum())}
    checks = {"log_likelihood": likelihood.log_likelihood(fit.estimate), "dispersion": dispersion}
    coefficients = wald.drop(columns=["conf_low", "conf_high"]).assign(**beside)
    return {
        "estimates": effect.assign(**counts).assign(**beside),
        "coefficients": keyed(coefficients, term=model.design.names),
        "models": pd.DataFrame([counts | checks]),
    }


def _interval(model: Model, likelihood: Poisson, fit: Maximum) -> tuple[float, float]:
    try:
        with np.errstate(all="ignore"):
            return profile_interval(likelihood.objective, fit, model.back[SCORE])
    except FitError:
        note(f"For {model.label}, the profile interval could not be found.")
        return np.nan, np.nan


_INTERPOLATED = "R interpolates the profile between a few fits; we solve for the limit."

STAGE = Stage(
    name="poisson",
    options=PoissonOptions,
    positional=("table",),
    read=read,
    native=native,
    r_packages=("sandwich",),
    tolerances=(
        Tolerance("estimates.conf_*", 1e-3, "mixed", _INTERPOLATED),
        Tolerance("estimates.ratio_*", 1e-3, "relative", _INTERPOLATED),
        Tolerance("models.dispersion", 1e-7, "mixed", "It follows from the estimates."),
        *ratio_tolerances(1e-7, "glm stops when the deviance settles, just short of the top."),
    ),
)
