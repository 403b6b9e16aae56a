"""A randomised trial, by intention to treat, as the paper analyses CALERIE.

    change = (score − baseline)/SD of the baselines
    change ~ visit·arm + z(baseline) + covariates + (1 + k || person),   k = 0, 1, … over follow-ups

Where nobody has two follow-ups there are no random effects, and this is an ANCOVA.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import FitError, InputError, opt
from pacebridge.core.frames import Columns, quick_frame
from pacebridge.core.notes import note
from pacebridge.core.papers import FRAMINGHAM_PACE
from pacebridge.core.stage import CrossCheck, Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.models.formula.design import INTERCEPT
from pacebridge.models.levels import as_factor, as_labelled_factor
from pacebridge.models.model import note_aliased
from pacebridge.models.stage_design import build_design
from pacebridge.models.stage_terms import complete_rows, model_terms
from pacebridge.numerics.aliasing import independent_columns
from pacebridge.numerics.least_squares import least_squares
from pacebridge.numerics.mixed.blocks import Effect
from pacebridge.numerics.mixed.cr2 import mixed_cr2
from pacebridge.numerics.mixed.fit_mixed import MixedDesign
from pacebridge.numerics.robust_covariance import Cr2
from pacebridge.validation.clusters import number_people
from pacebridge.validation.score_values import is_constant, refuse_constant
from pacebridge.validation.tidy_tables import Parts, as_tables, each_score, keyed, tidy
from pacebridge.validation.trial_input import TrialOptions, follow_up_order, read

_EXACT = 1e-24  # the residuals' squares, as a share of the changes'
_UNDETERMINED = (
    "The data do not determine its variances. Look for copied scores, or use fewer terms."
)


@dataclass(frozen=True)
class Changes:
    """The follow-ups that one score's model uses."""

    rows: pd.DataFrame
    person: Ints
    visit: pd.Categorical
    arm: "pd.Categorical[str]"
    change: Floats
    baseline: Floats
    """As a z-score."""
    baseline_sd: float
    technical: Floats
    """The change since baseline in each technical column."""

    @property
    def cell(self) -> Ints:
        """The number of each row's visit and arm, with the arm varying faster."""
        return self.visit.codes.astype(np.intp) * len(self.arm.categories) + self.arm.codes


def native(table: pd.DataFrame, options: TrialOptions) -> Output:
    visits = table[options.visit]
    levels = [options.baseline, *follow_up_order(visits, options)]
    listed = visits.isin(levels) | visits.isna()
    if not listed.all():
        note.dropped(
            f"Left out, as being of other visits: {(~listed).sum()} of {len(listed)} rows."
        )
    table = table[listed]
    table[options.visit] = pd.Categorical(visits[listed].astype("str"), levels)
    return Output(as_tables(each_score(_effects, table, options)))


def _effects(table: pd.DataFrame, score: str, options: TrialOptions) -> Parts:
    data = _changes(table, score, options)
    cells = _cells(data, score)
    design, names, means = _design(data, options)
    with _naming(f"The model of '{score}'"):
        fit = _fit_change(design, data)

    treated = (cells["arm"] != options.control).to_numpy()
    effects = (means - means[~treated].repeat(len(data.arm.categories), axis=0))[treated]
    contrasts = np.vstack([effects, means, np.eye(len(names), design.shape[1])])
    whitened, ends = contrasts @ fit.root, (len(effects), len(effects) + len(means))
    errors = np.linalg.norm(fit.cr2.scores(fit.residuals) @ whitened.T, axis=0)
    df = fit.cr2.df(whitened)
    if options.as_published:
        df[slice(*ends)] = np.inf
    found = tidy(contrasts @ fit.coefficients, errors, df).assign(
        df=np.where(np.isinf(df), np.nan, df), model_std_error=np.linalg.norm(whitened, axis=1)
    )
    estimates = found.iloc[: ends[0]].assign(
        n=len(data.rows),
        people=data.person.max() + 1,
        unit="baseline SD",
        baseline_sd=data.baseline_sd,
    )
    averages = found.iloc[ends[0] : ends[1]].assign(n=cells["n"].to_numpy())
    variances = dict(zip(["intercept", "slope", "residual"], fit.variances, strict=True))
    return {
        "estimates": _labelled(estimates, cells[treated]),
        "means": _labelled(averages, cells),
        "coefficients": keyed(found.iloc[ends[1] :], term=names),
        "variances": quick_frame({}, {**variances, "baseline_sd": data.baseline_sd}),
    }


class _Fit(NamedTuple):
    coefficients: Floats
    root: Floats
    """Of their covariance under the model."""
    variances: list[float]
    cr2: Cr2
    residuals: Floats
    """Whitened."""


