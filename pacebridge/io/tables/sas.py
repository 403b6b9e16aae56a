"""Tables in SAS files. pandas reads them, but leaves two things undone in transport files."""

import re
from pathlib import Path

import pandas as pd

_SMALLEST_IBM_FLOAT = 2.0**-260
_SECONDS = re.compile(r"DATETIME|DATEAMPM|[EB]8601DT")
_DAYS = re.compile(r"DATE|DDMMYY|MMDDYY|YYMMDD|[EB]8601DA|WEEKDAT|WORDDAT|MONYY")


def read_sas(path: Path, encoding: str | None) -> pd.DataFrame:
    """A data set, or a transport file of version 5."""
    if path.suffix.lower() != ".xpt":
        return pd.read_sas(path, format="sas7bdat", encoding=encoding or "infer")
    with pd.read_sas(path, format="xport", encoding=encoding or "cp1252", iterator=True) as reader:
        frame = reader.read().replace(_SMALLEST_IBM_FLOAT, 0.0)  # what pandas makes of 0
        formats = [field["nform"].decode().upper() for field in vars(reader)["fields"]]
    for name, shown_as in zip(frame.columns, formats, strict=True):
        # Left as counts of days, dates would pass for times in years.
        if _SECONDS.match(shown_as):
            frame[name] = pd.to_datetime(frame[name], unit="s", origin="1960-01-01")
        elif _DAYS.match(shown_as):
            frame[name] = pd.to_datetime(frame[name], unit="D", origin="1960-01-01")
    return frame
