"""Tables saved by Stata, SAS and SPSS, with their value labels and their dates."""

import codecs
import mmap
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

from pacebridge.io.files import limits

_READERS = {"Stata": "read_dta", "SPSS": "read_sav", "SAS": "read_sas7bdat", "XPORT": "read_xport"}
_SAS_DAYS = "(NL)?DATE|DDMMYY|MMDDYY|YYMM(DD)?|MMYY|YYMON|MONYY|YYQ|JULIAN|WEEKDAT|WORDDAT"
_DATES = [  # a program, its formats for dates, its origin, and the seconds in its unit
    ("Stata", "%-?t[cC].*", "1960", 0.001),
    ("Stata", "%-?t?d.*", "1960", 86_400),
    ("SPSS", r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*", "1582-10-14", 1),
    ("SAS XPORT", r"(DATETIME|(DATE|MDY)AMPM|DTDATE|NLDATM|\w+8601D[TNZ])[\d.]*", "1960", 1),
    ("SAS XPORT", rf"({_SAS_DAYS}|\w+8601DA)[BCDENPSX]?[\d.]*", "1960", 86_400),
]
_STATA_PERIODS = {"%tw": 52, "%tm": 12, "%tq": 4, "%th": 2}


def read_statistical(path: Path, kind: str, encoding: str | None) -> pd.DataFrame:
    """Declared missing values and empty text are missing, as they are in those programs."""
    limits.check_limit(path.stat().st_size, limits.TEXT_BYTES, "bytes", path.name)
    # A transport file does not record its encoding. Stata's format fixes it.
    encoding = {"XPORT": encoding or "cp1252", "Stata": None}.get(kind, encoding)
    read = partial(
        getattr(pyreadstat, _READERS[kind]),
        path,
        encoding=encoding and codecs.lookup(encoding).name,
        disable_datetime_conversion=True,  # it knows too few formats
    )
    _, about = read(metadataonly=True)
    limits.check_size(about.number_rows or 0, about.number_columns, path.name)
    frame, about = read(row_limit=limits.CELLS // about.number_columns + 1)
    limits.check_size(len(frame), about.number_columns, path.name)  # it need not state its length
    if kind == "XPORT":
        _check_whole(path, sum(about.variable_storage_width.values()))
    columns = {}
    for name, stored in about.readstat_variable_types.items():
        if stored == "string":
            columns[name] = frame[name].astype("str").replace("", None)
        else:
            numbers = frame[name].astype("float32" if stored == "float" else "float64")
            columns[name] = _as_dates(numbers, kind, about.original_variable_types[name] or "")
    frame = pd.DataFrame(columns)
    formats = about.original_variable_types.items()
    periods = {name: _STATA_PERIODS.get((shown_as or "")[:3], 0) for name, shown_as in formats}
    frame.attrs = {"labels": about.variable_value_labels, "periods": periods}
    return frame


def _check_whole(path: Path, row_bytes: int) -> None:
    """A transport file does not state its length, but ends with blanks that fill a line of 80."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        rest = (len(content) - content.find(b"HEADER RECORD*******OBS") - 80) % row_bytes
        if len(content) % 80 or content[len(content) - rest :].strip(b" \0"):
            raise ValueError("its last row is incomplete")


def _as_dates(numbers: pd.Series, kind: str, shown_as: str) -> pd.Series:
    """Left as counts of days or months, dates would pass for times in years."""
    counts = numbers.to_numpy(np.float64)
    for programs, formats, origin, seconds in _DATES:
        if kind in programs and re.fullmatch(formats, shown_as):
            # Seconds that are shown as days would overflow, and so pass for missing.
            since = (1e6 * seconds * counts).clip(-7e18, 7e18).round().astype("m8[us]")
            return pd.Series(np.datetime64(origin, "us") + since)
    if per_year := _STATA_PERIODS.get(shown_as[:3]):
        years, rest = np.divmod(counts, per_year)
        months, days = (0, 7 * rest) if per_year == 52 else (12 // per_year * rest, 0 * rest)
        month = np.datetime64("1960-01") + (12 * years + months).astype("m8[M]")
        return pd.Series(month.astype("M8[us]") + days.astype("m8[D]"))
    return numbers
