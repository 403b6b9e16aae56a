"""Multinomial logistic regression. Row i has n_i counts, with y_ik in category k of 0 … K.

    p_ik = exp(x_i'β_k) / Σ_l exp(x_i'β_l),  β_0 = 0
    ℓ = Σ_ik y_ik log p_ik
    g_k = Σ_i (y_ik − n_i p_ik) x_i
    I_kl = Σ_i n_i p_ik ([k = l] − p_il) x_i x_i'

The parameters are β_1 … β_K, end to end.
"""

from itertools import combinations_with_replacement

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.newton import Maximum, maximise
from pacebridge.numerics.sandwich import Sandwich

_LEVEL = 1e-9  # Newton's decrement, where ℓ has levelled off


def indicators(category: Ints) -> Floats:
    """Categories by rows."""
    return np.asarray(np.arange(category.max() + 1)[:, None] == category, dtype=float)


def log_probabilities(x: Floats, parameters: Floats) -> Floats:
    """Categories by rows."""
    logits = np.vstack([np.zeros(len(x)), parameters.reshape(-1, x.shape[1]) @ x.T])
    logits -= logits.max(axis=0)
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=0)))


class Multinomial:
    """The columns of `x` are orthogonal, with mean square 1. `counts` is categories by rows, and
    every category occurs."""

    def __init__(self, x: Floats, counts: Floats) -> None:
        self._x, self._counts, self._sizes = x, counts, counts.sum(axis=0)
        self._shape = len(counts) - 1, x.shape[1]

    def start(self) -> Floats:
        """The same probabilities for everybody, or as near to that as the columns can come."""
        totals = self._counts.sum(axis=1)
        return np.outer(np.log(totals[1:] / totals[0]), self._x.mean(axis=0)).ravel()

    def objective(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        """ℓ, g and I."""
        x, logs = self._x, log_probabilities(self._x, parameters)
        p = np.exp(logs[1:])
        expected, information = self._sizes * p, np.empty(self._shape * 2)
        for k, m in combinations_with_replacement(range(len(p)), 2):
            block = (x.T * (expected[k] * ((k == m) - p[m]))) @ x
            information[k, :, m] = information[m, :, k] = block
        gradient = (self._counts[1:] - expected) @ x
        return (
            (logs * self._counts).sum(),
            gradient.ravel(),
            information.reshape(len(parameters), -1),
        )

    def maximum(self) -> tuple[Maximum, bool]:
        """And whether it is infinite: ℓ then levels off while each step still moves some logit."""
        near = maximise(self.objective, self.start(), decrement=_LEVEL)
        step = near.covariance @ self.objective(near.estimate)[1]
        if np.abs(step.reshape(self._shape) @ self._x.T).max() > 0.1:
            return near, True
        return maximise(self.objective, near.estimate + step), False

    def sandwich(self, parameters: Floats, covariance: Floats) -> Sandwich:
        """For one count a row. Its information is the expected square of its score."""
        p = np.exp(log_probabilities(self._x, parameters)).T
        residuals = np.eye(p.shape[1])[:, 1:] - p[:, None, 1:]
        possible = (residuals[..., None] * self._x[:, None, None]).reshape(*p.shape, -1)
        return Sandwich(possible[self._counts.T > 0], possible * np.sqrt(p)[..., None], covariance)
