"""Joins weights to their entry in the catalogue: by its name, or by recognising them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import pandas as pd

from pacebridge.clocks.blood_medians import blood_medians_of
from pacebridge.clocks.clock import Clock, no_probes
from pacebridge.clocks.published import BUNDLED, DATA, PUBLISHED, Published, how_to_add
from pacebridge.clocks.signature import Outline, Signature, without_dust
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import note
from pacebridge.io.betas import cut_suffix

_ROUNDED, _EXACT = 2e-3, 1e-7
"""How far an intercept may be from the published one, as a share of it or of 1."""
_LEAST_SHARE, _LARGER = 0.5, 1.25
"""A variant has this share of a clock's outline, and at most this many times its probes."""


@cache
def bundled_clock(name: str) -> Clock:
    entry = PUBLISHED[name]
    # As text first, since before 3.1 pandas' own parser does not round correctly.
    table = pd.read_csv(DATA / "weights" / f"{name}.csv", index_col="probe", dtype=str).astype(
        float
    )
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


def identify(clock: Clock, listed: "pd.Series[float] | None" = None) -> Published | None:
    """The entry that has these probes and weights.

    `listed` are a table's weights with its zeros, which may be small weights that were rounded.
    """
    if len(clock.squared):
        return None
    for written in (without_dust(clock.weights), *([] if listed is None else [listed])):
        sized = [
            (entry, entry.signature)
            for entry in PUBLISHED.values()
            if entry.signature and entry.signature.probes == len(written)
        ]
        signatures = map(Signature.of, (written, written.rename(cut_suffix)) if sized else ())
        for signature in signatures:
            if entry := next((one for one, known in sized if known.matches(signature)), None):
                return entry
    return None


def _outlines(probes: int) -> Iterator[tuple[Published, Outline]]:
    """Those of the clocks that a table of so many probes could be, or be cut from."""
    for entry in PUBLISHED.values():
        if entry.outline and entry.signature and probes <= _LARGER * entry.signature.probes:
            yield entry, entry.outline


def advice_on(probes: Iterable[str]) -> str:
    """For a table that cannot be read as weights: the clocks whose probes it has, if any."""
    stems = set(map(cut_suffix, probes))
    known = [entry for entry, outline in _outlines(len(stems)) if stems >= outline.signs.keys()]
    if not known:
        return ""
    return f" It has the probes of {name_some(one.name for one in known)}. {_use(known[0])}"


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


def recognised(clock: Clock, entry: Published | None, has_intercept: bool, origin: str) -> Clock:
    """A table's clock, with the procedure that published tables leave unsaid."""
    if entry is None:
        _refuse_a_variant(clock, origin)
        _refuse_a_namesake(clock, origin)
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
            raise InputError(f"{odd} {_use(entry)}{_as_it_stands(entry)}")
        note.caution(f"{odd} {_use(entry)}")
    supplied = " and intercept" * (not has_intercept and bool(entry.intercept))
    note.info(f"{clock.name} has the weights of {entry.name}, so takes its procedure{supplied}.")
    if entry.outline and not clock.weights.index.isin(entry.outline.signs).any():
        stems = {name: getattr(clock, name).rename(cut_suffix) for name in ("weights", "fill")}
        clock = replace(clock, **stems)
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


def _as_it_stands(entry: Published) -> str:
    """No row `Transform` can supply normalisation or a mean, so none is offered for that clock."""
    if (entry.rules.preprocessing, entry.rules.aggregate) != ("none", "sum"):
        return ""
    return (
        f" To score the table as it stands, add a row `Transform`: `{entry.transform}`, as that "
        "clock has, and a row `Intercept`."
    )


def _refuse_a_variant(clock: Clock, origin: str) -> None:
    """A row that was cut from a table would count as a beta of zero."""
    weights = without_dust(clock.weights).rename(cut_suffix)
    weights = weights[~weights.index.duplicated()]
    shares = {entry.name: outline.share_in(weights) for entry, outline in _outlines(len(weights))}
    if max(shares.values(), default=0) >= _LEAST_SHARE:
        entry = PUBLISHED[max(shares, key=shares.__getitem__)]
        raise InputError(
            f"In {origin}, {clock.name!r} is much like {entry.name}, but rows are missing, or "
            f"weights were changed or coarsely rounded, so it would not give that clock's scores. "
            f"{_use(entry)} It fills the probes that your array lacks.{_as_it_stands(entry)}"
        )


def _refuse_a_namesake(clock: Clock, origin: str) -> None:
    """A name or an intercept cannot settle the procedure: it may be a refit's, or a part's."""
    name = re.sub(r"[\W_]", "", clock.name.lower())
    for entry in sorted(PUBLISHED.values(), key=lambda entry: -len(entry.name)):
        sized = entry.signature and entry.signature.probes == len(clock.weights)
        by_intercept = entry.intercept and _near(clock, entry, _ROUNDED if sized else _EXACT)
        if not entry.is_plain and (by_intercept or entry.name in name):
            raise InputError(
                f"In {origin}, {clock.name!r} has the {'intercept' if by_intercept else 'name'} of "
                f"{entry.name}, which is more than a weighted sum, but not its probes and weights. "
                f"{_use(entry)} If it is another clock, of raw betas, add a row `Transform`: "
                "`horvath` to turn its sum into years, or `identity` to leave it as it is."
            )
