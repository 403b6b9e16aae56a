"""Writes files that the user is meant to edit, and so never replaces one."""

from collections.abc import Mapping
from pathlib import Path

from pacebridge.core.errors import InputError
from pacebridge.io.outputs.atomic import atomic_file


def template(name: str) -> bytes:
    return (Path(__file__).with_name("files") / name).read_bytes()


def place_files(folder: Path, files: Mapping[str, bytes], keep_changed: bool) -> list[Path]:
    """Write those that are absent. Those with other content are returned, or else refused."""
    paths = {folder / name: content for name, content in files.items()}
    changed = [path for path in paths if path.exists() and path.read_bytes() != paths[path]]
    if changed and not keep_changed:
        raise InputError(f"{changed[0]} is already there. Remove it, or choose another name.")
    for path, content in paths.items():
        if not path.exists():
            with atomic_file(path) as draft:
                draft.write_bytes(content)
    return changed
