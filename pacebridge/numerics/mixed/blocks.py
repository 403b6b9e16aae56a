"""Reduces the rows to what the likelihood needs, so that a step's cost does not depend on them.

One factor divides the rows into blocks. Its terms, and those of the factors nested in it, are the
inner ones. The outer terms' columns Z₂ join X and y in W = [Z₂ X y]. For block i's inner columns,

    Zᵢ = QᵢRᵢ,   Cᵢ = QᵢᵀWᵢ,   Vᵢ = σ²I + RᵢGRᵢᵀ

and with V₁ for the covariance that the residual and the inner terms give to all the rows,

    WᵀV₁⁻¹W = (WᵀW − ΣCᵢᵀCᵢ)/σ² + ΣCᵢᵀVᵢ⁻¹Cᵢ

Where Zᵢ lacks full rank, as for a person seen once, the unused rows of Rᵢ and Cᵢ are zero.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.mixed.small_matrices import product, symmetric_basis

_DEPENDENT = 1e-10  # the share of a column's squares that the earlier ones leave
_NUMBERS_IN_A_BATCH = 2**16  # so that its arrays stay in the processor's cache
_FEWEST_IN_A_BATCH = 256
_BLOCK_COST = 20  # of an operation on many small matrices, against one on a large one
_SPARSE_COST = 1000  # likewise, of one on a sparse matrix
_GROWTH = 1.4  # how much a batch's largest block may exceed its smallest


class Effect(NamedTuple):
    """One random term, such as (1 + t | id)."""

    codes: Ints
    """Each row's level, from zero. No level is empty."""
    levels: int
    z: Floats
    """Its columns, as rows."""

    @property
    def size(self) -> int:
        return self.levels * len(self.z)


class Nesting(NamedTuple):
    factor: Effect
    parents: dict[int, Ints]
    """For each inner term, by its position, the block of each of its levels."""
    sizes: Ints
    """The inner columns of each block."""
    outer_size: int


def parents_of(effect: Effect, codes: Ints) -> Ints | None:
    """The group of each of its levels, unless one lies in two."""
    if effect.codes is codes:
        return np.arange(effect.levels)
    parents = np.empty(effect.levels, np.intp)
    parents[effect.codes] = codes
    return parents if np.array_equal(parents[effect.codes], codes) else None


def best_nesting(effects: Sequence[Effect]) -> Nesting:
    """By the factor that makes the least work: each block and the outer terms are dense."""

    def by(factor: Effect) -> Nesting:
        parents, sizes, outer = {}, np.zeros(factor.levels, np.intp), 0
        for position, effect in enumerate(effects):
            if (found := parents_of(effect, factor.codes)) is None:
                outer += effect.size
            else:
                parents[position] = found
                sizes += np.bincount(found) * len(effect.z)
        return Nesting(factor, parents, sizes, outer)

    found = map(by, {id(effect.codes): effect for effect in effects}.values())
    return min(found, key=lambda one: _BLOCK_COST * (one.sizes**3.0).sum() + one.outer_size**3)


@dataclass(frozen=True)
class Batch:
    """Blocks of about one size, padded with zeros. The last axis of each matrix runs over them."""

    rows: Ints | slice
    z: Floats
    """The inner terms' columns, as rows."""
    slots: Ints
    """For each entry of `z`, its column and block as one flat position."""
    R: Floats
    whiten: Floats
    """R⁻ᵀ."""
    B: Floats
    """∂Vᵢ/∂φᵣ, with r as the third axis."""
    padding: Floats
    """A 1 on the diagonal, which leaves an unused row without effect."""

    @property
    def rank(self) -> int:
        return int(self.B[:, :, 0].sum())

    def project(self, columns: Floats) -> Floats:
        """C, as k × column × block, for columns that are given as rows."""
        k, _, blocks = self.R.shape
        totals, slots = np.empty((k, len(columns), blocks)), self.slots.ravel()
        for number, column in enumerate(columns):
            sums = np.bincount(slots, (self.z * column[self.rows]).ravel(), k * blocks)
            totals[:, number] = sums.reshape(k, blocks)
        return np.asarray(np.einsum("abg,bmg->amg", self.whiten, totals))

    def project_sparse(self, columns: sparse.csr_array) -> sparse.csr_array:
        """C, with a row for each k and block."""
        k, _, blocks = self.R.shape
        rows = np.tile(np.arange(self.z.shape[1]), len(self.z))
        z = sparse.csr_array(
            (self.z.ravel(), (self.slots.ravel(), rows)), (k * blocks, self.z.shape[1])
        )
        a, b, block = np.nonzero(self.whiten)
        places = a * blocks + block, b * blocks + block
        whiten = sparse.csr_array((self.whiten[a, b, block], places), (k * blocks, k * blocks))
        return sparse.csr_array(whiten @ (z @ columns[self.rows]))


