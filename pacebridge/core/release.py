"""Names this pacebridge exactly, so that a cluster's copy can be told from ours."""

import hashlib
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def _checksum() -> str:
    """Of the source, since two commits may share a version number."""
    state = hashlib.sha256()
    for file in sorted(_PACKAGE.rglob("*.py"), key=lambda file: file.parts):
        if not any(part.startswith(".") for part in file.relative_to(_PACKAGE).parts):
            state.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return state.hexdigest()[:8]


RELEASE = f"{version('pacebridge')} (source {_checksum()})"
