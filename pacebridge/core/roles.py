"""Marks the options that name columns, as in `id: roles.Id[str]`.

A study checks that those columns exist before it runs, and gives a step the cohort's ID, sample,
age and sex wherever an option has that role.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Role:
    kind: Literal[
        "id", "sample", "age", "sex", "score", "outcome", "time", "term", "weight", "other"
    ]
    effect: str = ""
    """What the column does to the model, for a user whose step only inherits it."""
    unless: str = ""
    """Another option, beside which this one names no columns."""


Id = Annotated[T, Role("id")]
Sample = Annotated[T, Role("sample")]
Age = Annotated[T, Role("age")]
Sex = Annotated[T, Role("sex")]
Score = Annotated[T, Role("score")]
Outcome = Annotated[T, Role("outcome")]
Time = Annotated[T, Role("time")]
Term = Annotated[T, Role("term")]
Weight = Annotated[T, Role("weight")]
Other = Annotated[T, Role("other")]
