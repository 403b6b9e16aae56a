"""A matrix with R's dimnames."""

from collections.abc import Iterable
from dataclasses import dataclass

from pacebridge.core.arrays import Floats


@dataclass(frozen=True)
class NamedMatrix:
    values: Floats
    rows: Iterable[str]
    columns: Iterable[str]
