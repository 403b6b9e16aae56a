"""The sums that the likelihood needs from each cell: n, Z'Z, Z'y and y'y.

Large offsets in t or y would cost precision, so the sums are of u = (t − mean)/SD and of centred
y. `basis` is the matrix that turns coefficients of (1, u, u²) into those of (1, t, t²).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import comb

import numpy as np

from pacebridge.core.arrays import Floats, Ints

_CELLS_IN_A_BLOCK = 4096  # so that a block's arrays stay in the processor's cache


@dataclass(frozen=True)
class Cells:
    """Each array ends in the axes (biomarker, participant), and is zero for an absent cell."""

    n: Floats
    zz: Floats
    zy: Floats
    yy: Floats
    basis: Floats
    centre: float

    @classmethod
    def from_rows(
        cls, participant: Ints, biomarker: Ints, t: Floats, y: Floats, degree: int
    ) -> "Cells":
        shape = int(biomarker.max()) + 1, int(participant.max()) + 1
        cell = np.ravel_multi_index((biomarker, participant), shape)

        def sums(values: Floats) -> Floats:
            return np.bincount(cell, values, shape[0] * shape[1]).reshape(shape).astype(float)

        mean, sd, centre = t.mean(), t.std(), float(y.mean())
        powers = np.vander((t - mean) / sd, 2 * degree + 1, increasing=True).T
        moments = np.array([sums(power) for power in powers])
        terms = np.arange(degree + 1)
        basis = [[comb(j, i) * (-mean) ** max(j - i, 0) / sd**j for j in terms] for i in terms]
        return cls(
            n=moments[0],
            zz=moments[terms[:, None] + terms],
            zy=np.array([sums(powers[term] * (y - centre)) for term in terms]),
            yy=sums((y - centre) ** 2),
            basis=np.array(basis),
            centre=centre,
        )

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
        n, zz, zy, yy = (
            np.ascontiguousarray(sums[..., biomarkers, participants])
            for sums in (self.n, self.zz, self.zy, self.yy)
        )
        return replace(self, n=n, zz=zz, zy=zy, yy=yy)
