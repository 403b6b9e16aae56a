"""The clocks that `train` makes, which are scored on the scale that they were trained on."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, get_args

from pacebridge.clocks.clock import Clock, no_probes
from pacebridge.clocks.published import PUBLISHED, RULES
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.core.result import Result

Scale = Literal["raw", "normalised"]
_TRAINED, _UNSTATED = RULES["trained"], RULES["unstated"]
_PUBLISHED_BACKGROUND = 14_465
_FROM_MEAN_PACE = 0.5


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
        rules=_TRAINED,
        fill=probes["mean"],
        background=probes["mean"] if result.summary.get("normalised") else no_probes(),
        importance=chosen["importance"],
    )


def by_published_rules(clock: Clock) -> Clock:
    """FraminghamPACE's authors normalise to the training means, though they train on raw betas."""
    if clock.rules.as_published is None:
        return clock
    if not clock.normalises:
        note.caution(
            f"{clock.name} was trained on raw betas, but as published it scores normalised ones. "
            f"That can ruin its scores: leave out {opt('as_published')} to score raw betas."
        )
    return replace(clock, rules=clock.rules.as_published, background=clock.fill)


def from_version_1(clock: Clock) -> Clock:
    """Version 1 added and exported a trained clock in FraminghamPACE's form, but trained it raw.

    It made the training means both the fill values and the background. FraminghamPACE may do so
    too. But its background has a known size, and its score of those means is a pace.
    """
    if clock.rules != _TRAINED.as_published or not clock.fill.equals(clock.background):
        return clock
    entries = [one for one in PUBLISHED.values() if one.rules == clock.rules]
    if any(entry.name in clock.name.lower() for entry in entries):
        return clock
    mean_score = clock.intercept + clock.weights @ clock.fill[clock.weights.index]
    if len(clock.background) != _PUBLISHED_BACKGROUND or abs(mean_score - 1) > _FROM_MEAN_PACE:
        return _raw(clock)
    return replace(clock, rules=_UNSTATED)


def on_scale(clock: Clock, trained_on: Scale | None) -> Clock:
    """With the user's word on a scale that the clock's file leaves open."""
    if trained_on is None:
        return clock
    if trained_on not in get_args(Scale):
        raise InputError(f"{opt('trained_on')} is raw or normalised, not {trained_on!r}.")
    if clock.rules != _UNSTATED:
        if clock.normalises == (trained_on == "normalised"):
            return clock
        raise InputError(
            f"The file of {clock.name} shows that it does not weigh {trained_on} betas. Leave out "
            f"{opt('trained_on')}."
        )
    return _raw(clock) if trained_on == "raw" else by_published_rules(clock)


def _raw(clock: Clock) -> Clock:
    return replace(clock, rules=_TRAINED, background=no_probes())


def refuse_unstated_scale(clocks: Iterable[Clock]) -> None:
    for clock in clocks:
        if clock.rules == _UNSTATED:
            raise InputError(
                f"{clock.name} is FraminghamPACE, which weighs normalised betas, or a clock that "
                "`train` fitted to raw betas of the same probes. Its file does not say which, and "
                "the scores differ. If you trained it, run `pacebridge clocks add NAME --from "
                "SOURCE --trained-on raw`, where SOURCE is its present name or file, or give the "
                "folder that `train` saved. If it is FraminghamPACE, write `--trained-on "
                f"normalised` there, or give `score` {opt('as_published')}."
            )
