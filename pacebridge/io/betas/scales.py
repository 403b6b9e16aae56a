"""Percentages and M-values as betas, and the check that a matrix is on the scale stated.

beta = percent / 100 = 1 / (1 + 2^−M)
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError
from pacebridge.io.betas.records import Chunk, Scale

LOWEST, HIGHEST = -0.2, 1.2
"""Normalisation can push a beta slightly past 0 or 1."""
_LARGE_M = 20
_FEWEST_TO_JUDGE = 3
"""Fewer probes than this can lie in another scale's range by chance."""
_FLAGS: dict[Scale, str] = {
    "beta": "betas, leave out --scale",
    "percent": "percentages, use --scale percent",
    "m": "M-values, use --scale m",
}


def as_betas(chunks: Iterable[Chunk], scale: Scale, origin: str) -> Iterator[Chunk]:
    """Convert and check one file's tiles. The last check needs them all, so it comes at the end."""
    low, high, probes = np.nan, np.nan, 0
    for chunk in chunks:
        low = np.fmin(low, np.fmin.reduce(chunk.values, axis=None))
        high = np.fmax(high, np.fmax.reduce(chunk.values, axis=None))
        probes = max(probes, chunk.first_probe + len(chunk.probes))
        unit = 100 if scale == "percent" else 1
        if scale != "m" and (low < LOWEST * unit or high > HIGHEST * unit):
            raise InputError(_out_of_range(chunk, scale, unit, origin))
        yield chunk if scale == "beta" else replace(chunk, values=_convert(chunk.values, scale))
    if probes >= _FEWEST_TO_JUDGE and not np.isnan(low):
        likely = _likely_scale(low, high)
        if likely not in (scale, None) and (likely != "m" or low < LOWEST):
            raise InputError(
                f"{origin} was read with --scale {scale}, but its values lie between {low:.4g} "
                f"and {high:.4g}. If they are {_FLAGS[likely]}."
            )


def _convert(values: Floats, scale: Scale) -> Floats:
    if scale == "percent":
        return values / 100
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp2(-values))


def _likely_scale(low: float, high: float) -> Scale | None:
    if low >= LOWEST and high <= HIGHEST:
        return "beta"
    if high <= _LARGE_M:
        return "m"
    return "percent" if low >= LOWEST and high <= 100 * HIGHEST else None


def _out_of_range(chunk: Chunk, scale: Scale, unit: int, origin: str) -> str:
    outside = (chunk.values < LOWEST * unit) | (chunk.values > HIGHEST * unit)
    probe, sample = np.unravel_index(outside.argmax(), outside.shape)
    finite = chunk.values[np.isfinite(chunk.values)]
    likely = _likely_scale(finite.min(initial=0), finite.max(initial=0))
    if likely == "m" and finite.min() >= 0 and outside.mean() > 0.25:
        way_out = f"If the values are {_FLAGS['percent']}; if {_FLAGS['m']}."
    elif likely in ("percent", "m") and likely != scale and outside.mean() > 0.25:
        way_out = f"If the values are {_FLAGS[likely]}."
    else:
        way_out = (
            "Write a gap as NA, and remove any row or column that does not hold methylation. "
            "For another scale, use --scale percent or --scale m."
        )
    return (
        f"{origin}: {chunk.probes[probe]!r} is {chunk.values[probe, sample]:.6g} in sample "
        f"{chunk.samples[sample]!r}, outside the range {LOWEST * unit:g} to {HIGHEST * unit:g}. "
        f"{way_out}"
    )
