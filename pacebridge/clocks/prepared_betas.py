"""One clock's betas as it weighs them: filled in both ways and, for a background, normalised."""

from typing import NamedTuple

import numpy as np

from pacebridge.clocks.clock_coverage import Requirements, Survey
from pacebridge.clocks.cohort_blocks import Block
from pacebridge.clocks.imputation import Fills
from pacebridge.clocks.published import Impute
from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.quantile_normalisation import (
    copy_in_rows,
    count_below,
    count_below_own,
    target_quantiles,
)


class Weighed(NamedTuple):
    sums: Floats
    """Σ weight·beta: a row for each way to impute, a column for each sample."""
    betas: Floats
    """Samples by the clock's probes, as they were weighed. Empty unless asked for."""


class _Doubtful(NamedTuple):
    by_way: Floats
    """Ways to impute, by samples, by their values; padded with NaN."""
    counts: Ints


class Preparer:
    def __init__(
        self,
        requirements: Requirements,
        survey: Survey,
        fills: dict[Impute, Fills],
        keep_betas: Impute | None,
    ) -> None:
        clock = requirements.clock
        self._panel, self._scoring = requirements.panel, requirements.scoring
        self._passed = survey.passed
        self._weights = clock.weights.to_numpy(float)
        self._target = np.sort(np.asarray(clock.background, np.float64))
        self._ways = [(way.values, way.replaced) for way in fills.values()]
        self._replaced = fills["cohort"].replaced
        self._absent = fills["cohort"].values[self._panel.present :]  # the same in either way
        self._complete = not survey.missing.any()
        self._kept = None if keep_betas is None else list(fills).index(keep_betas)

    def weigh(self, block: Block) -> Weighed:
        """The block holds what the shared panel took."""
        passed = self._passed[block.samples]
        chosen = self._scoring if self._kept is None else self._panel.places
        betas = np.full((len(self._ways), len(passed), len(chosen)), np.nan)
        if passed.any():
            samples = self._samples_in_rows(self._panel.take(block.values))
            betas[:, passed] = self._prepared(samples if passed.all() else samples[passed], chosen)
        if self._kept is None:
            return Weighed((betas * self._weights).sum(axis=2), np.empty((0, 0)))
        scoring = betas.take(self._panel.order[self._scoring], axis=2)
        return Weighed((scoring * self._weights).sum(axis=2), betas[self._kept].copy())

    def _samples_in_rows(self, present: Floats) -> Floats:
        """With the absent probes filled. Unless the cohort is complete, it is a copy."""
        if self._complete and not len(self._absent):
            return present.T
        samples = np.empty((present.shape[1], len(self._panel.order)))
        copy_in_rows(present.T, samples[:, : len(present)])
        samples[:, len(present) :] = self._absent
        return samples

    def _prepared(self, samples: Floats, chosen: Ints) -> list[Floats]:
        """For each way to impute, the chosen probes, filled and normalised."""
        filled = self._filled(np.ascontiguousarray(samples[:, chosen]), chosen)
        if not len(self._target):
            return filled
        if self._complete:
            counts = count_below_own(filled[0], samples, np.ones(filled[0].shape, bool))
            sizes = np.full(len(samples), samples.shape[1])
            return [target_quantiles(self._target, counts, sizes)] * len(filled)
        # The ways differ in few values, so they share the sorting and counting of all the rest.
        doubtful = self._take_doubtful(samples)
        certain = samples.shape[1] - doubtful.counts
        shared = _count_both(filled[0], filled[1], samples, chosen)
        normalised = []
        for values, rest, below in zip(filled, doubtful.by_way, shared, strict=True):
            counts = below + count_below(values, rest)
            sizes = certain + np.count_nonzero(~np.isnan(rest), axis=1)
            quantiles = target_quantiles(self._target, counts, sizes)
            normalised.append(np.where(np.isnan(values), np.nan, quantiles))
        return normalised

    def _filled(self, betas: Floats, probes: Ints) -> list[Floats]:
        missing = np.isnan(betas)
        return [
            np.where(missing | replaced[probes], fill[probes], betas)
            for fill, replaced in self._ways
        ]

    def _take_doubtful(self, samples: Floats) -> _Doubtful:
        """Blank the cells that some way fills or replaces, and return what each way puts there."""
        doubtful = np.isnan(samples)
        doubtful[:, self._replaced] = True
        sample, probe = np.divmod(np.flatnonzero(doubtful), samples.shape[1])
        counts = np.bincount(sample, minlength=len(samples))
        by_way = np.full((len(self._ways), len(samples), counts.max()), np.nan)
        used = np.arange(counts.max()) < counts[:, None]
        by_way[:, used] = self._filled(samples[sample, probe], probe)
        samples[sample, probe] = np.nan
        return _Doubtful(by_way, counts)


def _count_both(
    first: Floats, second: Floats, samples: Floats, chosen: Ints
) -> tuple[Floats, Floats]:
    """`count_below` for two fillings of the chosen probes. Equal columns are counted once."""
    differing, width = np.flatnonzero((first != second).any(axis=0)), first.shape[1]
    values = np.hstack([first, second[:, differing]])
    own = values == samples.take(np.append(chosen, chosen[differing]), axis=1)
    counts = count_below_own(values, samples, own)
    columns = np.arange(width)
    columns[differing] = width + np.arange(len(differing))
    return counts[:, :width], counts[:, columns]
