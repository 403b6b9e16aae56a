"""Samples that are unlike methylation data, judged within their cohort and with no reference.

A sound sample is high at some probes and low at others, as some other sample is too. So with s the
SD of a sample's betas, and r their correlation with the cohort's means, a sample has failed if

    s < 0.2 · median s                                    as for zeros, or betas read as M-values
    or r < 0.4, and so is its r with each other sample    as for noise, or a shuffle

That takes 30 observed probes, a median s of 0.15 and, for the second rule, a median r of 0.6.
Sites that were selected with a failed sample flatter it, so the probes are the first by name.
"""

import numpy as np
import pandas as pd

from pacebridge.clocks.likeness import FEWEST_PROBES, LEAST_CORRELATION, LEAST_SD, LEAST_SLOPE
from pacebridge.core.arrays import Bools, Floats, Ints

_PROBES = 1000
_USUAL_CORRELATION = 0.6


def failed_arrays(betas: Floats) -> Bools:
    """`betas` is probes by samples."""
    observed = ~np.isnan(betas)
    failed, judged = np.zeros(betas.shape[1], bool), observed.sum(axis=0) >= FEWEST_PROBES
    if not judged.any():
        return failed
    betas, observed = betas[:, judged], observed[:, judged]
    spread = np.nanstd(betas, axis=0, ddof=1)
    if (usual := np.median(spread)) < LEAST_SD:
        return failed
    found = spread < LEAST_SLOPE * usual
    with np.errstate(invalid="ignore"):
        r = _correlations(np.nansum(betas, axis=1) / observed.sum(axis=1), betas)
    if np.median(r) >= _USUAL_CORRELATION:
        for at in np.flatnonzero(~found & (r < LEAST_CORRELATION)):
            found[at] = (
                np.delete(_correlations(betas[:, at], betas), at) < LEAST_CORRELATION
            ).all()
    failed[judged] = found
    return failed


def _correlations(profile: Floats, betas: Floats) -> Floats:
    """With each sample, over the probes that both have; 0 where there is none."""
    both = ~np.isnan(betas + profile[:, None])
    x, y, n = np.where(both, profile[:, None], 0), np.where(both, betas, 0), both.sum(axis=0)
    x, y = ((one - one.sum(axis=0) / np.maximum(n, 1)) * both for one in (x, y))
    xx, xy, yy = (np.einsum("ij,ij->j", *pair) for pair in ((x, x), (x, y), (y, y)))
    return np.asarray(xy / np.sqrt(np.maximum(xx * yy, np.finfo(float).eps)))


def first_by_name(probes: "pd.Index[str]") -> Ints:
    """The positions of the probes to judge by."""
    return np.asarray(probes.argsort()[:_PROBES])


class FirstProbes:
    """Their betas, gathered from tiles."""

    def __init__(self, samples: int) -> None:
        self._samples = samples
        self._names: list[str] = []
        self._tiles: list[tuple[list[str], int, Floats]] = []

    def offer(self, probes: "pd.Index[str]", first_sample: int, values: Floats) -> None:
        is_full = len(self._names) == _PROBES
        rows = np.flatnonzero(probes <= self._names[-1]) if is_full else first_by_name(probes)
        if len(rows) > _PROBES:
            rows = rows[first_by_name(probes[rows])]
        if len(rows):
            names = probes.array[rows].tolist()
            if new := set(names).difference(self._names):
                self._names = sorted([*self._names, *new])[:_PROBES]
                self._tiles = [one for one in self._tiles if min(one[0]) <= self._names[-1]]
            self._tiles.append((names, first_sample, values[rows]))

    def betas(self) -> Floats:
        """A probe that later gave way is written to a spare last row."""
        betas = np.full((len(self._names) + 1, self._samples), np.nan)
        row = {name: at for at, name in enumerate(self._names)}
        for names, first, values in self._tiles:
            betas[[row.get(name, -1) for name in names], first : first + values.shape[1]] = values
        return betas[:-1]
