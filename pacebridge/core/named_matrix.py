"""A matrix with R's dimnames, and a vector with its names."""

from collections.abc import Iterable
from dataclasses import dataclass

from pacebridge.core.arrays import Floats


@dataclass(frozen=True)
class NamedMatrix:
    values: Floats
    rows: Iterable[str]
    columns: Iterable[str]


@dataclass(frozen=True)
class NamedVector:
    values: Floats
    names: Iterable[str]
