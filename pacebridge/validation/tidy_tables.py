"""The tables of the regressions: one layout of columns, and a model below a model."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from pacebridge.core.progress import track
from pacebridge.validation.validation_input import ValidationOptions

Tables = dict[str, pd.DataFrame]


Settings = TypeVar("Settings", bound=ValidationOptions)


def each_score(
    fit: Callable[[pd.DataFrame, str, Settings], Tables], table: pd.DataFrame, options: Settings
) -> Tables:
    """The tables of every score's fit, with the score's name in front."""
    return stack_tables(
        {name: keyed(found, score=score) for name, found in fit(table, score, options).items()}
        for score in track(options.scores, "Fitting models", len(options.scores))
    )


def tidy(estimate: ArrayLike, std_error: ArrayLike, df: ArrayLike | None = None) -> pd.DataFrame:
    """The columns of every regression table: 95% intervals and p from t, or z without `df`."""
    value, error = (np.atleast_1d(np.asarray(x, dtype=float)) for x in (estimate, std_error))
    with np.errstate(all="ignore"):
        statistic = -np.abs(value / error)
    degrees = np.asarray(np.inf if df is None else df, dtype=float)
    quantile, tail = stdtrit(degrees, 0.975), stdtr(degrees, statistic)
    return pd.DataFrame(
        {
            "estimate": value,
            "std_error": error,
            "conf_low": value - quantile * error,
            "conf_high": value + quantile * error,
            "p_value": 2 * tail,
        }
    )


def keyed(table: pd.DataFrame, **keys: Any) -> pd.DataFrame:
    """The table with these columns in front, such as the score."""
    table = table.copy(deep=False)
    for position, (name, values) in enumerate(keys.items()):
        table.insert(position, name, values)
    return table


def stack_tables(models: Iterable[Tables]) -> Tables:
    """Each model's tables, one below another."""
    listed = list(models)
    if len(listed) == 1:
        return {name: table.reset_index(drop=True) for name, table in listed[0].items()}
    return {
        name: pd.concat([tables[name] for tables in listed], ignore_index=True)
        for name in listed[0]
    }


def with_q_values(tables: Tables) -> Tables:
    """Benjamini and Hochberg's, across each table of tests: q₍ᵢ₎ = min over j ≥ i of m·p₍ⱼ₎/j."""

    def q_values(p: pd.Series) -> pd.Series:
        falling = p.dropna().sort_values(ascending=False)
        return (falling * len(falling) / np.arange(len(falling), 0, -1)).cummin()

    return tables | {
        name: table.assign(q_value=q_values(table["p_value"]))
        for name, table in tables.items()
        if name in ("estimates", "comparisons")
    }


def with_ratio(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """A tidy table of log ratios, with the ratios and their intervals beside them."""
    sources = {name: "estimate", "ratio_low": "conf_low", "ratio_high": "conf_high"}
    with np.errstate(over="ignore"):
        return table.assign(**{new: np.exp(table[old]) for new, old in sources.items()})
