"""From the scorer's sums to the tables, notes and refusals that the user sees."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pacebridge.clocks import clock_coverage
from pacebridge.clocks.clock import Clock
from pacebridge.clocks.clock_coverage import NO_COVARIATES, NO_FILL, OK
from pacebridge.clocks.imputation import SOURCES
from pacebridge.clocks.scorer import Scored
from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import name_some, opt
from pacebridge.core.notes import note

_ADULT_AGE = 20
_THIN_BACKGROUND = 0.8
_FULL_MATRIX = "Give the unfiltered matrix; `pacebridge clocks probes` lists what the clock reads."


def scores_table(scored: Scored, people: pd.DataFrame) -> pd.DataFrame:
    """`people` has a row for each sample: its `sample`, `age` and `female`."""
    clock, survey, impute = scored.requirements.clock, scored.survey, scored.impute
    offset = np.full(len(people), clock.intercept)
    for column, weight in (("age", clock.age_weight), ("female", clock.female_weight)):
        if weight:
            offset += weight * people[column].to_numpy(float)
    scores = {way: _transformed(offset + sums, clock) for way, sums in scored.sums.items()}
    status = survey.status.copy()
    status[(status == OK) & np.isnan(scored.sums[impute])] = NO_FILL
    status[(status == OK) & np.isnan(offset)] = NO_COVARIATES
    return pd.DataFrame(
        {
            "sample": people["sample"],
            "clock": clock.name,
            "score": scores[impute],
            "coverage": survey.coverage,
            "status": pd.array(status, dtype="str"),
            "background_coverage": survey.background_coverage if clock.normalises else np.nan,
            "imputation_shift": scores["cohort"] - scores["per_sample"],
        }
    )


def _transformed(x: Floats, clock: Clock) -> Floats:
    if clock.transform == "identity":
        return x
    young = (_ADULT_AGE + 1) * np.exp(np.minimum(x, 0)) - 1
    return np.where(x < 0, young, (_ADULT_AGE + 1) * x + _ADULT_AGE)


def with_residuals(scores: pd.DataFrame, ages: Floats) -> pd.DataFrame:
    """Add what is left of each score after a straight line in age."""
    values = scores["score"].to_numpy(float)
    known = ~np.isnan(values + ages)
    residuals = np.full(len(ages), np.nan)
    if known.sum() >= 3 and np.ptp(ages[known]) > 0:
        x, y = ages[known] - ages[known].mean(), values[known] - values[known].mean()
        residuals[known] = y - x * (x @ y) / (x @ x)
    else:
        note.caution(
            f"{scores['clock'].iloc[0]}: residuals need three scores, at two ages or more."
        )
    return scores.assign(age=ages, residual=residuals)


def probes_table(scored: Scored) -> pd.DataFrame:
    """The probes that are absent, or that a sample of sufficient coverage lacks."""
    clock, panel = scored.requirements.clock, scored.requirements.panel
    fills = scored.fills[scored.impute]
    missing = _missing(scored)
    weights = np.zeros(len(panel.order))
    weights[scored.requirements.scoring] = clock.weights
    listed = panel.places[(panel.places >= panel.present) | (missing[panel.places] > 0)]
    return pd.DataFrame(
        {
            "clock": pd.array([clock.name] * len(listed), dtype="str"),
            "probe": clock.probes[panel.order[listed]],
            "weight": weights[listed],
            "absent": listed >= panel.present,
            "missing": missing[listed],
            "fill": fills.values[listed],
            "fill_source": SOURCES[fills.sources[listed]],
            "replaced": fills.replaced[listed],
        }
    )


def _missing(scored: Scored) -> Ints:
    """By probe, in the panel's order: how many samples of sufficient coverage lack it."""
    panel = scored.requirements.panel
    missing = np.full(len(panel.order), scored.survey.passed.sum())
    missing[: panel.present] = scored.survey.gaps
    return missing


def clock_row(scored: Scored, scores: pd.DataFrame) -> pd.DataFrame:
    clock = scored.requirements.clock
    mean = scores["coverage"][scored.survey.passed].mean()
    percent = round(100 * mean, 1)
    rating = "Good" if percent > 90 else "Moderate" if percent > 75 else "Poor"
    return pd.DataFrame(
        {
            "clock": [clock.name],
            "rules": clock.rules,
            "probes": len(clock.weights),
            "background_probes": len(clock.background),
            "threshold": scored.requirements.threshold,
            "scored": (scores["status"] == OK).sum(),
            "coverage": mean,
            "rating": pd.array([rating if clock.has_importance else None], dtype="str"),
            "checksum": clock.checksum,
        }
    )


