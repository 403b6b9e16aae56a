"""A table's file as text: decompressed, within the limits, and decoded."""

import math
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from pacebridge.core.errors import InputError, opt
from pacebridge.io.files.streams import open_stream
from pacebridge.io.tables import limits
from pacebridge.io.tables.limits import check_limit

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, encoding: str | None) -> str:
    """The whole file, in which every line ends in a line feed."""
    if path.is_file():
        # A first pass that keeps nothing, so that a refusal costs no memory. A pipe has only one.
        for _ in _within_limits(path):
            pass
    text = _decode(b"".join(_within_limits(path)), encoding, path.name)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.removeprefix("\ufeff").removesuffix("\x1a")
    return text if text.endswith("\n") else text + "\n"


def _within_limits(path: Path) -> Iterator[bytes]:
    total = line = 0
    with open_stream(path) as stream:
        while block := stream.content.read(limits.MEGABYTE):
            total += len(block)
            line = 0 if b"\n" in block or b"\r" in block else line + len(block)
            check_limit(total, limits.TEXT_BYTES, "bytes of text", path.name)
            check_limit(line, limits.LINE_BYTES, "bytes in one line", path.name)
            yield block


def _decode(raw: bytes, encoding: str | None, origin: str) -> str:
    try:
        text = raw.decode(encoding or _encoding_of(raw))
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"Cannot read {origin}: it is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}"
            f", nor in another format that is read. If it is text, name its encoding with "
            f"{opt('encoding')}. Otherwise save it as CSV."
        )
    return text


def _encoding_of(raw: bytes) -> str:
    """The first that fits, however oddly the text then reads."""
    fits = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    return min((fit.encoding for fit in fits), key=_ENCODINGS.index, default="utf_8")
