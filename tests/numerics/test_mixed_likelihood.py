"""The mixed model's likelihood and derivatives, against their definitions on the whole of V."""

import numpy as np
import pytest

from pacebridge.numerics.mixed import blocks, likelihood
from pacebridge.numerics.mixed.blocks import Effect
from pacebridge.numerics.mixed.fit_mixed import MixedDesign
from pacebridge.numerics.mixed.small_matrices import symmetric_basis


def simulated(kind):
    random = np.random.default_rng(1)
    person = np.repeat(np.arange(60), random.integers(1, 3 if kind == "pairs" else 6, 60))
    n = len(person)
    one, time = np.ones((1, n)), random.normal(size=(1, n))
    if kind == "pairs":
        time = np.append(0.0, np.diff(person) == 0)[None]
    line, family = np.vstack([one, time]), np.sqrt(person).astype(int)
    plate, site = random.permutation(n) % 12, random.permutation(n) % 5
    terms = {
        "pairs": [(person, one), (person, time), (site, one)],
        "nested": [(person, line), (family, line)],
        "crossed": [(plate, line), (person, line), (site, one)],
    }[kind]
    effects = [Effect(codes, codes.max() + 1, z) for codes, z in terms]
    y = sum((z * random.normal(size=(len(z), k))[:, codes]).sum(axis=0) for codes, k, z in effects)
    return np.vstack([line, random.normal(size=n)]).T, effects, y + random.normal(size=n)


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("pairs", {}),
        ("nested", {"_BLOCK_COST": 0}),
        ("nested", {"_BLOCK_COST": 1e9}),
        ("crossed", {"_NUMBERS_IN_A_BATCH": 1, "_FEWEST_IN_A_BATCH": 25}),
        ("crossed", {"_SPARSE_COST": 0}),
        ("crossed", {"_INVERTIBLE": 1}),
    ],
)
def test_the_fit_is_that_of_the_dense_equations(kind, settings, reml, monkeypatch):
    for name, value in settings.items():
        monkeypatch.setattr(likelihood if name == "_INVERTIBLE" else blocks, name, value)
    x, effects, y = simulated(kind)
    fit = MixedDesign(x, effects).fit(y, reml)
    assert not fit.singular

    B, phi = [np.eye(len(y))], [fit.residual_variance]
    for (codes, _, z), G in zip(effects, fit.variances, strict=True):
        B += [z.T @ E @ z * (codes[:, None] == codes) for E in symmetric_basis(len(z))]
        phi += list(G[np.tril_indices(len(G))])
    B = np.array(B)
    W = np.linalg.inv(np.tensordot(phi, B, 1))
    C = np.linalg.inv(x.T @ W @ x)
    P = W - W @ x @ C @ x.T @ W
    deviance = y @ P @ y - np.linalg.slogdet(W)[1] - reml * np.linalg.slogdet(C)[1]
    assert -2 * fit.log_likelihood == pytest.approx(
        deviance + (len(y) - 3 * reml) * np.log(2 * np.pi)
    )
    np.testing.assert_allclose(fit.coefficients, C @ x.T @ W @ y)
    np.testing.assert_allclose(fit.covariance, C)
    np.testing.assert_allclose(y - fit.fitted(), phi[0] * P @ y, atol=1e-9)

    PB, BPy = (P if reml else W) @ B, B @ P @ y
    gradient = np.einsum("rii->r", PB) - BPy @ P @ y
    spread = 2 * np.linalg.inv(2 * BPy @ P @ BPy.T - np.einsum("rij,sji->rs", PB, PB))
    assert 0 <= gradient @ spread @ gradient < 1e-10
    s = np.einsum("rjj->rj", C @ x.T @ W @ B @ W @ x @ C)
    df = 2 * np.diag(C) ** 2 / np.einsum("rj,rs,sj->j", s, spread, s)
    np.testing.assert_allclose(fit.satterthwaite(np.eye(3)), df, rtol=1e-6)


def test_single_precision_on_the_way_does_not_reach_the_results(monkeypatch):
    random, n = np.random.default_rng(5), 3000
    codes = [random.permutation(n) % levels for levels in (400, 320)]
    effects = [Effect(one, one.max() + 1, np.ones((1, n))) for one in codes]
    y = random.normal(size=n) + sum(random.normal(size=400)[one] for one in codes)
    design = MixedDesign(np.column_stack([np.ones(n), random.normal(size=n)]), effects)
    rough = design.fit(y)
    monkeypatch.setattr(likelihood, "_LARGE", np.inf)
    exact = design.fit(y)
    np.testing.assert_allclose(rough.optimum.covariance, exact.optimum.covariance, 1e-9)
    np.testing.assert_allclose(rough.variances, exact.variances, 1e-9)