def _fit_change(design: Floats, data: Changes) -> _Fit:
    people = int(data.person.max()) + 1
    if people == len(design):
        plain, df = least_squares(design, data.change), people - design.shape[1]
        if df < 1 or plain.rss <= _EXACT * (data.change @ data.change):
            raise FitError(_UNDETERMINED)
        sigma, cr2 = np.sqrt(plain.rss / df), Cr2(design @ plain.root, data.person)
        variances = [np.nan, np.nan, sigma**2]
        return _Fit(plain.coefficients, sigma * plain.root, variances, cr2, plain.residuals / sigma)
    k = data.visit.codes.astype(float)[None]
    effects = [Effect(data.person, people, z) for z in (np.ones_like(k), k)]
    fit = MixedDesign(design, effects).fit(data.change)
    if not fit.optimum.determined:
        raise FitError(_UNDETERMINED)
    variances = [*(G.item() for G in fit.variances), fit.residual_variance]
    return _Fit(fit.coefficients, fit.root, variances, *mixed_cr2(fit, data.person))


def _labelled(table: pd.DataFrame, cells: pd.DataFrame) -> Columns:
    return keyed(table, visit=cells["visit"].array, arm=cells["arm"].array)


@contextmanager
def _naming(model: str) -> Iterator[None]:
    try:
        yield
    except FitError as error:
        raise FitError(f"{model} failed. {error}") from None


def _corrected(
    table: pd.DataFrame, score: str, options: TrialOptions
) -> tuple[pd.Series, pd.DataFrame]:
    """The score less the technical effects in score ~ technical + visit·arm + (1 | person), and
    the technical columns. The authors omit visit·arm, and so take out part of the treatment."""
    terms = model_terms(table, [], options.technical)
    rows = complete_rows(table, terms, [score, options.id, options.visit], f"'{score}'")
    refuse_constant(rows[score])
    if not terms.columns:
        return rows[score], rows[[]]
    design = build_design(terms, rows, options.reference).matrix
    technical = pd.DataFrame(design[:, 1:], rows.index)
    visit = np.asarray(rows[options.visit].cat.codes, dtype=np.intp)
    if options.as_published:
        note.caution(
            "The technical correction omits visit and arm, as published, which shrinks the "
            "treatment's effect where the terms have many levels."
        )
    else:
        arm = table.groupby(options.id)[options.arm].transform("first").loc[rows.index]
        design = _with_treatment(design, visit, arm, score, options)
    person = number_people(rows[options.id])
    intercept = Effect(person, int(person.max()) + 1, np.ones((1, len(rows))))
    with _naming(f"The technical correction of '{score}'"):
        fit = MixedDesign(design, [intercept]).fit(rows[score].to_numpy())
    corrected = rows[score] - technical.to_numpy() @ fit.coefficients[1 : 1 + technical.shape[1]]
    return corrected, rows[[]] if options.as_published else technical


def _with_treatment(
    design: Floats, visit: Ints, arm: pd.Series, score: str, options: TrialOptions
) -> Floats:
    """With the columns of visit·arm. The arms' differences at baseline come last, so that they are
    the ones dropped when aliased: randomisation makes them zero."""
    later = np.equal.outer(visit, np.unique(visit[visit > 0]))
    treated = pd.get_dummies(arm.mask(arm == options.control)).to_numpy(bool)
    effects = (later[:, :, None] & treated[:, None, :]).reshape(len(visit), -1)
    parts = [design, later, effects[:, effects.any(axis=0)], treated & (visit == 0)[:, None]]
    matrix = np.hstack(parts)
    kept = independent_columns(matrix)
    _, of_visits, of_effects, _ = np.split(kept, np.cumsum([part.shape[1] for part in parts[:-1]]))
    if not of_effects.all():
        raise InputError(
            f"For '{score}', the technical terms cannot be told from the treatment, as when each "
            f"chip holds one arm at one visit. Give {opt('technical')} fewer terms."
        )
    if not of_visits.all():
        note.caution(
            f"For '{score}', the technical terms cannot be told from the visits. The differences "
            "between arms hold, but each arm's own mean change does not."
        )
    return matrix[:, kept]


def _changes(table: pd.DataFrame, score: str, options: TrialOptions) -> Changes:
    values, technical = _corrected(table, score, options)
    scored = table.loc[values.index]
    scored[score] = values
    at_baseline = scored[options.visit] == options.baseline
    first = scored[at_baseline].set_index(options.id)
    later = scored[~at_baseline & scored[options.id].isin(first.index)]
    if later.empty:
        raise InputError(f"Nobody has '{score}' both at baseline and at a follow-up.")
    if options.age:
        later[options.age] = first[options.age].reindex(later[options.id]).to_numpy()
    terms = model_terms(table, [options.age], options.adjust)
    rows = complete_rows(
        later,
        terms,
        [score, options.id, options.visit, options.arm],
        f"the follow-ups of '{score}'",
    )
    person = number_people(rows[options.id])
    baseline = first[score].reindex(rows[options.id]).to_numpy()
    each = baseline[np.unique(person, return_index=True)[1]]
    enrolled = table[options.id].nunique()
    if left_out := enrolled - len(each):
        note.dropped(
            f"Left out, for lack of a baseline or a follow-up of '{score}': "
            f"{left_out} of {enrolled} people."
        )
    if is_constant(each):
        raise InputError(f"'{score}' does not vary at baseline. Give scores, not their changes.")
    sd = each.std(ddof=1)
    if rows[options.arm].eq(options.control).nunique() < 2:
        raise InputError(f"'{score}' needs follow-ups in the control arm and in another arm.")
    at_first = technical[at_baseline].set_axis(first.index).reindex(rows[options.id])
    return Changes(
        rows,
        person,
        as_factor(rows[options.visit]),
        as_labelled_factor(rows[options.arm], options.control),
        (rows[score].to_numpy() - baseline) / sd,
        (baseline - each.mean()) / sd,
        sd,
        technical.loc[rows.index].to_numpy(float) - at_first.to_numpy(float),
    )


