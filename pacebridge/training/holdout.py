"""How well the clock predicts samples that it was not fitted to.

    ŷ   a sample's mean prediction over the bags that left it out

    R² = 1 − mean((y − ŷ)²) / variance(y)

The score alone has an arbitrary level, so its errors are centred first. The authors average each
bag's squared correlation instead, which for m held-out samples of pure noise is 1/(m − 1).
"""

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.core.notes import note
from pacebridge.core.result import Scalar

_WORTH_A_NOTE = 0.05


def holdout_summary(
    outcome: Floats, out_of_bag: Floats, bags: pd.DataFrame, as_published: bool
) -> dict[str, Scalar]:
    """`out_of_bag` is ŷ with the covariates, and ŷ of the score alone; NaN if never left out."""
    pooled = _pooled(outcome, out_of_bag)
    averaged = bags["r_squared"].mean(), bags["r_squared_score"].mean()
    if pooled[1] <= 0:
        note.caution(
            "In held-out samples the score predicts no better than the outcome's mean does."
        )
    if abs(averaged[1] - pooled[1]) > _WORTH_A_NOTE:
        note.info(
            f"The score's hold-out R² is {pooled[1]:.2f} from the pooled predictions, and "
            f"{averaged[1]:.2f} as published: the bags' mean squared correlation"
            + (", which small hold-outs inflate." if averaged[1] > pooled[1] else ".")
        )
    whole, score = averaged if as_published else pooled
    return {"holdout_r_squared": whole, "holdout_r_squared_score": score}


def _pooled(outcome: Floats, out_of_bag: Floats) -> tuple[float, float]:
    known = ~np.isnan(out_of_bag[0])
    if known.sum() < 3 or np.ptp(outcome[known]) == 0:
        return np.nan, np.nan
    errors, score_errors = outcome[known] - out_of_bag[:, known]
    variance = outcome[known].var()
    return float(1 - np.mean(errors**2) / variance), float(1 - score_errors.var() / variance)


def squared_correlation(prediction: Floats, outcome: Floats) -> float:
    """NaN for fewer than three samples, or where either is constant."""
    if len(outcome) < 3 or np.ptp(prediction) == 0 or np.ptp(outcome) == 0:
        return np.nan
    return float(np.corrcoef(prediction, outcome)[0, 1] ** 2)
