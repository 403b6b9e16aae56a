"""How alike two samples' DNA is, by SNP probes or by methylation.

By SNP probes, it is the share of the genotypes called in both samples that are equal.

By methylation, let Z be the most variable probes by the samples, each probe standardised, and
Z = U S V' its singular value decomposition. What many samples share (cells, age, batch) lies in
the first k components, which are shrunk to the size of the next:

    W = U min(S, s[k+1]) V'

What is left is mostly personal. For two columns a and b of W, with m the median of the columns'
squared lengths, the similarity is

    min(a'b / |a||b|,  1 − |a − b|² / 2m)

It is about 0 for two people and 1 for a copy. The second term keeps apart two people who only
differ from the rest in the same way, such as by their tissue.

Many copies of one sample make a component of their own, so shrinking hides them from the first
term. The second term alone therefore counts where it is 0.5 or more, and the two samples' betas
differ by no more than noise: 0.04, as a root mean square.
"""

from collections.abc import Callable

import numpy as np

from pacebridge.core.arrays import Bools, Floats

Similarity = Callable[[slice, slice], Floats]
"""Of some samples with some others."""

FEWEST_SNPS = 40
_GENOTYPE_CUTS = (0.3, 0.7)
_LEAST_HOMOZYGOUS = 0.1
_MOST_COMPONENTS = 20
_SAMPLES_A_COMPONENT = 4
_CLOSE, _NOISE, _ROUNDING = 0.5, 0.04, 1e-12


def _calls(betas: Floats) -> list[Bools]:
    low, high = _GENOTYPE_CUTS
    return [betas < low, (betas >= low) & (betas <= high), betas > high]


def has_genotypes(betas: Floats) -> Bools:
    """Whether each sample has enough SNP probes, with both kinds of homozygote among them."""
    low, middle, high = (call.sum(axis=0) for call in _calls(betas))
    called = low + middle + high
    enough = (called >= FEWEST_SNPS) & (np.minimum(low, high) >= _LEAST_HOMOZYGOUS * called)
    return np.asarray(enough)


def by_genotype(betas: Floats) -> Similarity:
    calls, called = np.vstack(_calls(betas)).T.astype(float), (~np.isnan(betas)).T.astype(float)

    def similarity(some: slice, others: slice) -> Floats:
        shared = called[some] @ called[others].T
        equal = calls[some] @ calls[others].T
        return np.asarray(equal / np.where(shared >= FEWEST_SNPS, shared, np.nan))

    return similarity


def by_methylation(betas: Floats) -> Similarity:
    """It overwrites `betas`."""
    from scipy.linalg import eigh

    z = betas
    z -= np.nanmean(z, axis=1, keepdims=True)
    centred = np.nan_to_num(z)
    centred_squared = np.einsum("ij,ij->j", centred, centred)
    z /= np.nanstd(z, axis=1, ddof=1, keepdims=True)
    z[np.isnan(z)] = 0
    k = min(_MOST_COMPONENTS, min(z.shape) // _SAMPLES_A_COMPONENT)
    squares, u = eigh(z @ z.T, subset_by_index=(len(z) - k - 1, len(z) - 1))
    s = np.sqrt(np.maximum(squares, 1e-12 * squares[-1]))
    z -= (u * (1 - s[0] / s)) @ (u.T @ z)
    squared = np.maximum(np.einsum("ij,ij->j", z, z), np.finfo(float).eps)
    lengths, typical = np.sqrt(squared), np.median(squared)

    def similarity(some: slice, others: slice) -> Floats:
        products = z[:, some].T @ z[:, others]
        closeness = 1 - (squared[some, None] + squared[others] - 2 * products) / (2 * typical)
        found: Floats = np.minimum(products / lengths[some, None] / lengths[others], closeness)
        hidden = (closeness >= _CLOSE) & (found < closeness - _ROUNDING)
        rows = np.flatnonzero(hidden.any(axis=1))
        apart = centred_squared[some][rows, None] + centred_squared[others]
        apart -= 2 * centred[:, some][:, rows].T @ centred[:, others]
        hidden[rows] &= apart <= len(z) * _NOISE**2
        found[hidden] = closeness[hidden]
        return found

    return similarity
