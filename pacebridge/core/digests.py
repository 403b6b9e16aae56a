"""A file's SHA-256. A command starts on its inputs' while Python's libraries are still loading."""

import hashlib
from concurrent.futures import Future
from pathlib import Path

from pacebridge.core.background import in_background

_PIECE = 1 << 23
"""Large, so that a thread which hashes beside the work seldom waits for the GIL."""
_STARTED: dict[tuple[Path, int, int], Future[str]] = {}


def digest(path: Path) -> str:
    started = _STARTED.pop(_version(path), None)
    return started.result() if started else _sha256(path)


def start_digest(path: Path) -> None:
    """For the next `digest`, unless the file has changed by then."""
    if path.stat().st_size > _PIECE:
        _STARTED[_version(path)] = in_background(lambda: _sha256(path))


def _version(path: Path) -> tuple[Path, int, int]:
    status = path.stat()
    return path, status.st_size, status.st_mtime_ns


def _sha256(path: Path) -> str:
    state = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(_PIECE):
            state.update(piece)
    return state.hexdigest()
