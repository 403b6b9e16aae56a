"""Reads R's serialization format in one pass, into R's own values. Code is skipped, never run.

The format is described under "Serialization Formats" in R Internals. An item starts with an
integer that holds its type and flags. Numbers go to a spill, so that a matrix takes no memory.
"""

import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import repeat
from typing import IO, Any

import numpy as np

from pacebridge.core.r_numbers import r_number
from pacebridge.io.files.spill import Spill

MOST_HELD = 2_000_000_000
"""The bytes of memory that a file's text, lists and sequences may take."""
NA_INTEGER = -(2**31)
_NA_REAL = np.uint64(0x7FF80000000007A2).view(np.float64)
_TEXT_BYTES, _ITEM_BYTES, _BLOCK = 64, 256, 1 << 16
_SHORT_TEXT = 15
"""`_TEXT_BYTES` covers a Python string of this length."""

_SYMBOL, _PAIR, _ENVIRONMENT, _TEXTS, _BYTECODE, _POINTER, _WEAK, _S4 = 1, 2, 4, 16, 21, 22, 23, 25
_CALL, _ALTREP, _SHARED_CALL, _NEW_SHARED_CALL, _REFERENCE = 6, 238, 243, 244, 255
_NUMBERS = {10: "i4", 13: "i4", 14: "f8", 15: "c16", 24: "u1"}
_KINDS = {10: "logical", 13: "integer", 14: "double", 15: "complex", 24: "raw"}
_LISTS, _PRIMITIVES, _CELLS = (19, 20), (7, 8), (_PAIR, 3, 5, _CALL, 17)
_CALLS_WITH_ATTRIBUTES, _PACKAGES = (239, 240), (247, 248, 249)
_CONSTANTS = (241, 242, 250, 251, 252, 253, 254)
_ATTRIBUTES, _TAG, _LATIN1, _UTF8_OR_ASCII = 1 << 9, 1 << 10, 1 << 14, 1 << 15 | 1 << 18


def check_held(size: int, unit: str, limit: int = MOST_HELD) -> None:
    if size > limit:
        raise ValueError(f"it holds over {limit:,} bytes of {unit}, the limit for an R file")


@dataclass(eq=False, slots=True)
class RValue:
    """A pairlist or an environment is a named list here, and all code is NULL."""

    kind: str = "NULL"
    contents: Any = ()
    attributes: dict[str, "RValue"] = field(default_factory=dict)

    def texts(self, attribute: str) -> list[Any]:
        value = self.attributes.get(attribute, NULL)
        return value.contents if value.kind == "character" else []

    def __getitem__(self, name: str) -> "RValue":
        """An attribute, a slot or an element, or else NULL."""
        if self.kind == "list" and name in (names := self.texts("names")):
            return self.attributes.get(name) or self.contents[names.index(name)]
        return self.attributes.get(name, NULL)


NULL = RValue()


def unserialize(stream: IO[bytes], most_bytes: int) -> RValue:
    """What follows a workspace's first line, or all of an .rds file."""
    form = stream.readline(3).strip()
    reader = (_AsciiReader if form == b"A" else _Reader)(stream, form, most_bytes)
    version, _, _ = reader.integer(), reader.integer(), reader.integer()
    if version == 3 and not (native := reader.word().decode()).startswith(("ANSI", "ASCII", "US")):
        reader.native = native
    value = reader.item()
    stream.read(1)  # A compressed stream checks its sum at its end.
    return value


