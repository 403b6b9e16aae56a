"""A randomised trial, by intention to treat, as the paper analyses CALERIE.

    change = (score − baseline)/SD of the baselines
    change ~ visit·arm + z(baseline) + covariates + (1 + k || person),   k = 0, 1, … over follow-ups

Where nobody has two follow-ups there are no random effects, and this is an ANCOVA.
"""

from dataclasses import dataclass, replace
from itertools import compress, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools, Floats, Ints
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
from pacebridge.numerics.aliasing import estimable, independent_columns
from pacebridge.numerics.least_squares import least_squares
from pacebridge.numerics.mixed.blocks import Effect
from pacebridge.numerics.mixed.cr2 import mixed_cr2
from pacebridge.numerics.mixed.fit_mixed import MixedDesign
from pacebridge.numerics.robust_covariance import Cr2
from pacebridge.validation.clusters import number_people
from pacebridge.validation.confounding import separable_terms
from pacebridge.validation.score_values import is_constant
from pacebridge.validation.tidy_tables import Parts, as_tables, each_score, keyed, tidy
from pacebridge.validation.trial_input import TrialOptions, follow_up_order, read
from pacebridge.validation.trial_technical import confounded, correct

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
    lasting: Floats
    """The combinations of those columns that hardly change within a person, at baseline."""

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
    arms = table.groupby(options.id)[options.arm].transform("first")  # one row may state it
    table = table[listed]
    table[options.arm] = arms[listed]
    table[options.visit] = pd.Categorical(visits[listed].astype("str"), levels)
    return Output(as_tables(each_score(_effects, table, options)))


def _effects(table: pd.DataFrame, score: str, options: TrialOptions) -> Parts:
    data = _changes(table, score, options)
    cells = _cells(data, score)
    design, names, means, known = _design(data, score, options)
    try:
        fit = _fit_change(design, data)
    except FitError as error:
        raise FitError(f"The model of '{score}' failed. {error}") from None

    treated = (cells["arm"] != options.control).to_numpy()
    effects = _against_control(means, data)
    contrasts = np.vstack([effects, means, np.eye(len(names), design.shape[1])])
    whitened, ends = contrasts @ fit.root, (len(effects), len(effects) + len(means))
    errors = np.linalg.norm(fit.cr2.scores(fit.residuals) @ whitened.T, axis=0)
    df = fit.cr2.df(whitened)
    if options.as_published:
        df[slice(*ends)] = np.inf
    found = tidy(contrasts @ fit.coefficients, errors, df).assign(
        df=np.where(np.isinf(df), np.nan, df), model_std_error=np.linalg.norm(whitened, axis=1)
    )
    found.iloc[ends[0] + np.flatnonzero(~known)] = np.nan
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


def _changes(table: pd.DataFrame, score: str, options: TrialOptions) -> Changes:
    correction = correct(table, score, options)
    scored = table.loc[correction.values.index]
    scored[score] = correction.values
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
    own_first = scored.index[at_baseline][first.index.get_indexer(pd.Index(rows[options.id]))]
    baseline, once = scored.loc[own_first, score].to_numpy(), ~own_first.duplicated()
    each = baseline[once]
    enrolled = table[options.id].nunique()
    if left_out := enrolled - len(each):
        note.dropped(
            f"Left out, for lack of a baseline or a follow-up of '{score}': "
            f"{left_out} of {enrolled} people."
        )
    if is_constant(each):
        raise InputError(f"'{score}' does not vary at baseline. Give scores, not their changes.")
    sd = np.sqrt(each.var(ddof=1) / correction.variance_share(own_first[once]))
    if rows[options.arm].eq(options.control).nunique() < 2:
        raise InputError(f"'{score}' needs follow-ups in the control arm and in another arm.")
    return Changes(
        rows,
        person,
        as_factor(rows[options.visit]),
        as_labelled_factor(rows[options.arm], options.control),
        (rows[score].to_numpy() - baseline) / sd,
        (baseline - each.mean()) / sd,
        sd,
        *correction.columns(rows.index, own_first),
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


class _Design(NamedTuple):
    matrix: Floats
    names: list[str]
    means: Floats
    """The contrast for the marginal mean of each cell."""
    known: Bools
    """The means that the data determine."""


def _design(data: Changes, score: str, options: TrialOptions) -> _Design:
    """Covariates come last, so that they, and never the treatment, are dropped when aliased. The
    technical columns follow, unnamed, so that the errors allow for their effects being estimated.
    """
    crossed, names = _crossed(data, options)
    terms = model_terms(data.rows, [options.age], options.adjust)
    covariates = build_design(terms, data.rows, options.reference)
    matrix = np.column_stack([crossed[data.cell], data.baseline, covariates.matrix[:, 1:]])
    labels = [*[""] * len(crossed), "baseline", *covariates.column_terms()[1:]]
    note_aliased(compress(labels, ~independent_columns(matrix)))
    what = f"'{score}'", "the treatment", "each site holds one arm"
    staying = separable_terms(_effects_in(matrix, crossed, data), matrix, labels, *what)
    if _hides_baseline(matrix[:, staying], crossed, data, score):
        staying[len(crossed)], data = False, replace(data, lasting=data.lasting[:, :0])
    names = list(compress([*names, "baseline", *covariates.names[1:]], staying))
    matrix = np.column_stack([matrix[:, staying], data.technical, data.lasting])
    kept = independent_columns(matrix)
    means = np.tile(matrix.mean(axis=0), (len(crossed), 1))
    means[:, : len(crossed)], means[:, len(names) :] = crossed, 0
    if not (known := estimable(means, matrix)).all():
        note.caution(
            f"For '{score}', the covariates or technical terms cannot be told from the visits. The "
            "differences between arms hold, but each arm's own mean change is unknown."
        )
    return _Design(matrix[:, kept], list(compress(names, kept)), means[:, kept], known)


def _hides_baseline(named: Floats, crossed: Floats, data: Changes, score: str) -> bool:
    """Whether the technical terms hide the arms' difference at baseline."""
    matrix = np.column_stack([named, data.technical, data.lasting])
    if estimable(_effects_in(matrix, crossed, data), matrix).all():
        return False
    matrix = np.column_stack([named, data.technical])
    if not estimable(_effects_in(matrix, crossed, data), matrix).all():
        raise confounded(score)
    note.caution(
        f"For '{score}', the technical terms cannot be told from the arms at baseline, as when "
        "each chip holds one arm. So the changes are not adjusted for the baseline score."
    )
    return True


def _effects_in(matrix: Floats, crossed: Floats, data: Changes) -> Floats:
    """Their contrasts, for a matrix that starts with the columns of visit·arm."""
    return np.pad(_against_control(crossed, data), [(0, 0), (0, matrix.shape[1] - len(crossed))])


def _against_control(cells: Floats, data: Changes) -> Floats:
    """Each treated cell's row, less that of the control arm at its visit."""
    by_arm = cells.reshape(-1, len(data.arm.categories), cells.shape[1])
    return np.asarray(by_arm[:, 1:] - by_arm[:, :1]).reshape(-1, cells.shape[1])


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
