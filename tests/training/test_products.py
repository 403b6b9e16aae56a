"""The compiled products and the factor, against numpy's plain ones."""

import importlib
import pkgutil

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher

from pacebridge.numerics import glmnet
from pacebridge.numerics.glmnet import products
from pacebridge.numerics.glmnet.partial import PartialFactor
from pacebridge.numerics.glmnet.problem import Problem, Subset, combine_sparse, standardise

SHAPES = [(1, 1), (4, 4), (7, 2), (9, 11), (10, 5), (128, 3), (301, 6)]
either_precision = pytest.mark.parametrize("precision", [np.float32, np.float64])


def whole_numbers(probes, vectors):
    """Z, v and θ, whose products are exact in either precision."""
    random = np.random.default_rng(1)
    shapes = (probes, 37), (vectors, 37), (vectors, probes)
    return [random.integers(-2, 3, shape).astype(float) for shape in shapes]


@either_precision
@pytest.mark.parametrize("shape", SHAPES)
def test_thin_products_of_any_shape(precision, shape):
    z, v, w = (matrix.astype(precision) for matrix in whole_numbers(*shape))
    np.testing.assert_array_equal(products.inner(z, v), v @ z.T)
    np.testing.assert_array_equal(products.combine(z, w), w @ z)
    np.testing.assert_array_equal(products.kernel(z, v, w), (v @ z.T * w) @ z)


@either_precision
@pytest.mark.parametrize("shape", SHAPES)
def test_sparse_products_of_any_shape(precision, shape):
    z, v, w = whole_numbers(*shape)
    for wanted in (w > 0, w > -9, w > 9):
        problem, rough = Problem(z, np.empty((0, 37)), np.zeros(37), 0), precision == np.float32
        chosen = [*map(np.flatnonzero, wanted)]
        found = problem.inner_at(v, chosen, rough)
        assert [*map(list, found)] == [*map(list, map(np.extract, wanted, v @ z.T))]
        scores = problem.combine_at([*map(np.take, w, chosen)], chosen, rough)
        np.testing.assert_array_equal(scores, (w * wanted) @ z)
        scores = combine_sparse(z.astype(precision), w * wanted)
        np.testing.assert_array_equal(scores, (w * wanted) @ z)


@pytest.mark.parametrize("vectors", [3, 40])
def test_the_kernel_of_few_or_many_vectors(vectors):
    z, v, w = whole_numbers(9, vectors)
    problem = Problem(z, np.empty((0, 37)), np.zeros(37), 0)
    for rough in (False, True):
        np.testing.assert_array_equal(problem.kernel(v, w, rough), (v @ z.T * w) @ z)


def test_each_subsets_sds_whatever_the_held_out_samples_carry():
    z = np.random.default_rng(1).normal(size=(7, 50))
    z[0], z[1, 1:], z[2, 0] = 3, 3, 1e5  # constant; constant but for one sample; an outlier
    standardise(z)
    masks = [np.arange(50) >= first for first in (0, 1, 5, 45)]
    for subset in Subset.each(Problem(z, np.empty((0, 50)), np.zeros(50), 0), masks):
        used = z[:, subset.used]
        expected = used.std(axis=1) * (np.ptp(used, axis=1) > 0)
        np.testing.assert_allclose(subset.scale, expected, rtol=1e-12)


def assert_factors(factor, matrix, safe, unsure, precision):
    """The matrix's safe rows, with a ridge of 1, are eliminated from its unsure ones."""
    close = {"rtol": 0, "atol": 300 * np.finfo(precision).eps}
    own, cross = matrix[np.ix_(safe, safe)] + np.eye(len(safe)), matrix[np.ix_(safe, unsure)]
    reduced = matrix[np.ix_(unsure, unsure)] - cross.T @ np.linalg.solve(own, cross)
    np.testing.assert_allclose(factor.reduced, reduced, **close)
    slope, move = np.cos(safe), np.sin(unsure)
    half, change = factor.forward(slope)
    np.testing.assert_allclose(change, -cross.T @ np.linalg.solve(own, slope), **close)
    solved = np.linalg.solve(own, slope - cross @ move)
    np.testing.assert_allclose(factor.backward(half, move), solved, **close)


@either_precision
@pytest.mark.parametrize("dropped", [[0], [10], [2, 3, 7], [*range(1, 11)], [*range(11)]])
@pytest.mark.parametrize("staying", [[], [8, 0, 3]])
@pytest.mark.parametrize("first", [0, 6])
def test_a_partial_factor_follows_each_change(precision, dropped, staying, first):
    root = np.random.default_rng(1).normal(size=(22, 30)) / 3
    matrix, factor = root @ root.T, PartialFactor(np.dtype(precision), 7)
    factor.restart(matrix[:first, :first].astype(precision), np.ones(first))
    for old, count in (first, 8), (8, 20):
        factor.extend(matrix[old:count, :count].astype(precision))
    safe, unsure = np.arange(first), np.arange(first, 20)
    assert_factors(factor, matrix, safe, unsure, precision)

    staying = np.array(staying, np.intp)
    chosen = np.delete(np.arange(len(unsure)), staying)[::-1][: 11 - first].copy()
    factor.eliminate(chosen, np.ones(len(chosen)), staying)
    safe, unsure = np.append(safe, unsure[chosen]), unsure[staying]
    assert_factors(factor, matrix, safe, unsure, precision)

    factor.drop(np.isin(np.arange(11), dropped))
    safe, unsure = np.delete(safe, dropped), np.append(unsure, [20, 21])
    factor.extend(matrix[20:].take(np.append(safe, unsure), axis=1).astype(precision))
    assert_factors(factor, matrix, safe, unsure, precision)


def test_a_compiled_function_calls_none_from_another_file():
    """numba's cache would not notice a change there."""
    for listed in pkgutil.iter_modules(glmnet.__path__, f"{glmnet.__name__}."):
        names = vars(importlib.import_module(listed.name))
        compiled = {name: one for name, one in names.items() if isinstance(one, Dispatcher)}
        for function in (one.py_func for one in compiled.values()):
            called = compiled.keys() & function.__code__.co_names
            assert {compiled[name].__module__ for name in called} <= {function.__module__}
