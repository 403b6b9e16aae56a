"""A table's file as text: decompressed, within the limits, and decoded."""

from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from pacebridge.core.errors import InputError
from pacebridge.io import limits
from pacebridge.io.limits import check_limit
from pacebridge.io.streams import open_stream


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
    match = from_bytes(raw, cp_isolation=[encoding] if encoding else ["utf_8", "utf_16", "cp1252"])
    best = match.best()
    if best is None or "\0" in str(best):
        raise InputError(
            f"Cannot read {origin}: it is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}"
            ". Name its encoding with --encoding, or save it as CSV in UTF-8."
        )
    return str(best)
