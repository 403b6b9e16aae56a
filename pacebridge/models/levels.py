"""The order of a factor's levels. `as_factor` in common.R is its twin."""

import pandas as pd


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
