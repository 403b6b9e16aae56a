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
        logits = np.vstack([np.zeros(len(x)), parameters.reshape(self._shape) @ x.T])
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        total = odds.sum(axis=0)
        value = (logits * self._observed).sum() - np.log(total).sum()
        p = odds[1:] / total
        information = np.empty(self._shape * 2)
        for k, m in combinations_with_replacement(range(len(p)), 2):
            information[k, :, m] = information[m, :, k] = (x.T * (p[k] * ((k == m) - p[m]))) @ x
        gradient = (self._observed[1:] - p) @ x
        return value, gradient.ravel(), information.reshape(len(parameters), -1)
