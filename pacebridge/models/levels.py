"""The order of a factor's levels. `as_factor` in common.R is its twin."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from pacebridge.core.arrays import Ints
from pacebridge.core.errors import InputError, name_some


def as_factor(values: pd.Series) -> pd.Categorical:
    """A factor of the levels in use: in a categorical's own order, else numeric, else code points.

    R's own order depends on the locale, so it could not be the same everywhere.
    """
    if isinstance(values.dtype, pd.CategoricalDtype):
        return pd.Categorical(values).remove_unused_categories()
    distinct = values.dropna().unique()
    return pd.Categorical(values, categories=pd.Series(distinct).take(_order(distinct.tolist())))


def _order(distinct: list[Any]) -> list[int]:
    order = sorted(range(len(distinct)), key=distinct.__getitem__)
    if distinct and isinstance(distinct[0], str):
        numbers = pd.to_numeric(np.array(distinct, object), errors="coerce")
        if not pd.isna(numbers).any():
            order.sort(key=numbers.__getitem__)
    return order


def is_number(values: pd.Series) -> bool:
    return is_numeric_dtype(values) and not is_bool_dtype(values)


def as_labelled_factor(values: pd.Series, reference: str | None = None) -> "pd.Categorical[str]":
    """A factor whose levels are text, with the reference first."""
    codes, levels = labelled_codes(values, reference)
    return pd.Categorical.from_codes(codes, pd.Index(levels))


def labelled_codes(values: pd.Series, reference: str | None = None) -> tuple[Ints, list[str]]:
    """That factor's codes, with -1 where a value is missing, and its levels."""
    positions, distinct = values.array.factorize()
    present = distinct.tolist()
    labels = list(map(_label, present))
    order = distinct.codes.argsort() if isinstance(distinct, pd.Categorical) else _order(present)
    levels = list(dict.fromkeys(labels[at] for at in order))
    if reference is not None:
        if reference not in levels:
            raise InputError(
                f"The reference level {reference!r} of {values.name!r} is not among the rows "
                f"used. Choose from {name_some(levels, 10)}."
            )
        levels.sort(key=lambda level: level != reference)
    code_of = {level: code for code, level in enumerate(levels)}
    return np.array([*map(code_of.get, labels), -1], np.intp)[positions], levels


def _label(level: object) -> str:
    if isinstance(level, bool | np.bool_):
        return str(level).upper()
    return f"{level + 0.0:.15g}" if isinstance(level, float) else str(level)
