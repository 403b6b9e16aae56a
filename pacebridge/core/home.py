"""The user's home folder, and pacebridge's own in it, for the private R and added clocks."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from pacebridge.core.errors import InputError

_NOWHERE = Path("/nonexistent/pacebridge")
"""Stands in where the user has no home folder, or may not enter it."""


def user_path(given: str | os.PathLike[str]) -> Path:
    """With ~ spelt out."""
    try:
        return Path(given).expanduser()
    except RuntimeError:
        if os.path.lexists(given):  # a file's own name may begin with ~
            return Path(given)
        raise InputError(
            f"{given} starts in a home folder that is not known. Give its full path."
        ) from None


def home() -> Path:
    """For reading. It need not exist."""
    if chosen := os.environ.get("PACEBRIDGE_HOME"):
        return user_path(chosen).absolute()
    # Without a home folder, platformdirs raises RuntimeError or, in older versions, keeps the ~.
    with suppress(RuntimeError, PermissionError):
        if (folder := user_cache_path("pacebridge")).is_absolute():
            with suppress(FileNotFoundError, NotADirectoryError):
                (folder / "clocks").stat()
            return folder
    return _NOWHERE


def require_writable_home() -> None:
    """Refuse, before anything is downloaded, if it could not be kept."""
    folder = home()
    if folder == _NOWHERE or not can_write_in(folder):
        cause = "you have no home folder" if folder == _NOWHERE else f"{folder} is not writable"
        raise InputError(
            f"There is nowhere to keep what you add: {cause}. Set the environment variable "
            "PACEBRIDGE_HOME to a folder that you can write in, now and for later runs."
        )


def can_write_in(folder: Path) -> bool:
    """Whether it is a writable folder, or could be made."""
    nearest = next(filter(os.path.exists, (folder, *folder.parents)), None)
    return nearest is not None and nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
