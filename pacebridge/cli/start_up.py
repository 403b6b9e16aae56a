"""Spares a command the work of starting and ending that no result needs.

It changes the whole process, so it is for the command line alone.
"""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import LazyLoader, find_spec, module_from_spec

_UNUSED_BY_SCIPY = ("f2py", "testing")


@contextmanager
def loading() -> Iterator[None]:
    """What the block imports lasts until the end, so the collector need never search it."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # or it lists every package
    sys.setswitchinterval(0.0005)  # or threads that parse and hash wait 5 ms for each turn
    atexit.register(gc.freeze)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def defer_numpy_extras() -> None:
    """scipy asks numpy for all its names, which imports a Fortran compiler's front end and more."""
    import numpy

    for name in _UNUSED_BY_SCIPY:
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")):
            assert spec.loader
            spec.loader = LazyLoader(spec.loader)
            sys.modules[spec.name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)
