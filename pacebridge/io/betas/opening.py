"""Recognise what the user gave, and choose its reader."""

import sys
from collections.abc import Collection
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pacebridge.core.errors import InputError
from pacebridge.io.betas.annotated import AnnDataGrid, H5adGrid
from pacebridge.io.betas.columnar import ArrowGrid, RGrid
from pacebridge.io.betas.frames import PandasGrid, PolarsGrid
from pacebridge.io.betas.grid import Grid
from pacebridge.io.betas.matrix_file import Part
from pacebridge.io.betas.memory import ArrayGrid
from pacebridge.io.betas.probes import as_names, as_wanted
from pacebridge.io.betas.records import BetaReading, Betas
from pacebridge.io.betas.source import BetaSource
from pacebridge.io.files.streams import first_bytes
from pacebridge.io.r_files.rfiles import is_r_file


def open_betas(
    source: object, reading: BetaReading | None = None, expected: Collection[str] | None = None
) -> BetaSource:
    """Open a path, a frame, an array, an AnnData or a Betas, or a list of them for one cohort.

    `expected` probes settle the orientation of a matrix whose IDs are not Illumina's.
    """
    reading = reading or BetaReading()
    items = list(source) if isinstance(source, list | tuple) else [source]
    if not items:
        raise InputError("No beta matrix was given. Name at least one file.")
    if len(items) == 1 and isinstance(items[0], BetaSource):
        return items[0]
    parts = []
    for number, item in enumerate(items, 1):
        origin = f"Beta matrix {number}" if len(items) > 1 else "The beta matrix"
        grid, own_reading = _open_item(item, origin, reading)
        parts.append(Part(grid, own_reading, as_wanted(expected)))
    return BetaSource(parts)


def _open_item(item: object, origin: str, reading: BetaReading) -> tuple[Grid, BetaReading]:
    if isinstance(item, Betas):
        grid = ArrayGrid(origin, item.values, as_names(item.probes), as_names(item.samples))
        return grid, BetaReading(probes_in="rows")
    if isinstance(item, np.ndarray):
        return _open_array(item, origin, reading), reading.model_copy(update={"probes_in": "rows"})
    if reading.probe_names or reading.sample_names:
        raise InputError(
            "probe_names and sample_names are for a bare numpy array. Leave them out, as files "
            "and frames carry their own names."
        )
    if isinstance(item, str | PathLike):
        return _open_file(Path(item).expanduser(), reading), reading
    return _open_frame(item, origin), reading


def _open_array(values: NDArray[np.generic], origin: str, reading: BetaReading) -> Grid:
    probes, samples = reading.probe_names, reading.sample_names
    if values.ndim != 2 or not probes:
        raise InputError(
            f"{origin} is a numpy array of shape {values.shape}. It needs two dimensions, and its "
            "probe IDs as probe_names."
        )
    fits_only_turned = values.shape[1] == len(probes) != values.shape[0]
    if reading.probes_in == "columns" or (reading.probes_in is None and fits_only_turned):
        values = values.T
    # Bare numbers could join a sample sheet by accident, and off by one.
    numbered = [f"sample_{number}" for number in range(1, values.shape[1] + 1)]
    return ArrayGrid(origin, values, as_names(probes), as_names(samples or numbered))


def _open_frame(item: object, origin: str) -> Grid:
    if isinstance(item, pd.DataFrame):
        return PandasGrid(origin, item)
    if isinstance(item, pd.Series):
        return PandasGrid(origin, item.to_frame("1" if item.name is None else item.name))
    # The caller has one of these only if its library is already loaded.
    polars, anndata = sys.modules.get("polars"), sys.modules.get("anndata")
    if polars and isinstance(item, polars.DataFrame | polars.LazyFrame):
        return PolarsGrid(origin, item.lazy().collect())
    if anndata and isinstance(item, anndata.AnnData):
        return AnnDataGrid(origin, item)
    raise InputError(
        f"{origin} is of type {type(item).__name__}. Give a path, a pandas or polars frame, a "
        "numpy array or an AnnData, or a list of them."
    )


def _open_file(path: Path, reading: BetaReading) -> Grid:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a pipe. Name the file that holds the matrix.")
    if is_r_file(path):
        return RGrid(path)
    start = first_bytes(path)
    if start.startswith((b"PAR1", b"ARROW1")):
        return ArrowGrid(path, "Parquet" if start.startswith(b"PAR1") else "Feather")
    if start.startswith(b"\x89HDF"):
        return H5adGrid(path)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(
            f"{path} is a workbook, an archive or another binary file, not a beta matrix. Save "
            "the matrix as CSV, TSV, Parquet or .rds."
        )
    from pacebridge.io.betas.text_matrix import TextGrid

    return TextGrid(path, reading)
