"""Small tables, made quickly: pandas' own constructor takes longer than a model of 1,000 rows."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray
from pandas.api.internals import create_dataframe_from_blocks

TEXT = pd.StringDtype("pyarrow", np.nan)
Columns = dict[str, Any]
"""A table in the making. A single value stands for all rows, and a series counts by position."""


@lru_cache(maxsize=256)
def _header(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names, dtype="str")


def text_array(texts: Sequence[str | None], repeats: Sequence[int] | None = None) -> ExtensionArray:
    """As pandas holds text. `repeats` says how many rows each text fills."""
    cells = pa.array(texts, pa.large_string())
    if repeats is not None:
        cells = pa.concat_arrays([*map(pa.repeat, cells, repeats)]) if texts else cells
    return pd.arrays.ArrowStringArray(cells, dtype=TEXT)  # type: ignore[call-arg]


def quick_frame(columns: Mapping[str, Any], doubles: Mapping[str, Any] = {}) -> pd.DataFrame:
    """A copy of the `columns`, with the types that pandas gives them, and then of the `doubles`."""
    names = (*columns, *doubles)
    arrays = [*map(_array, columns.values()), *[np.asarray(x, float) for x in doubles.values()]]
    length, *others = {len(one) for one in arrays if not isinstance(one, str) and one.ndim} or {1}
    if others:
        raise ValueError(f"The columns {names} differ in length.")
    blocks: list[tuple[object, object]] = []
    by_type: dict[object, list[int]] = {}
    for position, array in enumerate(arrays):
        if isinstance(array, np.ndarray):
            by_type.setdefault(array.dtype, []).append(position)
        elif isinstance(array, str):
            text = text_array([array], None if length == 1 else [length])
            blocks.append((text, np.array([position])))
        else:
            blocks.append((array.copy(), np.array([position])))
    for positions in by_type.values():
        values = np.empty((len(positions), length), arrays[positions[0]].dtype)
        for row, position in enumerate(positions):
            values[row] = arrays[position]
        blocks.append((values, np.array(positions)))
    header = _header(names).view()
    frame: pd.DataFrame = create_dataframe_from_blocks(blocks, pd.RangeIndex(length), header)
    return frame


def _array(values: Any) -> Any:
    """A numpy array, an extension array, or one text."""
    if isinstance(values, pd.Series):
        return np.asarray(values.values) if isinstance(values.dtype, np.dtype) else values.array
    if type(values) is pd.arrays.NumpyExtensionArray:
        return values.to_numpy()
    if isinstance(values, str | ExtensionArray):
        return values
    if isinstance(values, list | tuple) and all(isinstance(x, str | None) for x in values):
        return text_array(values)
    array = np.asarray(values)
    return pd.array(array, dtype="str") if array.dtype.kind == "U" else array
