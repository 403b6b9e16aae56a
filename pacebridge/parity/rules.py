"""The tolerances by which `compare` judges a column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.result import Result
from pacebridge.core.tolerance import Tolerance, Unit
from pacebridge.parity.differences import AGREES, DIFFERS, Finding, differences, rows_by_tolerance
from pacebridge.stages import find_stage

DEFAULT_TOLERANCE = 1e-6
_ROUNDING = 1e-13
_CARRIED = "Earlier steps may differ by this much, and this step used their results."
_EARLY = "R's default controls can stop this far from the optimum."
_MIXED: dict[str, tuple[int, Unit]] = {
    "sigma": (1, "relative"),
    "covariance": (2, "largest"),
    "log_likelihood": (1, "absolute"),
    "aic": (2, "absolute"),
    "bic": (2, "absolute"),
}
"""What an early stop allows a mixed model's other numbers, in multiples of an error's share."""


def is_ratio(column: str) -> bool:
    """Whether it is the exponential of an estimate or of a limit."""
    return column.startswith("ratio_") or (column.endswith("_ratio") and "likelihood" not in column)


@dataclass(frozen=True)
class Rules:
    """A cell agrees if it is within its own tolerance, or within what earlier steps may carry."""

    tolerances: Sequence[Tolerance]
    carried: float = 0.0
    early_stop: float = 0.0

    @classmethod
    def of(cls, result: Result | None, tolerance: float | None, own_script: bool) -> "Rules":
        """A user's `own_script` leaves R's controls at their defaults, and ours do not."""
        if result is None or tolerance is not None:
            limit = DEFAULT_TOLERANCE if tolerance is None else tolerance
            return cls([Tolerance("*", limit, "relative", "")])
        carried = result.provenance.get("study", {}).get("carried", 0.0)
        stage = find_stage(result.stage)
        return cls(stage.tolerances_for(result), carried, own_script * stage.early_stop(result))

    def judge(
        self, quantity: str, column: str, ours: pd.DataFrame, theirs: pd.DataFrame
    ) -> tuple[Floats, Finding]:
        """Each cell's difference as a multiple of its tolerance, and the worst cell's finding."""
        rules = [*self._for_rows(quantity, column, ours)]
        gaps = np.array([differences(ours[column], theirs[column], one, ours) for one, _ in rules])
        limits = np.array([[one.limit] for one, _ in rules])
        with np.errstate(all="ignore"):
            excess = np.where(gaps == 0, 0, gaps / limits)
        excess[~np.array([rows for _, rows in rules])] = np.inf
        least = excess.min(axis=0)
        row = int(least.argmax())
        applying = [at for at, (_, rows) in enumerate(rules) if rows[row]]
        at = next((at for at in applying if excess[at, row] <= 1), applying[0])
        rule, status = rules[at][0], AGREES if least[row] <= 1 else DIFFERS
        return least, Finding(quantity, gaps[at, row], rule.limit, rule.unit, status, rule.reason)

    def _for_rows(
        self, quantity: str, column: str, ours: pd.DataFrame
    ) -> Iterator[tuple[Tolerance, Bools]]:
        numeric = ours[column].dtype.kind == "f"
        yield from rows_by_tolerance(quantity, ours, self.tolerances if numeric else ())
        if not numeric:
            return
        every = np.ones(len(ours), bool)
        # R writes 15 digits, and what should be zero comes out as 1e-17.
        if not column.endswith("p_value"):
            yield Tolerance("*", _ROUNDING, "largest", "The digits that R writes."), every
        if self.early_stop and "std_error" in ours and (ours[column] % 1 > 0).any():
            yield self._early(column), every
        if self.early_stop and column in _MIXED and not {"sigma", "covariance"}.isdisjoint(ours):
            times, unit = _MIXED[column]
            yield Tolerance("*", times * self.early_stop, unit, _EARLY), every
        if self.carried and (ours[column] % 1 > 0).any():
            unit = "log" if column.endswith("p_value") else "largest"
            yield Tolerance("*", self.carried, unit, _CARRIED), every
            if column == "estimate" and "std_error" in ours:
                yield Tolerance("*", self.carried, "std_error", _CARRIED), every

    def _early(self, column: str) -> Tolerance:
        if column == "estimate":
            return Tolerance("*", self.early_stop, "std_error", _EARLY)
        if column.endswith("std_error") or is_ratio(column):
            return Tolerance("*", self.early_stop, "relative", _EARLY)
        unit: Unit = "std_error" if "conf_" in column else "relative"
        unit = "log" if column.endswith("p_value") else "mixed" if column == "statistic" else unit
        return Tolerance("*", 4 * self.early_stop, unit, _EARLY)
