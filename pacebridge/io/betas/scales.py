"""Percentages and M-values as betas, and the check that a matrix is on the scale stated.

beta = percent / 100 = 1 / (1 + 2^−M)
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.io.betas.records import BetaReading, Chunk, Scale

RANGES: dict[Scale, tuple[float, float]] = {
    "beta": (-0.2, 1.2),  # Normalisation can push a few slightly past 0 or 1.
    "percent": (-20, 120),
    "m": (-60, 60),  # The closest double to 1 has M = 53.
}
_LARGE_M = 20
_FEWEST_TO_JUDGE = 3
"""Fewer probes than this can lie in another scale's range by chance."""
_LEAST_BETAS, _MANY = 0.01, 10
"""Among this many probes, an array reads some beta above this."""
FROM_SIGNALS = "From signals, a beta is methylated / (methylated + unmethylated + 100)."
_NAMES = {"beta": "betas", "percent": "percentages", "m": "M-values"}


class Rescaling:
    """Converts and checks one file's tiles."""

    def __init__(self, reading: BetaReading, origin: str) -> None:
        self._scale, self._origin = reading.scale, origin
        self._gap_codes = reading.gap_codes()
        self._low, self._high, self._probes = np.nan, np.nan, 0

    def as_betas(self, chunk: Chunk) -> Chunk:
        values = chunk.values
        if self._gap_codes:
            values = np.where(np.isin(values, self._gap_codes), np.nan, values)
        low, high = _extremes(values)
        self._low, self._high = np.fmin(self._low, low), np.fmax(self._high, high)
        self._probes = max(self._probes, chunk.first_probe + len(chunk.probes))
        lowest, highest = RANGES[self._scale]
        if low < lowest or high > highest:
            self._check_cells(replace(chunk, values=values))
        if self._scale == "percent":
            values = values / 100
        elif self._scale == "m":
            values = 1 / (1 + np.exp2(-values))
        return replace(chunk, values=values)

    def check_whole(self) -> None:
        """Betas are in range for the other scales too, so only all the values can show them up."""
        if self._probes >= _MANY and self._low >= 0 and self._high < _LEAST_BETAS:
            note.caution(
                f"Every value read from {Path(self._origin).name} is below {_LEAST_BETAS}, as "
                "detection p-values are, and an array's betas are not. Check that it holds betas."
            )
        likely = _likely_scale(self._low, self._high)
        if likely and likely != self._scale and self._probes >= _FEWEST_TO_JUDGE:
            raise InputError(
                f"{self._origin} was read with {opt('scale')} {self._scale}, but its values lie "
                f"between {self._low:.4g} and {self._high:.4g}. If they are {_advice(likely)}."
            )

    def _check_cells(self, chunk: Chunk) -> None:
        lowest, highest = RANGES[self._scale]
        outside = (chunk.values < lowest) | (chunk.values > highest)
        if self._scale == "m":
            outside &= np.isfinite(chunk.values)  # These are betas of exactly 0 and 1.
        if outside.any():
            probe, sample = divmod(int(outside.argmax()), len(chunk.samples))
            raise InputError(
                f"{self._origin}: {chunk.probes[probe]!r} is {chunk.values[probe, sample]:.6g} in "
                f"sample {chunk.samples[sample]!r}, outside the range {lowest:g} to {highest:g}. "
                + self._way_out(chunk.values[np.isfinite(chunk.values)], outside.mean())
            )

    def _way_out(self, finite: Floats, share_outside: float) -> str:
        likely = _likely_scale(finite.min(initial=0), finite.max(initial=0))
        if share_outside > 0.25 and likely and likely not in ("beta", self._scale):
            return f"If the values are {_advice(likely)}."
        if share_outside > 0.25 and finite.min(initial=0) >= 0 and finite.max(initial=0) > 120:
            return f"If the values are raw signals, give betas in their place. {FROM_SIGNALS}"
        return (
            f"If it marks a missing value, name it with {opt('missing_value')}. Remove any row "
            "or column that does not hold methylation. For another scale, use "
            f"{opt('scale')} percent or {opt('scale')} m."
        )


def _extremes(values: Floats) -> tuple[float, float]:
    """The least and greatest observed value, found in slices that stay in the cache."""
    lines = values.T if values.strides[0] < values.strides[1] else values
    step = max(1, 50_000 // lines.shape[1])
    slices = (lines[start : start + step] for start in range(0, len(lines), step))
    ends = [(np.fmin.reduce(part, axis=None), np.fmax.reduce(part, axis=None)) for part in slices]
    return np.fmin.reduce(ends, axis=None), np.fmax.reduce(ends, axis=None)


def _likely_scale(low: float, high: float) -> Scale | None:
    """The scale that values from `low` to `high` suggest."""
    lowest, highest = RANGES["beta"]
    if low >= lowest and high <= highest:
        return "beta"
    if RANGES["m"][0] <= low < lowest and high <= _LARGE_M:
        return "m"
    if low >= lowest and _LARGE_M < high <= RANGES["percent"][1]:
        return "percent"
    return None


def _advice(scale: Scale) -> str:
    how = f"leave out {opt('scale')}" if scale == "beta" else f"use {opt('scale')} {scale}"
    return f"{_NAMES[scale]}, {how}"
