"""The folds and the bags, drawn as R draws them. Each is a mask of the samples that a fit uses."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import lil_array
from scipy.sparse.csgraph import connected_components

from pacebridge.core.arrays import Bools, Ints
from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.numerics.r_random import RRandom
from pacebridge.training.options import TrainOptions

_CHECK_COLUMNS = " Check the columns of --group and --id, which is `id` by default."


class Splits(NamedTuple):
    folds: list[Bools]
    bags: list[Bools]
    groups: int


def draw_splits(samples: pd.DataFrame, options: TrainOptions) -> Splits:
    """Draw whole groups, numbered as they first appear."""
    columns = [name for name in (options.group, _person(samples, options)) if name is not None]
    group = _linked(samples[list(dict.fromkeys(columns))])
    groups = int(group.max()) + 1
    if groups < options.folds:
        kind, way_out = ("samples", "") if groups == len(group) else ("groups", _CHECK_COLUMNS)
        raise InputError(
            f"There are {groups} {kind} to train on, fewer than the {options.folds} folds. "
            f"Add samples, or lower --folds.{way_out}"
        )
    fold = RRandom(options.seed).folds(groups, options.folds)[group]
    size = int(options.bag_fraction * groups)
    return Splits(
        [fold != number for number in range(options.folds)],
        [np.isin(group, RRandom(bag).sample(groups, size)) for bag in range(1, options.bags + 1)],
        groups,
    )


def _person(samples: pd.DataFrame, options: TrainOptions) -> str | None:
    """The column of people, if any has several samples and they are to stay together."""
    column = options.id or "id"
    if column not in samples or not samples[column].dropna().duplicated().any():
        return None
    if options.as_published and options.id is None:
        if options.group != column:
            note(
                "Column 'id' repeats people. As published, their samples are drawn apart, which "
                "flatters the hold-out R². --id id keeps them together."
            )
        return None
    note(f"Column {column!r} repeats people, whose samples share their folds and bags.")
    return column


def _linked(labels: pd.DataFrame) -> Ints:
    """Samples that share a label in any column are one group. A gap is shared with no one."""
    links = lil_array((len(labels), len(labels)))
    for _, column in labels.items():
        codes = pd.factorize(column)[0]
        rows = np.flatnonzero(codes >= 0)
        firsts = rows[np.unique(codes[rows], return_index=True)[1]]
        links[rows, firsts[codes[rows]]] = 1
    return pd.factorize(connected_components(links, directed=False)[1])[0]
