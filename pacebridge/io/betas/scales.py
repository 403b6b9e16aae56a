"""Percentages and M-values as betas, and the check that a matrix is on the scale stated.

beta = percent / 100 = 1 / (1 + 2^−M)
"""

from collections.abc import Iterator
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


def as_betas(chunks: Iterator[Chunk], reading: BetaReading, origin: str) -> Iterator[Chunk]:
    """Converts and checks one file's tiles."""
    scale, codes = reading.scale, reading.gap_codes()
    low, high, probes = np.nan, np.nan, 0
    for chunk in chunks:
        values = chunk.values
        if codes:
            values = np.where(np.isin(values, codes), np.nan, values)
        least, most = _extremes(values)
        low, high = np.fmin(low, least), np.fmax(high, most)
        probes = max(probes, chunk.first_probe + len(chunk.probes))
        if least < RANGES[scale][0] or most > RANGES[scale][1]:
            _check_cells(replace(chunk, values=values), scale, origin)
        if scale != "beta":
            values = values / 100 if scale == "percent" else 1 / (1 + np.exp2(-values))
        yield replace(chunk, values=values)
    # Betas are in range for the other scales too, so only all the values can show them up.
    if probes >= _MANY and low >= 0 and high < _LEAST_BETAS:
        note.caution(
            f"Every value read from {Path(origin).name} is below {_LEAST_BETAS}, as detection "
            "p-values are, and an array's betas are not. Check that it holds betas."
        )
    if probes >= _FEWEST_TO_JUDGE and (likely := _likely_scale(low, high)) and likely != scale:
        raise InputError(
            f"{origin} was read with {opt('scale')} {scale}, but its values lie between "
            f"{low:.4g} and {high:.4g}. If they are {_advice(likely)}."
        )


def _check_cells(chunk: Chunk, scale: Scale, origin: str) -> None:
    (lowest, highest), finite = RANGES[scale], np.isfinite(chunk.values)
    outside = (chunk.values < lowest) | (chunk.values > highest)
    if scale == "m":
        outside &= finite  # The others are betas of exactly 0 and 1.
    if not outside.any():
        return
    low, high = chunk.values.min(initial=0, where=finite), chunk.values.max(initial=0, where=finite)
    likely, are_many = _likely_scale(low, high), outside.mean() > 0.25
    if are_many and likely and likely not in ("beta", scale):
        way_out = f"If the values are {_advice(likely)}."
    elif are_many and low >= 0 and high > RANGES["percent"][1]:
        way_out = f"If the values are raw signals, give betas in their place. {FROM_SIGNALS}"
    else:
        way_out = (
            f"If it marks a missing value, name it with {opt('missing_value')}. Remove any row "
            "or column that does not hold methylation. For another scale, use "
            f"{opt('scale')} percent or {opt('scale')} m."
        )
    probe, sample = divmod(int(outside.argmax()), len(chunk.samples))
    raise InputError(
        f"{origin}: {chunk.probes[probe]!r} is {chunk.values[probe, sample]:.6g} in sample "
        f"{chunk.samples[sample]!r}, outside the range {lowest:g} to {highest:g}. {way_out}"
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
