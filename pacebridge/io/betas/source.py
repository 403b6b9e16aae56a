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
from pacebridge.io.betas.records import BetaReading, Betas, Chunk
from pacebridge.io.betas.tiles import SampleBlocks
from pacebridge.io.files import limits


def open_betas(
    source: object, reading: BetaReading | None = None, expected: Collection[str] | None = None
) -> "BetaSource":
    """Open a path, a frame, an array, an AnnData or a Betas, or a list of them for one cohort.

    `expected` probes settle the orientation of a matrix whose IDs are not Illumina's.
    """
    items = list(source) if isinstance(source, list | tuple) else [source]
    if not items:
        raise InputError("No beta matrix was given. Name at least one file.")
    if len(items) == 1 and isinstance(items[0], BetaSource):
        return items[0]
    parts = []
    for number, item in enumerate(items, 1):
        origin = f"Beta matrix {number}" if len(items) > 1 else "The beta matrix"
        parts.append(Part(item, origin, reading or BetaReading(), expected))
    return BetaSource(parts)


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
        first, *others = self._files[:1] if self._split_by_probe else self._files
        samples = first.samples.append([file.samples for file in others])
        if samples.has_duplicates:
            repeated = samples[samples.duplicated()].unique()
            holders = " and ".join(f.origin for f in self._files if repeated[0] in f.samples)
            raise InputError(
                f"The sample name {name_some(repeated)} is repeated in {holders}. Give each its "
                "own. Files that divide the probes must list the same samples in one order."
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
        for part in self.parts:
            yield from self._tiles(part, wanted, whole=False)

    def read(self, wanted: Collection[str] | None = None) -> Betas:
        """The wanted probes of all samples, in a new array."""
        self._check_size(sum(file.estimate_values(wanted) for file in self._files))
        blocks = SampleBlocks(self.samples, len(self.samples))
        for part in self.parts:
            blocks.add_file(map(self._within_limit, self._tiles(part, wanted)), spill=False)
        self._check_size(len(blocks.probes) * len(self.samples))
        return blocks.drain()

    def excerpt(self, wanted: Collection[str]) -> Betas | None:
        """The wanted probes of a matrix in memory, if they are a small part of it."""
        [file, *others] = self._files
        if others or not self.in_memory or 4 * len(wanted) > file.estimate_probes():
            return None
        return self.read(wanted)

    def sample_blocks(self, wanted: Collection[str] | None, size: int) -> SampleBlocks:
        """The wanted probes, `size` samples at a time, from one pass that is made now."""
        with ExitStack() as on_failure:
            blocks = on_failure.enter_context(SampleBlocks(self.samples, size))
            for part in self.parts:
                blocks.add_file(self._tiles(part, wanted), spill=not part.in_memory)
            on_failure.pop_all()
        return blocks

    def _tiles(
        self, part: "BetaSource", wanted: Collection[str] | None, whole: bool = True
    ) -> Iterator[Chunk]:
        """A part's files, one below the other. With `whole`, one in memory is a single tile."""
        size = sys.maxsize if whole and part.in_memory else TILE_VALUES
        left = int(self.samples.get_indexer(part.samples[:1])[0])
        earlier: set[str] = set()
        top = 0
        for file in part._files:
            names: list[str] = []
            for chunk in file.chunks(wanted, size):
                if len(part._files) > 1 and chunk.first_probe == len(names):
                    names += chunk.probes.tolist()
                    if not earlier.isdisjoint(chunk.probes.tolist()):
                        raise InputError(
                            f"{file.origin} repeats the samples ({name_some(file.samples, 2)}) "
                            "and probes of an earlier file. Give each file once, and each sample "
                            "its own name."
                        )
                sample, probe = left + chunk.first_sample, top + chunk.first_probe
                yield replace(chunk, first_sample=sample, first_probe=probe)
            earlier.update(names)
            top += len(names)

    def _within_limit(self, chunk: Chunk) -> Chunk:
        self._check_size((chunk.first_probe + len(chunk.probes)) * len(self.samples))
        return chunk

    def _check_size(self, values: int) -> None:
        if not self.in_memory:
            limits.check_limit(values, limits.MATRIX_VALUES, "values to hold at once", self.origin)
