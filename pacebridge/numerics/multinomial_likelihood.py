"""Multinomial logistic regression. Row i is in category y_i, of 0 … K, and 0 is the reference.

    p_ik = exp(x_i'β_k) / Σ_l exp(x_i'β_l),  β_0 = 0
    ℓ = Σ_i log p_i,y_i
    g_k = Σ_i ([y_i = k] − p_ik) x_i
    I_kl = Σ_i p_ik ([k = l] − p_il) x_i x_i'

The parameters are β_1 … β_K, end to end.
"""

from itertools import combinations_with_replacement

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.sandwich import Sandwich


class Multinomial:
    """The first column of `x` is the intercept, and every category occurs."""

    def __init__(self, x: Floats, category: Ints) -> None:
        self._x = x
        self._observed = np.arange(category.max() + 1)[:, None] == category
        self._shape = len(self._observed) - 1, x.shape[1]

    def start(self) -> Floats:
        """The same probabilities for everybody."""
        counts, start = self._observed.sum(axis=1), np.zeros(self._shape)
        start[:, 0] = np.log(counts[1:] / counts[0])
        return start.ravel()

    def objective(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        """ℓ, g and I."""
        x = self._x
        logs = self._log_probabilities(parameters)
        value, p = (logs * self._observed).sum(), np.exp(logs[1:])
        information = np.empty(self._shape * 2)
        for k, m in combinations_with_replacement(range(len(p)), 2):
            information[k, :, m] = information[m, :, k] = (x.T * (p[k] * ((k == m) - p[m]))) @ x
        gradient = (self._observed[1:] - p) @ x
        return value, gradient.ravel(), information.reshape(len(parameters), -1)

    def sandwich(self, parameters: Floats, covariance: Floats) -> Sandwich:
        """A row's information is the expected square of its score, over the categories."""
        p = np.exp(self._log_probabilities(parameters)).T
        residuals = np.eye(p.shape[1])[:, 1:] - p[:, None, 1:]
        possible = (residuals[..., None] * self._x[:, None, None]).reshape(*p.shape, -1)
        return Sandwich(possible[self._observed.T], possible * np.sqrt(p)[..., None], covariance)

    def _log_probabilities(self, parameters: Floats) -> Floats:
        logits = np.vstack([np.zeros(len(self._x)), parameters.reshape(self._shape) @ self._x.T])
        logits -= logits.max(axis=0)
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=0)))
