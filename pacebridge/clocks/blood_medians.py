"""SeSAMe's median betas of adult blood, for the probes of the 450K array."""

from functools import cache
from pathlib import Path

import pandas as pd


@cache
def blood_medians() -> "pd.Series[float]":
    """By probe. Do not write to it."""
    table = pd.read_parquet(Path(__file__).parent / "data" / "blood_450k.parquet")
    return table.set_index("probe")["beta"]


def blood_medians_of(probes: "pd.Index[str]") -> "pd.Series[float]":
    """Of those probes that the array has, in their order."""
    return blood_medians().reindex(probes).dropna()
