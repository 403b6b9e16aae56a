"""A loop that numba compiles once, and that later processes load without numba.

Even from its own cache, numba takes longer to load a loop than to parse 200 MB of text with it.
Its back end, llvmlite, loads the same machine code in a tenth of the time.
"""

import ctypes
import os
import platform
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib import import_module
from importlib.util import find_spec
from inspect import unwrap
from pathlib import Path
from threading import Lock
from typing import Any

import llvmlite
import numpy as np

from pacebridge.core.caches import own_cache

_LOOP = "loop"
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_RAISING = re.compile(r"^declare (.*@(?:numba_|Py|NRT_).*)$", re.MULTILINE)
"""What numba's wrapper would call to report an exception."""
_ONE_AT_A_TIME = Lock()


Argument = np.ndarray[Any, Any] | int
_Kinds = tuple[np.dtype[Any] | None, ...]


def run_compiled(module: str, function: str, *arguments: Argument) -> None:
    """Call a function of integers and contiguous arrays, without the GIL.

    It gets each array as a bare pointer, and can neither allocate nor raise.
    """
    with _ONE_AT_A_TIME:
        loop, _ = _loaded(module, function, _kinds(arguments))
    loop(*map(_address, arguments))


def is_compiled(module: str, function: str, *arguments: Argument) -> bool:
    """Whether the cache has the machine code for that call."""
    file = _file(module, function, _kinds(arguments))
    return file is not None and os.path.exists(file)  # noqa: PTH110 - which never raises


def _kinds(arguments: tuple[Argument, ...]) -> _Kinds:
    return tuple(one.dtype if isinstance(one, np.ndarray) else None for one in arguments)


def _address(argument: Argument) -> int:
    if not isinstance(argument, np.ndarray):
        return argument
    assert argument.flags.c_contiguous
    return argument.ctypes.data


@cache
def _file(module: str, function: str, kinds: _Kinds) -> Path | None:
    spec, folder = find_spec(module), own_cache("compiled")
    assert spec
    assert spec.origin
    # For any processor of this family, since a cluster's machines share a home folder.
    made_for = (function, kinds, llvmlite.__version__, sys.platform, platform.machine())
    key = repr(made_for).encode() + Path(spec.origin).read_bytes() + Path(__file__).read_bytes()
    return folder and folder / sha256(key).hexdigest()


@cache
def _loaded(module: str, function: str, kinds: _Kinds) -> tuple[Callable[..., None], object]:
    """The loop, and the engine in whose memory it lies."""
    from llvmlite import binding as llvm

    def make() -> bytes:
        return _compile(unwrap(getattr(import_module(module), function)), kinds)

    code = _cached(_file(module, function, kinds), make)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    types = (ctypes.c_int64 if one is None else ctypes.c_void_p for one in kinds)
    return ctypes.CFUNCTYPE(None, *types)(engine.get_function_address(_LOOP)), engine


def _cached(file: Path | None, make: Callable[[], bytes]) -> bytes:
    """The file begins with a checksum, so one that is cut short is made again."""
    if file is None:
        return make()
    with suppress(OSError):
        content = file.read_bytes()
        if sha256(code := content[32:]).digest() == content[:32]:
            return code
    code = make()
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(sha256(code).digest() + code)
    return code


def _compile(function: Callable[..., None], kinds: _Kinds) -> bytes:
    from llvmlite import binding as llvm
    from numba import cfunc, from_dtype, types

    arguments = (types.int64 if one is None else types.CPointer(from_dtype(one)) for one in kinds)
    compiled = cfunc(types.void(*arguments), **_OPTIONS)(function)
    module = llvm.parse_assembly(
        _RAISING.sub(r"define \1 { unreachable }", compiled.inspect_llvm())
    )
    module.get_function(compiled.native_name).name = _LOOP
    return bytes(_target().emit_object(module))


def _target() -> Any:
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(opt=3, jit=True)
