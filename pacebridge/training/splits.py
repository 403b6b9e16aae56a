"""The folds and the bags, drawn as R draws them. Each is a mask of the samples that a fit uses."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools
from pacebridge.core.errors import InputError
from pacebridge.numerics.r_random import RRandom
from pacebridge.training.options import TrainOptions


class Splits(NamedTuple):
    folds: list[Bools]
    bags: list[Bools]


def draw_splits(samples: pd.DataFrame, options: TrainOptions) -> Splits:
    """Draw whole groups, numbered as they first appear. Without groups, each sample is one."""
    grouped = options.group is not None
    unit = pd.factorize(samples[options.group])[0] if grouped else np.arange(len(samples))
    units = int(unit.max()) + 1
    if units < options.folds:
        raise InputError(
            f"There are {units} {'groups' if grouped else 'samples'} to train on, fewer than the "
            f"{options.folds} folds. Add samples, or lower --folds."
        )
    fold = RRandom(options.seed).folds(units, options.folds)[unit]
    size = int(options.bag_fraction * units)
    return Splits(
        [fold != number for number in range(options.folds)],
        [np.isin(unit, RRandom(bag).sample(units, size)) for bag in range(1, options.bags + 1)],
    )
