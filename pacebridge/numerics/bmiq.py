"""Horvath's (2013) calibration of a sample's betas to a gold standard.

It adapts the beta-mixture quantile normalisation, BMIQ, of Teschendorff et al. (2013). The betas
y of the gold standard, and those of each sample, are fitted as a mixture of an unmethylated, a
half methylated and a methylated state:

    f(y) = Σ η[k] · Beta(y; a[k], b[k]),   k = U, H, M

The fit is five steps of EM from a split at two cuts. The gold standard's cuts are 0.2 and 0.75. A
sample's are the borders between the gold standard's states, where their terms of f are equal, each
moved by the difference in the nearer mode. With F and G the sample's and the gold standard's
distribution functions in a state,

    y ↦ G⁻¹(F(y))   in U, and in M from its mean upwards

and the betas between those are stretched linearly to fill the space that is left. A sample with
betas outside 0 to 1 is first shrunk linearly to span 0.001 to 0.999.
"""

from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.optimize import brentq

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import FitError
from pacebridge.numerics.newton import maximise

_EM_STEPS = 5
_GOLD_CUTS = np.array([0.2, 0.75])
_LOW_MODE_BELOW, _HIGH_MODE_ABOVE = 0.4, 0.6
_INSIDE = (0.001, 0.999)
_GRID = 512
_EDGE = float(np.sqrt(np.finfo(float).eps))


class Gold(NamedTuple):
    shapes: Floats
    """A row for each state: a and b."""
    borders: Floats
    """Between U and H, and between H and M."""
    modes: Floats
    """Of the betas in U, and in M."""


def fit_gold(betas: Floats) -> Gold:
    shapes, borders = _fit(betas, _GOLD_CUTS)
    return Gold(shapes, borders, _modes(betas[betas <= borders[0]], betas[betas > borders[1]]))


def calibrate(values: Floats, betas: Floats, gold: Gold) -> Floats:
    """`values` on the gold standard's scale. They are among `betas`, or missing.

    `betas` are all of one sample's. A FitError says that they have no three states.
    """
    if betas.min() < 0 or betas.max() > 1:
        span = betas.min(), betas.max()
        values, betas = np.interp(values, span, _INSIDE), np.interp(betas, span, _INSIDE)
    modes = _modes(betas[betas < _LOW_MODE_BELOW], betas[betas > _HIGH_MODE_ABOVE])
    shapes, borders = _fit(betas, np.sort(gold.borders + modes - gold.modes))
    top_of_low, foot_of_high = borders[0], shapes[2, 0] / shapes[2].sum()
    low, high = betas <= top_of_low, betas >= foot_of_high
    between = betas[~(low | high)]
    if not (low.any() and high.any() and len(np.unique(between)) > 1):
        raise FitError("A state of the mixture is empty.")

    def matched(y: Floats, state: int) -> Floats:
        """By the nearer tail, which keeps its precision."""
        (a, b), (gold_a, gold_b) = shapes[state], gold.shapes[state]
        lower = special.betaincinv(gold_a, gold_b, special.betainc(a, b, y))
        upper = special.betainccinv(gold_a, gold_b, special.betaincc(a, b, y))
        return np.asarray(np.where(y < a / (a + b), lower, upper))

    ends = matched(betas[low].max(), 0), matched(betas[high].min(), 2)
    if not ends[0] < ends[1]:
        raise FitError("The calibrated states overlap.")
    calibrated = np.interp(values, (between.min(), between.max()), ends)
    for state, chosen in ((0, values <= top_of_low), (2, values >= foot_of_high)):
        calibrated[chosen] = matched(values[chosen], state)
    return np.asarray(calibrated)


def _fit(betas: Floats, cuts: Floats) -> tuple[Floats, Floats]:
    """The states' shapes, and the borders between them."""
    membership = (np.searchsorted(cuts, betas) == np.arange(3)[:, None]).astype(float)
    # The logarithms need 0 and 1 moved halfway to the nearest other beta.
    lowest = betas[betas > 0].min(initial=1) / 2
    highest = (1 + betas[betas < 1].max(initial=0)) / 2
    y = betas.clip(max(lowest, _EDGE), min(highest, 1 - _EDGE))
    terms = np.array([np.log(y), np.log1p(-y), y, y * y])
    for _ in range(_EM_STEPS):
        sizes = membership.sum(axis=1)
        if sizes.min() < 2:
            raise FitError("A state of the mixture is empty.")
        shapes = np.array([_beta_shapes(means) for means in membership @ terms.T / sizes[:, None]])
        constants = np.log(sizes / len(y)) - special.betaln(*shapes.T)
        membership = special.softmax(constants[:, None] + (shapes - 1) @ terms[:2], axis=0)

    centres = shapes[:, 0] / shapes.sum(axis=1)

    def log_odds(x: float, k: int) -> float:
        """Of state k against the next."""
        logs = np.log([x, 1 - x])
        return float(constants[k] - constants[k + 1] + (shapes[k] - shapes[k + 1]) @ logs)

    borders = []
    for k in range(2):
        left, right = centres[k : k + 2]
        if not (left < right and log_odds(left, k) > 0 > log_odds(right, k)):
            raise FitError("The states of the mixture do not fall apart.")
        borders.append(brentq(log_odds, left, right, (k,), xtol=1e-14))
    return shapes, np.array(borders)


def _beta_shapes(means: Floats) -> Floats:
    """The maximum likelihood a and b, from the means of ln y, ln(1 − y), y and y²."""
    logs, mean, variance = means[:2], means[2], means[3] - means[2] ** 2
    if variance < _EDGE:
        raise FitError("A state of the mixture has one value.")

    def likelihood(shapes: Floats) -> tuple[float, Floats, Floats]:
        both = shapes.sum()
        value = (shapes - 1) @ logs - special.betaln(*shapes) if shapes.min() > 0 else -np.inf
        trigamma = special.zeta(2, [*shapes, both])
        gradient = logs - special.digamma(shapes) + special.digamma(both)
        return float(value), gradient, np.diag(trigamma[:2]) - trigamma[2]

    by_moments = np.array([mean, 1 - mean]) * (mean * (1 - mean) / variance - 1)
    found = maximise(likelihood, by_moments)
    # One more step, since the shapes' errors are large beside the likelihood's.
    return np.asarray(found.estimate + found.covariance @ likelihood(found.estimate)[1])


def _modes(low: Floats, high: Floats) -> Floats:
    return np.array([_mode(low), _mode(high)])


def _mode(x: Floats) -> float:
    """Where R's density() is highest: Silverman's bandwidth, and linear bins on a grid."""
    if not len(x) or x.min() == x.max():
        raise FitError("The betas have no low and high mode.")
    sd, iqr = x.std(ddof=1), np.diff(np.quantile(x, [0.25, 0.75]))[0]
    width = 0.9 * (min(sd, iqr / 1.34) or sd) * len(x) ** -0.2
    grid, step = np.linspace(x.min() - 7 * width, x.max() + 7 * width, _GRID, retstep=True)
    below, share = np.divmod((x - grid[0]) / step, 1)
    bins = below.astype(int)
    mass = np.bincount(bins, 1 - share, _GRID + 1) + np.bincount(bins + 1, share, _GRID + 1)
    kernel = np.exp(-0.5 * (np.arange(1 - _GRID, _GRID) * step / width) ** 2)
    density = np.convolve(mass[:_GRID], kernel, "valid")
    shown = np.linspace(x.min() - 3 * width, x.max() + 3 * width, _GRID)
    return float(shown[np.interp(shown, grid, density).argmax()].clip(0, 1))
