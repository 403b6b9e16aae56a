"""Which samples have the same DNA, and whether the sample sheet says so."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.clocks.qc_measures import Measures
from pacebridge.clocks.qc_similarity import Similarity, by_genotype, by_methylation, has_genotypes
from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.progress import track

NOT_CHECKED = "not checked"


class Rule(NamedTuple):
    name: str
    same: float
    """From this similarity on, two samples have the same DNA."""
    different: float
    """Below it, they do not."""


SNPS = Rule("SNP probes", 0.9, 0.8)
METHYLATION = Rule("methylation", 0.5, 0.2)
COPIES = Rule("copies only", 0.9, -np.inf)
_NO_RULE = Rule(NOT_CHECKED, np.nan, np.nan)

_VARIABLE_SD = 0.04
_MOST_PROBES, _FEWEST_FOR_PEOPLE, _FEWEST_FOR_COPIES = 1000, 200, 50
_FEWEST_SAMPLES = 6
_MOST_MISSING = 0.2
_DOUBTFUL, _MOST_DOUBTFUL = 0.3, 0.1
"""Where over a tenth of the samples come this close to another person without matching, people
and replicates do not fall apart."""
_FEWEST_CONFIRMED = 0.8
"""Methylation shows that DNA differs only where this share of the sheet's replicates do match."""
_PAIRS_AT_ONCE = 4_000_000


class _Search(NamedTuple):
    pairs: pd.DataFrame
    """The places of those that match, `first` before `second`, and their `similarity`."""
    own: Floats
    """Each sample's highest similarity with its own person's samples."""
    other: Floats
    """With anyone else's."""
    unmatched: Floats
    """With anyone else's that it does not match."""


@dataclass(frozen=True)
class Identities:
    rule: Rule
    samples: pd.DataFrame
    """`identity`, `own_similarity` and `other_similarity`."""
    pairs: pd.DataFrame
    """`first`, `second`, `similarity` and `declared`."""


def identify(measures: Measures, sound: Bools, people: Ints) -> Identities:
    """`people` numbers each sample's person. Only `sound` samples are compared."""
    rule, compared, similarity = _choose(measures, sound)
    places = np.flatnonzero(compared)
    search = _search(similarity, people[places], rule.same)
    if rule is METHYLATION and (search.unmatched >= _DOUBTFUL).mean() > _MOST_DOUBTFUL:
        rule = COPIES
    pairs = search.pairs[search.pairs["similarity"] >= rule.same]
    first, second = pairs["first"].to_numpy(int), pairs["second"].to_numpy(int)
    declared = people[places[first]] == people[places[second]]
    verdicts = _verdicts(rule, search, first[~declared], second[~declared])
    samples = pd.DataFrame(
        {
            "identity": pd.array(verdicts, "str"),
            "own_similarity": search.own,
            "other_similarity": search.other,
        },
        places,
    )
    return Identities(
        rule,
        samples.reindex(range(len(sound))).fillna({"identity": NOT_CHECKED}),
        pairs.assign(first=places[first], second=places[second], declared=declared),
    )


def _choose(measures: Measures, sound: Bools) -> tuple[Rule, Bools, Similarity | None]:
    """The best evidence that the probes give, and the samples that have it."""
    snps = measures.measured(measures.snps, sound)
    compared = sound & has_genotypes(snps)
    if compared.sum() >= max(2, sound.sum() / 2):
        return SNPS, compared, by_genotype(snps[:, compared])

    moments = measures.moments(measures.general, sound)
    sd = moments.sd().round(10)  # so that ties do not turn on the order of a sum
    variable = np.flatnonzero((sd >= _VARIABLE_SD) & (moments.n >= 0.9 * sound.sum()))
    chosen = variable[np.argsort(-sd[variable], kind="stable")[:_MOST_PROBES]]
    if len(chosen) >= _FEWEST_FOR_COPIES:
        betas = measures.betas(measures.general[chosen])
        compared = sound & (np.isnan(betas).mean(axis=0) <= _MOST_MISSING)
        if compared.sum() >= _FEWEST_SAMPLES:
            betas = betas[:, compared]
            betas = betas[np.fmax.reduce(betas, axis=1) > np.fmin.reduce(betas, axis=1)]
            rule = METHYLATION if len(betas) >= _FEWEST_FOR_PEOPLE else COPIES
            if len(betas) >= _FEWEST_FOR_COPIES:
                return rule, compared, by_methylation(betas)
    return _NO_RULE, np.zeros_like(sound), None


def _search(similarity: Similarity | None, people: Ints, same: float) -> _Search:
    """Every pair once, a strip of the upper triangle at a time."""
    n = len(people)
    best = np.full((3, n), np.nan)
    found = [np.empty((0, 3))]
    height = max(1, _PAIRS_AT_ONCE // max(n, 1))
    for start in track(range(0, n, height), "Searching for pairs", -(-n // height)):
        assert similarity
        some, others = slice(start, start + height), slice(start, n)
        strip = similarity(some, others)
        strip[np.tril_indices(len(strip))] = np.nan
        first, second = np.nonzero(strip >= same)
        found.append(np.column_stack([first + start, second + start, strip[first, second]]))

        own = np.nonzero(people[some, None] == people[others])
        for places in own:
            np.fmax.at(best[0], places + start, strip[own])
        strip[own] = np.nan
        for highest in best[1:]:
            highest[some] = np.fmax(highest[some], np.fmax.reduce(strip, axis=1))
            highest[others] = np.fmax(highest[others], np.fmax.reduce(strip, axis=0))
            strip[first, second] = np.nan
    pairs = pd.DataFrame(np.vstack(found), columns=["first", "second", "similarity"])
    return _Search(pairs, *best)


def _verdicts(rule: Rule, search: _Search, first: Ints, second: Ints) -> list[str]:
    """`first` and `second` match, although the sheet does not say that they are one person."""
    own = search.own
    confirmed, repeated = own >= rule.same, ~np.isnan(own)
    decisive = rule is SNPS or confirmed.sum() >= _FEWEST_CONFIRMED * repeated.sum()
    duplicate = np.zeros(len(own), bool)
    for one, other in ((first, second), (second, first)):
        # Where only one of the two is confirmed by its own person, the other is the stray.
        duplicate[one[~confirmed[one] | confirmed[other]]] = True
    unique = ~repeated & ~np.isnan(search.other) & (decisive and rule is not COPIES)
    verdicts = np.select(
        [decisive & (own < rule.different), duplicate, confirmed, unique],
        ["mismatch", "duplicate", "confirmed", "unique"],
        NOT_CHECKED,
    )
    return list(verdicts.tolist())
