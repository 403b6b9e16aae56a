"""Files as text, whole or line by line: decompressed, within the limits, and decoded."""

import codecs
import math
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path

import numpy as np

from pacebridge.core.arrays import Bools, Ints
from pacebridge.core.errors import InputError, opt
from pacebridge.io.files import limits
from pacebridge.io.files.limits import check_limit
from pacebridge.io.files.streams import open_stream, read_pieces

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
    """The lines of a file too large to hold, each ending in a line feed."""
    for block, bounds in read_blocks(path, encoding, 1 << 16):
        for start, end in pairwise(bounds.tolist()):
            yield block[start:end].rstrip(b"\r\n").decode() + "\n"


def read_blocks(path: Path, encoding: str | None, size: int) -> Generator[tuple[bytes, Ints]]:
    """About `size` bytes of whole lines at a time, in UTF-8, with where they start and end.

    Each line keeps its ending, and the last is given one. A block may run on past its last line.
    """
    waiting: list[bytes] = []
    for piece in _in_utf8(path, encoding, size):
        # A carriage return at the very end may yet be followed by a line feed.
        if cut := piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1:
            block, waiting = b"".join([*waiting, piece]), []  # without the GIL, as all are bytes
            yield block, _line_bounds(block, len(block) - len(piece) + cut, path)
        waiting.append(piece[cut:])
        check_limit(sum(map(len, waiting)), limits.MATRIX_LINE, "characters in one line", path)
    if any(waiting):
        block = b"".join([*waiting, b"\n"])
        yield block, _line_bounds(block, len(block), path)


def _in_utf8(path: Path, encoding: str | None, size: int) -> Iterator[bytes]:
    decoder, is_first = codecs.getincrementaldecoder(encoding or "utf-8")(), True
    try:
        with closing(read_pieces(path, size)) as pieces:
            for piece in pieces:
                if encoding or not piece.isascii() or decoder.getstate()[0]:
                    piece = decoder.decode(piece).encode()
                if b"\0" in piece:
                    if is_first and b"\0" in piece[:16]:  # UTF-16, or no text at all
                        raise not_text(path, encoding)
                    raise InputError(
                        f"{path} has zero bytes in its text, as a crash or a broken download "
                        "leaves. Copy it again."
                    )
                yield piece.removeprefix(codecs.BOM_UTF8) if is_first else piece
                is_first = False
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError:
        raise not_text(path, encoding) from None


def _line_bounds(block: bytes, size: int, path: Path) -> Ints:
    codes = np.frombuffer(block, np.uint8, size)
    ends = _where(codes == ord("\n"))
    if b"\r" in block:
        ends = np.union1d(ends, np.setdiff1d(_where(codes == ord("\r")), ends - 1))
    bounds = np.append(0, ends + 1)
    check_limit(np.diff(bounds).max() - 1, limits.MATRIX_LINE, "characters in one line", path)
    return bounds


def _where(marks: Bools) -> Ints:
    """`flatnonzero`, in half its time where the marks are far apart."""
    eights = np.packbits(marks, bitorder="little")
    found = np.flatnonzero(eights != 0)
    bits = np.flatnonzero(np.unpackbits(eights[found], bitorder="little").view(bool))
    return np.asarray(8 * found[bits // 8] + bits % 8)


def not_text(path: Path, encoding: str | None) -> InputError:
    return InputError(
        f"{path} is not text in {encoding or 'UTF-8'}, nor in another format that is read. If it "
        f"is text, name its encoding, as in {opt('encoding')} utf-16 or {opt('encoding')} cp1252. "
        "Otherwise save it as CSV."
    )
