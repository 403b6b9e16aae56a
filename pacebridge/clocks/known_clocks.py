"""Joins weights to their entry in the catalogue: by its name, or by recognising them."""

import re
from dataclasses import replace
from functools import cache

import pandas as pd

from pacebridge.clocks.blood_medians import blood_medians_of
from pacebridge.clocks.clock import Clock, no_probes
from pacebridge.clocks.published import BUNDLED, DATA, PUBLISHED, Published, how_to_add
from pacebridge.clocks.signature import Signature
from pacebridge.core.errors import InputError
from pacebridge.core.notes import note

_ROUNDED, _EXACT = 2e-3, 1e-7
"""How far an intercept may be from the published one, as a share of it or of 1."""
_AS_IT_STANDS = "To score the table as it stands, add a row `Transform`: `identity` or `horvath`."


@cache
def bundled_clock(name: str) -> Clock:
    entry = PUBLISHED[name]
    table = pd.read_csv(DATA / "weights" / f"{name}.csv", index_col="probe")
    fill = table["fill"] if "fill" in table else no_probes()
    return _following(entry, Clock(name, table["weight"], entry.intercept or 0.0), fill)


def published_clock(entry: Published, weighed: Clock) -> Clock:
    """The weights, with the entry's rules, transform, fill values and description."""
    if entry.name in BUNDLED:
        fill = bundled_clock(entry.name).fill
    elif entry.rules.aggregate == "mean":
        fill = weighed.weights * 0
    else:
        fill = blood_medians_of(weighed.weights.index) if entry.fill == "blood" else weighed.fill
    return _following(entry, weighed, fill)


def _following(entry: Published, weighed: Clock, fill: "pd.Series[float]") -> Clock:
    return replace(
        weighed,
        rules=entry.rules,
        transform=entry.transform,
        fill=fill,
        blood_fill=entry.fill == "blood",
        about=entry.about,
    )


def identify(clock: Clock) -> Published | None:
    """The entry that has these probes and weights."""
    sized = [
        (entry, entry.signature)
        for entry in PUBLISHED.values()
        if entry.signature and entry.signature.probes == len(clock.weights)
    ]
    if not sized or len(clock.squared):
        return None
    signature = Signature.of(clock.weights)
    return next((entry for entry, known in sized if known.matches(signature)), None)


def described(clock: Clock) -> Clock:
    """A clock whose file states its procedure, with its entry's description if it has one."""
    entry = identify(clock)
    if entry is None:
        return clock
    steps = [(one.transform, one.rules.preprocessing) for one in (clock, entry)]
    if steps[0] == steps[1] and _near(clock, entry, _ROUNDED):
        return replace(clock, about=entry.about)
    note.caution(
        f"{clock.name} has the weights of {entry.name}, but not its intercept, transform or "
        f"preprocessing, so its scores are not that clock's. {_use(entry)}"
    )
    return clock


def recognised(clock: Clock, has_intercept: bool, origin: str) -> Clock:
    """A table's clock, with the procedure that published tables leave unsaid."""
    entry = identify(clock)
    if entry is None:
        _refuse_a_lookalike(clock, origin)
        return clock
    found = f"In {origin}, {clock.name!r} has the weights of {entry.name}"
    if entry.rules.preprocessing == "quantile":
        raise InputError(
            f"{found}, which weighs normalised betas. A table lacks the background for that. "
            + _use(entry)
        )
    if lacking := [term for term in entry.covariates if not getattr(clock, f"{term}_weight")]:
        raise InputError(f"{found}, but no row `{lacking[0].title()}`. {_use(entry)}")
    if not has_intercept:
        clock = replace(clock, intercept=entry.intercept or 0.0)
    elif not _near(clock, entry, _ROUNDED):
        odd = f"{found}, but the intercept {clock.intercept:.10g} for {entry.intercept:.10g}."
        if not entry.is_plain:
            raise InputError(f"{odd} {_use(entry)} {_AS_IT_STANDS}")
        note.caution(f"{odd} {_use(entry)}")
    supplied = " and intercept" * (not has_intercept and bool(entry.intercept))
    note.info(f"{clock.name} has the weights of {entry.name}, so takes its procedure{supplied}.")
    known = published_clock(entry, clock)
    if len(clock.fill) and entry.rules.aggregate == "sum":
        return replace(known, fill=clock.fill, blood_fill=False)
    return known


def _near(clock: Clock, entry: Published, share: float) -> bool:
    published = entry.intercept or 0.0
    return abs(clock.intercept - published) <= share * max(1, abs(published))


def _use(entry: Published) -> str:
    adding = "" if entry.name in BUNDLED else f" {how_to_add(entry.name)}"
    return f"For the published clock, give its name, {entry.name}.{adding}"


def _refuse_a_lookalike(clock: Clock, origin: str) -> None:
    """A name or an intercept cannot settle the procedure: it may be a refit's, or a part's."""
    name = re.sub(r"[\W_]", "", clock.name.lower())
    for entry in sorted(PUBLISHED.values(), key=lambda entry: -len(entry.name)):
        sized = entry.signature and entry.signature.probes == len(clock.weights)
        by_intercept = entry.intercept and _near(clock, entry, _ROUNDED if sized else _EXACT)
        if not entry.is_plain and (by_intercept or entry.name in name):
            raise InputError(
                f"In {origin}, {clock.name!r} has the {'intercept' if by_intercept else 'name'} of "
                f"{entry.name}, which is more than a weighted sum, but not its probes and weights. "
                "Add a row `Transform`: `horvath` to turn the weighted sum into years, or "
                f"`identity` to leave it as it is. {_use(entry)}"
            )