def normalised_table(scored: Scored, samples: "pd.Index[str]") -> pd.DataFrame:
    clock = scored.requirements.clock
    labels = pd.DataFrame({"clock": clock.name, "probe": clock.probes})
    return pd.concat([labels, pd.DataFrame(scored.betas.T, columns=samples, copy=False)], axis=1)


def by_sample_table(scores: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """A column for each clock, as the validation stages take them."""
    columns = {"sample": scores[0]["sample"]}
    for column, suffix in (("score", ""), ("residual", "_residual")):
        columns |= {one["clock"].iloc[0] + suffix: one[column] for one in scores if column in one}
    return pd.DataFrame(columns)


def remark(scored: Scored, scores: pd.DataFrame) -> None:
    """Note whatever makes these scores less than they seem."""
    requirements = scored.requirements
    name = requirements.clock.name
    for status, count in scores["status"].value_counts().items():
        if status != OK:
            note.dropped(f"{name}: {count:,} of {len(scores):,} samples have no score: {status}.")
    if requirements.panel.suffixed and requirements.clock.rules == "dunedinpace":
        note.info(
            f"{name}: EPICv2 or MSA probe IDs; the threshold is {requirements.threshold:.0%}."
        )
    if requirements.clock.rules == "trained" and not requirements.clock.normalises:
        note.info(
            f"{name}: scored on raw betas, as it was trained. {opt('as_published')} normalises "
            "them."
        )
    if scored.survey.passed.any():
        _remark_on_scoring_probes(scored)
    thin = (scores["status"] == OK) & (scores["background_coverage"] < _THIN_BACKGROUND)
    if thin.any():
        note.caution(
            f"{name}: {thin.sum():,} of {len(thin):,} samples were normalised on under 80% of the "
            "background."
        )


def _remark_on_scoring_probes(scored: Scored) -> None:
    clock, scoring = scored.requirements.clock, scored.requirements.scoring
    fills = scored.fills[scored.impute]
    absent = _missing(scored)[scoring] == scored.survey.passed.sum()
    sparse = fills.sparse[scoring] & ~absent
    of_all = f"of {len(scoring):,} scoring probes"
    if absent.any():
        note.changed(
            f"{clock.name}: {absent.sum():,} {of_all} are absent, or blank in every sample."
        )
    if not sparse.any():
        return
    if fills.replaced[scoring].any():
        treatment = "The published rules replace them in every sample; see imputation_shift."
    elif clock.normalises and scored.impute == "cohort":
        treatment = (
            f"Only their gaps were filled; {opt('as_published')} replaces them in every sample."
        )
    else:
        treatment = "The table `probes` has their fill values."
    note.changed(
        f"{clock.name}: {sparse.sum():,} {of_all} are missing in many samples. {treatment}"
    )


def explain_failure(scored: Scored, scores: pd.DataFrame, probes: pd.DataFrame) -> str:
    """Why a clock scores no sample."""
    clock, status = scored.requirements.clock, scores["status"].mode()[0]
    if status == NO_FILL:
        facts = f" ({name_some(probes['probe'][probes['fill'].isna()], 3)})"
    elif status == NO_COVARIATES:
        facts = ""
    else:
        background = f" and {scores['background_coverage'].max():.0%} of the background"
        facts = (
            f". At best a sample has {scores['coverage'].max():.0%} of the scoring probes"
            f"{background if clock.normalises else ''}; the threshold is "
            f"{scored.requirements.threshold:.0%}"
        )
    ways_out = {
        clock_coverage.FEW_SCORING_IN_DATA: _FULL_MATRIX,
        clock_coverage.FEW_BACKGROUND_IN_DATA: (
            f"Normalisation needs the background. {_FULL_MATRIX}"
        ),
        clock_coverage.FEW_SCORING: f"Check the probe IDs and the gaps. {_FULL_MATRIX}",
        clock_coverage.FEW_BACKGROUND: f"Check the gaps, or lower {opt('min_coverage')}.",
        NO_FILL: "Add a column `fill` of reference betas to the weights table.",
        NO_COVARIATES: f"Give one with {opt('samples')}, and name its columns with "
        f"{opt('age')} and {opt('sex')}.",
    }
    return f"{clock.name}: {status}{facts}. {ways_out[status]}"
