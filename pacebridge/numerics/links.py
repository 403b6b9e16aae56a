"""The links η = g(μ) of generalised linear models, by R's names.

As in R, a mean and a slope stay a rounding error away from their limits, so that a fit whose
coefficients run off to infinity still has finite weights.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from pacebridge.core.arrays import Floats

EPSILON = float(np.finfo(float).eps)
_FLAT = 30  # beyond this logit, a probability is taken to be at its limit


@dataclass(frozen=True)
class Link:
    function: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    """dμ/dη, at η."""
    allows: Callable[[Floats], object] = lambda _: True
    """Whether every η is possible."""


def _positive(values: Floats) -> Floats:
    return np.maximum(values, EPSILON)


def _probability(values: Floats) -> Floats:
    return np.clip(values, EPSILON, 1 - EPSILON)


def _logistic(eta: Floats) -> Floats:
    flat = np.abs(eta) > _FLAT
    return _probability(np.where(flat, eta > 0, expit(eta)) if flat.any() else expit(eta))


def _logistic_slope(eta: Floats) -> Floats:
    odds = np.exp(-np.abs(eta))
    return np.where(np.abs(eta) > _FLAT, EPSILON, odds / (1 + odds) ** 2)


def _exp(eta: Floats) -> Floats:
    return _positive(np.exp(eta))


LINKS = {
    "identity": Link(lambda mu: mu, lambda eta: eta, np.ones_like),
    "log": Link(np.log, _exp, _exp),
    "logit": Link(logit, _logistic, _logistic_slope),
    "probit": Link(
        ndtri,
        lambda eta: _probability(ndtr(eta)),
        lambda eta: _positive(np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)),
    ),
    "cloglog": Link(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: _probability(-np.expm1(-np.exp(eta))),
        lambda eta: _positive(np.exp(eta - np.exp(eta))),
    ),
    "cauchit": Link(
        lambda mu: np.tan(np.pi * (mu - 0.5)),
        lambda eta: _probability(np.arctan2(1, -eta) / np.pi),
        lambda eta: _positive(1 / (np.pi * (1 + eta**2))),
    ),
    "sqrt": Link(np.sqrt, np.square, lambda eta: 2 * eta, lambda eta: (eta > 0).all()),
    "inverse": Link(np.reciprocal, np.reciprocal, lambda eta: -1 / eta**2, np.all),
    "1/mu^2": Link(
        lambda mu: mu**-2.0,
        lambda eta: eta**-0.5,
        lambda eta: -0.5 * eta**-1.5,
        lambda eta: (eta > 0).all(),
    ),
}
