"""A cohort's beta matrix, in one file or several, and the three ways to read it."""

import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

import pandas as pd

from pacebridge.core.errors import InputError, name_some
from pacebridge.io.betas.grid import TILE_VALUES
from pacebridge.io.betas.matrix_file import Part
from pacebridge.io.betas.records import Betas, Chunk
from pacebridge.io.betas.tiles import SampleBlocks

MOST_VALUES = 1_000_000_000
"""The most that `read` holds: 8 GB."""


class BetaSource:
    """Betas not yet read.

    A probe is read when its ID is among the `wanted`, as it stands or without its EPICv2 or MSA
    suffix. IDs come back as the file has them, in its order, repeats included. Where none
    are named, all are read, but among Illumina IDs another name is not a probe.
    """

    def __init__(self, files: Sequence[Part]) -> None:
        self._files = tuple(files)
        more = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
        self.origin = files[0].origin + more

    def __repr__(self) -> str:
        return f"BetaSource({self.origin})"

    @cached_property
    def _split_by_probe(self) -> bool:
        first, *others = self._files
        return bool(others) and all(file.samples.equals(first.samples) for file in others)

    @cached_property
    def samples(self) -> "pd.Index[str]":
        """The sample names. In a text file with samples in rows, finding them takes a skim."""
        first, *others = self._files
        if self._split_by_probe:
            return first.samples
        samples = first.samples.append([file.samples for file in others])
        if samples.has_duplicates:
            repeated = samples[samples.duplicated()].unique()
            holders = " and ".join(f.origin for f in self._files if repeated[0] in f.samples)
            raise InputError(
                f"{holders} repeat the sample name {name_some(repeated)}. Give each sample its "
                "own name. Files that divide the probes must list the same samples in one order."
            )
        return samples

    @property
    def parts(self) -> tuple["BetaSource", ...]:
        """A source for each file, whose samples in turn are `samples`.

        Files that divide the probes of the same samples stay together, as one part.
        """
        if len(self._files) == 1 or self._split_by_probe:
            return (self,)
        return tuple(BetaSource([file]) for file in self._files)

    @property
    def in_memory(self) -> bool:
        return all(file.grid.in_memory for file in self._files)

    def chunks(self, wanted: Collection[str] | None = None) -> Iterator[Chunk]:
        """One pass, in tiles that follow each file's own order. No cell is in two tiles."""
        for _, chunks in self._passes(wanted, whole=False):
            yield from chunks

    def read(self, wanted: Collection[str] | None = None) -> Betas:
        """The wanted probes of all samples, in a new array."""
        self._check_size(sum(file.estimate_values(wanted) for file in self._files))
        with SampleBlocks(self.samples, len(self.samples)) as blocks:
            for _, chunks in self._passes(wanted, whole=True):
                blocks.add_file(map(self._within_limit, chunks), spill=False)
            self._check_size(len(blocks.probes) * len(self.samples))
            return blocks.drain()

    def sample_blocks(self, wanted: Collection[str] | None, size: int) -> SampleBlocks:
        """The wanted probes, `size` samples at a time, from one pass that is made now."""
        with ExitStack() as on_failure:
            blocks = on_failure.enter_context(SampleBlocks(self.samples, size))
            for part, chunks in self._passes(wanted, whole=True):
                blocks.add_file(chunks, spill=not part.in_memory)
            on_failure.pop_all()
        return blocks

    def _passes(
        self, wanted: Collection[str] | None, whole: bool
    ) -> Iterator[tuple["BetaSource", Iterator[Chunk]]]:
        """Each part with its tiles. With `whole`, what is in memory already is one tile."""
        for part in self.parts:
            first_sample = int(self.samples.get_indexer(part.samples[:1])[0])
            size = sys.maxsize if whole and part.in_memory else TILE_VALUES
            yield part, part._stacked(wanted, size, first_sample)

    def _stacked(
        self, wanted: Collection[str] | None, size: int, first_sample: int
    ) -> Iterator[Chunk]:
        """The tiles of files that have the same samples, one file below the other."""
        earlier: set[str] = set()
        first_probe = 0
        for file in self._files:
            names: list[str] = []
            for chunk in file.chunks(wanted, size):
                if len(self._files) > 1 and chunk.first_probe == len(names):
                    names += chunk.probes.tolist()
                    if not earlier.isdisjoint(chunk.probes.tolist()):
                        raise InputError(
                            f"{file.origin} repeats the samples ({name_some(file.samples, 2)}) "
                            "and probes of an earlier file. Give each file once, and each sample "
                            "its own name."
                        )
                yield replace(
                    chunk,
                    first_sample=first_sample + chunk.first_sample,
                    first_probe=first_probe + chunk.first_probe,
                )
            earlier.update(names)
            first_probe += len(names)

    def _within_limit(self, chunk: Chunk) -> Chunk:
        self._check_size((chunk.first_probe + len(chunk.probes)) * len(self.samples))
        return chunk

    def _check_size(self, values: int) -> None:
        check_size(self.origin, 0 if self.in_memory else values)


def check_size(origin: str, values: int) -> None:
    if values > MOST_VALUES:
        raise InputError(
            f"{origin} is too large to hold in memory, where the limit is {MOST_VALUES:,} values. "
            "Use fewer probes or samples."
        )
