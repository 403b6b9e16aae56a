"""Files too large to hold, read in one pass and decompressed on the way."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pacebridge.core.errors import InputError, opt

LONGEST_LINE = 100_000_000
"""In characters: four times a sample's line of 930,000 betas at full precision."""
_BUFFER = 1 << 18
_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ\x00": lzma.LZMAFile,
}


class Stream(NamedTuple):
    content: io.BufferedIOBase
    stored: "io.BufferedReader[io.FileIO]"
    """The file on the disk, whose position shows the progress."""


@contextmanager
def open_stream(path: Path) -> Iterator[Stream]:
    """Open a plain, gzip, bzip2 or xz file. A failure while reading it is an InputError."""
    try:
        with io.BufferedReader(io.FileIO(path), _BUFFER) as stored:
            start = stored.peek(8)
            unpack = [open_ for magic, open_ in _DECOMPRESSORS.items() if start.startswith(magic)]
            yield Stream(unpack[0](stored) if unpack else stored, stored)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
        raise InputError(
            f"{path} is damaged or cut short ({error}). Download or copy it again."
        ) from None


def first_bytes(path: Path) -> bytes:
    """How a file's content starts, which tells its format."""
    with open_stream(path) as stream:
        return stream.content.read(64)


def read_lines(
    path: Path, encoding: str | None, advance: Callable[[float], None] = lambda _: None
) -> Iterator[str]:
    """The lines of a text file, each with a line feed for its end, if it has one.

    `advance` is told, now and then, how many more bytes of the stored file have been read.
    """
    with open_stream(path) as stream:
        try:
            text = io.TextIOWrapper(stream.content, encoding or "utf-8")  # type: ignore[type-var]
            text._CHUNK_SIZE = _BUFFER  # type: ignore[attr-defined]
            unreported, reported, report_after = 0, 0, min(1 << 22, LONGEST_LINE - 1)
            line = text.readline(LONGEST_LINE).removeprefix("\ufeff")
            while line:
                unreported += len(line)
                if unreported >= report_after:
                    if len(line) >= LONGEST_LINE - 1:
                        raise InputError(
                            f"{path} has a line of over {LONGEST_LINE:,} characters, the limit. "
                            "Check that it is a table, or split it into several files."
                        )
                    advance(stream.stored.tell() - reported)
                    unreported, reported = 0, stream.stored.tell()
                yield line
                line = text.readline(LONGEST_LINE)
        except (UnicodeError, LookupError):
            raise InputError(wrong_encoding(path, encoding)) from None


def wrong_encoding(path: Path, encoding: str | None) -> str:
    return (
        f"{path} is not {encoding or 'UTF-8'} text. If it is a text file, name its encoding, as "
        f"in {opt('encoding')} cp1252 or {opt('encoding')} utf-16."
    )
