"""Where a set of probes lies in a beta matrix, which may have suffixed IDs and replicates."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.io.betas import cut_suffix
from pacebridge.io.betas.grid import as_slice
from pacebridge.numerics.r_mean import r_mean


class Panel:
    """Holds the probes in the order that is cheapest to read: the matrix's, then the absent."""

    def __init__(self, probes: "pd.Index[str]", in_matrix: "pd.Index[str]") -> None:
        rows, found, self.suffixed = _pairs(probes, in_matrix)
        """By probe: whether the matrix has it with a suffix added."""
        place, present = pd.factorize(found)
        self.present = len(present)
        """How many of the probes the matrix has."""
        absent = np.setdiff1d(np.arange(len(probes)), present, assume_unique=True)
        self.order: Ints = np.concatenate([present, absent])
        """Each probe's position in `probes`."""
        self.places = _inverse(self.order)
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


class PanelPart:
    """One clock's probes, within a panel that all the clocks share. Its fields are alike."""

    def __init__(self, panel: Panel, positions: Ints) -> None:
        held = panel.places[positions]
        self.order: Ints = held.argsort()
        self.places = _inverse(self.order)
        self.present = int((held < panel.present).sum())
        self.suffixed = bool(panel.suffixed[positions].any())
        self.rows: Ints = held[self.order[: self.present]]
        """Where each probe present lies in what the panel takes."""

    def take(self, taken: Floats) -> Floats:
        return take_rows(taken, as_slice(self.rows))


def _inverse(order: Ints) -> Ints:
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def stacked_probes(sets: Sequence["pd.Index[str]"]) -> "pd.Index[str]":
    """One after the other, in one piece, from which taking is quick."""
    stacked: pd.Index[str] = pd.Index(pa.concat_arrays(list(map(_arrow, sets))), dtype="str")
    return stacked


def numbered_probes(sets: Sequence["pd.Index[str]"]) -> tuple["pd.Index[str]", list[Ints]]:
    """Their union, and each set's positions in it. The PC clocks' sets are large, and equal."""
    distinct: list[pd.Index[str]] = []
    kinds, last_of_size = [], dict[int, int]()
    for probes in sets:
        kind = last_of_size.get(len(probes))
        if kind is None or not distinct[kind].equals(probes):
            kind = last_of_size[len(probes)] = len(distinct)
            distinct.append(probes)
        kinds.append(kind)
    codes, union = stacked_probes(distinct).factorize()
    positions = np.split(codes, np.cumsum([len(one) for one in distinct]))
    return pd.Index(union, dtype="str"), [positions[kind] for kind in kinds]


def _arrow(ids: "pd.Index[str]") -> pa.Array:
    array = pa.array(ids.array, pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _match(ids: "pd.Index[str]", table: "pd.Index[str]") -> Ints:
    """Each ID's position in the table, or -1. `get_indexer` would make Python strings."""
    return np.asarray(pc.index_in(_arrow(ids), _arrow(table)).fill_null(-1), np.intp)


def with_stems(probes: Iterable[str]) -> frozenset[str]:
    """The IDs to read for these probes: a suffixed one may be in the matrix without its suffix."""
    named = frozenset(probes)
    stems = {cut_suffix(probe) for probe in named if "_" in probe}
    return named | stems if stems else named


def _pairs(probes: "pd.Index[str]", in_matrix: "pd.Index[str]") -> tuple[Ints, Ints, Bools]:
    """Each row of the matrix, in order, with each probe that it measures.

    A plain probe takes every row of its stem. A suffixed probe takes its own row, and any that
    has its stem alone, as an older array's has.
    """
    exact = _match(in_matrix, probes)
    marked, stems = _suffixed(in_matrix)
    by_stem = _match(stems, probes) if len(marked) else marked
    rows, found = [np.flatnonzero(exact >= 0), marked[by_stem >= 0]], [exact, by_stem]
    found = [positions[positions >= 0] for positions in found]
    suffixed = np.bincount(found[1], minlength=len(probes)) > 0
    marked, stems = _suffixed(probes)
    if len(marked):
        wanting = pd.DataFrame({"id": stems, "probe": marked})
        joined = wanting.merge(pd.DataFrame({"id": in_matrix, "row": range(len(in_matrix))}))
        rows.append(joined["row"].to_numpy())
        found.append(joined["probe"].to_numpy())
    order = np.concatenate(rows).argsort(kind="stable")
    return np.concatenate(rows)[order], np.concatenate(found)[order], suffixed


def mixes_arrays(ids: "pd.Index[str]") -> bool:
    """Whether a probe is there both with and without a suffix, as from EPICv2 and EPIC."""
    stems = _suffixed(ids)[1].tolist()
    return bool(stems) and not set(stems).isdisjoint(ids.tolist())


def _suffixed(ids: "pd.Index[str]") -> tuple[Ints, "pd.Index[str]"]:
    """The positions of the IDs that have a suffix, and their stems."""
    marked = np.flatnonzero(ids.str.contains("_", regex=False)) if len(ids) else np.arange(0)
    stems = pd.Index([cut_suffix(name) for name in ids[marked].tolist()], dtype="str")
    cut = np.asarray(stems != ids[marked])
    return marked[cut], stems[cut]


def take_rows(values: Floats, rows: slice | Ints) -> Floats:
    """`values[rows]`, along the grain of the array."""
    if isinstance(rows, slice) or not values.flags.f_contiguous:
        return values[rows]
    return values.T.take(rows, axis=1).T
