"""What Windows asks of a program that writes files. Elsewhere, none of it has any effect."""

import re
import sys
import time
from pathlib import Path

IS_WINDOWS = sys.platform == "win32"
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com[1-9]|lpt[1-9]) *(\.|$)")
_FORBIDDEN = re.compile(r'[<>:"|?*\x00-\x1f]')
_IN_USE = (5, 32)  # ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION
_PAUSES = (0.02, 0.08, 0.3, 0.6, 1.0)


def objection(name: str) -> str | None:
    """Why no file or folder can have this name here."""
    if not IS_WINDOWS:
        return None
    if device := _DEVICE.match(name):
        return f"Windows keeps the name {device[1]} for a device"
    if character := _FORBIDDEN.search(name):
        return f"Windows allows no {character[0]!r} in a name"
    return None


def is_in_use(error: OSError) -> bool:
    """Windows renames no open file, and no folder that holds one."""
    return getattr(error, "winerror", None) in _IN_USE


def move(source: Path, target: Path) -> None:
    """`Path.replace`, which waits for a virus scanner to let go of a new file."""
    for pause in _PAUSES:
        try:
            source.replace(target)
            return
        except OSError as error:
            if not is_in_use(error):
                raise
        time.sleep(pause)
    source.replace(target)
