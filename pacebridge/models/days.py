"""Dates in a model are days since 1970, as they are in R."""

from collections.abc import Iterable

import pandas as pd


def with_days(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """With the dates among these columns as numbers."""
    dated = [name for name in names if frame[name].dtype.kind == "M"]
    days = {name: (frame[name] - pd.Timestamp(0)) / pd.Timedelta(days=1) for name in dated}
    return frame.assign(**days) if days else frame
