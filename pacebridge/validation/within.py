"""Change over time within people: least squares with an intercept for each person.

With each person's means taken from X and y, N rows, G people and p columns,

    classical   (XᵀX)⁻¹·eᵀe/(N − G − p)
    clustered   (XᵀX)⁻¹·Σᵢ XᵢᵀeᵢeᵢᵀXᵢ·(XᵀX)⁻¹ · G/(G − 1) · (N − 1)/(N − p)
"""

from itertools import compress

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.design import ALIASING, build_design, independent_columns
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import note
from pacebridge.core.result import Scalar
from pacebridge.core.stage import Output, Stage
from pacebridge.core.terms import Variable, columns_of
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.tables import read_table
from pacebridge.numerics.least_squares import LeastSquares, least_squares
from pacebridge.validation.people import (
    LEAST_SQUARES,
    number_people,
    other_terms,
    refuse_exact_fit,
    refuse_repeats,
    refuse_roles,
    refuse_same_column,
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
_YEAR = 365.25 * 24 * 3600


class WithinOptions(ValidationOptions):
    """Change in each score over time, within people, by fixed-effects regression.

    Errors are classical, as published, with errors clustered on person beside them.
    """

    id: str
    """The column that identifies a person."""
    time: str
    """The column of times or ages. Dates become years since each person's first date."""
    quadratic: bool = False
    """Add the square of time. The estimate is then the slope at the mean time."""
    age: str | None = None
    """Not needed: each person's intercept absorbs their age at the start."""


def read(options: WithinOptions) -> pd.DataFrame:
    table = read_table(options.table, options)
    refuse_same_column(table, id=options.id, time=options.time)
    people, times = table.ids(options.id), table.times(options.time)
    frame = read_columns(table, options, {options.id: people, options.time: times})
    covariates = other_terms(model_terms(frame, [], options.adjust), options.time)
    refuse_roles(covariates, options.id, options.time, *options.scores)
    refuse_repeats(table, people, times)
    if options.age and options.age != options.time:
        note("--age is not used: each person's intercept absorbs their age at the start.")
    return frame


def native(table: pd.DataFrame, options: WithinOptions) -> Output:
    times = table[options.time]
    summary: dict[str, Scalar] = {}
    if times.dtype.kind == "M":
        summary["time_unit"] = "Years since the first visit"
        table = table.copy()
        elapsed = times - times.groupby(table[options.id]).transform("min")
        table[options.time] = elapsed.dt.total_seconds() / _YEAR
    return Output(each_score(_change, table, options), summary)


def _change(table: pd.DataFrame, score: str, options: WithinOptions) -> Tables:
    powers = [Variable(options.time), Variable(options.time, "I", 2)][: 1 + options.quadratic]
    covariates = other_terms(model_terms(table, [], options.adjust), options.time)
    terms = [*((power,) for power in powers), *covariates]
    rows = complete_rows(table, [score, options.id, *columns_of(terms)], f"'{score}'")
    refuse_constant(rows[score])
    values, times = rows[score].to_numpy(), rows[options.time].to_numpy()
    person = number_people(rows[options.id])
    sizes = np.bincount(person)
    if (followed := int((sizes > 1).sum())) < 2:
        raise InputError(
            f"Fewer than two people have '{score}' at two times. Check --id and --time; "
            "age-trend is for one row a person."
        )
    design = build_design(terms, rows, options.reference)
    matrix, names = _within_columns(design.matrix[:, 1:], design.names[1:], person)
    if names[: len(powers)] != [power.name for power in powers]:
        raise InputError(f"'{options.time}' varies too little within people for this model.")
    fit = least_squares(matrix, _demeaned(values[:, None], person)[:, 0])
    df = len(rows) - len(sizes) - len(names)
    refuse_exact_fit(fit.residuals, values, df, score)

    slope = np.zeros(len(names))
    slope[: len(powers)] = [1, 2 * times.mean()][: len(powers)]
    contrasts = np.vstack([slope, np.eye(len(names))])
    estimates = contrasts @ fit.coefficients
    clustered = tidy(estimates, _cluster_errors(fit, matrix, person, contrasts), followed - 1)
    found = tidy(estimates, fit.std_errors(contrasts, df), df).join(
        clustered.drop(columns="estimate").add_prefix("cluster_")
    )
    order = np.lexsort((times, person))
    baseline_sd = values[order[np.cumsum(sizes) - sizes]].std(ddof=1)
    main = found.iloc[:1].assign(
        estimate_per_sd=estimates[0] / baseline_sd if baseline_sd else np.nan,
        baseline_sd=baseline_sd,
        n=len(rows),
        people=len(sizes),
    )
    paths = {"person": person[order] + 1, "time": times[order], "value": values[order]}
    return {
        "estimates": main,
        "coefficients": keyed(found.iloc[1:], term=names),
        "trend": _trend(times, values, fit.coefficients[: len(powers)]),
        "trajectories": pd.DataFrame(paths),
    }


def _person_sums(matrix: Floats, person: Ints) -> Floats:
    return np.array([np.bincount(person, column) for column in matrix.T], dtype=float).T


def _demeaned(matrix: Floats, person: Ints) -> Floats:
    return matrix - (_person_sums(matrix, person) / np.bincount(person)[:, None])[person]


def _within_columns(matrix: Floats, names: list[str], person: Ints) -> tuple[Floats, list[str]]:
    """The columns less each person's means, without those that the intercepts make aliased."""
    demeaned = _demeaned(matrix, person)
    varies = np.linalg.norm(demeaned, axis=0) > ALIASING * np.linalg.norm(matrix, axis=0)
    kept = independent_columns(demeaned * varies)
    if not kept.all():
        dropped = name_some(compress(names, ~kept), 10)
        note(f"Dropped as constant or aliased within people: {dropped}.")
    return demeaned[:, kept], list(compress(names, kept))


def _cluster_errors(fit: LeastSquares, matrix: Floats, person: Ints, contrasts: Floats) -> Floats:
    influence = _person_sums(matrix @ fit.root * fit.residuals[:, None], person)
    (rows, columns), people = matrix.shape, len(influence)
    correction = people / (people - 1) * (rows - 1) / (rows - columns)
    return np.asarray(
        np.linalg.norm(influence @ (contrasts @ fit.root).T, axis=0) * np.sqrt(correction)
    )


def _trend(times: Floats, values: Floats, slopes: Floats) -> pd.DataFrame:
    """The fitted change, at the level where its mean over the rows is the score's mean."""
    grid, shape = (
        np.linspace(times.min(), times.max(), _POINTS),
        np.polynomial.Polynomial([0, *slopes]),
    )
    return pd.DataFrame({"time": grid, "value": values.mean() + shape(grid) - shape(times).mean()})


STAGE = Stage(
    name="within",
    options=WithinOptions,
    positional=("table",),
    read=read,
    native=native,
    r_packages=("plm",),
    tolerances=(
        *LEAST_SQUARES,
        Tolerance("estimates.*_sd|trend.*|trajectories.time", 1e-10, "mixed", "Rounding."),
    ),
)
