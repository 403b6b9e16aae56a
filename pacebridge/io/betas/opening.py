"""Recognise what the user gave, and choose its reader."""

import sys
from collections.abc import Collection
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pacebridge.core.errors import InputError
from pacebridge.io.betas import binary_files, frames
from pacebridge.io.betas.grid import Grid
from pacebridge.io.betas.matrix_file import Part
from pacebridge.io.betas.records import BetaReading, Betas
from pacebridge.io.betas.source import BetaSource
from pacebridge.io.files.streams import first_bytes
from pacebridge.io.r_files.rfiles import is_r_file

# Workbooks, SPSS, Stata, SAS transport, and the first version of Feather.
_OTHER_TABLES = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"$FL", b"<stata_dta>", b"HEADER RECORD", b"FEA1")


def open_betas(
    source: object, reading: BetaReading | None = None, expected: Collection[str] | None = None
) -> BetaSource:
    """Open a path, a frame, an array, an AnnData or a Betas, or a list of them for one cohort.

    `expected` probes settle the orientation of a matrix whose IDs are not Illumina's.
    """
    items = list(source) if isinstance(source, list | tuple) else [source]
    if not items:
        raise InputError("No beta matrix was given. Name at least one file.")
    if len(items) == 1 and isinstance(items[0], BetaSource):
        return items[0]
    parts: list[Part] = []
    for number, item in enumerate(items, 1):
        origin = f"Beta matrix {number}" if len(items) > 1 else "The beta matrix"
        parts.append(_OpenedPart(item, origin, reading or BetaReading(), expected))
    return BetaSource(parts)


class _OpenedPart(Part):
    """It is pickled as what was given, so that a worker opens a file for itself."""

    def __init__(
        self, item: object, origin: str, reading: BetaReading, expected: Collection[str] | None
    ) -> None:
        grid, own_reading = _open_item(item, origin, reading)
        super().__init__(grid, own_reading, expected)
        item = Path(item).expanduser().absolute() if isinstance(item, str | PathLike) else item
        self._given = item, origin, reading, expected

    def __reduce__(self) -> tuple[object, ...]:
        return _OpenedPart, self._given


def _open_item(item: object, origin: str, reading: BetaReading) -> tuple[Grid, BetaReading]:
    if isinstance(item, Betas):
        grid = frames.array_grid(origin, item.values, item.probes, item.samples)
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
    return frames.array_grid(origin, values, probes, samples or numbered)


def _open_frame(item: object, origin: str) -> Grid:
    if isinstance(item, pd.Series):
        item = item.to_frame("1" if item.name is None else item.name)
    if isinstance(item, pd.DataFrame):
        return frames.pandas_grid(origin, item)
    # The caller has one of these only if its library is already loaded.
    polars, anndata = sys.modules.get("polars"), sys.modules.get("anndata")
    if polars and isinstance(item, polars.DataFrame | polars.LazyFrame):
        return frames.polars_grid(origin, item.lazy().collect())
    if anndata and isinstance(item, anndata.AnnData):
        return frames.anndata_grid(origin, item)
    raise InputError(
        f"{origin} is of type {type(item).__name__}. Give a path, a pandas or polars frame, a "
        "numpy array or an AnnData, or a list of them."
    )


def _open_file(path: Path, reading: BetaReading) -> Grid:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a pipe. Name the file or files of the matrix.")
    if is_r_file(path):
        return binary_files.r_grid(path)
    start = first_bytes(path)
    if start.startswith((b"PAR1", b"ARROW1")):
        return binary_files.arrow_grid(path, "Parquet" if start.startswith(b"PAR1") else "Feather")
    if start.startswith(b"\x89HDF"):
        return binary_files.h5ad_grid(path)
    if start.startswith(_OTHER_TABLES) or (b"\0\0" in start and not reading.encoding):
        raise InputError(
            f"{path} is a workbook, a tar archive or another binary file that is not read as a "
            "beta matrix. Save the matrix as CSV, TSV, Parquet or .rds, or unpack it."
        )
    from pacebridge.io.betas.text_matrix import TextGrid

    return TextGrid(path, reading)
