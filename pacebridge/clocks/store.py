"""The clocks that the user has added, each a file in pacebridge's own folder.

A clock is a Parquet file. Its series lie one below the other in the columns `probe` and `value`,
and their lengths and the other fields are JSON in its metadata. Versions 1 to 3 are JSON files.
"""

import json
import re
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from pacebridge.clocks.clock import BY_PROBE, Clock
from pacebridge.clocks.known_clocks import described
from pacebridge.clocks.published import PUBLISHED, About, Rules
from pacebridge.clocks.trained import from_version_1
from pacebridge.core.errors import InputError
from pacebridge.core.home import home
from pacebridge.io.outputs.atomic import atomic_file

FORMAT_VERSION = 4
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


def added_names() -> list[str]:
    files = (home() / "clocks").glob("*")
    return sorted({path.stem for path in files if path.suffix in (".parquet", ".json")})


def store(clock: Clock) -> Path:
    import pyarrow.parquet as pq

    series = [getattr(clock, name) for name in BY_PROBE]
    content = clock.plain() | dict(zip(BY_PROBE, map(len, series), strict=True))
    content |= {"format_version": FORMAT_VERSION, "checksum": clock.checksum}
    stacked = pd.concat(series)
    columns = {"probe": stacked.index.array, "value": stacked.to_numpy()}
    table = pa.table(columns, metadata={"clock": json.dumps(content)})
    path = home() / "clocks" / f"{clock.name}.parquet"
    with atomic_file(path) as draft:
        pq.write_table(table, draft, use_dictionary=False, write_page_checksum=True)
    path.with_suffix(".json").unlink(missing_ok=True)
    return path


def retrieve(name: str) -> Clock:
    path = home() / "clocks" / f"{name}.parquet"
    try:
        if path.exists():
            status = path.stat()
            return _from_parquet(path, (status.st_ino, status.st_size, status.st_mtime_ns))
        return _from_json(path := path.with_suffix(".json"))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"Cannot read {path} ({error}). Delete it, and add the clock again."
        ) from None


def _version(content: dict[str, Any]) -> int:
    if (version := content.pop("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise ValueError("another version of pacebridge wrote it")
    return int(version)


@lru_cache(maxsize=256)
def _from_parquet(path: Path, version: object) -> Clock:
    """`version` changes when the file does."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        table = file.read(use_threads=False)
    _version(content := json.loads(table.schema.metadata[b"clock"]))
    probes, values = pd.Index(table["probe"], dtype="str"), table["value"].to_numpy()
    ends = accumulate((content.pop(key) for key in BY_PROBE), initial=0)
    for key, (start, stop) in zip(BY_PROBE, pairwise(list(ends)), strict=True):
        if stop > start:
            content[key] = pd.Series(values[start:stop], probes[start:stop])
    checksum = content.pop("checksum")
    clock = _clock(content)
    vars(clock)["checksum"] = checksum  # For a PC clock, it takes longer than the scoring.
    return clock


def _clock(content: dict[str, Any]) -> Clock:
    rules, about = Rules.of(content.pop("rules")), About(**content.pop("about"))
    return Clock(**content, rules=rules, about=about)


def _from_json(path: Path) -> Clock:
    version = _version(content := json.loads(path.read_bytes()))
    if version == 3:
        for key in BY_PROBE:
            content[key] = pd.Series(content[key]["value"], content[key]["probe"], dtype=float)
        return _clock(content)
    # Versions 1 and 2 have a dict for each series, the rules by name, and no description.
    content |= {key: pd.Series(content[key], dtype=float) for key in BY_PROBE if key in content}
    clock = Clock(**content)
    entry = PUBLISHED.get(clock.name)
    if entry and entry.file and clock.rules == entry.rules:  # its weights have no signature
        return replace(clock, about=entry.about)
    return described(from_version_1(clock) if version == 1 else clock)
