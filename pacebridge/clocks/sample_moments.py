"""Each sample's mean and SD over all its probes, gathered during the one pass over the file."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats, Ints
from pacebridge.io.betas import Chunk
from pacebridge.io.betas.probes import matcher, positions

_CENTRE = 0.5
"""Betas lie around it, so that sums of powers about it lose no digits."""
_CONSTANT = 1e-12
_IN_CACHE, _FEWEST_ROWS = 60_000, 16


class SampleMoments:
    def __init__(self, samples: int) -> None:
        self._sums = np.zeros((3, samples))

    def sift(self, chunks: Iterator[Chunk], wanted: frozenset[str], first: int) -> Iterator[Chunk]:
        """Count all of one file's tiles, and pass on their wanted probes.

        `first` is the place of the file's samples in the cohort.
        """
        kept: dict[int, tuple[Ints, pd.Index[str], int]] = {}
        count = 0
        for chunk in chunks:
            start = first + chunk.first_sample
            self._add(chunk.values, slice(start, start + len(chunk.samples)))
            if chunk.first_probe not in kept:
                rows = positions(chunk.probes, matcher(wanted))
                kept[chunk.first_probe] = (rows, chunk.probes[rows], count)
                count += len(rows)
            rows, probes, place = kept[chunk.first_probe]
            if len(rows):
                values = chunk.values[rows]
                yield replace(
                    chunk, values=values, probes=probes, first_sample=start, first_probe=place
                )

    def _add(self, values: Floats, samples: slice) -> None:
        step = max(_FEWEST_ROWS, _IN_CACHE // values.shape[1])
        for start in range(0, len(values), step):
            x = np.subtract(values[start : start + step], _CENTRE, order="C")
            missing = np.flatnonzero(np.isnan(x))
            x.ravel()[missing] = 0
            count = len(x) - np.bincount(missing % x.shape[1], minlength=x.shape[1])
            self._sums[:, samples] += count, np.einsum("ij->j", x), np.einsum("ij,ij->j", x, x)

    @property
    def count(self) -> Floats:
        return np.asarray(self._sums[0])

    @property
    def mean(self) -> Floats:
        return np.asarray(_CENTRE + self._sums[1] / np.maximum(self.count, 1))

    @property
    def sd(self) -> Floats:
        """NaN where the betas do not vary."""
        n, first, second = self._sums
        variance = (second - first**2 / np.maximum(n, 1)) / np.maximum(n - 1, 1)
        return np.sqrt(np.where(variance > _CONSTANT, variance, np.nan))
