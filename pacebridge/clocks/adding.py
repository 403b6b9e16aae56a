"""Adds clocks to the catalogue, from a pinned file or from the user's own."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pacebridge.clocks.catalogue import ALL, load_clock, unknown_name
from pacebridge.clocks.clock import Clock
from pacebridge.clocks.known_clocks import published_clock
from pacebridge.clocks.pinned_files import is_url, pinned_file
from pacebridge.clocks.published import BUNDLED, PUBLISHED, SOURCES, how_to_add
from pacebridge.clocks.source_layouts import open_source
from pacebridge.clocks.store import NAME, added_names, store
from pacebridge.clocks.trained import Scale, on_scale
from pacebridge.core.digests import digest
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.home import require_writable_home, user_path
from pacebridge.core.progress import progress
from pacebridge.io.r_files.rfiles import is_r_file


def add_clock(name: str, source: object = None, trained_on: Scale | None = None) -> Clock:
    """Keep a clock under a name, in place of any that was added under it before.

    `source` is whatever `load_clock` takes. Most of the catalogue's clocks need none: they are
    downloaded. `list_clocks` gives the terms of use. `trained_on`, "raw" or "normalised", states
    the scale of a clock of format version 1 whose file does not.

    Returns
    -------
    Clock
        The clock, which `score` takes by its name from then on.

    Examples
    --------
    >>> import pacebridge
    >>> import pandas as pd
    >>> weights = pd.DataFrame({"probe": ["Intercept", "cg16867657"], "weight": [-20, 110]})
    >>> pacebridge.add_clock("made-up", weights).name
    'made-up'
    >>> pacebridge.add_clock("dunedinpace")  # doctest: +SKIP
    """
    if name.lower() == ALL:
        raise InputError(f"{ALL!r} cannot name one clock. To add them all, use add_clocks.")
    [clock] = adding(chosen_names(name, source), source, trained_on)
    return clock


def add_clocks(names: str | Sequence[str] = ALL, source: object = None) -> list[Clock]:
    """Add several of the catalogue's clocks; by default, all that can be downloaded.

    Each file is fetched and read once. `source` is a copy of one such file, or its mirror's URL.

    Returns
    -------
    list of Clock
        The clocks that were added.

    Examples
    --------
    >>> import pacebridge
    >>> clocks = pacebridge.add_clocks(["dunedinpace", "grimage"])  # doctest: +SKIP
    """
    return list(adding(chosen_names(names, source), source))


def chosen_names(names: str | Sequence[str], source: object) -> list[str]:
    """With `all` spelt out: the downloadable clocks not yet added, or those of the file given."""
    chosen: list[str] = []
    for name in map(str.lower, [names] if isinstance(names, str) else names):
        if name == ALL:
            held = SOURCES if source is None else [_source_that_is(source)]
            added = added_names()
            chosen += [n for n, one in PUBLISHED.items() if one.source in held and n not in added]
        elif name in BUNDLED:
            raise InputError(f"{name} is bundled already. Add another clock under another name.")
        elif not NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot name a clock. Use letters, digits, - and _.")
        elif source is None and name not in PUBLISHED:
            raise InputError(
                f"{unknown_name(name)} For one of your own, name its file with --from."
            )
        elif source is None and not PUBLISHED[name].source:
            raise InputError(f"There is no download for {name}. {how_to_add(name)}")
        else:
            chosen.append(name)
    return list(dict.fromkeys(chosen))


def adding(
    names: Sequence[str], source: object, trained_on: Scale | None = None
) -> Iterator[Clock]:
    """Each clock, once it is stored. A download that fails does not stop the others."""
    by_source: dict[str | None, list[str]] = {}
    for name in names:
        by_source.setdefault(PUBLISHED[name].source if name in PUBLISHED else None, []).append(name)
    if source is not None and (len(by_source) > 1 or len(by_source.get(None, [])) > 1):
        raise InputError(f"One file cannot give {name_some(names)}. Add each by itself.")
    if names:
        require_writable_home()
    failures = []
    for pinned, group in by_source.items():
        try:
            if pinned:
                clocks = [on_scale(one, trained_on) for one in _pinned(group, pinned, source)]
            else:
                clocks = [_own(group[0], source, trained_on)]
        except InputError as error:
            failures.append(error)
            continue
        for clock in clocks:
            store(clock)
            yield clock
    if failures:
        raise failures[0] if len(failures) == 1 else InputError("\n".join(map(str, failures)))


def _own(name: str, source: object, trained_on: Scale | None) -> Clock:
    clock = on_scale(load_clock(source, name), trained_on)
    if (entry := PUBLISHED.get(name)) is None:
        return clock
    if clock.rules != entry.rules:
        raise InputError(f"{source} is not a model of {name}. {how_to_add(name)}")
    return replace(clock, about=entry.about)


def _pinned(names: list[str], pinned: str, given: object) -> list[Clock]:
    """A published name must always mean the same weights."""
    source = SOURCES[pinned]
    given = source.url if given is None else given
    if isinstance(given, str | os.PathLike):
        path = user_path(given)
        if is_url(given) or (path.is_file() and is_r_file(path)):
            command = f"clocks add {ALL if names[1:] else names[0]}"
            with pinned_file(given, source.sha256, name_some(names, 3), command) as file:
                return _read(names, file, source.layout)
        if not (path.exists() or os.path.isfile(str(path).rpartition(":")[0])):  # noqa: PTH113
            raise InputError(f"There is no file {given}. Give {source.file}.")
    clock = load_clock(given, names[0])
    if names != [clock.about.published]:
        raise InputError(
            f"That is not the published {name_some(names)}: its probes, weights or intercept "
            f"differ. Add it under another name, or give {source.file}."
        )
    return [clock]


def _read(names: list[str], path: Path, layout: str) -> list[Clock]:
    with progress(f"Reading {path.name}"):
        under = open_source(path, layout)
        entries = [PUBLISHED[name] for name in names]
        return [published_clock(e, replace(under(str(e.key)), name=e.name)) for e in entries]


def _source_that_is(given: object) -> str:
    path = user_path(given) if isinstance(given, str | os.PathLike) else None
    sha256 = digest(path) if path and path.is_file() else None
    for name, source in SOURCES.items():
        if source.sha256 == sha256:
            return str(name)
    files = "; ".join(source.file for source in SOURCES.values())
    raise InputError(f"{given} is none of the files that the catalogue's clocks are in: {files}.")
