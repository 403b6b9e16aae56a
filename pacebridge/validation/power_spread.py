"""What is left of a score's variance, for a trial's effect to be seen against.

People differ by the variance B, an assay adds E, and the true score keeps the correlation s from
baseline to follow-up. The mean of m assays has V = B + E/m at each visit, and they correlate
by r = s·B/V. Each analysis leaves this residual variance:

    ancova   V·(1 − r²)        change   2V·(1 − r)        final   V

A pilot of visits gives it directly, from the same analysis.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.models.stage_design import build_design
from pacebridge.models.stage_terms import complete_rows, model_terms
from pacebridge.numerics.aliasing import ALIASING
from pacebridge.numerics.least_squares import least_squares
from pacebridge.numerics.mixed.one_way import Groups, fit_one_way
from pacebridge.validation.clusters import number_people
from pacebridge.validation.power_input import PowerOptions
from pacebridge.validation.score_values import refuse_constant, refuse_exact_fit


class Spread(NamedTuple):
    """A row of the table `scores`."""

    baseline_sd: float
    reliability: float
    correlation: float
    residual_sd: float
    """In baseline SDs."""
    covariates: int
    pilot_people: float = np.nan
    pilot_df: float = np.nan


def spread_of(pilot: pd.DataFrame | None, score: str, options: PowerOptions) -> Spread:
    if pilot is not None:
        return (_of_visits if options.visit else _of_replicates)(pilot, score, options)
    assert options.reliability is not None
    found = _of_variances(options.reliability, 1 - options.reliability, options)
    return found._replace(baseline_sd=options.sd or np.nan)


def _of_variances(between: float, error: float, options: PowerOptions) -> Spread:
    """The variances are in squared baseline SDs."""
    assert options.stability is not None
    variance = between + error / options.replicates
    r = options.stability * between / variance
    left = {"ancova": 1 - r**2, "change": 2 * (1 - r), "final": 1}[options.analysis]
    if left == 0:
        raise InputError(
            "With a reliability and a stability of 1 nothing varies, so any trial would do. Give "
            f"{opt('stability')} the correlation that you expect."
        )
    covariates = int(options.analysis == "ancova")
    return Spread(1, between / (between + error), r, np.sqrt(variance * left), covariates)


def _of_replicates(pilot: pd.DataFrame, score: str, options: PowerOptions) -> Spread:
    assert options.id
    terms = model_terms(pilot, [options.age], options.adjust)
    rows = complete_rows(pilot, terms, [score, options.id], f"'{score}'")
    refuse_constant(rows[score])
    sd = rows[score].std()
    values = ((rows[score] - rows[score].mean()) / sd).to_numpy()
    design = build_design(terms, rows, options.reference).matrix
    groups = Groups(number_people(rows[options.id]), design)
    df = min(groups.between_df, groups.within_df)
    if df < 1 or np.sqrt(groups.sums(values[None]).within.item() / len(rows)) < ALIASING:
        raise InputError(
            f"The pilot needs several samples with replicates of '{score}' that differ, and more "
            f"samples than covariates. Give {opt('id')} the column that is the same for replicates."
        )
    fit = fit_one_way(values, groups)
    found = _of_variances(fit.between, fit.within, options)
    return found._replace(
        baseline_sd=sd,
        covariates=found.covariates + design.shape[1] - 1,
        pilot_people=len(groups.sizes),
        pilot_df=df,
    )


def _of_visits(pilot: pd.DataFrame, score: str, options: PowerOptions) -> Spread:
    assert options.id
    terms = model_terms(pilot, [options.age], options.adjust)
    needed = [score, options.id, *filter(None, [options.arm])]
    visits = pilot[options.visit]
    first = complete_rows(
        pilot[visits == options.baseline], terms, needed, f"the baseline of '{score}'"
    )
    later = pilot[visits == options.follow_up].dropna(subset=[score, options.id])
    rows = first[first[options.id].isin(later[options.id])]
    if len(rows) < 3:
        raise InputError(f"Fewer than three people have '{score}' at both visits.")
    if len(rows) < len(first):
        note.dropped(
            f"Of {len(first)} people with a baseline of '{score}', "
            f"{counted(len(first) - len(rows), 'lacks/lack')} the follow-up. The designs allow "
            f"only for the loss that {opt('dropout')} states."
        )
    refuse_constant(rows[score])
    before = rows[score].to_numpy()
    after = later.set_index(options.id)[score].reindex(rows[options.id]).to_numpy()
    arm = number_people(rows[options.arm]) if options.arm else np.zeros(len(rows), np.intp)
    arms = np.eye(arm.max() + 1)[arm]
    design = np.hstack([arms, build_design(terms, rows, options.reference).matrix[:, 1:]])
    adjusted = [least_squares(design, values).residuals for values in (before, after)]
    if options.analysis == "ancova":
        design = np.column_stack([design, before])
    fit = least_squares(design, after - before * (options.analysis == "change"))
    rank, sd = int(fit.kept.sum()), before.std(ddof=1)
    df = len(rows) - rank
    refuse_exact_fit(fit.residuals, before, df, score)
    correlation, residual_sd = np.asarray(np.corrcoef(adjusted))[0, 1], np.sqrt(fit.rss / df) / sd
    return Spread(sd, np.nan, correlation, residual_sd, rank - arms.shape[1], len(rows), df)
