"""What the likelihood needs from each cell, by Gram–Schmidt on its rows.

    Z = QR,   c = Q'y,   rss = |y − Qc|²

A cell with fewer distinct times than terms uses only the first rows of R and c. The rest are zero.

Large offsets in t or y would cost precision, so these are of u = (t − mean)/SD and of centred
y. `basis` is the matrix that turns coefficients of (1, u, u²) into those of (1, t, t²).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import comb

import numpy as np

from pacebridge.core.arrays import Floats, Ints

_CELLS_IN_A_BLOCK = 4096  # so that a block's arrays stay in the processor's cache
_DEPENDENT = 1e-7  # what is left of a column that the earlier ones span, in units of u


@dataclass(frozen=True)
class Cells:
    """Each array ends in the axes (biomarker, participant), and is zero for an absent cell."""

    n: Floats
    R: Floats
    c: Floats
    rss: Floats
    used: Floats
    """1 for each row of R that is not zero."""
    basis: Floats
    centre: float

    @classmethod
    def from_rows(
        cls, participant: Ints, biomarker: Ints, t: Floats, y: Floats, degree: int
    ) -> "Cells":
        shape = int(biomarker.max()) + 1, int(participant.max()) + 1
        cell = np.ravel_multi_index((biomarker, participant), shape)

        def sums(values: Floats) -> Floats:
            return np.bincount(cell, values, shape[0] * shape[1]).astype(float)

        mean, sd, centre = t.mean(), t.std(), float(y.mean())
        left = [*(((t - mean) / sd) ** power for power in range(degree + 1)), y - centre]
        n = sums(left[0])
        triangle: Floats = np.zeros((degree + 1, degree + 2, len(n)))
        for i in range(degree + 1):
            length = np.sqrt(sums(left[i] ** 2))
            length[length < _DEPENDENT] = np.inf
            q = left[i] / length[cell]
            triangle[i, i] = np.where(np.isinf(length), 0, length)
            for j in range(i + 1, degree + 2):
                triangle[i, j] = sums(q * left[j])
                left[j] = left[j] - q * triangle[i, j][cell]
        triangle = triangle.reshape(degree + 1, degree + 2, *shape)
        terms = np.arange(degree + 1)
        basis = [[comb(j, i) * (-mean) ** max(j - i, 0) / sd**j for j in terms] for i in terms]
        return cls(
            n=n.reshape(shape),
            R=triangle[:, :-1],
            c=triangle[:, -1],
            rss=sums(left[-1] ** 2).reshape(shape),
            used=(triangle[terms, terms] > 0).astype(float),
            basis=np.array(basis),
            centre=centre,
        )

    @property
    def spare(self) -> Floats:
        """The degrees of freedom of each biomarker's rss."""
        return np.asarray(self.n.sum(axis=1) - self.used.sum(axis=(0, 2)))

    @property
    def squares(self) -> Floats:
        """y'y, for each biomarker."""
        return np.asarray((self.c**2).sum(axis=(0, 2)) + self.rss.sum(axis=1))

    def without(self, biomarker: int) -> "Cells":
        return self._take(np.arange(len(self.n)) != biomarker, slice(None))

    def every(self, stride: int) -> "Cells":
        return self._take(slice(None), slice(None, None, stride))

    def blocks(self) -> Iterator["Cells"]:
        """The same cells, some participants at a time."""
        biomarkers, participants = self.n.shape
        size = max(_CELLS_IN_A_BLOCK // biomarkers, 1)
        for first in range(0, participants, size):
            yield self._take(slice(None), slice(first, first + size))

    def _take(self, biomarkers: slice | np.ndarray, participants: slice) -> "Cells":
        n, R, c, rss, used = (
            np.ascontiguousarray(sums[..., biomarkers, participants])
            for sums in (self.n, self.R, self.c, self.rss, self.used)
        )
        return replace(self, n=n, R=R, c=c, rss=rss, used=used)
