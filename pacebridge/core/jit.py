"""The one way to declare a function that numba compiles. Importing this module loads numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[Function], Function]:
    """`njit(**options)`, without the GIL, and cached where a cache can be written."""

    def declare(function: Function) -> Function:
        try:
            return cast(Function, njit(cache=True, nogil=True, **options)(function))
        except RuntimeError:  # numba found no folder to write in
            return cast(Function, njit(nogil=True, **options)(function))

    return declare