class _Reader:
    native = "utf-8"

    def __init__(self, stream: IO[bytes], form: bytes, most_bytes: int) -> None:
        self._stream, self._most_bytes = stream, most_bytes
        self._order = "<" if form == b"B" else ">"
        self._unpack = struct.Struct(f"{self._order}i").unpack
        self._spill, self._held = Spill(), 0
        self._references: list[RValue] = []

    def integer(self) -> int:
        number: int = self._unpack(self._stream.read(4))[0]
        return number

    def _bytes(self, count: int) -> bytes:
        if count > _BLOCK:  # One read would take the memory before it found the bytes missing.
            return b"".join(self._bytes(min(_BLOCK, count - at)) for at in range(0, count, _BLOCK))
        if len(content := self._stream.read(count)) < count:
            raise EOFError("it ends early")
        return content

    def _numbers(self, dtype: np.dtype[Any], length: int) -> Any:
        size = length * dtype.itemsize
        check_held(self._spill.size + size, "numbers", self._most_bytes)
        blocks = (self._bytes(min(_BLOCK, size - done)) for done in range(0, size, _BLOCK))
        return self._spill.keep(blocks, dtype)

    def _length(self, bytes_each: int = 0) -> int:
        length = self.integer()
        if length == -1:
            length = self.integer() << 32 | self.integer() % 2**32
        return self._hold(length, bytes_each)

    def _hold(self, count: int, bytes_each: int) -> int:
        """Count memory against the limit before it is taken."""
        if count < 0:
            raise ValueError("a length is negative")
        self._held += count * bytes_each
        check_held(self._held, "text, lists and sequences")
        return count

    def word(self) -> bytes:
        return self._bytes(self._length(1))

    def _pairs(self, count: int) -> Iterator[tuple[int, ...]]:
        """Integers two at a time, each pair read only when it is asked for."""
        return map(
            struct.Struct(f"{self._order}2i").unpack, map(self._stream.read, repeat(8, count))
        )

    def _texts(self, count: int) -> Iterator[str | None]:
        """Every probe's name comes this way, so the loop makes few calls."""
        for flags, size in self._pairs(count):
            if flags & 0xFF != 9 or size < -1:
                raise ValueError("text is missing")
            if size > _SHORT_TEXT:
                self._hold(size, 1)
            # R takes Latin-1 for Windows-1252, and shows an invalid byte as \xe9.
            marked = "utf-8" if flags & _UTF8_OR_ASCII else self.native
            encoding = "cp1252" if flags & _LATIN1 else marked
            yield None if size < 0 else self._bytes(size).decode(encoding, "backslashreplace")

    def item(self, flags: int | None = None) -> RValue:
        flags = self.integer() if flags is None else flags
        kind, value = flags & 0xFF, RValue()
        self._hold(1, _ITEM_BYTES)
        if kind in _CONSTANTS:
            return NULL
        if kind == _REFERENCE:
            return self._references[(flags >> 8 or self.integer()) - 1]
        if kind in _CELLS:
            return self._pairlist(flags)
        if kind == _ALTREP:
            return self._altrep()
        if kind in (_SYMBOL, _ENVIRONMENT, _POINTER, _WEAK, *_PACKAGES):
            self._references.append(value)
        if kind in _NUMBERS:
            dtype = np.dtype(self._order + _NUMBERS[kind])
            value = RValue(_KINDS[kind], self._numbers(dtype, self._length()))
        elif kind == _TEXTS:
            value = RValue("character", list(self._texts(self._length(_TEXT_BYTES))))
        elif kind in _LISTS:
            value = RValue("list", [self.item() for _ in range(self._length(8))])
        elif kind == _SYMBOL:
            value.kind, value.contents = "symbol", list(self._texts(1))
        elif kind == _ENVIRONMENT:
            self._fill_environment(value)
        elif kind == _S4:
            value.kind = "S4"
        else:
            self._skip_code(kind)
        if flags & _ATTRIBUTES:
            value.attributes = _by_name(self.item())
        return value

    def _pairlist(self, flags: int) -> RValue:
        """Each cell ends with the next, so a loop reads what recursion could not."""
        is_code, names, items = flags & 0xFF != _PAIR, [], []
        while flags & 0xFF in _CELLS:
            if flags & _ATTRIBUTES:
                self.item()
            tag = self.item() if flags & _TAG else NULL
            names.append(tag.contents[0] if tag.kind == "symbol" else "")
            items.append(self.item())
            flags = self.integer()
        if (last := self.item(flags)) is not NULL:
            names, items = [*names, ""], [*items, last]
        return NULL if is_code else RValue("list", items, {"names": RValue("character", names)})

    def _fill_environment(self, value: RValue) -> None:
        self.integer()  # whether it is locked
        _, frame, hashed, _ = self.item(), self.item(), self.item(), self.item()
        found = dict(pair for one in (frame, *hashed.contents) for pair in _by_name(one).items())
        value.kind, value.contents = "list", list(found.values())
        value.attributes = {"names": RValue("character", list(found))}

    def _altrep(self) -> RValue:
        """A vector that R keeps as a recipe: a sequence, a wrapper, or numbers to be made text."""
        name, state = self.item().contents[0].contents[0], self.item()
        value = RValue(attributes=_by_name(self.item()))
        if name in ("compact_intseq", "compact_realseq"):
            length, first, step = map(int, np.asarray(state.contents))
            value.kind, dtype = ("integer", "i4") if name == "compact_intseq" else ("double", "f8")
            value.contents = (first + step * np.arange(self._hold(length, 32))).astype(dtype)
        elif name == "deferred_string":
            numbers, scipen = state.contents
            self._hold(len(numbers.contents), _TEXT_BYTES)
            value.kind = "character"
            value.contents = _as_character(numbers, int(np.asarray(scipen.contents)[0]))
        elif name.startswith("wrap_"):
            value.kind, value.contents = state.contents[0].kind, state.contents[0].contents
        return value

    def _skip_code(self, kind: int) -> None:
        if kind in _PACKAGES:
            self.integer()
            self.item(_TEXTS)
        elif kind in _PRIMITIVES:
            self.word()
        elif kind == _POINTER:
            self.item(), self.item()
        elif kind == _BYTECODE:
            self.integer()  # how many calls are shared
            self._skip_compiled(kind)
        elif kind != _WEAK:
            raise ValueError(f"an item has the unknown type {kind}")

    def _skip_compiled(self, kind: int) -> None:
        """A part of a compiled function: instructions with their constants, or a call."""
        while kind in (_NEW_SHARED_CALL, _PAIR, _CALL, *_CALLS_WITH_ATTRIBUTES):
            if kind == _NEW_SHARED_CALL:
                _, kind = self.integer(), self.integer()
            if kind in _CALLS_WITH_ATTRIBUTES:
                self.item()
            self.item()  # the argument's name
            self._skip_compiled(self.integer())
            kind = self.integer()
        self.integer() if kind == _SHARED_CALL else self.item()
        for _ in range(self._length(8) if kind == _BYTECODE else 0):
            self._skip_compiled(self.integer())


