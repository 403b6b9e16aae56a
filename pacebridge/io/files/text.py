"""Files as text, whole or line by line: decompressed, within the limits, and decoded."""

import io
import math
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path

from pacebridge.core.errors import InputError, opt
from pacebridge.io.files import limits
from pacebridge.io.files.limits import check_limit
from pacebridge.io.files.streams import open_stream

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, encoding: str | None) -> str:
    """The whole file, in which every line ends in a line feed."""
    if path.is_file():
        # A first pass that keeps nothing, so that a refusal costs no memory. A pipe has only one.
        for _ in _within_limits(path):
            pass
    text = _decode(b"".join(_within_limits(path)), encoding, path)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.removeprefix("\ufeff").removesuffix("\x1a")
    return text if text.endswith("\n") else text + "\n"


def _within_limits(path: Path) -> Iterator[bytes]:
    total = line = 0
    with open_stream(path) as stream:
        while block := stream.read(limits.MEGABYTE):
            total += len(block)
            line = 0 if b"\n" in block or b"\r" in block else line + len(block)
            check_limit(total, limits.TEXT_BYTES, "bytes of text", path.name)
            check_limit(line, limits.LINE_BYTES, "bytes in one line", path.name)
            yield block


def _decode(raw: bytes, encoding: str | None, path: Path) -> str:
    with suppress(UnicodeError):
        if "\0" not in (text := raw.decode(encoding or _encoding_of(raw))):
            return text
    raise not_text(path, encoding or "UTF-8, UTF-16 or Windows-1252")


def _encoding_of(raw: bytes) -> str:
    """The first that fits, however oddly the text then reads."""
    if raw.isascii() and b"\0" not in raw:
        return "utf_8"
    from charset_normalizer import from_bytes

    fits = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    return min((fit.encoding for fit in fits), key=_ENCODINGS.index, default="utf_8")


def read_lines(path: Path, encoding: str | None) -> Generator[str]:
    """The lines of a file too large to hold, each with a line feed for its end, if it has one."""
    with open_stream(path, shown=True) as stream:
        text = io.TextIOWrapper(stream, encoding or "utf-8")
        text._CHUNK_SIZE = 1 << 18  # type: ignore[attr-defined]
        most = limits.MATRIX_LINE
        try:
            line = text.readline(most + 2).removeprefix("\ufeff")
            while 0 < len(line) <= most:
                yield line
                line = text.readline(most + 1)
        except UnicodeError:
            raise not_text(path, encoding) from None
        check_limit(len(line), most, "characters in one line", path)


def not_text(path: Path, encoding: str | None) -> InputError:
    return InputError(
        f"{path} is not text in {encoding or 'UTF-8'}, nor in another format that is read. If it "
        f"is text, name its encoding, as in {opt('encoding')} utf-16 or {opt('encoding')} cp1252. "
        "Otherwise save it as CSV."
    )
