"""The one way to declare a function that numba compiles. Importing this module loads numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from pacebridge.core.caches import spare_cache

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[Function], Function]:
    """`njit(**options)`, without the GIL, and cached where a cache can be written."""

    def declare(function: Function) -> Function:
        def declared(cache: bool) -> Function:
            return cast(Function, numba.njit(cache=cache, nogil=True, **options)(function))

        with suppress(RuntimeError):  # numba can write neither beside the source nor at home
            return declared(cache=True)
        settings = vars(numba.config)
        usual, settings["CACHE_DIR"] = settings["CACHE_DIR"], str(spare_cache("numba") or "")
        try:
            return declared(cache=True)
        except RuntimeError:
            return declared(cache=False)
        finally:
            settings["CACHE_DIR"] = usual

    return declare
