"""The folds and the bags, drawn as R draws them. Each is a mask of the samples that a fit uses."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools
from pacebridge.core.counts import agreed, counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.models.linked_rows import linked
from pacebridge.numerics.r_random import RRandom
from pacebridge.training.train_options import TrainOptions

_USUAL_REPLICATES = 6


class Splits(NamedTuple):
    folds: list[Bools]
    bags: list[Bools]
    groups: int


def draw_splits(samples: pd.DataFrame, options: TrainOptions) -> Splits:
    """Draw whole groups, numbered as they first appear."""
    labels = {"person": _people(samples, options), "group": samples.get(options.group)}
    group = linked(pd.DataFrame(labels, samples.index))
    groups = int(group.max()) + 1
    if groups < options.folds:
        check = f" Check the columns of {opt('group')} and {opt('id')}, which is `id` by default."
        kind, way_out = ("sample(s)", "") if groups == len(group) else ("group(s)", check)
        raise InputError(
            f"There {agreed(groups, 'is/are')} {counted(groups, kind)} to train on, fewer than the "
            f"{options.folds} folds. Add samples, or lower {opt('folds')}.{way_out}"
        )
    fold = RRandom(options.seed).folds(groups, options.folds)[group]
    size = int(options.bag_fraction * groups)
    return Splits(
        [fold != number for number in range(options.folds)],
        [np.isin(group, RRandom(bag).sample(groups, size)) for bag in range(1, options.bags + 1)],
        groups,
    )


def _people(samples: pd.DataFrame, options: TrainOptions) -> pd.Series | None:
    """A label for each person, if any has several samples and they are to stay together."""
    column = options.id or "id"
    people, sign = samples.get(column), f"Column {column!r} repeats people"
    if not (_repeats(people) or options.id or options.group):
        people = _small_ties(samples[options.outcome], options.folds)
        sign = f"Some samples have the same outcome, and no {opt('id')} says if they are replicates"
    if not _repeats(people) or options.group == column:
        return None
    if options.as_published and options.id is None:
        note.caution(
            f"{sign}. As published, one person's samples are drawn apart, which flatters the "
            f"hold-out R². {opt('id')} keeps them together."
        )
        return None
    note.info(f"{sign}. Such samples share their folds and bags.")
    return people


def _repeats(labels: pd.Series | None) -> bool:
    return labels is not None and bool(labels.dropna().duplicated().any())


def _small_ties(outcome: pd.Series, folds: int) -> pd.Series | None:
    """Replicates share their outcome. So do a category, a coarse scale and a floor, but widely."""
    counts = outcome.value_counts()
    if counts.median() > _USUAL_REPLICATES or len(counts) < folds:
        return None
    return outcome.where(outcome.map(counts) <= max(3, len(outcome) / 10))
