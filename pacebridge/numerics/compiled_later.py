"""Loops that are compiled only once a process has run enough of them to repay that.

Until then Python runs them, on lists, unless an earlier process has left their machine code.
They may only add, multiply and divide, so that both ways give the same bits.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from pacebridge.core.machine_code import Argument, is_compiled, run_compiled

Array = np.ndarray[Any, Any]


class CompiledLater:
    """Wraps a loop over flat arrays, which is told their sizes first."""

    patience: ClassVar[int] = 1_000_000
    """The steps still left to Python, which takes about a quarter of a second for them."""

    def __init__(self, loop: Callable[..., None]) -> None:
        self.__wrapped__ = loop

    def __call__(
        self, steps: int, sizes: tuple[int, ...], given: tuple[Array, ...], *filled: Array
    ) -> None:
        CompiledLater.patience -= steps
        loop = self.__wrapped__
        names = loop.__module__, loop.__name__
        arguments: list[Argument] = [*sizes, *map(np.ascontiguousarray, given), *filled]
        if CompiledLater.patience < 0 or is_compiled(*names, *arguments):
            run_compiled(*names, *arguments)
            return
        lists = [one.tolist() for one in filled]
        loop(*sizes, *(one.tolist() for one in given), *lists)
        for array, values in zip(filled, lists, strict=True):
            array[:] = values
