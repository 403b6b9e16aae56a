"""Where pacebridge keeps what it installs: the private R, and added clocks."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def home() -> Path:
    return Path(os.environ.get("PACEBRIDGE_HOME") or user_cache_path("pacebridge")).absolute()
