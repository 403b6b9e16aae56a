"""The clocks that the user has added, each a JSON file in pacebridge's own folder."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pacebridge.clocks.clock import BY_PROBE, Clock
from pacebridge.clocks.known_clocks import described
from pacebridge.clocks.published import PUBLISHED, About, Rules
from pacebridge.clocks.trained import from_version_1
from pacebridge.core.errors import InputError
from pacebridge.core.home import home
from pacebridge.io.outputs.atomic import atomic_file

FORMAT_VERSION = 3
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


def added_names() -> list[str]:
    return sorted(path.stem for path in (home() / "clocks").glob("*.json"))


def _path(name: str) -> Path:
    return home() / "clocks" / f"{name}.json"


def store(clock: Clock) -> Path:
    content = {"format_version": FORMAT_VERSION} | clock.plain()
    for name in BY_PROBE:
        values = getattr(clock, name)
        content[name] = {"probe": values.index.tolist(), "value": values.tolist()}
    path = _path(clock.name)
    with atomic_file(path) as draft:
        draft.write_text(json.dumps(content), "utf-8")
    return path


def retrieve(name: str) -> Clock:
    try:
        content = json.loads(_path(name).read_bytes())
        if (version := content.pop("format_version")) not in range(1, FORMAT_VERSION + 1):
            raise ValueError("another version of pacebridge wrote it")
        if version < FORMAT_VERSION:
            return _migrated(content, version)
        for key in BY_PROBE:
            content[key] = pd.Series(content[key]["value"], content[key]["probe"], dtype=float)
        rules, about = Rules.of(content.pop("rules")), About(**content.pop("about"))
        return Clock(**content, rules=rules, about=about)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"Cannot read {_path(name)} ({error}). Delete it, and add the clock again."
        ) from None


def _migrated(content: dict[str, Any], version: int) -> Clock:
    """Versions 1 and 2 have a dict for each series, the rules by name, and no description."""
    content |= {key: pd.Series(content[key], dtype=float) for key in BY_PROBE if key in content}
    clock = Clock(**content)
    entry = PUBLISHED.get(clock.name)
    if entry and entry.file and clock.rules == entry.rules:  # its weights have no signature
        return replace(clock, about=entry.about)
    return described(from_version_1(clock) if version == 1 else clock)
