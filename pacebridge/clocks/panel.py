"""Where a set of probes lies in a beta matrix, which may have suffixed IDs and replicates."""

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats, Ints
from pacebridge.io.betas import cut_suffix
from pacebridge.io.betas.grid import as_slice
from pacebridge.numerics.r_mean import r_mean


class Panel:
    """Holds the probes in the order that is cheapest to read: the matrix's, then the absent."""

    def __init__(self, probes: "pd.Index[str]", in_matrix: "pd.Index[str]") -> None:
        found = probes.get_indexer(in_matrix)
        unmatched = np.flatnonzero(found < 0)
        cut = pd.Index([cut_suffix(name) for name in in_matrix[unmatched].tolist()], dtype="str")
        found[unmatched] = probes.get_indexer(cut)
        self.suffixed = bool((found[unmatched] >= 0).any())

        rows = np.flatnonzero(found >= 0)
        place, present = pd.factorize(found[rows])
        self.present = len(present)
        """How many of the probes the matrix has."""
        absent = np.setdiff1d(np.arange(len(probes)), present, assume_unique=True)
        self.order: Ints = np.concatenate([present, absent])
        """Each probe's position in `probes`."""
        self.places: Ints = self.order.argsort()
        """The inverse: where each of `probes` is held."""

        grouped, counts = rows[place.argsort(kind="stable")], np.bincount(place)
        starts = counts.cumsum() - counts
        self._first_rows = as_slice(grouped[starts])
        self._replicates = [
            (
                places := np.flatnonzero(counts == count),
                grouped[starts[places, None] + range(count)],
            )
            for count in np.unique(counts[counts > 1])
        ]

    def take(self, values: Floats) -> Floats:
        """The probes present, by samples, with replicates averaged. It may be a view."""
        taken = take_rows(values, self._first_rows)
        if self._replicates:
            taken = taken.copy(order="K")
        for places, rows in self._replicates:
            taken[places] = r_mean(values[rows], axis=1)
        return taken


def take_rows(values: Floats, rows: slice | Ints) -> Floats:
    """`values[rows]`, along the grain of the array."""
    if isinstance(rows, slice) or not values.flags.f_contiguous:
        return values[rows]
    return values.T.take(rows, axis=1).T
