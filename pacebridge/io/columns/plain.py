"""Columns that can be read in only one way, and so are spared the tests for all the others."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from pacebridge.core.frames import TEXT
from pacebridge.io.reading import NUMBER_GAPS, TRUTH

_WORDS = re.compile(r"(?:[A-Za-z](?:[A-Za-z_]*+[0-9]++|[ -/:-~]*+(?<! ))\n)++")
_VALUES = {*NUMBER_GAPS, *TRUTH, "inf", "infinity"}
_LONGEST_EXACT = 2**53


def are_words(distinct: Iterable[str]) -> bool:
    """Whether all are labels such as `never` or `site2`: no number, date, or word for missing."""
    lines = "\n".join(distinct) + "\n"
    return bool(_WORDS.fullmatch(lines)) and _VALUES.isdisjoint(lines.lower().splitlines())


def if_plain(values: pd.Series) -> np.ndarray | pd.api.extensions.ExtensionArray | None:
    """A frame's column of ordinary numbers, as doubles, or of words, as it is; otherwise None."""
    kind = values.dtype
    if isinstance(kind, np.dtype):
        if not (kind.kind in "iu" or kind == np.float64):
            return None
        numbers = np.asarray(values.values, np.float64)
        return None if (np.abs(numbers) >= _LONGEST_EXACT).any() else numbers
    if isinstance(kind, pd.CategoricalDtype):
        is_plain = kind.categories.dtype == TEXT and are_words(kind.categories.tolist())
    elif kind == TEXT:
        is_plain = are_words(pa.array(values.array).unique().drop_null().to_numpy(False).tolist())
    else:
        is_plain = False
    return values.array if is_plain else None
