"""R's .rds and .RData files, read without R. `FILE:NAME` picks one of a file's objects."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import note
from pacebridge.io.files.formats import format_of, reading_as
from pacebridge.io.files.streams import open_stream, split_name
from pacebridge.io.r_files import conversion
from pacebridge.io.r_files.conversion import Columns, as_columns, elements, is_frame, is_matrix
from pacebridge.io.r_files.unserialize import NULL, RValue, unserialize

LARGEST_R_FILE = 8_000_000_000
"""The bytes of numbers that any file may hold."""
_MOST_SHRINKAGE = 20
"""A larger file may hold this many times its own size. Betas compress far less."""
_DEEPEST = 20_000
"""A formula is nested as deeply as it has terms."""


def is_r_file(path: Path) -> bool:
    return format_of(path) == "R data"


def read_r_objects(
    path: Path, convert: Callable[[RValue], object] = lambda value: conversion.as_python(value, {})
) -> dict[str, object]:
    """Every object in a file, by name. That of an .rds file is named after the file.

    Named lists, environments and S4 objects become dicts, and other lists stay lists. A named
    vector becomes a Series, any other vector an array, and a matrix or data frame a DataFrame.
    NULL and code become None.
    """
    with interpreting(path):
        return {name: convert(value) for name, value in _load(path).items()}


def read_r_frame(path: Path) -> pd.DataFrame:
    """The file's data frame; failing that, its matrix or named vector. Row names are the index.

    `attrs` may have, by column: `contrasts`, the name of R's function or a frame of levels by
    columns; `labels`, by code; and `missing`, the codes and the range that haven declares.
    """
    with interpreting(path):
        name, value = _choose(path, "data frame", _rank_as_table)
        if "colData" in value.attributes:
            described, frame = value["colData"], RValue("character", ["data.frame"])
            attributes = {"class": frame, "row.names": described["rownames"]}
            value = described["listData"]
            value = RValue("list", value.contents, value.attributes | attributes)
        return _as_table(name, value).frame()


def _rank_as_table(value: RValue) -> int:
    is_vector = bool(conversion.vector_names(value))
    return 3 if is_frame(value) else 2 if is_matrix(value) or _assays(value) else is_vector


def read_r_matrix(path: Path, has_probes: Callable[[Columns], bool]) -> tuple[Columns, bool]:
    """The file's matrix, with its numbers still on the disk, and whether they are M-values."""

    def rank(value: RValue) -> int:
        """Probe IDs come first, and then a table before a vector."""
        if not (shape := min(_rank_as_table(value), 2)):
            return 0
        return shape + 2 * bool(_assays(value) or has_probes(_as_table("", value)))

    with interpreting(path):
        name, value = _choose(path, "matrix, data frame or SummarizedExperiment", rank)
        return _methylation(path, value) if _assays(value) else (_as_table(name, value), False)


def _load(named: Path) -> dict[str, RValue]:
    path, name = split_name(named)
    if not is_r_file(path):
        raise InputError(f"{path} is not an R data file. Write one with saveRDS() or save().")
    with open_stream(path, shown=True) as stream:
        is_workspace = stream.peek(2).startswith(b"RD") and stream.readline()
        value = unserialize(stream, max(LARGEST_R_FILE, _MOST_SHRINKAGE * path.stat().st_size))
    objects = elements(value) if is_workspace else {path.stem: value}
    if name is None:
        return objects
    if name not in (objects := _opened(objects) | objects):
        raise InputError(f"{path} has no object {name!r}. It has {name_some(objects, 20)}.")
    return {name: objects[name]}


@contextmanager
def interpreting(path: Path) -> Iterator[None]:
    """Surrounds both loading and conversion, since damage may show in either."""
    depth = sys.getrecursionlimit()
    try:
        sys.setrecursionlimit(max(depth, _DEEPEST))
        with reading_as("R data", path):
            yield
    finally:
        sys.setrecursionlimit(depth)


def _opened(objects: dict[str, RValue]) -> dict[str, RValue]:
    """A file of one plain list is like a workspace of its elements."""
    only = next(iter(objects.values())) if len(objects) == 1 else NULL
    return elements(only) if only.kind == "list" and not only.texts("class") else objects


def _choose(path: Path, kind: str, rank: Callable[[RValue], int]) -> tuple[str, RValue]:
    """The one object of the highest rank. Rank 0 is of no use."""
    objects, file = _opened(_load(path)), split_name(path)[0]
    ranks = {name: found for name, value in objects.items() if (found := rank(value))}
    if not ranks:
        raise InputError(
            f"{path} holds no {kind}. In R, save one with saveRDS(); of a fitted model, that is "
            "coef(summary(fit))."
        )
    highest = max(ranks.values())
    best, *rivals = (name for name in ranks if ranks[name] == highest)
    if rivals:
        raise InputError(
            f"{path} holds several objects ({name_some([best, *rivals])}). Name the one to read, "
            f"as in {file}:{best}"
        )
    if len(ranks) > 1:
        note.info(f"Of the objects in {file.name}, {best!r} was read. FILE:NAME names another.")
    return best, objects[best]


def _as_table(name: str, value: RValue) -> Columns:
    if is_frame(value) or is_matrix(value):
        return as_columns(value)
    rows = pd.Index(conversion.vector_names(value), dtype="str")
    if len(rows) != len(value.contents):
        raise ValueError("a vector does not fit its names")
    return Columns(rows, pd.Index([name]), lambda _: value)


def _assays(experiment: RValue) -> dict[str, RValue]:
    """Those of a SummarizedExperiment, in its present layout or its first, or an ExpressionSet."""
    assays = experiment["assays"]
    places = (
        assays["data"]["listData"],
        assays[".xData"]["data"]["listData"],
        experiment["assayData"],
    )
    return next((elements(one) for one in places if one.kind == "list"), {})


def _methylation(path: Path, experiment: RValue) -> tuple[Columns, bool]:
    assays = _assays(experiment)
    betas = [name for name in assays if "beta" in name.lower()]
    name, *others = betas or [name for name in assays if name == "M"] or assays
    if others or not is_matrix(assays[name]):
        raw = {"Meth", "Green"} & assays.keys()
        how = "minfi::getBeta(x)" if raw else f"as.matrix(assay(x, {name!r}))"
        raise InputError(
            f"{path} holds the assays {name_some(assays)}, and not one plain matrix of betas. In "
            f"R, save the betas alone, as in saveRDS({how}, 'betas.rds')."
        )
    table = as_columns(assays[name])
    # The experiment's own names hold, whatever the assay has.
    probes = experiment.texts("NAMES") or experiment["rowRanges"]["ranges"].texts("NAMES")
    if len(probes) == len(table.rows):
        table = table._replace(rows=pd.Index(probes, dtype="str"))
    if len(samples := experiment["colData"].texts("rownames")) == len(table.names):
        table = table._replace(names=pd.Index(samples, dtype="str"))
    return table, name == "M"
