"""The Kaplan–Meier estimate, S(t) = Π (1 − d_j/n_j) over the event times t_j ≤ t.

d_j is the number of events at t_j, and n_j the number with entry < t_j ≤ time.
"""

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats


def kaplan_meier(time: Floats, event: Floats, entry: Floats | None = None) -> pd.DataFrame:
    """A row for each event time, as `summary(survfit(...))` gives."""
    times, events = np.unique(time[event == 1], return_counts=True)
    entered = len(time) if entry is None else np.searchsorted(np.sort(entry), times)
    at_risk = entered - np.searchsorted(np.sort(time), times)
    survival = np.cumprod(1 - events / at_risk)
    return pd.DataFrame({"time": times, "at_risk": at_risk, "events": events, "survival": survival})