def batches_of(
    effects: Sequence[Effect], nesting: Nesting, dense_columns: int | None
) -> Iterator[Batch]:
    """A batch is kept small, unless the outer terms are sparse and so `dense_columns` is None."""
    inner, sizes = [effects[position] for position in nesting.parents], nesting.sizes
    ranks = [_ranks(parents, len(sizes)) for parents in nesting.parents.values()]
    classes = (np.log(sizes) / np.log(_GROWTH)).astype(np.intp)
    groups = []
    for one in np.flatnonzero(np.bincount(classes)):
        members = np.flatnonzero(classes == one)
        most = len(members)
        if dense_columns is not None:
            k = sizes[members].max()
            most = max(_NUMBERS_IN_A_BATCH // (k * (k + dense_columns)), _FEWEST_IN_A_BATCH)
        groups += [members[first : first + most] for first in range(0, len(members), most)]
    codes = nesting.factor.codes
    if len(groups) == 1:
        yield _batch(inner, ranks, slice(None), codes, len(sizes))
        return
    batch, place = np.empty(len(sizes), np.min_scalar_type(len(groups))), np.empty_like(sizes)
    for number, members in enumerate(groups):
        batch[members], place[members] = number, np.arange(len(members))
    ends = np.cumsum(np.bincount(batch[codes]))[:-1]
    for members, rows in zip(
        groups, np.split(np.argsort(batch[codes], kind="stable"), ends), strict=True
    ):
        # Rows that lie together, as in a table sorted by person, need no copies.
        own = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
        yield _batch(inner, ranks, own, place[codes[own]], len(members))


def _ranks(parents: Ints, blocks: int) -> Ints:
    """Each level's place among those of its block."""
    ranks = np.zeros_like(parents)
    if len(parents) > blocks:
        order, counts = np.argsort(parents, kind="stable"), np.bincount(parents)
        ranks[order] = np.arange(len(parents)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks


def _batch(
    inner: Sequence[Effect], ranks: Sequence[Ints], rows: Ints | slice, block: Ints, blocks: int
) -> Batch:
    places, spans, k = [], [], 0
    for effect, rank in zip(inner, ranks, strict=True):
        own, width = rank[effect.codes[rows]], len(effect.z)
        capacity = int(own.max()) + 1
        places.append(own + (k + capacity * np.arange(width))[:, None])
        spans.append(slice(k, k := k + capacity * width))
    z = np.concatenate([effect.z[:, rows] for effect in inner])
    columns = np.concatenate(places)
    slots = columns * blocks + block
    cells = columns[:, None] * (k * blocks) + slots
    gram = np.bincount(cells.ravel(), (z[:, None] * z).ravel(), k * k * blocks)
    R, whiten, used = _factorise(np.asarray(gram, float).reshape(k, k, blocks))
    identity = np.eye(k)[:, :, None]
    B = [(identity * used)[:, :, None]]
    for effect, span in zip(inner, spans, strict=True):
        width = len(effect.z)
        own_columns = R[:, span].reshape(k, width, -1, blocks).swapaxes(1, 2)
        pairs = product(own_columns[:, :, :, None], own_columns.swapaxes(0, 1)[:, :, None])
        B.append(symmetric_basis(width).reshape(-1, width**2) @ pairs.reshape(k, k, -1, blocks))
    return Batch(rows, z, slots, R, whiten, np.concatenate(B, axis=2), identity * (1 - used))


def _factorise(gram: Floats) -> tuple[Floats, Floats, Floats]:
    """R, R⁻ᵀ and which rows are used, by Cholesky's elimination on [ZᵀZ I]."""
    k, _, blocks = gram.shape
    both, used = np.zeros((k, 2 * k, blocks)), np.empty((k, blocks))
    both[:, :k] = gram
    for a in range(k):
        both[a, :a], both[a, k + a] = 0, 1
        used[a] = kept = both[a, a] > _DEPENDENT * gram[a, a]
        both[a] *= kept / np.sqrt(np.where(kept, both[a, a], 1))
        live = slice(a + 1, k + a + 1)
        both[a + 1 :, live] -= both[a, a + 1 : k, None] * both[a, live]
    return both[:, :k], both[:, k:], used


def outer_columns(effects: Sequence[Effect]) -> sparse.csr_array:
    """Z₂. Within a term, the level varies faster than the column."""
    places, first = [], 0
    for effect in effects:
        places.append(first + effect.levels * np.arange(len(effect.z))[:, None] + effect.codes)
        first += effect.size
    values = np.concatenate([effect.z for effect in effects]).T
    starts = np.arange(0, values.size + 1, values.shape[1])
    return sparse.csr_array(
        (values.ravel(), np.concatenate(places).T.ravel(), starts), (len(values), first)
    )


def is_sparse(nesting: Nesting, outer: Sequence[Effect]) -> bool:
    """Whether each block meets so few of the outer levels that their C is better held sparsely."""
    if not outer:
        return False
    met = sum(
        len(z) * np.bincount(np.unique(nesting.factor.codes * levels + codes) // levels)
        for codes, levels, z in outer
    )
    pairs = ((nesting.sizes * met) ** 2.0).sum()
    return bool(_SPARSE_COST * pairs < float(nesting.sizes.sum()) * nesting.outer_size**2)


@dataclass(frozen=True)
class DenseC:
    """A batch's Cᵢ, as k × column × block."""

    C: Floats

    def times(self, w: Floats) -> Floats:
        """Each Cᵢw."""
        return w @ self.C

    def gather(self, M: Floats) -> Floats:
        """ΣCᵢᵀMᵢCᵢ, for each matrix along M's third axis."""
        _, m, blocks = self.C.shape
        sums = np.zeros((M.shape[2] * m, m))
        for MC, C in zip(np.einsum("abrg,bmg->armg", M, self.C), self.C, strict=True):
            sums += MC.reshape(-1, blocks) @ C.T
        return sums.reshape(-1, m, m)

    def scatter(self, H: Floats) -> Floats:
        """Each CᵢHCᵢᵀ."""
        return np.asarray(np.einsum("amg,bmg->abg", self.C, H @ self.C))


@dataclass(frozen=True)
class SparseC:
    """The same, with the columns of Z₂ held apart."""

    rest: DenseC
    outer: sparse.csr_array
    pairs: sparse.csr_array
    """For each a, b and block, the Kronecker product of rows a and b of `outer`."""

    def times(self, w: Floats) -> Floats:
        q = self.outer.shape[1]
        rest = self.rest.times(w[q:])
        return np.asarray(rest + (self.outer @ w[:q]).reshape(rest.shape))

    def gather(self, M: Floats) -> Floats:
        q, m = self.outer.shape[1], self.rest.C.shape[1]
        sums = np.empty((M.shape[2], q + m, q + m))
        sums[:, q:, q:] = self.rest.gather(M)
        for one, total in zip(np.moveaxis(M, 2, 0), sums, strict=True):
            total[:q, :q] = (self.pairs.T @ one.ravel()).reshape(q, q)
            total[:q, q:] = self.outer.T @ np.einsum("abg,bmg->agm", one, self.rest.C).reshape(
                -1, m
            )
            total[q:, :q] = total[:q, q:].T
        return sums

    def scatter(self, H: Floats) -> Floats:
        q, (k, m, blocks) = self.outer.shape[1], self.rest.C.shape
        mixed = np.einsum(
            "agm,bmg->abg", (self.outer @ H[:q, q:]).reshape(k, blocks, m), self.rest.C
        )
        own = (self.pairs @ H[:q, :q].ravel()).reshape(mixed.shape)
        return np.asarray(self.rest.scatter(H[q:, q:]) + mixed + mixed.swapaxes(0, 1) + own)


def row_pairs(outer: sparse.csr_array, k: int) -> sparse.csr_array:
    """`SparseC.pairs`."""
    rows, q = np.arange(outer.shape[0]).reshape(k, -1), outer.shape[1]
    left, right = outer[np.repeat(rows, k, axis=0).ravel()], outer[np.tile(rows.ravel(), k)]
    counts = np.diff(left.indptr)
    # A copy of the right row for each entry of the left one.
    copies = right[np.repeat(np.arange(len(counts)), counts)]
    lengths = np.diff(copies.indptr)
    values, places = copies.data, copies.indices
    values *= np.repeat(left.data, lengths)
    places += np.repeat(left.indices * q, lengths)
    return sparse.csr_array((values, places, copies.indptr[left.indptr]), (len(counts), q * q))
