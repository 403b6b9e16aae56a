"""The clocks that `train` makes, which are scored on the scale that they were trained on."""

from dataclasses import replace

import pandas as pd

from pacebridge.clocks.clock import Clock
from pacebridge.clocks.published import PUBLISHED
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.core.result import Result

_FRAMINGHAM_BACKGROUND = 14_465


def trained_clock(result: Result, name: str) -> Clock:
    """The probes that the model chose score. If it normalised, all that it saw are background."""
    intercept = result.summary.get("intercept")
    if result.stage != "train" or "probes" not in result.tables or intercept is None:
        raise InputError(f"A result of {result.stage} is not a clock. Give one that train made.")
    probes = result["probes"].set_index("probe")
    chosen = probes[probes["weight"] != 0]
    return Clock(
        name,
        chosen["weight"],
        float(intercept),
        rules="trained",
        fill=probes["mean"],
        background=probes["mean"] if result.summary.get("normalised") else pd.Series(dtype=float),
        importance=chosen["importance"],
    )


def by_published_rules(clock: Clock) -> Clock:
    """FraminghamPACE's authors normalise to the training means, though they train on raw betas."""
    if clock.rules != "trained":
        return clock
    if not clock.normalises:
        note.caution(
            f"{clock.name} was trained on raw betas, but as published it scores normalised ones. "
            f"That can ruin its scores: leave out {opt('as_published')} to score raw betas."
        )
    return replace(clock, rules="framinghampace", background=clock.fill)


def from_version_1(clock: Clock, origin: object) -> Clock:
    """Version 1 added and exported a trained clock in FraminghamPACE's form, but trained it raw.

    It made the training means both the fill values and the background. FraminghamPACE may do so
    too, but has its own name or, failing that, a background of a known size.
    """
    alike = clock.rules == "framinghampace" and clock.fill.equals(clock.background)
    if not alike or clock.name in PUBLISHED:
        return clock
    if len(clock.background) == _FRAMINGHAM_BACKGROUND:
        raise InputError(
            f"{origin} does not say whether it is FraminghamPACE, which needs normalised betas, or "
            "a clock trained on the same probes, which needs raw ones. Add or export it again, "
            "from the authors' file or the folder that train saved."
        )
    return replace(clock, rules="trained", background=pd.Series(dtype=float))
