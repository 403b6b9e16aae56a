"""Places for the caches of compiled loops and fonts, even where no home folder can be written."""

import os
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path, user_config_path

from pacebridge.core.home import can_write_in


def own_cache(name: str) -> Path | None:
    with suppress(RuntimeError):  # there is no home folder
        if _is_usable(folder := user_cache_path("pacebridge") / name):
            return folder
    return spare_cache(name)


def _is_usable(folder: Path) -> bool:
    return folder.is_absolute() and can_write_in(folder)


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
        if all(map(_is_usable, own)):
            return
    if spare := spare_cache("matplotlib"):
        os.environ["MPLCONFIGDIR"] = str(spare)
