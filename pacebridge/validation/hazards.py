"""The `hazards` stage: hazard curves at chosen values of a score, from a spline model."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from pacebridge.core import roles
from pacebridge.core.arrays import Floats
from pacebridge.core.counts import counted
from pacebridge.core.errors import FitError, InputError, opt
from pacebridge.core.notes import note
from pacebridge.core.options import Numbers
from pacebridge.core.papers import FRAMINGHAM_PACE
from pacebridge.core.stage import Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.numerics.newton import Maximum
from pacebridge.numerics.royston_parmar import SplineLikelihood, hazard, place_knots
from pacebridge.validation.clusters import count_clusters
from pacebridge.validation.exposures import (
    Model,
    build_model,
    coefficient_table,
    each_model,
    informative_rows,
    model_rows,
)
from pacebridge.validation.follow_up import (
    FollowUpOptions,
    dependent_people,
    followed_rows,
    read_follow_up,
)
from pacebridge.validation.regression_tolerances import ratio_tolerances
from pacebridge.validation.score_values import refuse_constant
from pacebridge.validation.tidy_tables import Parts, keyed

PACES = (0.5, 0.75, 1.0, 1.25, 1.5)
_POINTS = 100


class HazardsOptions(FollowUpOptions):
    """Hazard curves at chosen values of each score, from Royston–Parmar spline models."""

    age: Annotated[str | None, roles.Role("age", "It joins the covariates.")] = None
    """The column of ages, which joins the covariates. The scores stay as they are."""
    values: Numbers = ()
    """The score's value for each curve. By default 0.5, 0.75 … 1.5 if its mean lies among those,
    as a pace's does; otherwise its mean, and one and two SDs to either side."""
    times: Numbers = ()
    """The times at which to give the hazard; by default 100, from the first event to the last."""
    knots: Annotated[int, Field(ge=0, le=10)] = 3
    """The number of inner knots. With none, the model is Weibull's."""

    @field_validator("times")
    @classmethod
    def _positive(cls, times: tuple[float, ...]) -> tuple[float, ...]:
        if min(times, default=1) <= 0:
            raise ValueError("times must be above zero")
        return times


def read(options: HazardsOptions) -> pd.DataFrame:
    table = read_follow_up(options)
    if options.entry is not None and table[options.entry].min() < 0:
        raise InputError(
            f"The column {options.entry!r} holds negative times, but the spline is in log time. "
            "Count time from an earlier origin."
        )
    return table


def native(table: pd.DataFrame, options: HazardsOptions) -> Output:
    return each_model(_fit, table, options, options.event)


def _fit(table: pd.DataFrame, score: str, position: int, options: HazardsOptions) -> Parts:
    time, event = options.time_of(position), options.event[position]
    label = f"{score!r} and {event!r}"
    refuse_constant(table[score])
    terms, rows = model_rows(table, score, options, [time, event, options.entry], label)
    rows = followed_rows(rows, time, 0 if options.entry is None else rows[options.entry], label)
    n, values = len(rows), _values(rows[score], options, label)
    informative = informative_rows(rows, terms, event, options.reference, label)
    model = build_model(terms, rows[informative], options, label)
    person = dependent_people(table, rows, position, options, label)
    rows, person = rows[informative], None if person is None else person[informative]

    ends, failed = rows[time].to_numpy(float), rows[event].to_numpy() == 1
    entry = 0 * ends if options.entry is None else rows[options.entry].to_numpy(float)
    knots = _knots(ends[failed], options.knots, label)
    likelihood = SplineLikelihood(ends, failed, entry, model.basis[:, 1:], knots)
    fit = _highest(model, likelihood)
    found = coefficient_table(fit, _back(likelihood, model), label, person, likelihood.sandwich)
    gamma, beta = np.split(found["estimate"].to_numpy(), [len(knots)])

    times = np.array(options.times or np.linspace(ends[failed].min(), ends[failed].max(), _POINTS))
    curves = []
    for value in values:
        average = model.design.matrix_for(pd.DataFrame({**rows, score: value})).mean(axis=0)
        rates = hazard(times, knots, gamma, float(average[1:] @ beta))
        curves.append(pd.DataFrame({"value": value, "time": times, "hazard": rates}))
    if np.isnan(rates).any():
        note.caution(
            f"For {label}, the fitted hazard is negative in places, left out. Use fewer knots."
        )
    names = [*(f"gamma{j}" for j in range(len(knots))), *model.design.names[1:]]
    counts = {"n": n, "events": failed.sum(), "log_likelihood": fit.log_likelihood}
    return {
        "curves": pd.concat(curves, ignore_index=True),
        "coefficients": keyed(found, term=names),
        "models": pd.DataFrame([counts | {"clusters": count_clusters(person)}]),
        "knots": pd.DataFrame({"log_time": knots}),
    }


