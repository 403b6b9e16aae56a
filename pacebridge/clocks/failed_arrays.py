"""Samples that are unlike methylation data, judged within their cohort and with no reference.

A sound sample is high at some probes and low at others, in a pattern that others share. With s the
SD of a sample's betas, and r their correlation with the cohort's means, a sample has failed if

- s is under half the median s, as for zeros or a failed conversion. Among few probes, which may
  have been chosen for differing between samples, it must be under a quarter. Or if
- r is under 0.4, and so is its correlation with each other sample, and its multiple correlation
  with the rest's first five components is under 0.3, as for noise. A lone foetus among adults
  lies far out on those components.

That takes 30 observed probes, a median s of 0.15 and, for the second rule, a median r of 0.6.
Sites that were selected with a failed sample flatter it, so the probes are the first by name.
"""

import numpy as np
import pandas as pd

from pacebridge.clocks.likeness import FEWEST_PROBES, LEAST_CORRELATION, LEAST_SD
from pacebridge.core.arrays import Bools, Floats, Ints

_PROBES = 1000
_USUAL_CORRELATION, _LEAST_MULTIPLE, _COMPONENTS = 0.6, 0.3, 5


def failed_arrays(betas: Floats, among: int) -> Bools:
    """`betas` is probes by samples. They were taken from `among` probes."""
    observed = ~np.isnan(betas)
    failed, judged = np.zeros(betas.shape[1], bool), observed.sum(axis=0) >= FEWEST_PROBES
    if not judged.any():
        return failed
    betas = betas[observed[:, judged].any(axis=1)][:, judged]
    spread = np.nanstd(betas, axis=0, ddof=1)
    if (usual := np.median(spread)) < LEAST_SD:
        return failed
    found = spread < usual / (2 if among > 2 * _PROBES else 4)
    means = np.nanmean(betas, axis=1)
    r = _correlations(means, betas)
    if np.median(r) >= _USUAL_CORRELATION:
        odd = np.flatnonzero(~found & (r < LEAST_CORRELATION))
        nearest = [np.delete(_correlations(betas[:, at], betas), at).max() for at in odd]
        if len(alone := odd[np.less(nearest, LEAST_CORRELATION)]):
            x = np.where(np.isnan(betas), means[:, None], betas)
            x -= x.mean(axis=0)
            u = np.linalg.svd(x[:, r >= LEAST_CORRELATION], full_matrices=False)[0][:, :_COMPONENTS]
            explained, whole = (np.linalg.norm(one[:, alone], axis=0) for one in (u.T @ x, x))
            found[alone] = explained < _LEAST_MULTIPLE * whole
    failed[judged] = found
    return failed


def centred_sums(x: Floats, y: Floats) -> tuple[Ints, Floats, Floats, Floats]:
    """By column, over the rows where both have a value: n, and Σx², Σxy and Σy² about the means."""
    both = ~np.isnan(x + y)
    x, y, n = np.where(both, x, 0), np.where(both, y, 0), both.sum(axis=0)
    x, y = ((one - one.sum(axis=0) / np.maximum(n, 1)) * both for one in (x, y))
    xx, xy, yy = (np.einsum("ij,ij->j", *pair) for pair in ((x, x), (x, y), (y, y)))
    return n, xx, xy, yy


def _correlations(profile: Floats, betas: Floats) -> Floats:
    """With each sample; 0 where there is none."""
    _, xx, xy, yy = centred_sums(profile[:, None], betas)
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
