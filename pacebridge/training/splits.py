"""The folds and the bags, drawn as R draws them. Each is a mask of the samples that a fit uses."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.models.linked_rows import linked
from pacebridge.numerics.r_random import RRandom
from pacebridge.training.train_options import TrainOptions


class Splits(NamedTuple):
    folds: list[Bools]
    bags: list[Bools]
    groups: int


def draw_splits(samples: pd.DataFrame, options: TrainOptions) -> Splits:
    """Draw whole groups, numbered as they first appear."""
    columns = [name for name in (options.group, _person(samples, options)) if name is not None]
    group = linked(samples[list(dict.fromkeys(columns))])
    groups = int(group.max()) + 1
    if groups < options.folds:
        check = f" Check the columns of {opt('group')} and {opt('id')}, which is `id` by default."
        kind, way_out = ("samples", "") if groups == len(group) else ("groups", check)
        raise InputError(
            f"There are {groups} {kind} to train on, fewer than the {options.folds} folds. Add "
            f"samples, or lower {opt('folds')}.{way_out}"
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
            note.caution(
                "Column 'id' repeats people. As published, their samples are drawn apart, which "
                f"flatters the hold-out R². {opt('id')} id keeps them together."
            )
        return None
    note.info(f"Column {column!r} repeats people, whose samples share their folds and bags.")
    return column
