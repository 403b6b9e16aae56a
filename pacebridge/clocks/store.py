"""The clocks that the user has added, each a JSON file in pacebridge's own folder."""

import json
import re
from dataclasses import fields
from pathlib import Path

import pandas as pd

from pacebridge.clocks.clock import BY_PROBE, Clock
from pacebridge.clocks.trained import from_version_1
from pacebridge.core.errors import InputError
from pacebridge.core.home import home
from pacebridge.io.outputs.atomic import atomic_file

FORMAT_VERSION = 2
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


def added_names() -> list[str]:
    return sorted(path.stem for path in (home() / "clocks").glob("*.json"))


def _path(name: str) -> Path:
    return home() / "clocks" / f"{name}.json"


def store(clock: Clock) -> Path:
    content = {one.name: getattr(clock, one.name) for one in fields(clock)}
    content |= {name: content[name].to_dict() for name in BY_PROBE}
    path = _path(clock.name)
    with atomic_file(path) as draft:
        draft.write_text(json.dumps({"format_version": FORMAT_VERSION} | content), "utf-8")
    return path


def retrieve(name: str) -> Clock:
    try:
        content = json.loads(_path(name).read_bytes())
        if (version := content.pop("format_version")) not in (1, FORMAT_VERSION):
            raise ValueError("another version of pacebridge wrote it")
        clock = Clock(**content | {key: pd.Series(content[key], dtype=float) for key in BY_PROBE})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"Cannot read {_path(name)} ({error}). Delete it, and add the clock again."
        ) from None
    return from_version_1(clock, _path(name)) if version == 1 else clock
