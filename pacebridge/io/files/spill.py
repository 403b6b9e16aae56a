"""Numbers that wait in a temporary file, which has no name and so cannot outlive the process."""

import weakref
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile, gettempdir
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacebridge.core.errors import PacebridgeError

MEMORY_BUDGET = 64_000_000
"""How many bytes are held before they move to the disk."""


class Spill:
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(MEMORY_BUDGET)  # noqa: SIM115
        self._seeking, self.size = Lock(), 0
        self.close = weakref.finalize(self, _discard, self._file)

    def keep(self, blocks: Iterable[bytes | memoryview], dtype: np.dtype[Any]) -> "Spilled":
        """Store the blocks as one vector. With a `dtype` that has a shape, its items are rows."""
        start = self.size
        for block in blocks:
            try:
                self._file.seek(self.size)
                self.size += self._file.write(block)
                self._file.flush()
            except OSError as error:
                raise PacebridgeError(
                    f"Cannot write a temporary file in {gettempdir()}: {error.strerror}. "
                    "Set TMPDIR to a folder with more room."
                ) from None
        return Spilled(self, start, (self.size - start) // dtype.itemsize, dtype)

    def read(self, start: int, size: int) -> bytes:
        with self._seeking:
            self._file.seek(start)
            return self._file.read(size)


def _discard(file: "SpooledTemporaryFile[bytes]") -> None:
    with suppress(OSError):  # On a full disk, closing fails to write what is being discarded.
        file.close()


@dataclass(frozen=True, slots=True)
class Spilled:
    """A vector in a spill. Slicing it reads nothing; `np.asarray` does."""

    spill: Spill
    start: int
    length: int
    dtype: np.dtype[Any]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, part: slice) -> "Spilled":
        kept, dtype = range(self.length)[part], self.dtype
        return Spilled(self.spill, self.start + kept.start * dtype.itemsize, len(kept), dtype)

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[Any]:
        values = as_stored(self)
        return values.astype(values.dtype.newbyteorder("="), copy=False)


def as_stored(vector: Spilled | NDArray[Any]) -> NDArray[Any]:
    """In the byte order that it came in, for one who keeps only a few of the values."""
    if not isinstance(vector, Spilled):
        return vector
    content = vector.spill.read(vector.start, len(vector) * vector.dtype.itemsize)
    return np.frombuffer(content, vector.dtype)
