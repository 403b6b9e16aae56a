"""Loops that numba compiles only once a process has run enough of them to repay loading it.

Until then Python runs them, on lists. They may only add, multiply and divide, so that both ways
give the same bits.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

Array = np.ndarray[Any, Any]


class CompiledLater:
    """Wraps a loop over flat arrays."""

    patience: ClassVar[int] = 1_000_000
    """The steps still left to Python, which takes about half as long for them as numba to load."""

    def __init__(self, loop: Callable[..., None]) -> None:
        self.loop = loop

    def __call__(self, steps: int, given: tuple[Array, ...], *filled: Array) -> None:
        CompiledLater.patience -= steps
        if CompiledLater.patience < 0:
            self._compiled(*given, *filled)
            return
        lists = [one.tolist() for one in filled]
        self.loop(*(one.tolist() for one in given), *lists)
        for array, values in zip(filled, lists, strict=True):
            array[:] = values

    @cached_property
    def _compiled(self) -> Callable[..., None]:
        from pacebridge.core.jit import jit

        return jit(error_model="numpy")(self.loop)
