"""Change over time within people: least squares with an intercept for each person.

With each person's means taken from X and y, errors are CR2, clustered on person (`sandwich.py`).
The authors' are classical, with plm's clustered ones beside them. For N rows, G people, p columns:

    classical   (XᵀX)⁻¹·eᵀe/(N − G − p)
    plm's       (XᵀX)⁻¹·Σᵢ XᵢᵀeᵢeᵢᵀXᵢ·(XᵀX)⁻¹ · G/(G − 1) · (N − 1)/(N − p)
"""

from itertools import compress

import numpy as np
import pandas as pd

from pacebridge.core import roles
from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.core.papers import FRAMINGHAM_PACE
from pacebridge.core.result import Scalar
from pacebridge.core.stage import Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.tables.table import read_table
from pacebridge.models.formula.syntax import quoted
from pacebridge.models.model import note_aliased
from pacebridge.models.robust import scaling
from pacebridge.models.stage_design import (
    StageDesign,
    build_design,
)
from pacebridge.models.stage_terms import StageTerms, complete_rows, model_terms
from pacebridge.numerics.least_squares import LeastSquares
from pacebridge.numerics.panel import fit_transformed, varying, within
from pacebridge.validation.clusters import (
    beside,
    note_difference,
    number_people,
    robust_tidy,
)
from pacebridge.validation.confounding import BY_WAVE, separable_terms
from pacebridge.validation.plain_regressions import plain_regression
from pacebridge.validation.regression_tolerances import LEAST_SQUARES
from pacebridge.validation.score_values import is_constant, refuse_constant, refuse_exact_fit
from pacebridge.validation.subgroups import (
    Fitted,
    SubgroupOptions,
    side_by_side,
    subgroups,
    with_subgroups,
)
from pacebridge.validation.survey_sample import Sample
from pacebridge.validation.tidy_tables import Parts, each_score, keyed, tidy, with_q_values
from pacebridge.validation.validation_input import (
    read_columns,
    refuse_repeats,
    refuse_roles,
)

_POINTS = 21
_YEAR = 365.25 * 24 * 3600


class WithinOptions(SubgroupOptions):
    """Change in each score over time, within people, by fixed-effects regression.

    Errors are clustered on person, so they hold where people change at different rates.
    """

    id: roles.Id[str]
    """The column that identifies a person."""
    time: roles.Time[str]
    """The column of times or ages. Dates become years since each person's first date."""
    quadratic: bool = False
    """Add the square of time. The estimate is then the slope at the mean time."""
    age: str | None = None
    """Not needed: each person's intercept absorbs their age at the start."""
    wave: roles.Other[str | None] = None
    """A column that numbers the waves, to give `estimate_per_sd` in SDs of the first wave. By
    default it is in SDs of each person's first score."""
    as_published: bool = False
    """Follow the authors' procedure: classical errors, and `estimate_per_sd` in SDs of the first
    wave. That needs --wave, unless --time itself has one value for each wave."""


def read(options: WithinOptions) -> pd.DataFrame:
    table = read_table(options.table, options)
    table.refuse_shared(options, "id", "time")
    people, times = table.ids(options.id), table.times(options.time)
    own = {options.wave: table.numbers(options.wave)} if options.wave else {}
    frame = read_columns(table, options, own | {options.id: people, options.time: times})
    terms = model_terms(frame, [], options.adjust)
    refuse_roles(terms, options.id, options.time, *options.scores, bare=options.time)
    refuse_repeats(table, people, times)
    if options.age and options.age != options.time:
        note.info(
            f"{opt('age')} is not used: each person's intercept absorbs their age at the start."
        )
    return with_subgroups(frame, table, options)


def native(table: pd.DataFrame, options: WithinOptions) -> Output:
    times = table[options.time]
    summary: dict[str, Scalar] = {}
    if times.dtype.kind == "M":
        summary["time_unit"] = "Years since the first visit"
        table = table.copy()
        elapsed = times - times.groupby(table[options.id]).transform("min")
        table[options.time] = elapsed.dt.total_seconds() / _YEAR
    return Output(with_q_values(each_score(_each_group, table, options.within_groups())), summary)


def _each_group(table: pd.DataFrame, score: str, options: WithinOptions) -> Parts:
    """Subgroups share the SD, and the time at which the slope of a curve is taken."""
    powers = [quoted(options.time), f"I({quoted(options.time)}^2)"][: 1 + options.quadratic]
    terms = model_terms(table, [], [*powers, *options.adjust])
    rows = complete_rows(table, terms, [score, options.id], f"'{score}'")
    refuse_constant(rows[score])
    slope = [1, 2 * rows[options.time].mean()][: len(powers)]
    sd = _baseline_sd(table.loc[rows.index], score, options)
    fits = {
        group: _change(chosen, terms, score, slope, sd, label, options)
        for group, chosen, label in subgroups(table.loc[rows.index], options.by, f"'{score}'")
    }
    return side_by_side(fits, Sample(table, lambda: table[options.id]))


