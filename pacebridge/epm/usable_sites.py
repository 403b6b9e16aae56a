"""Fits and predicts where there is enough data, and leaves out the rest."""

from typing import NamedTuple

import numpy as np

from pacebridge.clocks.failed_arrays import centred_sums, failed_arrays
from pacebridge.clocks.likeness import FEWEST_PROBES, LEAST_SD, LEAST_SLOPE
from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.counts import agreed, counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.epm.selection import FEWEST_VALUES
from pacebridge.numerics.pacemaker import predict_ages

_FEWEST_SITES = 2


class Usable(NamedTuple):
    sites: Bools
    samples: Bools

    def of(self, betas: Floats) -> Floats:
        if self.sites.all() and self.samples.all():
            return betas
        return betas[np.ix_(self.sites, self.samples)]

    def note_left_out(self, prefix: str = "") -> None:
        if not self.sites.all():
            note.dropped(
                f"{prefix}{np.sum(~self.sites):,} of the {len(self.sites):,} sites "
                f"{agreed(np.sum(~self.sites), 'is/are absent or constant, or has/have')} too few "
                f"values, and {agreed(np.sum(~self.sites), 'was/were')} left out."
            )
        note_thin_samples(~self.samples, prefix)


def note_thin_samples(thin: Bools, prefix: str = "") -> None:
    if thin.any():
        note.dropped(
            f"{prefix}{counted(thin.sum(), 'the sample(s) has/have', of=len(thin))} too few of the "
            "sites, and so no epigenetic age."
        )


def unlike_model(betas: Floats, expected: Floats) -> Bools:
    """Samples that are not high and low at the sites where their own age says they should be."""
    n, xx, xy, _ = centred_sums(expected, betas)
    return _noted((n >= FEWEST_PROBES) & (xx >= n * LEAST_SD**2) & (xy < LEAST_SLOPE * xx))


def failed_in(betas: Floats, among: int) -> Bools:
    return _noted(failed_arrays(betas, among))


def _noted(failed: Bools) -> Bools:
    if failed.any():
        found = counted(failed.sum(), "the sample(s) is/are", of=len(failed))
        note.caution(f"{found} unlike methylation data, and counted as missing. `qc` says why.")
    return failed


def find_usable(betas: Floats, ages: Floats, min_coverage: float, origin: str) -> Usable:
    """Leave out thin sites, then thin samples, and repeat until all that is left has enough."""
    observed = ~np.isnan(betas)
    sites, samples = np.ones(len(betas), dtype=bool), np.ones(len(ages), dtype=bool)
    while True:
        seen = observed & samples
        sites &= seen.sum(axis=1) >= max(FEWEST_VALUES, min_coverage * samples.sum())
        sites &= _vary(betas, seen) & _vary(np.broadcast_to(ages, betas.shape), seen)
        if sites.sum() < _FEWEST_SITES:
            raise InputError(
                f"{origin} has fewer than {_FEWEST_SITES} usable sites. A site must vary, and "
                f"have a value in {100 * min_coverage:g}% of the samples ({FEWEST_VALUES} at "
                "least, not all of one age). Check the sites' names, or lower "
                f"{opt('min_coverage')}."
            )
        thin = samples & (observed[sites].mean(axis=0) < min_coverage)
        if not thin.any():
            _refuse_islands(observed[sites][:, samples], origin)
            return Usable(sites, samples)
        samples &= ~thin


def _vary(values: Floats, seen: Bools) -> Bools:
    first = values[np.arange(len(values)), seen.argmax(axis=1)]
    return np.asarray((seen & (values != first[:, None])).any(axis=1))


def _refuse_islands(observed: Bools, origin: str) -> None:
    """Groups of samples with no site in common would each get an age scale of their own."""
    reached = observed[0]
    while not reached.all():
        further = observed[observed[:, reached].any(axis=1)].any(axis=0)
        if further.sum() == reached.sum():
            raise InputError(
                f"{origin} has groups of samples with no chosen site in common, so their ages "
                f"cannot be compared. Fit each group alone, or raise {opt('min_coverage')}."
            )
        reached = further


def predict_covered(
    betas: Floats, rates: Floats, starts: Floats, min_coverage: float
) -> tuple[Floats, Floats]:
    """Each sample's epigenetic age, or NaN if it has too few of the sites; and its coverage."""
    coverage = (~np.isnan(betas)).mean(axis=0)
    return np.where(coverage >= min_coverage, predict_ages(betas, rates, starts), np.nan), coverage
