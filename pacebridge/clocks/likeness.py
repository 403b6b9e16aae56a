"""Whether a sample looks like methylation data at all, as p-values, noise and a shuffle do not.

Most probes are low in every tissue or high in every tissue, so a sample's betas follow blood's.
Over up to 1,000 probes, a sample is unlike methylation if its correlation with blood is under 0.4,
or its slope on blood under 0.2. That takes 30 observed probes, with an SD of 0.15 in blood.
It is also unlike methylation if its betas are compressed, as by incomplete bisulfite conversion.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pacebridge.clocks.clock import Clock, no_probes
from pacebridge.clocks.known_clocks import bundled_clock
from pacebridge.clocks.panel import PanelPart, take_rows
from pacebridge.core.arrays import Bools, Floats

_LANDMARKS = "horvath"
"""Its probes are on every array, and were chosen in many tissues."""
_MOST_PROBES = 1000
FEWEST_PROBES, LEAST_SD = 30, 0.15
LEAST_CORRELATION, LEAST_SLOPE = 0.4, 0.2
_LOW, _NEARLY_LOW, _HIGH, _NEARLY_HIGH = 0.1, 0.15, 0.9, 0.7
_FEWEST_AT_AN_END, _LEAST_SHARE = 20, 0.05


def landmarks_for(clocks: Sequence[Clock]) -> "pd.Series[float]":
    """Blood betas of further probes to read. A background has enough of its own."""
    enough = any(clock.normalises for clock in clocks)
    return no_probes() if enough else bundled_clock(_LANDMARKS).fill


def expected_betas(
    landmarks: "pd.Series[float]", clocks: Sequence[Clock]
) -> list["pd.Series[float]"]:
    """The landmarks, then the clocks' reference betas. A probe may repeat."""
    return [landmarks, *(one.fill if one.blood_fill else one.background for one in clocks)]


def compressed(betas: Floats, expected: Floats) -> Bools:
    """Whether a sample has under 5% of the probes that should be low, or high, near there."""
    low, high = betas[expected < _LOW], betas[expected > _HIGH]
    found = np.zeros(betas.shape[1], bool)
    for end, near in ((low, low <= _NEARLY_LOW), (high, high >= _NEARLY_HIGH)):
        observed = np.count_nonzero(~np.isnan(end), axis=0)
        found |= (observed >= _FEWEST_AT_AN_END) & (near.sum(axis=0) < _LEAST_SHARE * observed)
    return found


class Likeness:
    def __init__(self, expected: Floats, panel: PanelPart) -> None:
        chosen = np.flatnonzero(panel.places < panel.present)[:_MOST_PROBES]
        self._rows, self._x = panel.rows[panel.places[chosen]], expected[chosen]

    def unlike(self, taken: Floats) -> Bools:
        x, y = self._x, take_rows(taken, self._rows)
        observed, squeezed = ~np.isnan(y), compressed(y, x)
        y = np.where(observed, y, 0)
        n, sx, sxx = np.stack([np.ones_like(x), x, x * x]) @ observed
        sy, sxy, syy = y.sum(axis=0), x @ y, np.einsum("ij,ij->j", y, y)
        # Each of these is n² times a variance or the covariance.
        xx, xy, yy = n * sxx - sx * sx, n * sxy - sx * sy, n * syy - sy * sy
        judged = (n >= FEWEST_PROBES) & (xx >= (n * LEAST_SD) ** 2)
        flat, loose = xy < LEAST_SLOPE * xx, xy * xy < LEAST_CORRELATION**2 * xx * yy
        return np.asarray(squeezed | (judged & (flat | loose)))
