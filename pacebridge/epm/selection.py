"""Ranks the sites in one pass over the matrix, for several sets of samples at once.

A site's criterion needs six sums over its observed samples: of 1, t, t², s, s·t and s², where t is
age and s is methylation. Sums add up across tiles, so only the leading sites' values are held.
They add up across samples too, so sets that are made of a few folds need only those folds' sums.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, islice
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pacebridge.clocks.cohort_blocks import BLOCK_VALUES
from pacebridge.clocks.failed_arrays import FirstProbes
from pacebridge.clocks.panel import Panel, mixes_arrays
from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.parallel import map_ahead
from pacebridge.epm.leaders import Leaders
from pacebridge.io.betas import BetaSource, Chunk, cut_suffix

Criterion = Literal["pearson", "covariance", "variance"]
FEWEST_VALUES = 3
_CONSTANT = 1e-12
"""A variance below this, of betas or of standardised ages, is rounding error."""
_BLOCK, _IN_CACHE, _FEWEST_SAMPLES = 20_000, 120_000, 16


class Selection(NamedTuple):
    sites: list[list[str]]
    """The best probes of each set, best first."""
    betas: pd.DataFrame | None
    """Those of every such probe, if the tiles had whole rows. Otherwise they must be read again."""
    first_probes: Floats
    """The betas by which to find failed arrays."""
    n_probes: int


class _Summed(NamedTuple):
    probes: "pd.Index[str]"
    sums: Floats
    betas: Floats | None = None


def select_sites(
    source: BetaSource,
    ages: Floats,
    sets: Bools,
    criterion: Criterion,
    count: int,
    min_coverage: float,
) -> Selection:
    """The best `count` probes for each column of `sets`, which is samples by sets."""
    known = np.nan_to_num((ages - np.nanmean(ages)) / np.nanstd(ages))
    groups, in_sets = _groups(sets)
    design = np.vander(known, 3, increasing=True)[:, :, None] * groups[:, None, :]
    needed = np.maximum(FEWEST_VALUES, min_coverage * sets.sum(axis=0))

    def rank(sites: Iterable[_Summed]) -> tuple[Leaders, "pd.Index[str]"]:
        leaders, seen = Leaders(count), []
        for probes, sums, betas in sites:
            seen.append(probes)
            for start in range(0, len(probes), _BLOCK):
                some = slice(start, start + _BLOCK)
                of_sets = np.ascontiguousarray(sums[some].transpose(1, 0, 2)) @ in_sets
                scores = _scores(of_sets, criterion, needed)
                leaders.offer(probes[some], scores, None if betas is None else betas[some])
        return leaders, seen[0].append(seen[1:])

    first = FirstProbes(len(sets))
    with threadpool_limits(1):
        leaders, ids = rank(_site_sums(source, design, first))
    if mixes_arrays(ids):
        leaders, _ = rank([_stem_sums(source, ids, design)])
    return Selection(leaders.best(), leaders.betas(), first.betas(), len(ids))


def _groups(sets: Bools) -> tuple[Bools, Floats]:
    """Samples by groups, and groups by sets. A group's samples are all in the same sets."""
    patterns = np.unique(sets[sets.any(axis=1)], axis=0)
    if len(patterns) >= sets.shape[1]:
        return sets, np.eye(sets.shape[1])
    return np.asarray((sets[:, None, :] == patterns).all(axis=2)), patterns.astype(float)


def _site_sums(source: BetaSource, design: Floats, first: FirstProbes) -> Iterator[_Summed]:
    """Probes with their finished sums. A tile that holds every sample is finished at once."""
    waiting: pd.DataFrame | None = None
    first_sample = 0

    def summed(chunk: Chunk) -> tuple[Chunk, Floats]:
        own = design[first_sample + chunk.first_sample :][: len(chunk.samples)]
        return chunk, _sums(chunk.values, own)

    for part in source.parts:
        names: list[pd.Index[str]] = []
        named = 0
        open_sums: dict[int, Floats] = {}
        for chunk, sums in map_ahead(summed, _by_block(_widened(part.chunks()))):
            first.offer(chunk.probes, first_sample + chunk.first_sample, chunk.values)
            if chunk.first_probe == named:
                names.append(chunk.probes)
                named += len(chunk.probes)
            if len(chunk.samples) == len(design):
                yield _Summed(chunk.probes, sums, chunk.values)
            else:
                block, start = divmod(chunk.first_probe, _BLOCK)
                if block not in open_sums:
                    open_sums[block] = np.zeros((_BLOCK, *sums.shape[1:]))
                open_sums[block][start : start + len(sums)] += sums
        probes = names[0].append(names[1:])
        _refuse_repeats(probes, part.origin)
        if len(source.parts) == 1:
            for block, sums in open_sums.items():
                some = probes[block * _BLOCK : (block + 1) * _BLOCK]
                yield _Summed(some, sums[: len(some)])
            return
        stacked = np.concatenate([open_sums.pop(block) for block in sorted(open_sums)])
        found = pd.DataFrame(stacked[:named].reshape(named, -1), index=probes, copy=False)
        waiting = found if waiting is None else waiting.add(found, fill_value=0)
        first_sample += len(part.samples)
    if waiting is not None:
        yield _Summed(waiting.index, waiting.to_numpy().reshape(len(waiting), 6, -1))


