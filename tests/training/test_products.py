"""The compiled products and the factor, against numpy's plain ones."""

import importlib
import pkgutil

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher

from pacebridge.numerics import glmnet
from pacebridge.numerics.glmnet import products
from pacebridge.numerics.glmnet.factor import Factor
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
        found = products.inner_at(z.astype(precision), v, wanted)
        np.testing.assert_array_equal(found, v @ z.T * wanted)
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


@either_precision
@pytest.mark.parametrize("dropped", [[0], [11], [2, 3, 7], [*range(1, 12)], [*range(12)]])
@pytest.mark.parametrize("border_rows", [0, 5])
def test_dropping_rows_leaves_the_factor_of_the_rest(precision, dropped, border_rows):
    random = np.random.default_rng(1)
    root, cross = random.normal(size=(12, 30)), random.normal(size=(border_rows, 12))
    matrix, kept = root @ root.T, ~np.isin(np.arange(12), dropped)
    before = np.linalg.solve(np.linalg.cholesky(matrix), cross.T).T
    lower = np.linalg.cholesky(matrix[np.ix_(kept, kept)])
    close = {"rtol": 0, "atol": 30 * np.finfo(precision).eps}

    factor = Factor(matrix.astype(precision), 0.0)
    after, lost = factor.drop(kept, np.ascontiguousarray(before, precision))
    np.testing.assert_allclose(after, np.linalg.solve(lower, cross[:, kept].T).T, **close)
    np.testing.assert_allclose(after @ after.T + lost @ lost.T, before @ before.T, **close)
    if kept.any():
        vector = root[kept, 0]
        np.testing.assert_allclose(factor.forward(vector), np.linalg.solve(lower, vector), **close)


def test_a_compiled_function_calls_none_from_another_file():
    """numba's cache would not notice a change there."""
    for listed in pkgutil.iter_modules(glmnet.__path__, f"{glmnet.__name__}."):
        names = vars(importlib.import_module(listed.name))
        compiled = {name: one for name, one in names.items() if isinstance(one, Dispatcher)}
        for function in (one.py_func for one in compiled.values()):
            called = compiled.keys() & function.__code__.co_names
            assert {compiled[name].__module__ for name in called} <= {function.__module__}
