"""Judges a user's own table, allowing for how R and its users report a right result.

An allowance never makes agreement out of nothing: what is rounded so coarsely that a wrong value
would fit too is not checked.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.parity.differences import AGREES, DIFFERS, NOT_CHECKED, Finding
from pacebridge.parity.printed import Printed
from pacebridge.parity.rules import Rules, is_ratio

Judged = dict[str, tuple[Floats, Finding]]
"""For each column: its cells' differences as multiples of their tolerances, and the finding."""

_LIMITS = ("conf_low", "conf_high")
_LINEAR = ("estimate", *_LIMITS)
_COARSEST_ERRORS = 0.25
"""Rounding that can hide more standard errors than this proves nothing."""
_COARSEST_SHARE = 0.1
"""The same for other numbers, as a share of their size or, outside a model's table, of their SD."""
_TOO_COARSE = "theirs is rounded too coarsely to show agreement."
_ROUNDED = "Half of the last digit that theirs shows."


@dataclass
class Allowances:
    """For two tables whose rows are paired."""

    name: str
    ours: pd.DataFrame
    theirs: pd.DataFrame
    rules: Rules
    rounding: bool
    """Whether to allow for it."""
    notes: list[str] = field(default_factory=list)
    too_coarse: bool = False
    """Whether its rounding leaves the table's main numbers unchecked."""
    other_intervals: bool = False
    """Whether theirs has no estimates, and intervals that seem to be of another kind."""

    def judge(self, columns: list[str]) -> Judged:
        printed = {name: self._printed(name) for name in columns if self._is_number(name)}
        self.theirs = self.theirs.assign(**{name: one.value for name, one in printed.items()})
        judged = {name: self._by_rules(name, self.theirs) for name in columns}
        rounded = {
            name: one
            for name, one in printed.items()
            if self.rounding
            and judged[name][1].status == DIFFERS
            and one.margin.any()
            and (self.ours[name] % 1 > 0).any()
        }
        judged |= {name: self._within_rounding(name, one) for name, one in rounded.items()}
        statuses = {name: judged[name][1].status for name in printed}
        if statuses.get("estimate", AGREES) == AGREES and DIFFERS in map(statuses.get, _LIMITS):
            judged |= (unchecked := self._other_intervals(printed))
            self.other_intervals = bool(unchecked) and "estimate" not in statuses
        effects = [name for name in printed if name == "estimate" or is_ratio(name)] or [
            name for name in printed if name in _LIMITS
        ]
        main = {judged[name][1].status for name in effects or rounded}
        self.too_coarse = main == {NOT_CHECKED} and not self.other_intervals
        if self.too_coarse:
            agreeing = [name for name, (_, one) in judged.items() if one.status == AGREES]
            return judged | {name: self._unchecked(name, _TOO_COARSE) for name in agreeing}
        self._note_rounding(
            {name: rounded[name] for name in rounded if judged[name][1].status == AGREES}
        )
        return judged

    def _is_number(self, column: str) -> bool:
        """`match` leaves theirs as text beside our numbers only if they are printed numbers."""
        return self.ours[column].dtype.kind == "f"

    def _by_rules(self, column: str, theirs: pd.DataFrame) -> tuple[Floats, Finding]:
        return self.rules.judge(f"{self.name}.{column}", column, self.ours, theirs)

    def _unchecked(self, column: str, reason: str) -> tuple[Floats, Finding]:
        return np.zeros(len(self.ours)), Finding.uncompared(column, reason, NOT_CHECKED)

    def _printed(self, column: str) -> Printed:
        printed = Printed.of(self.theirs[column])
        if column not in _LINEAR or "std_error" not in self.ours or (printed.value < 0).any():
            return printed
        logs, ours = printed.logarithm(), self.ours[column]
        # Every row votes, since exp() of a large estimate would outweigh the rest.
        plain, logged = ((ours - one.nearest(ours.to_numpy())).abs() for one in (printed, logs))
        if (logged < plain).sum() <= (logged > plain).sum():
            return printed
        self.notes.append(f"Their {column!r} is taken as exponentiated.")
        return logs

    def _within_rounding(self, column: str, printed: Printed) -> tuple[Floats, Finding]:
        ours = self.ours[column].to_numpy()
        excess, finding = self._by_rules(
            column, self.theirs.assign(**{column: printed.nearest(ours)})
        )
        if finding.status == DIFFERS:
            return excess, self._by_rules(column, self.theirs)[1]
        shown = np.isfinite(ours)
        if 2 * (self._hidden(column, printed)[shown] > 1).sum() > shown.sum():
            return self._unchecked(column, _TOO_COARSE)
        gaps = np.where(shown & np.isfinite(printed.value), np.abs(ours - printed.value), 0)
        row = gaps.argmax()
        limit = max(printed.high[row] - printed.value[row], printed.value[row] - printed.low[row])
        return excess, Finding(column, gaps[row], limit, "rounding", AGREES, _ROUNDED)

    def _hidden(self, column: str, printed: Printed) -> Floats:
        """What each cell's rounding can hide, as a multiple of the most that is of any use."""
        ours = self.ours[column]
        most: float | pd.Series
        if column == "statistic":
            most = _COARSEST_ERRORS
        elif "std_error" not in self.ours and not column.endswith("p_value"):
            most = _COARSEST_SHARE * (ours.std() if ours.nunique() > 1 else ours.abs())
        elif column in _LINEAR or is_ratio(column):
            most = _COARSEST_ERRORS * self.ours["std_error"] * (ours if is_ratio(column) else 1)
        else:
            most = _COARSEST_SHARE * ours.abs()
        with np.errstate(all="ignore"):
            return np.asarray(printed.margin / most)

    def _note_rounding(self, agreeing: dict[str, Printed]) -> None:
        if not agreeing:
            return
        sentence = "Theirs is rounded, and agrees only to the digits that it shows."
        effects = [name for name in agreeing if name in _LINEAR or is_ratio(name)]
        if effects and "std_error" in self.ours:
            finest = pd.DataFrame([self._hidden(name, agreeing[name]) for name in effects]).min()
            hidden = 2 * _COARSEST_ERRORS * finest.max()
            sentence += f" That could hide a difference of up to {hidden:.2g} standard errors."
        self.notes.append(sentence)

    def _other_intervals(self, printed: dict[str, Printed]) -> Judged:
        """For a glm, R's confint and broom give profile intervals, which lean to one side."""
        if not ({*_LIMITS} <= {*printed} and "std_error" in self.ours):
            return {}
        estimate, error = self.ours["estimate"], self.ours["std_error"]
        low, high = (printed[name] for name in _LIMITS)
        slack = 1e-6 * error
        ours_lean = ((self.ours["conf_low"] + self.ours["conf_high"]) / 2 - estimate).abs() > slack
        theirs_lean = ((low.value + high.value) / 2 - estimate).abs() > (
            slack + (low.margin + high.margin) / 2
        )
        widths = (high.value - low.value) / (self.ours["conf_high"] - self.ours["conf_low"])
        around = ~((low.low > estimate) | (high.high < estimate))
        alike = around.all() and abs(widths.median() - 1) < 0.1
        if ours_lean.any() == theirs_lean.any() or not alike:
            return {}
        kinds = (
            ("Wald's", "profile-likelihood")
            if ours_lean.any()
            else ("profile-likelihood", "Wald's")
        )
        reason = "theirs look like {} intervals, and ours are {}.".format(*kinds)
        return {name: self._unchecked(name, reason) for name in _LIMITS}
