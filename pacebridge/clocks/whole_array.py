"""Whether a sample's mean and SD are those of a whole array, as a clock that standardises needs.

They are not if it has under 100,000 probes, or if its probes were chosen by their betas, as by a
filter on means or variances. To see that, take every hundredth probe of the 450K array: the blood
medians of those that the sample has must have a mean and SD within 0.03 of those of them all.
"""

import numpy as np
import pandas as pd

from pacebridge.clocks.blood_medians import blood_medians
from pacebridge.clocks.panel import PanelPart
from pacebridge.core.arrays import Bools, Floats

_WHOLE_ARRAY = 100_000
_STEP, _FEWEST_PROBES, _MOST_SHIFT = 100, 100, 0.03


def cross_section() -> "pd.Series[float]":
    return blood_medians().iloc[::_STEP]


def part_of_array(selected: Bools, counts: Floats) -> Bools:
    """`counts` are each sample's observed probes."""
    return np.asarray(selected | (counts < _WHOLE_ARRAY))


class Section:
    def __init__(self, blood: Floats, panel: PanelPart) -> None:
        self._panel, self._blood = panel, blood[panel.order]

    def selected(self, taken: Floats) -> Bools:
        blood, present = self._blood, self._panel.present
        if not present:
            return np.zeros(taken.shape[1], bool)
        x, observed = blood[:present], ~np.isnan(self._panel.take(taken))
        n = observed.sum(axis=0)
        mean, square = np.stack([x, x * x]) @ observed / np.maximum(n, 1)
        sd = np.sqrt(np.maximum(square - mean**2, 0))
        shift = np.maximum(np.abs(mean - blood.mean()), np.abs(sd - blood.std()))
        return np.asarray((n >= _FEWEST_PROBES) & (shift > _MOST_SHIFT))