def _baseline_sd(rows: pd.DataFrame, score: str, options: WithinOptions) -> float:
    times, people = rows[options.time], rows[options.id]
    scheduled = options.as_published and times.nunique() <= people.value_counts().max()
    if options.wave is not None or scheduled:
        waves = rows[options.wave or options.time]
        first = rows[score][waves == waves.min()]
    else:
        first = rows[score][times == times.groupby(people).transform("min")]
    return 0.0 if is_constant(first) else first.std()


def _change(
    rows: pd.DataFrame,
    terms: StageTerms,
    score: str,
    slope: list[float],
    baseline_sd: float,
    label: str,
    options: WithinOptions,
) -> Fitted:
    values, times, powers = rows[score].to_numpy(), rows[options.time].to_numpy(), len(slope)
    person = number_people(rows[options.id])
    sizes = np.bincount(person)
    if (sizes > 1).sum() < 2:
        raise InputError(
            f"Fewer than two people have {label} at two times. Check {opt('id')} and "
            f"{opt('time')}; age-trend is for one row a person."
        )
    if once := (sizes == 1).sum():
        note.info(
            f"{counted(once, 'person/people has/have', of=len(sizes))} {label} once, which shows "
            "no change."
        )
    design = build_design(terms, rows, options.reference)
    fit, matrix, names = _fit_within(design, values, person)
    if names[:powers] != terms.plain(terms.terms.labels[:powers]):
        raise InputError(f"'{options.time}' varies too little within people for this model.")
    if len(names) < len(design.kept) - 1:
        _check_confounding(design, person, powers, label, options.time)
    df = len(rows) - len(sizes) - len(names)
    refuse_exact_fit(fit.residuals, values, df, score)

    contrasts = np.vstack([np.pad(slope, (0, len(names) - powers)), np.eye(len(names))])
    found = _errors(fit, matrix, person, contrasts, label, options)
    order = np.lexsort((times, person))
    main = found.iloc[:1].assign(
        estimate_per_sd=found["estimate"][0] / baseline_sd if baseline_sd else np.nan,
        baseline_sd=baseline_sd,
        n=len(rows),
        people=len(sizes),
    )
    paths = {"person": person[order] + 1, "time": times[order], "value": values[order]}
    tables: Parts = {
        "estimates": main,
        "coefficients": keyed(found.iloc[1:], term=names),
        "trend": _trend(times, values, fit.coefficients[:powers]),
        "trajectories": pd.DataFrame(paths),
    }
    return Fitted(
        tables, rows.index, lambda: fit.sandwich(matrix).influence(contrasts[:1] @ fit.root)
    )


def _fit_within(
    design: StageDesign, values: Floats, person: Ints
) -> tuple[LeastSquares, Floats, list[str]]:
    """And the columns less each person's means, but for those that this makes aliased."""
    columns = np.vstack([design.matrix[:, 1:].T, values]).T
    fit, matrix = fit_transformed(within(columns, [person]), columns)
    dropped = compress(design.column_terms()[1:], ~fit.kept)
    note_aliased(dropped, "constant or aliased within people")
    return fit, matrix, list(compress(design.names[1:], fit.kept))


def _check_confounding(
    design: StageDesign, person: Ints, powers: int, label: str, time: str
) -> None:
    columns, terms = design.whole[:, 1:], design.design.column_terms()[1:]
    changes, slopes = within(columns, [person]), np.eye(powers, len(terms))
    separable_terms(slopes, changes * varying(changes, columns), terms, label, f"'{time}'", BY_WAVE)


def _errors(
    fit: LeastSquares,
    matrix: Floats,
    person: Ints,
    contrasts: Floats,
    label: str,
    options: WithinOptions,
) -> pd.DataFrame:
    (rows, columns), sizes = matrix.shape, np.bincount(person)
    estimates, df = contrasts @ fit.coefficients, rows - len(sizes) - columns
    classical = tidy(estimates, fit.std_errors(contrasts, df), df).assign(df=float(df))
    sandwich, on_basis = fit.sandwich(matrix), contrasts @ fit.root
    if options.as_published:
        correction = scaling("HC1", matrix, person)
        errors = sandwich.plain(on_basis, person) * np.sqrt(correction)
        robust = tidy(estimates, errors, (sizes > 1).sum() - 1)
        found = beside(classical, robust, "cluster_")
    else:
        robust = robust_tidy(estimates, sandwich, on_basis, person, label)
        found = beside(robust, classical, "classical_")
    note_difference(robust["std_error"][0], classical["std_error"][0], label, options.as_published)
    return found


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
    plain_r=plain_regression,
    individuals=("trajectories", "coefficients"),
    citations=(FRAMINGHAM_PACE,),
    tables={
        "estimates": "Each score's change per unit of time, within people.",
        "coefficients": "Every term of every model.",
        "trend": "The fitted line or curve.",
        "trajectories": "The times and scores that the figure shows, without IDs.",
    },
    example="""
    >>> controls = pacebridge.simulate_trial(1000).query("arm == 'control'")  # simulated
    >>> result = pacebridge.within_change(controls, scores="pace", id="id", time="age")
    >>> result.table[["estimate", "conf_low", "conf_high"]].round(3)
       estimate  conf_low  conf_high
    0     0.005     0.001      0.008
    """,
)
