"""R's .rds and .RData files, read without R. Functions in them are skipped, never run."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from pacebridge.core.errors import InputError, name_some
from pacebridge.io.files.streams import first_bytes, open_stream

LARGEST_R_FILE = 8_000_000_000
"""In bytes, once decompressed."""
_START = re.compile(rb"RD[XBA][23]\r?\n|[XB]\n\0|A\r?\n[23]\r?\n")


def is_r_file(path: Path) -> bool:
    return _START.match(first_bytes(path)) is not None


def read_r_frame(path: Path) -> pd.DataFrame:
    """The one data frame or matrix in a file, with its row names as the index."""
    # pyreadr is for matrices only: it reads each of data.table's dates as 1970-01-01.
    return _the_one(path, _frames_among(read_r_objects(path)), "data frame or matrix")


def read_r_matrix(path: Path) -> pd.DataFrame:
    """As `read_r_frame`, but the file may also hold a SummarizedExperiment with betas."""
    frames = _read_frames(path)
    # pyreadr drops row names that are whole numbers, which may be the samples' IDs.
    if not frames or any(map(_has_only_numbers, frames.values())):
        objects = _read_objects(path)
        frames = _frames_among(objects) | {
            name: _beta_assay(path, slots)
            for name, slots in objects.items()
            if isinstance(slots, dict) and {"assays", "colData"} <= slots.keys()
        }
    matrix = _the_one(path, frames, "matrix, data frame or SummarizedExperiment")
    # R counts from 1.
    rows, columns = (
        names + 1 if isinstance(names, pd.RangeIndex) and names.start == 0 else names
        for names in matrix.axes
    )
    return matrix.set_axis(rows, axis="index").set_axis(columns, axis="columns")


def _has_only_numbers(frame: pd.DataFrame) -> bool:
    return isinstance(frame.index, pd.RangeIndex) and all(t.kind != "O" for t in frame.dtypes)


def read_r_objects(path: Path) -> dict[str, object]:
    """Every object in a file, by name. That of an .rds file is named after the file.

    Named lists, environments and S4 objects become dicts, and other lists stay lists. A named
    vector becomes a Series, any other vector an array, and a matrix or data frame a DataFrame.
    NULL and code become None.
    """
    _check(path)
    return _read_objects(path)


def _check(path: Path) -> None:
    """Decompress without keeping anything, to find damage and excess before memory runs out."""
    if not is_r_file(path):
        raise InputError(f"{path} is not an R data file. Write one with saveRDS() or save().")
    size = path.stat().st_size
    with open_stream(path) as stream:
        if stream.content is not stream.stored:
            size = 0
            while size <= LARGEST_R_FILE and (block := stream.content.read(1 << 22)):
                size += len(block)
    if size > LARGEST_R_FILE:
        raise InputError(
            f"{path} holds over {LARGEST_R_FILE:,} bytes, the limit for an R file, which must be "
            "loaded whole. Save it as CSV or Parquet, or as several smaller files."
        )


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # The parsers meet damage with errors of any type.
            raise InputError(
                f"{path} is damaged, or holds a kind of R object that cannot be read "
                f"({str(error) or type(error).__name__}). Save a plain table or matrix with "
                "saveRDS(); of a fitted model, that is coef(summary(fit))."
            ) from None


def _read_frames(path: Path) -> dict[str, pd.DataFrame]:
    """What pyreadr, the faster reader, makes of a file: nothing, if it needs the other one."""
    import pyreadr

    _check(path)
    with _parsing(path):
        try:
            objects = pyreadr.read_r(path)
            listed = {item["object_name"]: item["columns"] for item in pyreadr.list_objects(path)}
        except (pyreadr.LibrdataError, pyreadr.PyreadrError):
            return {}
    # It keeps only the last column of a name, and returns a vector as a column named after it.
    if any(len(set(columns)) < len(columns) for columns in listed.values()):
        return {}
    return {
        name or path.stem: frame.rename_axis(None)
        for name, frame in _frames_among(objects).items()
        if frame.columns.tolist() != [name] or listed.get(name)
    }


def _read_objects(path: Path) -> dict[str, object]:
    from pacebridge.io.r_files.robjects import parse

    with open_stream(path) as stream:
        content = stream.content.read()
    workspace = content.startswith(b"RD")
    with _parsing(path):
        value = parse(content, workspace)
    if not workspace:
        return {path.stem: value}
    return value if isinstance(value, dict) else {}


def _frames_among(objects: dict[str, object]) -> dict[str, pd.DataFrame]:
    return {name: value for name, value in objects.items() if isinstance(value, pd.DataFrame)}


def _the_one(path: Path, frames: dict[str, pd.DataFrame], kind: str) -> pd.DataFrame:
    if len(frames) != 1:
        held = f"several objects ({name_some(frames)})" if frames else f"no {kind}"
        raise InputError(f"{path} holds {held}. In R, save the one to read with saveRDS().")
    return next(iter(frames.values()))


def _slot(value: object, *names: str) -> object:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _beta_assay(path: Path, experiment: object) -> pd.DataFrame:
    # Older versions of SummarizedExperiment keep their assays in an environment.
    assays = _slot(experiment, "assays", "data", "listData") or _slot(
        experiment, "assays", ".xData", "data", "listData"
    )
    if isinstance(assays, list):
        assays = {str(number): assay for number, assay in enumerate(assays, 1)}
    matrices = _frames_among(assays if isinstance(assays, dict) else {})
    betas = [matrix for name, matrix in matrices.items() if "beta" in name.lower()]
    candidates = betas or list(matrices.values())
    if len(candidates) != 1:
        held = f"the assays {name_some(matrices)}" if matrices else "no assay that is a matrix"
        raise InputError(
            f"{path} holds a SummarizedExperiment with {held}. In R, save the betas alone, as in "
            'saveRDS(as.matrix(assay(x, "Beta")), "betas.rds").'
        )
    matrix = candidates[0]
    # The experiment's own names hold, whatever the assay has.
    for axis, names in (
        (0, _slot(experiment, "rowRanges", "ranges", "NAMES")),
        (0, _slot(experiment, "NAMES")),
        (1, _slot(experiment, "colData", "rownames")),
    ):
        if isinstance(names, np.ndarray) and len(names) == matrix.shape[axis]:
            matrix = matrix.set_axis(pd.Index(names), axis="columns" if axis else "index")
    return matrix
