"""A loop that numba compiles once, and that later processes load without numba.

Even from its own cache, numba takes longer to load a loop than to parse 200 MB of text with it.
Its back end, llvmlite, loads the same machine code in a tenth of the time.
"""

import ctypes
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any

import llvmlite
import numpy as np
from llvmlite import binding as llvm

from pacebridge.core.caches import own_cache

_LOOP = "loop"
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_RAISING = re.compile(r"^declare (.*@(?:numba_|Py|NRT_).*)$", re.MULTILINE)
"""What numba's wrapper would call to report an exception."""
_ONE_AT_A_TIME = Lock()


def run_compiled(module: str, function: str, *arguments: np.ndarray[Any, Any] | int) -> None:
    """Call a function of integers and contiguous arrays, without the GIL.

    It gets each array as a bare pointer, and can neither allocate nor raise.
    """
    kinds = tuple(one.dtype.name if isinstance(one, np.ndarray) else "" for one in arguments)
    with _ONE_AT_A_TIME:
        loop, _ = _loaded(module, function, kinds)
    loop(*arguments)


@cache
def _loaded(
    module: str, function: str, kinds: tuple[str, ...]
) -> tuple[Callable[..., None], llvm.ExecutionEngine]:
    """The loop, and the engine in whose memory it lies."""
    spec = find_spec(module)
    assert spec
    assert spec.origin
    # For any processor of this family, since a cluster's machines share a home folder.
    made_for = (function, kinds, llvmlite.__version__, llvm.get_process_triple())
    key = repr(made_for).encode() + Path(spec.origin).read_bytes() + Path(__file__).read_bytes()
    code = _cached(key, lambda: _compile(getattr(import_module(module), function), kinds))

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    types = (np.ctypeslib.ndpointer(one, flags="C") if one else ctypes.c_int64 for one in kinds)
    return ctypes.CFUNCTYPE(None, *types)(engine.get_function_address(_LOOP)), engine


def _cached(key: bytes, make: Callable[[], bytes]) -> bytes:
    """The file begins with a checksum, so one that is cut short is made again."""
    folder = own_cache("compiled")
    if folder is None:
        return make()
    file = folder / sha256(key).hexdigest()
    with suppress(OSError):
        content = file.read_bytes()
        if sha256(code := content[32:]).digest() == content[:32]:
            return code
    code = make()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        file.write_bytes(sha256(code).digest() + code)
    return code


def _compile(function: Callable[..., None], kinds: tuple[str, ...]) -> bytes:
    from numba import cfunc, from_dtype, types

    arguments = (types.CPointer(from_dtype(np.dtype(one))) if one else types.int64 for one in kinds)
    compiled = cfunc(types.void(*arguments), **_OPTIONS)(function)
    module = llvm.parse_assembly(
        _RAISING.sub(r"define \1 { unreachable }", compiled.inspect_llvm())
    )
    module.get_function(compiled.native_name).name = _LOOP
    return bytes(_target().emit_object(module))


def _target() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(opt=3, jit=True)
