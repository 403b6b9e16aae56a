"""The families of generalised linear models, by R's names. A row of weight w has variance φV(μ)/w.

                       V(μ)        half of a row's deviance, for w = 1
    gaussian           1           (y − μ)²/2
    binomial           μ(1 − μ)    y log(y/μ) + (1 − y) log((1 − y)/(1 − μ))
    poisson            μ           y log(y/μ) − (y − μ)
    Gamma              μ²          (y − μ)/μ − log(y/μ)
    inverse.gaussian   μ³          (y − μ)²/(2yμ²)

φ is 1 for binomial and poisson. Their quasi forms estimate it, and have no likelihood.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln, xlogy

from pacebridge.core.arrays import Floats
from pacebridge.numerics.links import LINKS, Link


@dataclass(frozen=True)
class Outcome:
    y: Floats
    """A binomial outcome is the share of successes."""
    weights: Floats
    trials: Floats | None = None
    """Of cbind(successes, failures). The weights include them."""


@dataclass(frozen=True)
class Family:
    name: str
    link_name: str
    variance: Callable[[Floats], Floats]
    deviance: Callable[[Floats, Floats], Floats]
    """Of each row, from y and μ."""
    log_likelihood: Callable[[Outcome, Floats, float], float]
    """From μ and the whole deviance, which gives φ."""
    start: Callable[[Outcome], Floats] = lambda outcome: outcome.y
    """The first μ."""
    limits: tuple[float, float] = (0, np.inf)
    """μ lies strictly between them."""
    dispersed: bool = True
    """Whether φ is estimated."""

    @property
    def link(self) -> Link:
        return LINKS[self.link_name]


def _log_ratio(y: Floats, mu: Floats) -> Floats:
    """y log(y/μ), which is 0 at y = 0. This form is faster than scipy's."""
    return np.asarray(y * np.log(y / mu + (y == 0)))


def _gaussian(outcome: Outcome, _: Floats, deviance: float) -> float:
    n = len(outcome.y)
    return float(np.log(outcome.weights).sum() - n * (np.log(2 * np.pi * deviance / n) + 1)) / 2


def _binomial(outcome: Outcome, mu: Floats, _: float) -> float:
    """Without `trials`, the weights count them."""
    trials = outcome.trials
    if trials is None or trials.max() <= 1:
        trials = outcome.weights
    n, k = np.round(trials), np.round(trials * outcome.y)
    ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    each = ways + xlogy(k, mu) + xlogy(n - k, 1 - mu)
    return float(each @ (outcome.weights / np.where(trials > 0, trials, 1)))


def _poisson(outcome: Outcome, mu: Floats, _: float) -> float:
    y = outcome.y
    if not np.allclose(y, np.round(y), rtol=1e-7, atol=1e-7):
        return -np.inf
    return float(outcome.weights @ (xlogy(y, mu) - mu - gammaln(y + 1)))


def _gamma(outcome: Outcome, mu: Floats, deviance: float) -> float:
    shape = outcome.weights.sum() / deviance
    scaled = shape * outcome.y / mu
    return float(
        outcome.weights @ (shape * np.log(scaled) - scaled - np.log(outcome.y) - gammaln(shape))
    )


def _inverse_gaussian(outcome: Outcome, _: Floats, deviance: float) -> float:
    n, logs = outcome.weights.sum(), outcome.weights @ np.log(outcome.y)
    return -float(n * (np.log(2 * np.pi * deviance / n) + 1) + 3 * logs) / 2


def _shrunken_share(outcome: Outcome) -> Floats:
    trials = outcome.weights if outcome.trials is None else outcome.trials
    return (trials * outcome.y + 0.5) / (trials + 1)


def _quasi(family: Family) -> Family:
    return replace(
        family, name=f"quasi{family.name}", dispersed=True, log_likelihood=lambda *_: np.nan
    )


_BINOMIAL = Family(
    "binomial",
    "logit",
    lambda mu: mu * (1 - mu),
    lambda y, mu: 2 * (_log_ratio(y, mu) + _log_ratio(1 - y, 1 - mu)),
    _binomial,
    _shrunken_share,
    limits=(0, 1),
    dispersed=False,
)
_POISSON = Family(
    "poisson",
    "log",
    lambda mu: mu,
    lambda y, mu: 2 * (_log_ratio(y, mu) - (y - mu)),
    _poisson,
    lambda outcome: outcome.y + 0.1,
    dispersed=False,
)
_ALL = (
    Family(
        "gaussian",
        "identity",
        np.ones_like,
        lambda y, mu: (y - mu) ** 2,
        _gaussian,
        limits=(-np.inf, np.inf),
    ),
    _BINOMIAL,
    _POISSON,
    _quasi(_BINOMIAL),
    _quasi(_POISSON),
    Family(
        "Gamma", "inverse", np.square, lambda y, mu: 2 * ((y - mu) / mu - np.log(y / mu)), _gamma
    ),
    Family(
        "inverse.gaussian",
        "1/mu^2",
        lambda mu: mu**3,
        lambda y, mu: ((y - mu) / mu) ** 2 / y,
        _inverse_gaussian,
    ),
)
FAMILIES = {family.name: family for family in _ALL}
"""Each with its usual link."""
