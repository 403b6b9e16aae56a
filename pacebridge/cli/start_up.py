"""Spares a command the work of starting that no result needs.

It changes the whole process, so it is for the command line alone.
"""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import LazyLoader, find_spec, module_from_spec
from itertools import pairwise, takewhile
from pathlib import Path

from pacebridge.core.digests import start_digest
from pacebridge.stages import LISTINGS

_UNUSED_BY_SCIPY = ("f2py", "testing")
_REUSED = 31 << 20
"""Once it has freed so large a block, glibc keeps smaller ones for reuse. Otherwise each tile of a
matrix goes back to the system, which must clear its pages for the next."""


@contextmanager
def loading() -> Iterator[None]:
    """What the block imports lasts until the end, so the collector need never search it."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # or it lists every package
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # or its idle threads spin for 0.1 s
    sys.setswitchinterval(0.0005)  # or threads that parse and hash wait 5 ms for each turn
    bytes(_REUSED)
    _start_digests(sys.argv[1:])
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _start_digests(arguments: list[str]) -> None:
    """Of a stage's inputs, for a saved result. The imports leave the other cores idle."""
    outputs = [one for flag, one in pairwise(arguments) if flag in ("-o", "--output")]
    if not (outputs and arguments[0] in LISTINGS):
        return
    from pacebridge.io.outputs.atomic import names_folder

    if names_folder(outputs[0]):
        for name in takewhile(lambda one: not one.startswith("-"), arguments[1:3]):
            with suppress(OSError):  # for the stage to report
                start_digest(Path(name))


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
