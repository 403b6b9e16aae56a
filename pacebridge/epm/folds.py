"""Who each sample comes from, and folds that keep a person whole and span all ages."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.r_random import RRandom

_MANY_AGES = 20
_MOST_REPLICATES = 4


@dataclass(frozen=True)
class People:
    """People are numbered by age, so the order of the samples changes no random draw."""

    of_sample: Ints
    one_each: Ints
    """A sample of each person, drawn at random; the youngest first."""
    lots: Floats
    """A random number for each of those samples."""

    @classmethod
    def of(cls, samples: pd.DataFrame, seed: int) -> "People":
        """From the columns sample, age and id."""
        by_age = samples.reset_index(drop=True).sort_values(["age", "sample"])
        order = by_age.index.to_numpy()
        person = _who(by_age["age"].to_numpy(), by_age["id"])
        lots = RRandom(seed).runif(len(order))
        by_lot = np.argsort(lots, kind="stable")
        drawn = np.sort(by_lot[np.unique(person[by_lot], return_index=True)[1]])
        return cls(person[np.argsort(order)], order[drawn], lots[drawn])

    def __len__(self) -> int:
        return len(self.one_each)

    def folds(self, count: int) -> Ints:
        """Each sample's fold, from 1. Every run of `count` people is dealt out at random."""
        places = np.arange(len(self))
        dealt = self.one_each[np.lexsort((self.lots, places // count))]
        of_person = np.empty_like(places)
        of_person[self.of_sample[dealt]] = places % count + 1
        return of_person[self.of_sample]


def _who(ages: Floats, ids: pd.Series) -> Ints:
    """Where no ID repeats, a few samples of one age among many ages may well be replicates."""
    labels = pd.factorize(ids)[0]
    if not ids.dropna().duplicated().any():
        _, labels, counts = np.unique(ages, return_inverse=True, return_counts=True)
        labels[(counts[labels] > _MOST_REPLICATES) | (len(counts) < _MANY_AGES)] = -1
    return pd.factorize(np.where(labels < 0, -1 - np.arange(len(ages)), labels))[0]