def _knots(event_times: Floats, inner: int, label: str) -> Floats:
    knots = place_knots(event_times, inner)
    if len(np.unique(event_times)) < len(knots) or np.diff(knots).min() < 1e-8:
        raise InputError(
            f"For {label}, the event times are too few or too tied for "
            f"{counted(inner, 'inner knot(s)')}. Give fewer {opt('knots')}."
        )
    return knots


def _highest(model: Model, likelihood: SplineLikelihood) -> Maximum:
    slopes = [slice(len(likelihood.back), None)]
    fits, failures = [], []
    for start in likelihood.starts():
        try:
            fits.append(model.maximise(likelihood.objective, start, slopes))
        except FitError as failure:
            failures.append(failure)
    if not fits:
        raise failures[0]
    return max(fits, key=lambda fit: fit.log_likelihood)


def _back(likelihood: SplineLikelihood, model: Model) -> Floats:
    """From the fitted parameters to γ and β. The covariates' means move into γ_0."""
    size = len(likelihood.back)
    back = np.zeros((size + len(model.back) - 1,) * 2)
    back[:size, :size] = likelihood.back
    back[0, size:] = model.back[0, 1:]
    back[size:, size:] = model.back[1:, 1:]
    return back


def _values(score: pd.Series, options: HazardsOptions, label: str) -> Floats:
    is_pace = PACES[0] <= score.mean() <= PACES[-1]
    usual = PACES if is_pace else score.mean() + score.std() * np.arange(-2, 3)
    values = np.array(options.values or usual)
    if values.min() < score.min() or values.max() > score.max():
        note.caution(
            f"For {label}, some curves are for values beyond those seen. Choose with "
            f"{opt('values')}."
        )
    return values


_SEARCH = "flexsurv's quasi-Newton search stops short of the top."

STAGE = Stage(
    name="hazards",
    options=HazardsOptions,
    positional=("table",),
    read=read,
    native=native,
    r_packages=("flexsurv", "survival"),
    tolerances=(
        Tolerance("curves.hazard", 1e-4, "relative", _SEARCH),
        Tolerance("curves.value|curves.time|knots.log_time", 1e-12, "mixed", "Rounding."),
        Tolerance("coefficients.conf_*", 1e-4, "std_error", _SEARCH),
        *ratio_tolerances(1e-4, _SEARCH),
    ),
    individuals=("curves", "coefficients", "knots"),
    citations=(FRAMINGHAM_PACE,),
    tables={
        "curves": "The `hazard` at each time, for each chosen value of each score.",
        "coefficients": "Every term of every model.",
        "models": "Each model's size and log likelihood.",
        "knots": "The knots of each spline, in log time.",
    },
    example="""
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> result = pacebridge.hazard_curves(
    ...     people, scores="true_pace", time="years_followed", event="died", times=[20]
    ... )
    >>> result.table[["value", "time", "hazard"]].round(3)
       value  time  hazard
    0   0.50  20.0   0.001
    1   0.75  20.0   0.002
    2   1.00  20.0   0.006
    3   1.25  20.0   0.017
    4   1.50  20.0   0.047
    """,
)