class _AsciiReader(_Reader):
    """What `ascii = TRUE` writes: a line for each value."""

    def _line(self, most: int = 64) -> bytes:
        if not (line := self._stream.readline(most)).endswith(b"\n"):
            raise EOFError("it ends early")
        return line.strip()

    def integer(self) -> int:
        return NA_INTEGER if (line := self._line()) == b"NA" else int(line)

    def _pairs(self, count: int) -> Iterator[tuple[int, ...]]:
        return ((self.integer(), self.integer()) for _ in range(count))

    def _real(self) -> float:
        line = self._line().decode()
        return _NA_REAL if line == "NA" else float.fromhex(line) if "x" in line else float(line)

    def _bytes(self, count: int) -> bytes:
        line = re.sub(
            rb"\\([\\?])", lambda found: b"\\%03o" % found[1][0], self._line(4 * count + 2)
        )
        return line.decode("unicode_escape").encode("latin-1")

    def _numbers(self, dtype: np.dtype[Any], length: int) -> Any:
        read: dict[str, Callable[[], complex]] = {
            "i": self.integer,
            "f": self._real,
            "c": lambda: complex(self._real(), self._real()),
            "u": lambda: int(self._line(), 16),
        }
        values = (read[dtype.kind]() for _ in range(self._hold(length, dtype.itemsize)))
        return np.fromiter(values, dtype.newbyteorder("="))


def _by_name(pairlist: RValue) -> dict[str, RValue]:
    return dict(zip(pairlist.texts("names"), pairlist.contents, strict=True))


def _as_character(numbers: RValue, scipen: int) -> list[str | None]:
    values = np.asarray(numbers.contents)
    if numbers.kind == "integer":
        return [None if value == NA_INTEGER else str(value) for value in values.tolist()]
    is_na = np.isnan(values) & (values.view(np.uint64) % 2**32 == 1954)
    pairs = zip(values.tolist(), is_na, strict=True)
    return [None if missing else r_number(value, scipen) for value, missing in pairs]
