"""A cohort's betas, read once and then visited a block of samples at a time."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from threadpoolctl import threadpool_limits

from pacebridge.clocks.sample_moments import SampleMoments
from pacebridge.core.arrays import Floats
from pacebridge.core.named_matrix import NamedMatrix
from pacebridge.core.parallel import Parallel, map_ahead, run_tasks
from pacebridge.core.progress import track
from pacebridge.io.betas import Betas, BetaSource, Chunk, SampleBlocks, open_betas

Shared = TypeVar("Shared")
Answer = TypeVar("Answer")

BLOCK_VALUES = 2_000_000
_BLOCKS_AT_ONCE = 8
"""Whatever the cores, so that memory has a bound. More threads would only wait for memory."""
_CLUSTER_VALUES = 100_000_000
"""The most betas that are on their way to or from a cluster at one time: 800 MB."""


class Block(NamedTuple):
    values: Floats
    """Probes by samples. Do not write to it."""
    samples: slice
    """Its place in the cohort."""


@dataclass(frozen=True)
class WantedBetas:
    """The probes that a stage needs, not yet read."""

    source: BetaSource
    wanted: frozenset[str]
    with_moments: bool = False
    """Whether all the other probes count too, towards each sample's mean and SD."""
    excerpt: Betas | None = None
    """What `source` holds, if it was taken from a larger matrix in memory."""

    def narrowed(self) -> "WantedBetas":
        """Hashing all of a matrix in memory would take far longer than using a few probes."""
        excerpt = None if self.with_moments else self.source.excerpt(self.wanted)
        if excerpt is None or excerpt.probes.empty:
            return self
        return replace(self, source=open_betas(excerpt), excerpt=excerpt)

    def to_r(self) -> NamedMatrix:
        return self.source.read(None if self.with_moments else self.wanted).to_r()

    @property
    def _size(self) -> int:
        return max(1, BLOCK_VALUES // len(self.wanted))

    def blocks_and_moments(self, where: Parallel) -> tuple[SampleBlocks, SampleMoments | None]:
        if not self.with_moments:
            return self.blocks(where), None
        moments, first = SampleMoments(len(self.source.samples)), 0
        with ExitStack() as on_failure:
            blocks = on_failure.enter_context(SampleBlocks(self.source.samples, self._size))
            for part in self.source.parts:
                chunks = moments.sift(part.chunks(), self.wanted, first)
                blocks.add_file(chunks, spill=not part.in_memory)
                first += len(part.samples)
            on_failure.pop_all()
        return blocks, moments

    def blocks(self, where: Parallel) -> SampleBlocks:
        size, parts = self._size, self.source.parts
        at_once = _CLUSTER_VALUES // (len(self.wanted) * max(len(part.samples) for part in parts))
        if not where.scheduler or self.source.in_memory or min(len(parts), at_once) < 2:
            return self.source.sample_blocks(self.wanted, size)
        with ExitStack() as on_failure:
            blocks = on_failure.enter_context(SampleBlocks(self.source.samples, size))
            first = 0
            for start in range(0, len(parts), at_once):
                some = parts[start : start + at_once]
                for betas in run_tasks(_read_part, self.wanted, some, where, "Reading files"):
                    chunks = [Chunk(betas.values, betas.probes, betas.samples, first, 0)]
                    blocks.add_file(iter(chunks if len(betas.probes) else []), spill=True)
                    first += len(betas.samples)
            on_failure.pop_all()
        return blocks


def _read_part(wanted: frozenset[str], part: BetaSource) -> Betas:
    return part.read(wanted)


def over_blocks(
    function: Callable[[Shared, Block], Answer],
    shared: Shared,
    blocks: SampleBlocks,
    where: Parallel,
    label: str,
) -> Iterator[Answer]:
    """`function(shared, block)` for each block in order, with only a few in memory at a time."""

    def block(number: int) -> Block:
        values = blocks[number].values
        return Block(values, slice(first := number * blocks.size, first + values.shape[1]))

    def on_cluster() -> Iterator[Answer]:
        at_once = _CLUSTER_VALUES // BLOCK_VALUES
        for start in range(0, len(blocks), at_once):
            numbers = range(len(blocks))[start : start + at_once]
            reached = f"  up to sample {min(numbers.stop * blocks.size, len(blocks.samples)):,}"
            yield from run_tasks(function, shared, list(map(block, numbers)), where, reached)

    def here() -> Iterator[Answer]:
        """Each thread puts its own block together."""
        with threadpool_limits(1) if len(blocks) > 1 else nullcontext():
            numbers = range(len(blocks))
            yield from map_ahead(lambda one: function(shared, block(one)), numbers, _BLOCKS_AT_ONCE)

    return track(on_cluster() if where.scheduler else here(), label, len(blocks))
