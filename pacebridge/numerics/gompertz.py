"""Gompertz proportional hazards with covariates x: h(t) = rate·exp(shape·t + b·x).

With η = log rate + b·x, d = 1 for a death, and M_k = ∫₀ᵗ uᵏ·exp(shape·u) du,

    ℓ = Σ d·(η + shape·t) − exp(η)·M_0

ℓ is concave, and each derivative in the shape raises k by one.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import hyp1f1

from pacebridge.core.arrays import Floats
from pacebridge.numerics.newton import maximise


class GompertzFit(NamedTuple):
    estimate: float
    """b, the log hazard ratio for a unit of the first covariate."""
    std_error: float
    shape: float
    log_rate: float
    log_likelihood: float


def fit_gompertz(time: Floats, died: Floats, *covariates: Floats) -> GompertzFit:
    x = np.column_stack(covariates)
    X = np.column_stack([np.ones(len(x)), x - x.mean(axis=0)])

    def objective(parameters: Floats) -> tuple[float, Floats, Floats]:
        eta, shape = X @ parameters[:-1], parameters[-1]
        H0, H1, H2 = (np.exp(eta) * time**k * hyp1f1(k, k + 1, shape * time) / k for k in (1, 2, 3))
        gradient = np.append(X.T @ (died - H0), died @ time - H1.sum())
        cross = X.T @ H1
        information = np.vstack(
            [np.column_stack([X.T * H0 @ X, cross]), np.append(cross, H2.sum())]
        )
        return float(died @ (eta + shape * time) - H0.sum()), gradient, information

    fit = maximise(objective, np.append(np.log(died.sum() / time.sum()), np.zeros(X.shape[1])))
    log_rate, *b, shape = fit.estimate
    log_rate -= x.mean(axis=0) @ b
    return GompertzFit(b[0], fit.std_error[1], shape, log_rate, fit.log_likelihood)