def _cells(data: Changes, score: str) -> pd.DataFrame:
    """Each visit and arm, with its number of people."""
    cells = pd.DataFrame(
        product(data.visit.categories, data.arm.categories), columns=["visit", "arm"]
    )
    cells["n"] = np.bincount(data.cell, minlength=len(cells))
    if cells["n"].min() < 2:
        visit, arm, _ = cells[cells["n"] < 2].iloc[0]
        raise InputError(
            f"Fewer than two people of arm '{arm}' have '{score}' at visit '{visit}'. Choose the "
            f"other visits with {opt('follow_ups')}, or remove that arm."
        )
    return cells


def _design(data: Changes, options: TrialOptions) -> tuple[Floats, list[str], Floats]:
    """The model matrix, its names, and the contrast for the marginal mean of each cell.

    Covariates come last, so that they, and never the treatment, are dropped when aliased. The
    technical changes follow, unnamed, so that the errors allow for their effects being estimated.
    """
    crossed, names = _crossed(data, options)
    terms = model_terms(data.rows, [options.age], options.adjust)
    covariates = build_design(terms, data.rows, options.reference)
    matrix = np.column_stack(
        [crossed[data.cell], data.baseline, covariates.matrix[:, 1:], data.technical]
    )
    names += ["baseline", *covariates.names[1:]]
    kept = independent_columns(matrix)
    labels = ["baseline", *covariates.column_terms()[1:]]
    note_aliased(compress(labels, ~kept[len(crossed) : len(names)]))
    means = np.tile(matrix.mean(axis=0), (len(crossed), 1))
    means[:, : len(crossed)], means[:, len(names) :] = crossed, 0
    return matrix[:, kept], list(compress(names, kept)), means[:, kept]


def _crossed(data: Changes, options: TrialOptions) -> tuple[Floats, list[str]]:
    """The columns of visit·arm, with a row for each cell."""
    visits = [options.visit + level for level in data.visit.categories]
    arms = [options.arm + level for level in data.arm.categories]
    visit, arm = np.divmod(np.arange(len(visits) * len(arms)), len(arms))
    by_visit, by_arm = np.eye(len(visits))[visit, 1:], np.eye(len(arms))[arm, 1:]
    both = (by_arm[:, :, None] * by_visit[:, None, :]).reshape(len(visit), -1)
    names = [INTERCEPT, *visits[1:], *arms[1:], *(f"{v}:{a}" for a in arms[1:] for v in visits[1:])]
    return np.column_stack([np.ones(len(visit)), by_visit, by_arm, both]), names


_WITHOUT_CR2 = CrossCheck(
    "The R package clubSandwich is not installed, so the CR2 errors, degrees of freedom, intervals "
    "and p-values were not checked. The mixed model was checked against lme4.",
    ("lme4",),
    {"use_cr2": False},
    unchecked=("*.std_error|*.conf_*|*.p_value|*.df",),
)
_STOPS = "Where lme4's optimiser stops; it can only approach a residual variance of zero."

STAGE = Stage(
    name="trial",
    options=TrialOptions,
    positional=("table",),
    read=read,
    native=native,
    r_packages=("clubSandwich", "lme4"),
    tolerances=(
        Tolerance("*.estimate|*.conf_*", 1e-4, "mixed", _STOPS),
        Tolerance("*.p_value", 1e-4, "log", _STOPS),
        Tolerance("*std_error|*.df|*.baseline_sd", 1e-4, "relative", _STOPS),
        Tolerance("variances.intercept|*.slope|*.residual", 1e-4, "mixed", _STOPS),
    ),
    cross_check=lambda _, installed: None if installed("clubSandwich") else _WITHOUT_CR2,
    individuals=("coefficients",),
    citations=(FRAMINGHAM_PACE,),
    tables={
        "estimates": "Each treated arm's effect at each visit, in baseline SDs.",
        "means": "Each arm's mean change at each visit.",
        "coefficients": "Every term of every model.",
        "variances": "The variances of each mixed model.",
    },
    example="""
    >>> visits = pacebridge.simulate_trial(1000, effects=[-0.25, -0.35])  # simulated
    >>> result = pacebridge.trial(
    ...     visits, scores="pace", id="id", visit="month", arm="arm", baseline=0, control="control"
    ... )
    >>> result.table[["visit", "estimate", "conf_low", "conf_high"]].round(2)
      visit  estimate  conf_low  conf_high
    0    12     -0.23     -0.31      -0.16
    1    24     -0.38     -0.45      -0.30
    """,
)
