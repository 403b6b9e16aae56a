"""Writes R's own files, of exactly what the R engine would be given.

pyreadr writes a result's plain table. It cannot write lists, matrices, dates or ordered factors.
"""

import struct
from collections.abc import Iterator, Mapping

import numpy as np

from pacebridge.rbridge.values import pack
from pacebridge.rbridge.worker import Packed

# From the chapter "Serialization Formats" of R Internals.
_TYPES = {"logical": 10, "integer": 13, "double": 14, "character": 16, "list": 19}
_SYMBOL, _PAIR, _STRING, _NULL = 1, 2, 9, 254
_OBJECT, _ATTRIBUTES, _TAG, _UTF8, _ASCII = 1 << 8, 1 << 9, 1 << 10, 1 << 15, 1 << 18
_HEADER = b"X\n" + struct.pack(">3i", 2, 0x020300, 0x020300)  # format 2, which any R reads


def rds(value: object) -> Iterator[bytes]:
    """The pieces of a file for `readRDS`."""
    yield _HEADER
    yield from _serialise(pack(value))


def rda(objects: Mapping[str, object]) -> Iterator[bytes]:
    """The pieces of a file for `load`."""
    yield b"RDX2\n" + _HEADER
    yield from _pairlist({name: pack(value) for name, value in objects.items()})


def _serialise(packed: Packed) -> Iterator[bytes]:
    kind, contents, attributes = packed
    if kind == "NULL":
        yield _integers(_NULL)
        return
    flags = _TYPES[kind] | _ATTRIBUTES * bool(attributes) | _OBJECT * ("class" in attributes)
    if kind in ("list", "character"):
        yield _integers(flags, len(contents))
        for item in contents:
            yield from _serialise(item) if kind == "list" else [_string(item)]
    else:
        numbers = np.frombuffer(contents, np.uint64 if kind == "double" else np.uint32)
        yield _integers(flags, len(numbers))
        yield numbers.astype(numbers.dtype.newbyteorder(">")).tobytes()
    if attributes:
        yield from _pairlist(attributes)


def _pairlist(items: Mapping[str, Packed]) -> Iterator[bytes]:
    for name, item in items.items():
        yield _integers(_PAIR | _TAG, _SYMBOL) + _string(name)
        yield from _serialise(item)
    yield _integers(_NULL)


def _string(text: str | None) -> bytes:
    if text is None:
        return _integers(_STRING, -1)
    encoded = text.encode()
    return _integers(_STRING | (_ASCII if text.isascii() else _UTF8), len(encoded)) + encoded


def _integers(*values: int) -> bytes:
    return struct.pack(f">{len(values)}i", *values)
