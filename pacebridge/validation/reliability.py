"""Technical reliability: the intraclass correlation of replicates, as rptR computes it."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, field_validator
from scipy.special import fdtrc

from pacebridge.core import roles
from pacebridge.core.arrays import Floats
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.core.papers import FRAMINGHAM_PACE
from pacebridge.core.progress import progress
from pacebridge.core.result import Result
from pacebridge.core.stage import CrossCheck, Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.tables.table import read_table
from pacebridge.models.levels import as_factor
from pacebridge.models.stage_design import build_design
from pacebridge.models.stage_terms import complete_rows, model_terms
from pacebridge.numerics.aliasing import ALIASING
from pacebridge.numerics.least_squares import least_squares
from pacebridge.numerics.mixed.one_way import (
    Groups,
    OneWayFit,
    Sums,
    boundary_p_value,
    fit_one_way,
)
from pacebridge.numerics.mixed.simulation import simulate
from pacebridge.numerics.r_random import LARGEST_SEED, RRandom
from pacebridge.validation.score_values import refuse_constant
from pacebridge.validation.tidy_tables import Tables, as_tables, each_score
from pacebridge.validation.validation_input import ValidationOptions, read_columns, refuse_roles

_MANY_SAMPLES = 30  # with fewer, the likelihood ratio is far from its χ²
_FEW_DF = 10


class ReliabilityOptions(ValidationOptions):
    """Agreement between replicate samples: the intraclass correlation (ICC) of each score.

    The ICC comes from a one-way random-effects model, and its interval from a parametric bootstrap.
    """

    id: roles.Id[str]
    """The column that is the same for replicates of one sample."""
    age: Annotated[str | None, roles.Role("age", "The ICC is adjusted for it.")] = None
    """The column of ages. The scores are residualised on it or, with `adjust`, it joins the
    covariates of the mixed model."""
    boot: Annotated[int, Field(ge=0, le=1_000_000)] = 1000
    """Bootstrap replicates; 0 for no interval."""
    seed: Annotated[int, Field(ge=-LARGEST_SEED, le=LARGEST_SEED)] = 1
    """The bootstrap's seed, as with R's set.seed(). Each score starts from it again."""
    as_published: bool = False
    """Follow the authors' procedure: the scores are residualised on the terms of `adjust`, and
    the p-value is rptR's, even with fewer than 30 samples."""

    @field_validator("boot")
    @classmethod
    def _enough(cls, boot: int) -> int:
        if boot == 1:
            raise ValueError("an interval needs at least 2 replicates; give 0 for none")
        return boot


def read(options: ReliabilityOptions) -> pd.DataFrame:
    table = read_table(options.table, options)
    frame = read_columns(table, options, {options.id: table.ids(options.id)})
    refuse_roles(model_terms(frame, [options.age], options.adjust), options.id, *options.scores)
    return frame


def native(table: pd.DataFrame, options: ReliabilityOptions) -> Output:
    return Output(as_tables(each_score(_agreement, table, options)))


def _agreement(table: pd.DataFrame, score: str, options: ReliabilityOptions) -> Tables:
    terms = model_terms(table, [options.age], options.adjust)
    rows = complete_rows(table, terms, [score, options.id], f"'{score}'")
    refuse_constant(rows[score])
    values = rows[score].to_numpy()
    design = build_design(terms, rows, options.reference).matrix
    residuals = least_squares(design, values).residuals if terms.columns else values
    if residuals.std() < ALIASING * values.std():
        raise InputError(f"Nothing is left of '{score}' once the covariates are taken out.")
    codes = as_factor(rows[options.id]).codes.astype(np.intp)  # the order of R's draws
    adjusted = bool(options.adjust) and not options.as_published
    groups = Groups(codes, design if adjusted else design[:, :1])
    _refuse_without_replicates(groups, score, options.id)
    if adjusted:
        _check_freedom(groups, score)
    elif options.adjust:
        note.caution(
            "Residualising on a covariate of many levels, such as chip, lowers the ICC. Without "
            f"{opt('as_published')}, the covariates are fitted in the mixed model."
        )
    _refuse_identical(residuals, groups, score)
    fit = fit_one_way(residuals - residuals.mean(), groups)
    values = groups.residuals(residuals, fit.between / fit.within) if adjusted else residuals
    ratio = fit.likelihood_ratio
    p_value = boundary_p_value(ratio)
    if adjusted or (len(groups.sizes) < _MANY_SAMPLES and not options.as_published):
        note.info(
            f"With {opt('adjust')}, or fewer than {_MANY_SAMPLES} samples, p is the exact F "
            "test's, and not rptR's."
        )
        p_value = _f_test(residuals, Groups(codes, design))
    estimates = {
        "icc": fit.icc,
        **_bootstrap(fit, groups, options),
        "likelihood_ratio": ratio,
        "p_value": p_value,
        "within_sd": np.sqrt(fit.within),
        "total_sd": np.sqrt(fit.within + fit.between),
        "n": len(rows),
        "people": len(groups.sizes),
    }
    replicates = pd.DataFrame({"person": groups.codes + 1, "value": values})
    return {"estimates": pd.DataFrame([estimates]), "replicates": replicates}


