"""A table's file as text: decompressed, within the limits, and decoded."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from charset_normalizer import from_bytes

from pacebridge.core.errors import InputError, opt
from pacebridge.io.files.streams import open_stream
from pacebridge.io.tables import limits
from pacebridge.io.tables.limits import check_limit

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_MOST_CHAOS = 0.2  # charset-normalizer's own default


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
    with suppress(UnicodeError):
        text = raw.decode(encoding) if encoding else _recognise(raw)
        if text is not None and "\0" not in text:
            return text
    raise InputError(
        f"Cannot read {origin}: it is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
        f"Name its encoding with {opt('encoding')}, or save it as CSV in UTF-8."
    )


def _recognise(raw: bytes) -> str | None:
    """Valid Unicode is taken however oddly it reads. Windows-1252, which most bytes fit, is not."""
    readings = from_bytes(
        raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    best = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if best is None or (best.encoding == "cp1252" and best.chaos > _MOST_CHAOS):
        return None
    return str(best)
