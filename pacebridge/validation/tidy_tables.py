"""The tables of the regressions: one layout of columns, and a model below a model."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from pacebridge.core.arrays import Floats
from pacebridge.core.frames import Columns, quick_frame
from pacebridge.core.progress import track
from pacebridge.validation.validation_input import ValidationOptions

Tables = dict[str, pd.DataFrame]
Parts = Mapping[str, pd.DataFrame | Columns]
"""Tables that may still be columns, since each change to a frame takes as long as a small fit."""

Settings = TypeVar("Settings", bound=ValidationOptions)


def each_score(
    fit: Callable[[pd.DataFrame, str, Settings], Parts], table: pd.DataFrame, options: Settings
) -> Parts:
    """The tables of every score's fit, with the score's name in front."""
    return stack_tables(
        {name: keyed(found, score=score) for name, found in fit(table, score, options).items()}
        for score in track(options.scores, "Fitting models", len(options.scores))
    )


def tidy(estimate: ArrayLike, std_error: ArrayLike, df: ArrayLike | None = None) -> pd.DataFrame:
    return quick_frame(tidy_columns(estimate, std_error, df))


def tidy_columns(estimate: ArrayLike, std_error: ArrayLike, df: ArrayLike | None = None) -> Columns:
    """The columns of every regression table: 95% intervals and p from t, or z without `df`."""
    value, error = (np.atleast_1d(np.asarray(x, dtype=float)) for x in (estimate, std_error))
    with np.errstate(all="ignore"):
        statistic = -np.abs(value / error)
    degrees = np.asarray(np.inf if df is None else df, dtype=float)
    quantile, tail = stdtrit(degrees, 0.975), stdtr(degrees, statistic)
    return {
        "estimate": value,
        "std_error": error,
        "conf_low": value - quantile * error,
        "conf_high": value + quantile * error,
        "p_value": 2 * tail,
    }


def keyed(table: pd.DataFrame | Columns, **keys: Any) -> Columns:
    """The table with these columns in front, such as the score."""
    return keys | {str(name): values for name, values in table.items()}


def some_rows(table: pd.DataFrame | Columns, rows: slice) -> Columns:
    """Of a table of numbers."""
    arrays = ((str(name), np.asarray(values)) for name, values in table.items())
    return {name: array[rows] if array.ndim else array for name, array in arrays}


def as_tables(parts: Parts) -> Tables:
    return {
        name: part if isinstance(part, pd.DataFrame) else quick_frame(part)
        for name, part in parts.items()
    }


def stack_tables(models: Iterable[Parts]) -> Parts:
    """Each model's tables, one below another."""
    listed = list(models)
    if len(listed) == 1:
        return listed[0]
    frames = list(map(as_tables, listed))
    return {
        name: pd.concat([tables[name] for tables in frames], ignore_index=True)
        for name in listed[0]
    }


def with_q_values(parts: Parts) -> Tables:
    """Benjamini and Hochberg's, across each table of tests: q₍ᵢ₎ = min over j ≥ i of m·p₍ⱼ₎/j."""

    def q_values(p: Floats) -> Floats:
        q, count = np.full(len(p), np.nan), np.count_nonzero(~np.isnan(p))
        falling = np.argsort(-p)[:count]
        q[falling] = np.minimum.accumulate(p[falling] * count / np.arange(count, 0, -1))
        return q

    tests = {
        name: keyed(part) | {"q_value": q_values(np.atleast_1d(part["p_value"]))}
        for name, part in parts.items()
        if name in ("estimates", "comparisons")
    }
    return as_tables({**parts, **tests})


def with_ratio(table: pd.DataFrame | Columns, name: str) -> Columns:
    """A tidy table of log ratios, with the ratios and their intervals beside them."""
    sources = {name: "estimate", "ratio_low": "conf_low", "ratio_high": "conf_high"}
    with np.errstate(over="ignore"):
        return keyed(table) | {new: np.exp(np.asarray(table[old])) for new, old in sources.items()}
