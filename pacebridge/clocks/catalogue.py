"""Finds a clock by its name or path, or in a result."""

import os
from collections import Counter
from dataclasses import asdict, replace
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from pacebridge.clocks.clock import Clock
from pacebridge.clocks.known_clocks import bundled_clock, described
from pacebridge.clocks.published import BUNDLED, PUBLISHED, how_to_add
from pacebridge.clocks.r_model import read_r_models, write_r_model
from pacebridge.clocks.store import added_names, retrieve
from pacebridge.clocks.trained import trained_clock
from pacebridge.clocks.weights_table import read_weights
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import note
from pacebridge.core.result import Result
from pacebridge.io.files.streams import split_name
from pacebridge.io.outputs.atomic import check_destination
from pacebridge.io.outputs.results import MARKER, load_result
from pacebridge.io.r_files.rfiles import is_r_file, read_r_objects
from pacebridge.io.reading import TableReading

ALL = "all"
_R_SUFFIXES = (".rda", ".rdata")


def load_clock(source: object, name: str | None = None) -> Clock:
    """One clock: by name, from a file or folder, or from a result of `train` or a table of weights.

    `FILE:NAME` chooses among the clocks of one file. `name` renames the clock.

    Returns
    -------
    Clock
        With its `weights` by probe and its `intercept`. `score` takes it as `clock`.

    Examples
    --------
    >>> import pacebridge
    >>> len(pacebridge.load_clock("horvath").weights)
    353
    """
    clock, *others = clocks = load_clocks(source)
    if others:
        raise InputError(
            f"That is {len(clocks)} clocks: {name_some((one.name for one in clocks), 12)}. "
            f"Choose one, as in FILE:{clock.name}."
        )
    return replace(clock, name=name or clock.name)  # a copy, since named clocks are cached


def load_clocks(sources: object, reading: TableReading | None = None) -> list[Clock]:
    """Every clock of one source, or of a list of them."""
    listed = list(sources) if isinstance(sources, list | tuple) else [sources]
    if any(map(means_all, listed)):
        stated = [one for one in listed if not means_all(one)]
        named = {one.lower() for one in stated if isinstance(one, str)}
        listed = [*(name for name in available_names() if name not in named), *stated]
        _note_those_not_added()
    reading, added = reading or TableReading(), added_names()
    clocks = [clock for source in listed for clock in _load(source, reading, added)]
    if not clocks:
        raise InputError(f"No clock was given. Name one, such as {BUNDLED[0]}.")
    repeated = [name for name, count in Counter(one.name for one in clocks).items() if count > 1]
    if repeated:
        raise InputError(
            f"Two clocks are called {name_some(repeated)}. Give each once, or rename one: with "
            "`pacebridge clocks add NAME --from FILE`, or load_clock(source, name=...)."
        )
    return clocks


def _note_those_not_added() -> None:
    available = available_names()
    if lacking := [name for name in PUBLISHED if name not in available]:
        downloads = any(PUBLISHED[name].source for name in lacking)
        way_out = f"Run `pacebridge clocks add {ALL}`." if downloads else how_to_add(lacking[0])
        note.info(f"Not added, and so not scored: {name_some(lacking)}. {way_out}")


def available_names() -> list[str]:
    """The bundled and the added clocks, in the catalogue's order."""
    added = added_names()
    return [name for name in dict.fromkeys([*PUBLISHED, *added]) if name in (*BUNDLED, *added)]


def is_name(text: str) -> bool:
    """Whether it names clocks that are at hand, and so is no path."""
    return text.lower() in (ALL, *available_names())


def means_all(source: object) -> bool:
    return isinstance(source, str) and source.lower() == ALL and ALL not in added_names()


def list_clocks() -> pd.DataFrame:
    """The published and the added clocks, with what each measures and its terms of use.

    Returns
    -------
    DataFrame
        A row for each `clock`. Its `status` says whether it must be added before use.

    Examples
    --------
    >>> import pacebridge
    >>> pacebridge.list_clocks().set_index("clock").loc["horvath", "status"]
    'bundled'
    """
    added = added_names()
    rows = []
    probes: int | None
    for name in dict.fromkeys([*PUBLISHED, *added]):
        if name in added:
            clock = retrieve(name)
            status, probes, about = "added", len(clock.weights), clock.about
        else:
            status, about = "bundled" if name in BUNDLED else "not added", PUBLISHED[name].about
            probes = signature.probes if (signature := PUBLISHED[name].signature) else None
        rows.append({"clock": name, "status": status, "probes": probes} | asdict(about))
    columns = [
        "clock",
        "status",
        "probes",
        "citation",
        "terms",
        "measures",
        "tissue",
        "unit",
        "lowest",
        "highest",
    ]
    return pd.DataFrame(rows, columns=columns).astype({"probes": "Int64"})


