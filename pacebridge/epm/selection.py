"""Ranks the sites in one pass over the matrix, for several sets of samples at once.

A site's criterion needs six sums over its observed samples: of 1, t, t², s, s·t and s², where t is
age and s is methylation. Sums add up across tiles, so no more than a tile of values is ever held.
They add up across samples too, so sets that are made of a few folds need only those folds' sums.
"""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
import pandas as pd

from pacebridge.clocks.cohort_blocks import BLOCK_VALUES
from pacebridge.clocks.panel import Panel, mixes_arrays
from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.errors import InputError, name_some
from pacebridge.io.betas import BetaSource, cut_suffix

Criterion = Literal["pearson", "covariance", "variance"]
FEWEST_VALUES = 3
_CONSTANT = 1e-12
"""A variance below this, of betas or of standardised ages, is rounding error."""
_BLOCK = 20_000


def select_sites(
    source: BetaSource,
    ages: Floats,
    sets: Bools,
    criterion: Criterion,
    count: int,
    min_coverage: float,
) -> list[list[str]]:
    """The best `count` probes, best first, for each column of `sets`, which is samples by sets."""
    known = np.nan_to_num((ages - np.nanmean(ages)) / np.nanstd(ages))
    groups, in_sets = _groups(sets)
    design = np.vander(known, 3, increasing=True)[:, :, None] * groups[:, None, :]
    needed = np.maximum(FEWEST_VALUES, min_coverage * sets.sum(axis=0))

    def rank(
        sites: Iterable[tuple["pd.Index[str]", Floats]],
    ) -> tuple[pd.DataFrame, "pd.Index[str]"]:
        leaders: list[pd.DataFrame] = []
        seen = []
        for probes, sums in sites:
            seen.append(probes)
            for first in range(0, len(probes), _BLOCK):
                some = slice(first, first + _BLOCK)
                of_sets = np.ascontiguousarray(sums[some].transpose(1, 0, 2)) @ in_sets
                scores = pd.DataFrame(_scores(of_sets, criterion, needed), index=probes[some])
                leaders = [_contenders(pd.concat([*leaders, scores]), count)]
        return leaders[0].sort_index(), seen[0].append(seen[1:])

    by_name, ids = rank(_site_sums(source, design))
    if mixes_arrays(ids):
        by_name, _ = rank([_stem_sums(source, ids, design)])
    names, scores_by_set = by_name.index.to_numpy(), by_name.to_numpy().T
    best = [np.argsort(-column, kind="stable")[:count] for column in scores_by_set]
    return [
        names[rows[column[rows] > -np.inf]].tolist()
        for rows, column in zip(best, scores_by_set, strict=True)
    ]


def _groups(sets: Bools) -> tuple[Bools, Floats]:
    """Samples by groups, and groups by sets. A group's samples are all in the same sets."""
    patterns = np.unique(sets[sets.any(axis=1)], axis=0)
    if len(patterns) >= sets.shape[1]:
        return sets, np.eye(sets.shape[1])
    return np.asarray((sets[:, None, :] == patterns).all(axis=2)), patterns.astype(float)


def _site_sums(source: BetaSource, design: Floats) -> Iterator[tuple["pd.Index[str]", Floats]]:
    """Probes with their finished sums. A tile that holds every sample is finished at once."""
    waiting: pd.DataFrame | None = None
    first_sample = 0
    for part in source.parts:
        names: list[pd.Index[str]] = []
        named = 0
        open_sums: dict[int, Floats] = {}
        for chunk in part.chunks():
            if chunk.first_probe == named:
                names.append(chunk.probes)
                named += len(chunk.probes)
            start = first_sample + chunk.first_sample
            tile_design = design[start : start + len(chunk.samples)]
            if len(chunk.samples) == len(design):
                yield chunk.probes, _sums(chunk.values, tile_design)
            else:
                _accumulate(open_sums, chunk.first_probe, chunk.values, tile_design)
        probes = names[0].append(names[1:])
        _refuse_repeats(probes, part.origin)
        if len(source.parts) == 1:
            for block, sums in open_sums.items():
                some = probes[block * _BLOCK : (block + 1) * _BLOCK]
                yield some, sums[: len(some)]
            return
        stacked = np.concatenate([open_sums.pop(block) for block in sorted(open_sums)])
        found = pd.DataFrame(stacked[:named].reshape(named, -1), index=probes, copy=False)
        waiting = found if waiting is None else waiting.add(found, fill_value=0)
        first_sample += len(part.samples)
    if waiting is not None:
        yield waiting.index, waiting.to_numpy().reshape(len(waiting), 6, -1)


def _stem_sums(
    source: BetaSource, ids: "pd.Index[str]", design: Floats
) -> tuple["pd.Index[str]", Floats]:
    """A second pass, for a cohort on both kinds of array, whose sites are the plain IDs."""
    stems = pd.Index([cut_suffix(name) for name in ids.tolist()], dtype="str").unique()
    sums, first = np.zeros((len(stems), 6, design.shape[2])), 0
    with source.sample_blocks(None, max(1, BLOCK_VALUES // len(ids))) as blocks:
        panel = Panel(stems, blocks.probes)
        for block in blocks:
            last = first + len(block.samples)
            sums += _sums(panel.take(block.values), design[first:last])
            first = last
    return stems[panel.order], sums


def _accumulate(blocks: dict[int, Floats], first: int, values: Floats, design: Floats) -> None:
    """Add a tile's sums to those of its probes, which are kept in blocks of a fixed length."""
    last = first + len(values)
    for block in range(first // _BLOCK, (last - 1) // _BLOCK + 1):
        offset = block * _BLOCK
        start, stop = max(first, offset), min(last, offset + _BLOCK)
        if block not in blocks:
            blocks[block] = np.zeros((_BLOCK, 6, design.shape[2]))
        sums = _sums(values[start - first : stop - first], design)
        blocks[block][start - offset : stop - offset] += sums


def _sums(values: Floats, design: Floats) -> Floats:
    """Probes by the six sums by sets. `design` is samples by (1, t, t²) by sets."""
    powers = design.reshape(len(design), -1)
    gaps = np.isnan(values)
    if gaps.any():
        of_ages, values = ~gaps @ powers, np.where(gaps, 0, values)
    else:
        of_ages = np.broadcast_to(powers.sum(axis=0), (len(values), powers.shape[1]))
    of_values = values @ design[:, :2].reshape(len(design), -1)
    return np.hstack([of_ages, of_values, values**2 @ design[:, 0]]).reshape(len(values), 6, -1)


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


def _contenders(scores: pd.DataFrame, count: int) -> pd.DataFrame:
    """The rows that are among the best `count` of any column."""
    if len(scores) <= count:
        return scores
    values = scores.to_numpy()
    lowest = np.partition(values, -count, axis=0)[-count]
    return scores.take(np.flatnonzero(((values >= lowest) & (values > -np.inf)).any(axis=1)))


def _refuse_repeats(probes: "pd.Index[str]", origin: str) -> None:
    if probes.has_duplicates:
        raise InputError(
            f"{origin} repeats the probe {name_some(probes[probes.duplicated()].unique())}. "
            "Sites are selected by name, so average the repeats, or keep their EPICv2 suffixes."
        )
