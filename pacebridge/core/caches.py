"""A place for numba's and matplotlib's caches, for a user who cannot write in a home folder."""

import os
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path, user_config_path

from pacebridge.core.home import can_write_in


def spare_cache(name: str) -> Path | None:
    """In the temporary folder. A cache holds code, so nobody else may be able to write there."""
    if sys.platform != "win32":  # where every account has a profile
        with suppress(OSError):
            folder = Path(tempfile.gettempdir(), f"pacebridge-cache-{os.getuid()}")
            folder.mkdir(0o700, exist_ok=True)
            found = folder.lstat()
            is_private = found.st_uid == os.getuid() and not found.st_mode & 0o077
            if is_private and stat.S_ISDIR(found.st_mode):
                return folder / name
    return None


def house_matplotlib() -> None:
    """Call before importing it. With no folder, it warns and lists the fonts anew in every run."""
    if os.environ.get("MPLCONFIGDIR") or "matplotlib" in sys.modules:
        return
    with suppress(RuntimeError):  # there is no home folder
        own = user_config_path("matplotlib"), user_cache_path("matplotlib")
        if all(folder.is_absolute() and can_write_in(folder) for folder in own):
            return
    if spare := spare_cache("matplotlib"):
        os.environ["MPLCONFIGDIR"] = str(spare)
