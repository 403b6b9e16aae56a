"""A score's residual on age, and the checks that something is left of it to model."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError
from pacebridge.numerics.aliasing import ALIASING

_ROUNDING = 1e-12


def residualise(score: pd.Series, age: pd.Series) -> pd.Series:
    """What a straight line in age leaves of a score, over the rows that have both."""
    residuals, ages = score.to_numpy(float) + 0 * age.to_numpy(float), age.to_numpy(float)
    both = ~np.isnan(residuals)
    if not both.any():
        return pd.Series(residuals, score.index, name=score.name)
    y, x = residuals[both] - residuals[both].mean(), ages[both] - ages[both].mean()
    residuals[both] = y if is_constant(ages[both]) else y - x * (x @ y) / (x @ x)
    if residuals[both].std() < ALIASING * y.std():
        raise InputError(f"Nothing is left of {score.name!r} once {age.name!r} is taken out.")
    return pd.Series(residuals, score.index, name=score.name)


def is_constant(values: ArrayLike) -> bool:
    """Even if they differ by rounding, as 0.3 and 0.1 + 0.2 do."""
    numbers = np.asarray(values, dtype=float)
    return not numbers.size or bool(np.ptp(numbers) <= _ROUNDING * np.abs(numbers).max())


def refuse_constant(score: pd.Series) -> None:
    values = score.to_numpy(float)
    if is_constant(values[~np.isnan(values)]):
        raise InputError(
            f"The score {score.name!r} does not vary. Leave it out.", column=str(score.name)
        )


def refuse_exact_fit(residuals: Floats, values: Floats, df: int, score: str) -> None:
    if df < 1 or residuals.std() < ALIASING * values.std():
        raise InputError(
            f"The model fits '{score}' exactly, which leaves no error to estimate. "
            "It needs more rows, or fewer covariates."
        )
