"""What a function learns from the rows of a fit, and uses again for a prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Memory:
    """One call's place among all that was learnt, such as `scale(x)`'s mean and SD."""

    learnt: dict[str, Any]
    call: str

    def __call__(self, learn: Callable[[], T]) -> T:
        """`learn` returns JSON values, so that a saved fit can keep them."""
        if self.call not in self.learnt:
            self.learnt[self.call] = learn()
        remembered: T = self.learnt[self.call]
        return remembered
