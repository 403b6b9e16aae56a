"""The pacemaker's likelihood ratio in data that obey the molecular clock, by permutation.

Under the clock, site i is z_i = b_i·u_i + r_i: u_i is age, centred and scaled to unit length over
the site's observed samples, and the residuals r_i are independent of every other site's. One
permutation puts in its place

    z*_i = b_i·u_i + ‖r_i‖·q_i/‖q_i‖,    q_i = p_i − (p_i·u_i)·u_i,    p_i = r_i permuted.

Each site thus keeps b_i and ‖r_i‖. Its variance, covariance and correlation with age depend on
nothing else, so the same sites would be selected again, and the test allows for their selection.

The samples are put on a circle, once, in random order, and each site's residuals turn around it
by their own random number of places. These turns form a group, as a permutation test requires.
They take one draw a site rather than one a cell, so both engines can afford R's own draws.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pacebridge.core.arrays import Floats, Ints
from pacebridge.numerics.pacemaker import Centred, likelihood_ratio, residual_sums, search, unit
from pacebridge.numerics.r_random import RRandom

_TOLERANCE = 1e-6
"""Only RSS is needed, and its error is the square of that of the ages."""
_MOST_STEPS = 1000


@dataclass(frozen=True)
class ClockNull:
    """The clock's fit, taken apart. Samples stand in the order of the circle."""

    clock: Floats
    observed: Floats | None
    counts: Ints
    units: Floats
    """u: a row for each site, or one for all if no value is missing."""
    slopes: Floats
    squares: Floats
    """‖r‖²."""
    laps: Floats
    """Each site's observed residuals, closed up and repeated, so that a turn is a slice."""

    @classmethod
    def of(cls, betas: Floats, ages: Floats, circle: Ints) -> "ClockNull":
        data, clock = Centred.of(betas.take(circle, axis=1)), unit(ages[circle])
        if data.observed is None:
            counts, units = np.full(len(betas), len(ages)), clock
        else:
            counts = np.count_nonzero(data.observed, axis=1)
            units = data.observed * (clock - (data.observed @ clock / counts)[:, None])
            units /= np.linalg.norm(units, axis=1, keepdims=True)
        slopes = np.vecdot(data.values, units)
        residuals = data.values - slopes[:, None] * units
        laps = np.tile(residuals, 2)
        for site in np.flatnonzero(counts < len(ages)):
            laps[site] = np.resize(residuals[site, ~np.isnan(betas[site, circle])], laps.shape[1])
        squares = np.vecdot(residuals, residuals)
        return cls(clock, data.observed, counts, units, slopes, squares, laps)

    def permuted(self, seed: int) -> Centred:
        sites, samples = len(self.counts), len(self.clock)
        turns = (RRandom(seed).runif(sites) * self.counts).astype(np.intp)
        values = sliding_window_view(self.laps, samples, axis=1)[np.arange(sites), turns]
        if self.observed is not None:
            closed_up, values = values, np.zeros_like(values)
            values[self.observed > 0] = closed_up[np.arange(samples) < self.counts[:, None]]
        along_age = np.vecdot(values, self.units)
        left = self.squares - along_age**2
        stretch = np.sqrt(self.squares / np.where(left > 1e-10 * self.squares, left, np.inf))
        values *= stretch[:, None]
        values += (self.slopes - stretch * along_age)[:, None] * self.units
        return Centred(values, np.zeros(sites), self.observed)

    def statistic(self, seed: int) -> float:
        """The likelihood ratio of one permutation."""
        data = self.permuted(seed)
        direction = search(data, self.clock, _TOLERANCE, _MOST_STEPS).direction
        rss, rss_clock = residual_sums(data, direction, self.clock)
        return likelihood_ratio(rss, rss_clock, int(self.counts.sum()))