def _f_test(values: Floats, groups: Groups) -> float:
    """The analysis of variance of the samples, after the covariates."""
    sums, between, within = groups.sums(values[None]), groups.between_df, groups.within_df
    if min(between, within) < 1:
        return np.nan
    return float(fdtrc(between, within, sums.between.sum() / between * within / sums.within[0]))


def _check_freedom(groups: Groups, score: str) -> None:
    left = (
        f"For '{score}', the covariates leave {counted(groups.between_df, 'degree(s)')} of freedom "
        f"between samples and {groups.within_df} between replicates"
    )
    fewest = min(groups.between_df, groups.within_df)
    if fewest < 1:
        raise InputError(f"{left}, so there is no ICC. Give {opt('adjust')} fewer terms or levels.")
    if fewest < _FEW_DF:
        note.caution(f"{left}, so the ICC is less certain than its interval suggests.")


def _refuse_without_replicates(groups: Groups, score: str, column: str) -> None:
    if len(groups.sizes) < 2 or groups.sizes.max() < 2:
        raise InputError(
            f"The ICC of '{score}' needs two or more values of '{column}', and replicates. Give "
            f"{opt('id')} the column that is the same for replicates of one sample."
        )


def _refuse_identical(values: Floats, groups: Groups, score: str) -> None:
    if np.sqrt(groups.sums(values[None]).within.item() / len(values)) < ALIASING * values.std():
        raise InputError(
            f"The replicates of '{score}' are identical, so there is no error to estimate. "
            "Check that rows were not copied, as by a join."
        )


def _bootstrap(fit: OneWayFit, groups: Groups, options: ReliabilityOptions) -> dict[str, float]:
    if not options.boot:
        return dict.fromkeys(("conf_low", "conf_high", "std_error"), np.nan)
    batches, random = [], RRandom(options.seed)
    with progress("Bootstrap", options.boot) as advance:
        for batch in simulate([groups.codes], [fit.between / fit.within], options.boot, random):
            batches.append(groups.sums(batch))
            advance(len(batch))
    between, within = Sums.joined(batches).variances()
    iccs = between / (between + within)
    low, high = np.quantile(iccs, [0.025, 0.975])
    return {"conf_low": low, "conf_high": high, "std_error": float(iccs.std(ddof=1))}


_WITH_LME4 = CrossCheck(
    "The R package rptR is not installed, so the check ran lme4, whose fit and draws rptR wraps.",
    ("lme4",),
    {"use_rptr": False},
)


def _tolerances(result: Result) -> tuple[Tolerance, ...]:
    adjusted = result.options["adjust"] and not result.options.get("as_published", True)
    return (
        Tolerance("estimates.icc", 1e-6, "absolute", "Where lme4's optimiser stops."),
        Tolerance("estimates.p_value", 1e-6, "log", "It follows from the likelihood ratio."),
        Tolerance("estimates.conf_*|*.std_error", 1e-4, "absolute", "The same, in each refit."),
        Tolerance("estimates.likelihood_ratio", 1e-6, "mixed", "Rounding in lme4's deviance."),
        Tolerance(
            "estimates.*_sd", 1e-5, "relative", "lme4's deviance is flat as the ICC nears 1."
        ),
        Tolerance("replicates.value", 1e-6, "largest", "The covariates' effects rest on the ICC.")
        if adjusted
        else Tolerance("replicates.value", 1e-10, "largest", "Rounding in the residuals."),
    )


STAGE = Stage(
    name="reliability",
    options=ReliabilityOptions,
    positional=("table",),
    read=read,
    native=native,
    r_packages=("rptR", "lme4"),
    tolerances=_tolerances,
    cross_check=lambda _, installed: None if installed("rptR") else _WITH_LME4,
    individuals=("replicates",),
    citations=(FRAMINGHAM_PACE,),
    tables={
        "estimates": "Each score's `icc`, with its interval and p-value.",
        "replicates": "The values that the ICC rests on, without IDs.",
    },
    example="""
    >>> pairs = pacebridge.simulate_trial(36, [0], (0, 0, 0.1), missed=0)  # simulated
    >>> result = pacebridge.reliability(pairs, scores="pace", id="id")
    >>> result.table[["score", "icc", "conf_low", "conf_high"]].round(2)
      score   icc  conf_low  conf_high
    0  pace  0.91      0.82       0.95
    """,
)
