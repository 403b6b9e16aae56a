"""The REML algebra, against dense matrices and finite differences."""

import numpy as np
import pandas as pd
import pytest

from pacebridge.numerics.mixed.growth.cell_summaries import Cells
from pacebridge.numerics.mixed.growth.fit_growth import fit_growth, moved, newton_terms
from pacebridge.numerics.mixed.growth.likelihood import Likelihood, Variances
from pacebridge.numerics.mixed.small_matrices import symmetric_basis
from tests.pace.cohorts import small_panel


def rows_of(panel):
    codes = (pd.factorize(panel[name])[0] for name in ("id", "biomarker"))
    return (*codes, panel["years"].to_numpy() / 5, panel["value"].to_numpy())


@pytest.mark.parametrize("degree", [1, 2])
def test_the_fit_equals_the_dense_formulas(degree):
    person, marker, t, y = rows_of(small_panel(15))
    fit = fit_growth(Cells.from_rows(person, marker, t, y, degree))

    X = np.vander(t, degree + 1, increasing=True)
    same_person = person[:, None] == person
    same_cell = same_person & (marker[:, None] == marker)
    V = X @ fit.G1 @ X.T * same_person + X @ fit.G2 @ X.T * same_cell
    V += np.diag(fit.residual_variances[marker])
    W = np.linalg.inv(V)
    precision = X.T @ W @ X
    beta = np.linalg.solve(precision, X.T @ W @ y)
    residual = y - X @ beta
    deviance = (len(y) - len(beta)) * np.log(2 * np.pi) + residual @ W @ residual
    deviance += np.linalg.slogdet(V)[1] + np.linalg.slogdet(precision)[1]
    slopes = beta[1] + np.bincount(person, X @ fit.G1[1] * (W @ residual))

    assert fit.log_likelihood == pytest.approx(-deviance / 2, abs=1e-8)
    np.testing.assert_allclose(fit.beta, beta, atol=1e-10)
    np.testing.assert_allclose(fit.slopes, slopes, atol=1e-10)


def test_the_errors_equal_the_delta_method_by_finite_differences():
    person, marker, t, y = rows_of(small_panel(15))
    fit = fit_growth(Cells.from_rows(person, marker, t, y, 1))
    X = np.vander(t, 2, increasing=True)
    Z = (person[:, None, None] == np.arange(15)[:, None]) * X[:, None]
    same_person = person[:, None] == person
    same_cell = same_person & (marker[:, None] == marker)
    units = symmetric_basis(2)
    parts = [X @ E @ X.T * same for same in (same_person, same_cell) for E in units]
    parts = np.array([*parts, *(np.diag(marker == k) for k in range(3))])

    def at(variances):
        G, W = (
            np.tensordot(variances[:3], units, 1),
            np.linalg.inv(np.tensordot(variances, parts, 1)),
        )
        weights = W @ (Z @ G[1])
        C = np.linalg.inv(X.T @ W @ X)
        beta = C @ X.T @ W @ y
        slopes = beta[1] + weights.T @ (y - X @ beta)
        return slopes, G[1, 1] - (weights * (Z @ G[1])).sum(axis=0), W - W @ X @ C @ X.T @ W

    lower = np.tril_indices(2)
    optimum = np.concatenate([fit.G1[lower], fit.G2[lower], fit.residual_variances])
    projection = at(optimum)[2]
    working = parts @ projection @ y
    covariance = 2 * np.linalg.inv(working @ projection @ working.T)
    steps = 1e-6 * np.eye(len(optimum))
    changes = (
        np.array([np.subtract(at(optimum + h)[:2], at(optimum - h)[:2]) for h in steps]) / 2e-6
    )
    of_slope, of_P = np.einsum("aqn,ab,bqn->qn", changes, covariance, changes)
    v = fit.plug_in_errors**2 + 2 * of_slope
    np.testing.assert_allclose(fit.slope_errors**2, v + of_P / v, rtol=1e-6)


def test_the_gradient_equals_finite_differences():
    blocks = list(Cells.from_rows(*rows_of(small_panel(20)), 2).blocks())
    random, tie = np.random.default_rng(0), np.eye(3)
    at = Variances(*np.tril(random.normal(size=(2, 3, 3))), random.normal(size=3))
    gradient, _ = newton_terms(at, Likelihood.at(at, blocks).derivatives(), tie)
    for derivative, step in zip(gradient, 1e-5 * np.eye(len(gradient)), strict=True):
        up, down = (Likelihood.at(moved(at, way * step, tie), blocks).deviance for way in (1, -1))
        assert derivative == pytest.approx((up - down) / 2e-5, rel=1e-6, abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_a_singular_optimum_is_a_true_one_from_any_start(seed):
    """Over positive semi-definite G, an optimum has ∂(−2ℓ)/∂G positive semi-definite."""
    panel = small_panel(40, 4, seed=seed, shared=(0.6, 0.1, 0), own=(0.5, 0.1, 0))
    cells = Cells.from_rows(*rows_of(panel), 2)
    full = fit_growth(cells)
    at_optimum = Likelihood.at(full.optimum, list(cells.blocks())).derivatives()
    assert min(np.linalg.eigvalsh(by_G)[0] for by_G in at_optimum[:2]) > -1e-2

    near = full.optimum._replace(sigma=full.optimum.sigma[1:])
    warm, cold = fit_growth(cells.without(0), near=near), fit_growth(cells.without(0))
    assert warm.log_likelihood == pytest.approx(cold.log_likelihood, abs=1e-7)


def test_large_offsets_cost_no_precision():
    person, marker, t, y = rows_of(small_panel())
    plain = fit_growth(Cells.from_rows(person, marker, t, y, 1))
    shifted = fit_growth(Cells.from_rows(person, marker, t + 400, y + 1e6, 1))
    np.testing.assert_allclose(shifted.slopes, plain.slopes, atol=1e-7)


@pytest.mark.parametrize("own", [(0.5, 0.3, 0.08), (0.5, 0.1, 0)])
def test_starting_from_a_pilot_fit_reaches_the_same_optimum(own, monkeypatch):
    cells = Cells.from_rows(*rows_of(small_panel(400, own=own)), 2)
    cold = fit_growth(cells)
    monkeypatch.setattr("pacebridge.numerics.mixed.growth.fit_growth._PILOT_PEOPLE", 50)
    piloted = fit_growth(cells)
    assert piloted.log_likelihood == pytest.approx(cold.log_likelihood, abs=1e-8)
    np.testing.assert_allclose(piloted.slopes, cold.slopes, atol=1e-5)
