"""Small tables, made quickly: pandas' own constructor takes longer than a model of 1,000 rows."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.extensions import ExtensionArray
from pandas.api.internals import create_dataframe_from_blocks


@lru_cache(maxsize=256)
def _header(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names, dtype="str")


def text_array(texts: Sequence[str]) -> ExtensionArray:
    array: ExtensionArray = _header(tuple(texts)).array.copy()
    return array


def quick_frame(
    texts: Mapping[str, Sequence[str] | ExtensionArray], numbers: Mapping[str, ArrayLike]
) -> pd.DataFrame:
    """Columns of text, then columns of doubles."""
    values = np.array(list(numbers.values()), dtype=float)
    values = values[:, None] if values.ndim == 1 else values
    blocks: list[tuple[object, object]] = [(values, np.arange(len(numbers)) + len(texts))]
    for position, column in enumerate(texts.values()):
        array = column if isinstance(column, ExtensionArray) else text_array(column)
        blocks.append((array, np.array([position])))
    header = _header((*texts, *numbers)).view()
    frame: pd.DataFrame = create_dataframe_from_blocks(
        blocks, pd.RangeIndex(values.shape[1]), header
    )
    return frame
