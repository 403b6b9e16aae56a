"""Chooses the samples and probes to train on, fills missing betas and, on request, normalises."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pacebridge.clocks.panel import Panel
from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.io.betas import cut_suffix
from pacebridge.models.stage_terms import model_terms
from pacebridge.numerics.quantile_normalisation import count_below, target_quantiles
from pacebridge.numerics.r_mean import r_mean
from pacebridge.training.train_input import TrainingData
from pacebridge.training.train_options import TrainOptions

_ROUNDING = 1e-6
"""As a share of a value: above single precision's error, and far below any array's resolution."""
_PROBES_AT_ONCE = 64
_SAMPLES_AT_ONCE = 16


@dataclass(frozen=True)
class Cohort:
    """Complete data, in the matrix's order."""

    betas: Floats
    """Probes by samples. It may be the very array that was read, and may be overwritten."""
    probes: "pd.Index[str]"
    means: Floats
    """Of each probe's observed betas: its fill value, and its part in a normalisation's target."""
    samples: pd.DataFrame


def complete_cohort(data: TrainingData, options: TrainOptions) -> Cohort:
    min_observed = options.min_observed
    probes = pd.Index([cut_suffix(probe) for probe in data.betas.probes.tolist()]).unique()
    values = Panel(probes, data.betas.probes).take(data.betas.values)
    if len(probes) < len(data.betas.probes):
        note.changed(
            f"{len(data.betas.probes):,} rows were averaged into {len(probes):,} distinct probes."
        )

    covariates = model_terms(data.samples, [], options.covariates)
    needed = filter(None, (options.outcome, options.group, options.shifted_by))
    complete = np.asarray(~covariates.lacking(data.samples, needed).any(axis=1))
    _note_left_out(complete, "samples", "lack of the outcome, a covariate or the group")
    samples = data.samples[complete]
    columns = data.betas.samples.get_indexer(pd.Index(samples.iloc[:, 0]))
    observed = ~np.isnan(values)
    if len(columns) < values.shape[1]:
        observed = observed.take(columns, axis=1)
    good_probes, good_samples = _well_observed(observed, min_observed)
    if not good_samples.any() or good_probes.sum() < 2:
        raise InputError(
            f"Too little is left to train on: {counted(len(samples), 'sample(s) has/have')} the "
            f"outcome and the covariates, and {counted(good_probes.sum(), 'probe(s) is/are')} "
            f"observed in {min_observed:.0%} of them. Check the sample sheet, or lower "
            f"{opt('min_observed')}."
        )
    _note_left_out(good_probes, "probes", "too many missing betas")
    _note_left_out(good_samples, "samples", "too many missing betas")

    if not good_probes.all() or good_samples.sum() < values.shape[1]:
        values = values[np.ix_(good_probes, columns[good_samples])]
    betas = np.ascontiguousarray(values)
    means = _means(betas, to_last_bit=options.normalise or not observed.all())
    if not observed.all():
        _fill(betas, means)
    if options.normalise:
        _normalise(betas, np.sort(means))
    _remove_rounding(betas)
    return Cohort(betas, probes[good_probes], means, samples[good_samples].reset_index(drop=True))


def _note_left_out(kept: Bools, what: str, why: str) -> None:
    if not kept.all():
        note.dropped(f"Left out for {why}: {(~kept).sum():,} of {len(kept):,} {what}.")


def _well_observed(observed: Bools, share: float) -> tuple[Bools, Bools]:
    """Probes are judged first, on the samples that are not blank; then samples, on those probes."""
    if observed.all() and observed.size:
        return np.ones(len(observed), bool), np.ones(observed.shape[1], bool)
    samples = observed.any(axis=0)
    probes = np.count_nonzero(observed, axis=1) / max(samples.sum(), 1) >= share
    samples = np.count_nonzero(observed[probes], axis=0) / max(probes.sum(), 1) >= share
    return probes & observed.any(axis=1, where=samples), samples


def _means(betas: Floats, to_last_bit: bool) -> Floats:
    """A filled beta's last bit makes or breaks a tie, or gives a constant probe a variance."""
    if not to_last_bit:
        return np.asarray(betas.mean(axis=1))
    starts = range(0, len(betas), _PROBES_AT_ONCE)
    return np.concatenate([r_mean(betas[at : at + _PROBES_AT_ONCE], axis=1) for at in starts])


def _normalise(betas: Floats, target: Floats) -> None:
    for first in range(0, betas.shape[1], _SAMPLES_AT_ONCE):
        samples = betas[:, first : first + _SAMPLES_AT_ONCE].T
        counts = count_below(np.ascontiguousarray(samples), samples)
        samples[:] = target_quantiles(target, counts, np.full(len(samples), len(target)))


def _fill(betas: Floats, means: Floats) -> None:
    filled = 0
    for row, mean in zip(betas, means, strict=True):
        gaps = np.isnan(row)
        row[gaps] = mean
        filled += gaps.sum()
    if filled:
        note.changed(f"Missing betas took their probes' means: {filled:,} of {betas.size:,} betas.")


def _remove_rounding(betas: Floats) -> None:
    """Where most of a probe's values are its median but for rounding, make them the median.

    (0.05 + 0.07)/2 is not 0.06 in binary. Standardising would blow that up into a predictor, in
    the whole data or in a subset without the probe's outliers, and give it an enormous weight.
    """
    half, changed = betas.shape[1] // 2, 0
    for first in range(0, len(betas), _PROBES_AT_ONCE):
        rows = betas[first : first + _PROBES_AT_ONCE]
        medians = np.partition(rows, half)[:, [half]]
        slack = _ROUNDING * np.abs(medians)
        alike = (rows >= medians - slack) & (rows <= medians + slack)
        for row in np.flatnonzero(np.count_nonzero(alike, axis=1) > half):
            changed += np.ptp(rows[row, alike[row]]) > 0
            rows[row, alike[row]] = medians[row]
    if changed:
        note.changed(f"Probes that varied mostly by rounding, which was removed: {changed:,}.")