def _stem_sums(source: BetaSource, ids: "pd.Index[str]", design: Floats) -> _Summed:
    """A second pass, for a cohort on both kinds of array, whose sites are the plain IDs."""
    stems = pd.Index([cut_suffix(name) for name in ids.tolist()], dtype="str").unique()
    sums, first = np.zeros((len(stems), 6, design.shape[2])), 0
    with source.sample_blocks(None, max(1, BLOCK_VALUES // len(ids))) as blocks:
        panel = Panel(stems, blocks.probes)
        for block in blocks:
            last = first + len(block.samples)
            sums += _sums(panel.take(block.values), design[first:last])
            first = last
    return _Summed(stems[panel.order], sums)


def _widened(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Joins narrow tiles side by side, as their sums would be larger than their values."""
    for _, run in groupby(chunks, lambda chunk: (chunk.first_probe, len(chunk.probes))):
        tiles = iter(run)
        for first in tiles:
            beside = [first, *islice(tiles, (_FEWEST_SAMPLES - 1) // len(first.samples))]
            values = np.vstack([one.values.T for one in beside]).T if beside[1:] else first.values
            samples = first.samples.append([one.samples for one in beside[1:]])
            yield replace(first, values=values, samples=samples)


def _by_block(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Cuts the tiles where one block of probes ends and the next begins."""
    for chunk in chunks:
        top = chunk.first_probe
        for start in range(-(top % _BLOCK), len(chunk.probes), _BLOCK):
            some = slice(max(0, start), start + _BLOCK)
            values, probes = chunk.values[some], chunk.probes[some]
            yield replace(chunk, values=values, probes=probes, first_probe=top + some.start)


def _sums(values: Floats, design: Floats) -> Floats:
    """Probes by the six sums by sets. `design` is samples by (1, t, t²) by sets."""
    powers, sets = design.reshape(len(design), -1), design.shape[2]
    sums = np.empty((len(values), 6 * sets))
    sums[:, : 3 * sets] = powers.sum(axis=0)
    step = max(_FEWEST_SAMPLES, _IN_CACHE // len(design))
    for start in range(0, len(values), step):
        some, out = values[start : start + step].copy("K"), sums[start : start + step]
        missing = np.isnan(some)
        np.copyto(some, 0, where=missing)
        partial = missing.any(axis=1)
        out[partial, : 3 * sets] = ~missing[partial] @ powers
        out[:, 3 * sets : 5 * sets] = some @ powers[:, : 2 * sets]
        out[:, 5 * sets :] = np.square(some, out=some) @ powers[:, :sets]
    return sums.reshape(len(values), 6, sets)


def _scores(sums: Floats, criterion: Criterion, needed: Floats) -> Floats:
    """The criterion's logarithm, or −∞ for a site that cannot be used."""
    n, t, tt, s, st, ss = sums
    with np.errstate(invalid="ignore", divide="ignore"):
        age_variance = (tt - t * t / n) / (n - 1)
        variance = (ss - s * s / n) / (n - 1)
        score = variance if criterion == "variance" else np.abs(st - s * t / n) / (n - 1)
        if criterion == "pearson":
            score = score / np.sqrt(variance * age_variance)
        # Rounded, so that equal sites tie, whatever the order of summation, and go by name.
        rounded = np.log(np.maximum(score, _CONSTANT)).round(9)
    usable = (n >= needed) & (variance > _CONSTANT) & (age_variance > _CONSTANT)
    return np.where(usable, rounded, -np.inf)


def _refuse_repeats(probes: "pd.Index[str]", origin: str) -> None:
    if probes.has_duplicates:
        raise InputError(
            f"{origin} repeats the probe {name_some(probes[probes.duplicated()].unique())}. "
            "Sites are selected by name, so average the repeats, or keep their EPICv2 suffixes."
        )
