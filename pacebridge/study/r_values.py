"""Python's values for plain R: as source code, and as .rds files. Users' text stays text."""

import struct
from collections.abc import Iterator, Mapping

import numpy as np

from pacebridge.rbridge.values import pack
from pacebridge.rbridge.worker import Packed

# From the chapter "Serialization Formats" of R Internals.
_TYPES = {"logical": 10, "integer": 13, "double": 14, "character": 16, "list": 19}
_SYMBOL, _PAIR, _STRING, _NULL = 1, 2, 9, 254
_OBJECT, _ATTRIBUTES, _TAG, _UTF8, _ASCII = 1 << 8, 1 << 9, 1 << 10, 1 << 15, 1 << 18
_FORMAT, _R_VERSION = 2, 0x020300


def literal(value: object) -> str:
    """R source for an option's value."""
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case str():
            return '"' + "".join(map(_character, value)) + '"'
        case Mapping():
            items = (f"{literal(name)} = {literal(item)}" for name, item in value.items())
            return f"list({', '.join(items)})"
        case list() | tuple():
            return literal(value[0]) if len(value) == 1 else f"c({', '.join(map(literal, value))})"
    return repr(value).removesuffix(".0")


def _character(character: str) -> str:
    if character in '"\\':
        return "\\" + character
    return character if " " <= character <= "~" else f"\\U{{{ord(character):x}}}"


def rds(value: object) -> Iterator[bytes]:
    """The pieces of an .rds file that holds exactly what the R engine would be given.

    pyreadr writes only data frames, and loses the order of a factor's levels.
    """
    yield b"X\n" + _integers(_FORMAT, _R_VERSION, _R_VERSION)
    yield from _serialise(pack(value))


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
    for name, attribute in attributes.items():
        yield _integers(_PAIR | _TAG, _SYMBOL) + _string(name)
        yield from _serialise(attribute)
    if attributes:
        yield _integers(_NULL)


def _string(text: str | None) -> bytes:
    if text is None:
        return _integers(_STRING, -1)
    encoded = text.encode()
    return _integers(_STRING | (_ASCII if text.isascii() else _UTF8), len(encoded)) + encoded


def _integers(*values: int) -> bytes:
    return struct.pack(f">{len(values)}i", *values)
