"""What each visit adds to a biomarker, as a change of assay does.

    value = V·γ + (1 + age + age²)·sex + e,    V has a column for each visit after the first

Only the spread of ages within a visit tells γ from ageing.
"""

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError, opt
from pacebridge.models.levels import as_factor
from pacebridge.numerics.least_squares import least_squares

_LEAST_SPREAD = 1 / 20
"""The SD of ages within visits, as a share of the follow-up."""


class VisitEffects:
    def __init__(self, rows: pd.DataFrame, name: str, as_published: bool) -> None:
        age = (rows["age"] - rows["age"].mean()).to_numpy()
        visit, sex = (
            pd.get_dummies(as_factor(rows[column])).to_numpy(float) for column in ("visit", "sex")
        )
        self._v = v = visit[:, 1:]
        self._x = np.column_stack([v, *(sex * age[:, None] ** power for power in range(3))])
        self._fit = least_squares(self._x, rows["value"].to_numpy())
        spread = (rows["age"] - rows.groupby("visit")["age"].transform("mean")).std()
        is_narrow = spread < _LEAST_SPREAD * rows["years"].max() and not as_published
        if is_narrow or not self._fit.kept.all():
            raise InputError(
                f"For {name!r}, the effects of visit and age cannot be told apart, as when "
                f"everyone is about the same age. Leave out {opt('visit_effects')}."
            )
        self.by_row: Floats = v @ self._fit.coefficients[: v.shape[1]]

    def influence(self, weights: pd.Series) -> Floats:
        """Each row's part in the error of Σ weight·(V·γ)."""
        root = self._fit.root
        contrast = weights.to_numpy() @ self._v @ root[: self._v.shape[1]]
        return np.asarray(self._x @ (root @ contrast) * self._fit.residuals)
