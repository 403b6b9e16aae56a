"""How far a quantity may differ between the engines, and why."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Unit = Literal["absolute", "relative", "mixed", "sd", "largest", "std_error", "shortfall", "log"]
"""What a difference is divided by, where r is R's column:

absolute   1
relative   |r|
mixed      max(1, |r|)
sd         the standard deviation of r
largest    the largest |r|
std_error  the row's `std_error`, or |r| where it has none
shortfall  1, and only being lower than R counts (for a maximised likelihood)
log        as mixed, between the logarithms (for a p-value, where 1e-8 is not nearly 1e-30)
"""


@dataclass(frozen=True)
class Tolerance:
    """The first tolerance that matches a cell judges it. A cell with none must be equal."""

    quantity: str
    """`table.column` or `summary.name`; `*` matches anything, and `|` separates alternatives."""
    limit: float
    unit: Unit
    reason: str
    rows: Mapping[str, str] = field(default_factory=dict)
    """Applies only to rows that hold these values."""
