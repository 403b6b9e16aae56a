"""The order of a factor's levels. `as_factor` in common.R is its twin."""

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from pacebridge.core.errors import InputError, name_some


def as_factor(values: pd.Series) -> pd.Categorical:
    """A factor of the levels in use: in a categorical's own order, else numeric, else code points.

    R's own order depends on the locale, so it could not be the same everywhere.
    """
    if isinstance(values.dtype, pd.CategoricalDtype):
        return pd.Categorical(values).remove_unused_categories()
    levels = pd.Series(sorted(values.dropna().unique()), dtype=values.dtype)
    numbers = pd.to_numeric(levels, errors="coerce")
    if numbers.notna().all():
        levels = levels.iloc[numbers.argsort(kind="stable")]
    return pd.Categorical(values, categories=levels)


def is_number(values: pd.Series) -> bool:
    return is_numeric_dtype(values) and not is_bool_dtype(values)


def as_labelled_factor(values: pd.Series, reference: str | None = None) -> "pd.Categorical[str]":
    """A factor whose levels are text, with the reference first."""
    positions, distinct = values.factorize()
    factor = as_factor(pd.Series(distinct))
    labels = [_label(level) for level in factor.categories]
    levels = list(dict.fromkeys(labels))
    if reference is not None:
        if reference not in levels:
            raise InputError(
                f"The reference level {reference!r} of {values.name!r} is not among the rows "
                f"used. Choose from {name_some(levels, 10)}."
            )
        levels.sort(key=lambda level: level != reference)
    codes = pd.Index(levels).get_indexer(pd.Index(labels))[factor.codes]
    return pd.Categorical.from_codes(np.append(codes, -1)[positions], pd.Index(levels))


def _label(level: object) -> str:
    if isinstance(level, bool | np.bool_):
        return str(level).upper()
    return f"{level + 0.0:.15g}" if isinstance(level, float) else str(level)