def clock_probes(clock: object, scoring_only: bool = False) -> pd.DataFrame:
    """The probes that one or more clocks read. Those of the background alone have weight 0.

    Returns
    -------
    DataFrame
        `probe`, `clock` and `weight`; and `squared`, where a clock has squared terms.

    Examples
    --------
    >>> import pacebridge
    >>> pacebridge.clock_probes(["horvath", "hannum"]).groupby("clock").size().to_dict()
    {'hannum': 71, 'horvath': 353}
    """
    tables = []
    for one in load_clocks(clock):
        weights = one.weights if scoring_only else one.weights.reindex(one.probes, fill_value=0)
        table = pd.DataFrame({"probe": weights.index, "clock": one.name, "weight": weights})
        tables.append(table.assign(squared=one.squared) if len(one.squared) else table)
    return pd.concat(tables, ignore_index=True)


def export_clock(clock: object, file: str | os.PathLike[str], as_published: bool = False) -> None:
    """Write a clock as an .rda file, in the layout of FraminghamPACE's and DunedinPACE's.

    A clock that was trained on raw betas gets no background, unless `as_published`. The authors'
    R code then normalises for it, which can ruin its scores; `score` still uses raw betas.

    Returns
    -------
    None
        R's `load()` reads the file, and so does `load_clock`.

    Examples
    --------
    >>> import pacebridge
    >>> pacebridge.export_clock("hannum", "my_clock.rda")
    >>> len(pacebridge.load_clock("my_clock.rda").weights)
    71
    """
    if Path(file).suffix.lower() not in _R_SUFFIXES:
        raise InputError(f"Cannot write to {file}: the name must end in .rda or .RData.")
    check_destination(file, [clock], _R_SUFFIXES)
    write_r_model(load_clock(clock), Path(file), as_published)


def _load(source: object, reading: TableReading, added: list[str]) -> list[Clock]:
    if isinstance(source, Clock):
        return [source]
    if isinstance(source, Result):
        return [trained_clock(source, "trained")]
    if not isinstance(source, str | os.PathLike):
        return read_weights(source, "custom", reading)
    text = os.path.expanduser(source)  # noqa: PTH111 - a Path would drop the ./ of ./horvath
    if isinstance(source, str) and text.lower() in added:
        return [retrieve(text.lower())]
    if isinstance(source, str) and text.lower() in BUNDLED:
        if Path(text).is_file() or Path(text, "weights.csv").is_file():
            note.caution(f"{text} is the bundled clock. For your own of that name, write ./{text}.")
        return [bundled_clock(text.lower())]
    if os.path.exists(text):  # noqa: PTH110 - unlike Path's, it takes any text
        return _from_path(Path(text), reading)
    file, _, chosen = text.rpartition(":")
    if os.path.isfile(file):  # noqa: PTH113
        objects = read_r_objects(Path(file)) if is_r_file(Path(file)) else {}
        if len(objects) > 1 and chosen in objects:
            return _from_path(Path(text), reading)
        return [_choose(_from_path(Path(file), reading), chosen, file)]
    if (name := text.lower()) in PUBLISHED:
        raise InputError(f"{name} is not bundled, and has not been added. {how_to_add(name)}")
    raise InputError(unknown_name(text))


def _from_path(path: Path, reading: TableReading) -> list[Clock]:
    if path.is_dir() or path.name == MARKER:
        folder = path if path.is_dir() else path.parent
        return [trained_clock(load_result(folder), folder.resolve().name)]
    if path.name in ("weights.csv", "probes.csv") and path.with_name(MARKER).exists():
        raise InputError(f"{path} is only a part of a trained clock. Name its folder instead.")
    stem = split_name(path)[1] or Path(path.name.removesuffix(".gz")).stem
    models = list(map(described, read_r_models(path))) if is_r_file(path) else []
    if len(models) == 1 and models[0].has_importance:
        # FraminghamPACE's variants come in a file each, and their keys need not differ.
        return [replace(models[0], name=stem)]
    return models or read_weights(path, stem, reading)


def _choose(clocks: list[Clock], name: str, file: str) -> Clock:
    for clock in clocks:
        if clock.name.casefold() == name.casefold():
            return clock
    offered = name_some((clock.name for clock in clocks), 12)
    raise InputError(f"{file} has no clock {name!r}. Its clocks are {offered}.")


def unknown_name(text: str) -> str:
    near = get_close_matches(text.lower(), list(dict.fromkeys([*PUBLISHED, *added_names()])), n=1)
    return (
        f"There is no clock or file {text!r}. "
        + (f"Did you mean {near[0]!r}? " if near else "")
        + "`pacebridge clocks list` shows the names."
    )
