"""Files too large to hold, read in one pass and decompressed on the way."""

import bz2
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from isal import igzip, isal_zlib

from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.progress import progress

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LONGEST_LINE = 100_000_000
"""In characters: four times a sample's line of 930,000 betas at full precision."""
_BUFFER = 1 << 18
_DECOMPRESSORS: dict[bytes | tuple[bytes, ...], Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": igzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): zstd.open,
}
_DAMAGE: Any = zlib.error, isal_zlib.error, lzma.LZMAError, zstd.ZstdError  # isal mistypes its own
# Formats that are not read, by their suffixes and their first bytes. An fst file has no mark.
_UNREAD: dict[tuple[str, tuple[bytes, ...]], str] = {
    (".pkl .pickle", (b"\x80\2", b"\x80\3", b"\x80\4", b"\x80\5")): "a Python pickle, which "
    "can run code when it is loaded. In Python, save the frame with to_parquet()",
    (".npy .npz", (b"\x93NUMPY",)): "a numpy array, which has no names. In Python, make a frame "
    "of it and save that with to_parquet()",
    (".fst", ()): "an fst file. In R, use saveRDS(fst::read_fst(old), new)",
    (".qs", (b"\x0b\x0e\x0a\x0c",)): "a qs file. In R, use saveRDS(qs::qread(old), new)",
    (".qs2", (b"\x0b\x0e\x0a",)): "a qs2 file. In R, read it with qs2 and use saveRDS()",
    (".idat", (b"IDAT\1", b"IDAT\3")): "an IDAT file, of raw intensities. Make betas from it with "
    "minfi or sesame, and save them with saveRDS()",
    (".numbers .por", ()): "in a format of Apple Numbers or old SPSS. Export it from there as CSV",
    (".7z .rar", (b"7z\xbc\xaf", b"Rar!\x1a")): "a 7z or RAR archive. Unpack it first",
}


class Stream(NamedTuple):
    content: "io.BufferedReader[Any]"
    stored: "io.BufferedReader[io.FileIO]"
    """The file on the disk, whose position shows the progress."""

    @contextmanager
    def progress(self, label: str) -> Iterator[Callable[[], None]]:
        """Show a bar, and yield the function that brings it up to date."""
        shown = 0

        def show() -> None:
            nonlocal shown
            advance(self.stored.tell() - shown)
            shown = self.stored.tell()

        with progress(label, os.fstat(self.stored.fileno()).st_size) as advance:
            yield show


def split_name(path: Path) -> tuple[Path, str | None]:
    """The two parts of `FILE:NAME`, unless a file has that whole name."""
    file, _, name = str(path).rpartition(":")
    # Unlike Path's tests, these take any text.
    is_named = os.path.isfile(file) and not os.path.exists(path)  # noqa: PTH110, PTH113
    return (Path(file), name) if is_named else (path, None)


@contextmanager
def open_stream(path: Path) -> Iterator[Stream]:
    """Open a plain, zip, gzip, bzip2, xz or zstd file. A failure to read it is an InputError."""
    try:
        with io.BufferedReader(io.FileIO(path), _BUFFER) as stored:
            _refuse_unread(path, b"")  # by its name, before it can be taken for an archive
            content = _unzip(path, stored) if stored.peek(4).startswith(b"PK\3\4") else stored
            for marks, decompress in _DECOMPRESSORS.items():
                if content.peek(8).startswith(marks):
                    content = io.BufferedReader(decompress(content), _BUFFER)
            _refuse_unread(path, content.peek(8))
            yield Stream(content, stored)
    except (OSError, EOFError, zipfile.BadZipFile, *_DAMAGE) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
        raise InputError(
            f"{path} is damaged or cut short ({error}). Download or copy it again."
        ) from None


def _unzip(path: Path, stored: "io.BufferedReader[io.FileIO]") -> "io.BufferedReader[Any]":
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
    member: Any = archive.open(files[0])
    return io.BufferedReader(member, _BUFFER)


def _refuse_unread(path: Path, start: bytes) -> None:
    for (suffixes, marks), what in _UNREAD.items():
        if start.startswith(marks) or path.suffix.lower() in suffixes.split():
            raise InputError(f"{path} is {what}.", file=str(path))


def first_bytes(path: Path) -> bytes:
    """How a file's content starts, which tells its format."""
    with open_stream(path) as stream:
        return stream.content.read(64)


def read_lines(path: Path, encoding: str | None) -> Generator[str]:
    """The lines of a text file, each with a line feed for its end, if it has one."""
    with open_stream(path) as stream, stream.progress(f"Reading {path.name}") as show:
        try:
            text = io.TextIOWrapper(stream.content, encoding or "utf-8")
            text._CHUNK_SIZE = _BUFFER  # type: ignore[attr-defined]
            unreported, report_after = 0, min(1 << 22, LONGEST_LINE - 1)
            line = text.readline(LONGEST_LINE).removeprefix("\ufeff")
            while line:
                unreported += len(line)
                if unreported >= report_after:
                    if len(line) >= LONGEST_LINE - 1:
                        raise InputError(
                            f"{path} has a line of over {LONGEST_LINE:,} characters, the limit. "
                            "Check that it is a table, or split it into several files."
                        )
                    show()
                    unreported = 0
                yield line
                line = text.readline(LONGEST_LINE)
        except (UnicodeError, LookupError):
            raise InputError(wrong_encoding(path, encoding)) from None


def wrong_encoding(path: Path, encoding: str | None) -> str:
    return (
        f"{path} is not {encoding or 'UTF-8'} text. If it is a text file, name its encoding, as "
        f"in {opt('encoding')} cp1252 or {opt('encoding')} utf-16."
    )
