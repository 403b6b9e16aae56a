"""Files too large to hold, read in one pass and decompressed on the way."""

import bz2
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any

from isal import igzip, isal_zlib

from pacebridge.core.errors import InputError, name_some
from pacebridge.core.progress import progress

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_BUFFER = 1 << 18
_BLOCK, _BLOCKS_AHEAD = 1 << 22, 4
"""Large, since the thread that decompresses must wait its turn for Python's lock after each."""
_DECOMPRESSORS: dict[bytes | tuple[bytes, ...], Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": igzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): zstd.open,
}
_DAMAGE: Any = zlib.error, isal_zlib.error, lzma.LZMAError, zstd.ZstdError  # isal mistypes its own


class _Watched(io.FileIO):
    """A file on the disk, whose reading advances a progress bar."""

    advance: Callable[[float], None] | None = None

    def readinto(self, buffer: Any, /) -> int:
        count = super().readinto(buffer) or 0
        if self.advance:
            self.advance(count)
        return count


class _ReadAhead(io.RawIOBase):
    """Decompresses in a thread of its own, while the caller works on what came before."""

    def __init__(self, source: IO[bytes], size: int) -> None:
        self._thread, self._block = ThreadPoolExecutor(1), io.BytesIO()
        self._read = partial(source.read, size)
        self._coming = deque(self._thread.submit(self._read) for _ in range(_BLOCKS_AHEAD))

    def readable(self) -> bool:
        return True

    def next_block(self) -> bytes:
        block = self._coming[0].result()
        self._coming.popleft()
        self._coming.append(self._thread.submit(self._read))
        return block

    def readinto(self, buffer: Any, /) -> int:
        if count := self._block.readinto(buffer):
            return count
        self._block = io.BytesIO(self.next_block())
        return self._block.readinto(buffer)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        super().close()


def split_name(path: Path) -> tuple[Path, str | None]:
    """The two parts of `FILE:NAME`, unless a file has that whole name."""
    file, _, name = str(path).rpartition(":")
    # Unlike Path's tests, these take any text.
    is_named = os.path.isfile(file) and not os.path.exists(path)  # noqa: PTH110, PTH113
    return (Path(file), name) if is_named else (path, None)


@contextmanager
def open_stream(path: Path, shown: bool = False) -> Iterator["io.BufferedReader[Any]"]:
    """Open a plain, zip, gzip, bzip2, xz or zstd file. A failure to read it is an InputError.

    A long pass is `shown` by a progress bar, and is decompressed ahead of the caller.
    """
    with _unpacked(path, shown) as (content, is_packed):
        if is_packed:
            content = io.BufferedReader(_ReadAhead(content, _BLOCK) if shown else content, _BUFFER)
        with content:
            yield content


def read_pieces(path: Path, size: int) -> Generator[bytes]:
    """The same long pass, `size` bytes at a time, which saves a copy of each."""
    with _unpacked(path, shown=True) as (content, is_packed):
        if is_packed:
            with _ReadAhead(content, size) as ahead:
                yield from iter(ahead.next_block, b"")
        else:
            yield from iter(partial(content.read, size), b"")


@contextmanager
def _unpacked(path: Path, shown: bool) -> Iterator[tuple[Any, bool]]:
    try:
        bar = progress(f"Reading {path.name}", path.stat().st_size) if shown else nullcontext()
        with bar as advance, io.BufferedReader(_Watched(path), _BUFFER) as stored:
            stored.raw.advance = advance
            content = _unzip(path, stored) if stored.peek(4).startswith(b"PK\3\4") else stored
            # Twice, since a deposited .rds.gz may be a gzip of what R had already compressed.
            for marks, decompress in [*_DECOMPRESSORS.items()] * 2:
                if content.peek(8).startswith(marks):
                    content = decompress(content)
            yield content, content is not stored
    except (OSError, EOFError, zipfile.BadZipFile, *_DAMAGE) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
        raise InputError(
            f"{path} is damaged or cut short ({error}). Download or copy it again."
        ) from None


def _unzip(path: Path, stored: "io.BufferedReader[Any]") -> Any:
    """The one file in an archive. A workbook is an archive too, and is left as it is."""
    archive = zipfile.ZipFile(stored)
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        stored.seek(0)
        return stored
    # macOS adds hidden files of its own.
    files = [one for one in archive.infolist() if not one.is_dir()]
    files = [one for one in files if not Path(one.filename).name.startswith(".")]
    if len(files) != 1:
        held = f"several files ({name_some(one.filename for one in files)})" if files else "no file"
        raise InputError(f"{path} is an archive of {held}. Unpack it, and name what is to be read.")
    # zipfile would unpack the other methods without any bound on memory.
    if files[0].flag_bits & 1 or files[0].compress_type not in (0, zipfile.ZIP_DEFLATED):
        raise InputError(f"{path} has a password or an unusual compression. Unpack it first.")
    return archive.open(files[0])
