"""The transformations of panel data, after which least squares gives each estimator (Baltagi 2013).

A grouping numbers each row's person, or time, from 0. With z̄ the mean of a row's group, of T rows,

    within   z − z̄          with two groupings, what is left after the indicators of both
    random   z − θz̄,        θ = 1 − (1 + Tσ²_group/σ²)^(−½)

Swamy and Arora's σ² is the residual variance within. σ²_group makes the residual sum of squares q
of the regression of ȳ on X̄, of rank r, equal its expectation, for n rows in G groups:

    q = (G − r)σ² + (n − Σ T·h)σ²_group,    where h is a group's leverage in that regression
"""

from collections.abc import Sequence

import numpy as np

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.numerics.aliasing import ALIASING
from pacebridge.numerics.least_squares import LeastSquares, least_squares
from pacebridge.numerics.robust_covariance import cluster_sums


def group_means(matrix: Floats, group: Ints) -> Floats:
    """Each row's. Like a model matrix, it keeps a column together in memory."""
    return np.take(cluster_sums(matrix, group).T / np.bincount(group), group, axis=1).T


def within(matrix: Floats, groupings: Sequence[Ints]) -> Floats:
    """The grouping with more levels goes by its means, and then the other by normal equations."""
    many, *others = sorted(groupings, key=np.max, reverse=True)
    rest = matrix - group_means(matrix, many)
    for few in others:
        from scipy.sparse import csr_array

        shares = csr_array((np.bincount(many)[many] ** -0.5, (many, few)))
        normal = np.diag(np.bincount(few)) - (shares.T @ shares).toarray()
        effects = np.linalg.lstsq(normal, cluster_sums(rest, few), 1e-10)[0][few]
        rest -= effects - group_means(effects, many)
    return rest


def absorbed(groupings: Sequence[Ints]) -> int:
    """The degrees of freedom that `within` takes."""
    return sum(int(group.max()) for group in groupings) + 1


def varying(transformed: Floats, original: Floats) -> Bools:
    """The columns of which more than a constant and rounding is left."""
    left = np.linalg.norm(transformed - transformed.mean(axis=0), axis=0)
    return np.asarray(left > ALIASING * np.linalg.norm(original, axis=0))


def fit_transformed(
    transformed: Floats, original: Floats, intercept: bool = False
) -> tuple[LeastSquares, Floats]:
    """The last column on the others; and those that were kept. A constant goes, unless it is the
    `intercept`."""
    wanted = varying(transformed[:, :-1], original[:, :-1])
    wanted[:1] |= intercept
    x = transformed[:, :-1] if wanted.all() else transformed[:, :-1] * wanted
    fit = least_squares(x, transformed[:, -1])
    return fit, x if fit.kept.all() else x[:, fit.kept]


def swamy_arora(
    matrix: Floats, groupings: Sequence[Ints], intercept: bool, balanced: bool
) -> Floats:
    """σ², then each grouping's variance, or NaN if the data cannot tell. The last column is y.

    Two groupings need a balanced panel. In one, plm counts an intercept even where there is none.
    """
    fit = fit_transformed(within(matrix, groupings), matrix)[0]
    df = len(matrix) - absorbed(groupings) - len(fit.root)
    found = [fit.rss / df if df > 0 else np.nan]
    for group in groupings:
        sizes = np.bincount(group)
        fit, x = fit_transformed(group_means(matrix, group), matrix, intercept)
        df = len(sizes) - len(fit.root) - (balanced and not intercept)
        weighted = sizes[group] @ np.sum((x @ fit.root) ** 2, axis=1)
        multiple = sizes[0] * df if balanced else len(matrix) - weighted
        found.append(max(fit.rss - df * found[0], 0) / multiple if df > 0 else np.nan)
    return np.array(found)


def quasi_demeaned(matrix: Floats, groupings: Sequence[Ints], variances: Floats) -> Floats:
    """With two groupings, the grand mean has been taken twice, and part of it is given back."""
    ratios = [
        np.bincount(g)[g] * v / variances[0] for g, v in zip(groupings, variances[1:], strict=True)
    ]
    thetas = [1 - (1 + ratio[:, None]) ** -0.5 for ratio in ratios]
    rest = matrix.copy(order="F")
    for theta, group in zip(thetas, groupings, strict=True):
        rest -= theta * group_means(matrix, group)
    if len(groupings) == 2:
        rest += (sum(thetas) - 1 + (1 + np.sum(ratios, 0)[:, None]) ** -0.5) * matrix.mean(axis=0)
    return rest
