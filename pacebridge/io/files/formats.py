"""Tells a file's format from how it starts, whatever its name."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pacebridge.core.errors import InputError, PacebridgeError, opt
from pacebridge.io.files.streams import open_stream, split_name

_MARKS = {
    "R data": rb"RD[XBA][23]\r?\n|[XB]\n[\0\2\3]\0|A\r?\n[23]\r?\n",
    "Parquet": rb"PAR1",
    "Feather": rb"ARROW1",
    "AnnData": rb"\x89HDF",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Stata": rb"<stata_dta>|[f-s][\x01\x02]\x01\x00",
    "SPSS": rb"\$FL[23]@",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "XPORT": rb"HEADER RECORD\*{7}LIB",
}
_SERIES_MATRIX = rb'(?i)[\xef\xbb\xbf\xfe\xff\s]*"?!(series|sample)_'
# Formats that are not read, by their suffixes and their first bytes. An fst file has no mark.
_UNREAD = {
    (".pkl .pickle", rb"\x80[\2-\5]"): "a Python pickle, which can run code when it is loaded. In "
    "Python, save the frame with to_parquet()",
    (".npy .npz", rb"\x93NUMPY"): "a numpy array, which has no names. In Python, make a frame "
    "of it and save that with to_parquet()",
    (".fst", None): "an fst file. In R, use saveRDS(fst::read_fst(old), new)",
    (".qs", rb"\x0b\x0e\x0a\x0c"): "a qs file. In R, use saveRDS(qs::qread(old), new)",
    (".qs2", rb"\x0b\x0e\x0a"): "a qs2 file. In R, read it with qs2 and use saveRDS()",
    (".idat", rb"IDAT[\1\3]"): "an IDAT file, of raw intensities. Make betas from it with "
    "minfi or sesame, and save them with saveRDS()",
    (".numbers .por", rb"FEA1\0"): "in a format of Apple Numbers, old SPSS or old Feather. Export "
    "it from there as CSV",
    (".7z .rar .tar", rb"7z\xbc|Rar!\x1a|(?s:.){256}\0ustar"): "a 7z, RAR or tar archive. "
    "Unpack it first",
}


def format_of(named: Path) -> str:
    """A key of `_MARKS`, "series matrix" or "text". A format that is not read is refused."""
    path = split_name(named)[0]
    _refuse_unread(path, b"")  # by its name, before it can be taken for an archive
    with open_stream(path) as stream:
        start, is_packed = stream.read(512), not isinstance(stream.raw, io.FileIO)
    _refuse_unread(path, start)
    if re.match(_SERIES_MATRIX, start.replace(b"\0", b"")):  # in UTF-16 too
        return "series matrix"
    kind = next((kind for kind, mark in _MARKS.items() if re.match(mark, start)), "text")
    if is_packed and kind not in ("text", "R data"):
        raise InputError(f"{path} is a compressed {kind} file. Unpack it first.")
    return kind


def _refuse_unread(path: Path, start: bytes) -> None:
    for (suffixes, mark), what in _UNREAD.items():
        if (mark and re.match(mark, start)) or path.suffix.lower() in suffixes.split():
            raise InputError(f"{path} is {what}.", file=str(path))


@contextmanager
def reading_as(kind: str, path: Path) -> Iterator[None]:
    """Makes a refusal of a reader's failure, for which each library has errors of its own."""
    try:
        yield
    except PacebridgeError:
        raise
    except Exception as error:
        advice = "Otherwise save it again, with only the data that are needed and no password."
        if kind in ("SAS", "SPSS", "XPORT"):
            advice += f" If its text is at fault, name the encoding with {opt('encoding')}."
        raise InputError(
            f"{path} cannot be read as {kind} ({error}). If it is damaged or cut short, copy it "
            f"again. {advice}"
        ) from None
