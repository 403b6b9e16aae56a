"""The process of the `pacebridge` command."""

import atexit
import os
import sys
from contextlib import suppress
from typing import NoReturn


def run() -> NoReturn:
    """Ends without taking the libraries apart, which would add a twentieth to a small command."""
    try:
        from pacebridge.cli.main import main
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    status = main()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):  # `main` has reported it
            stream.flush()
    os._exit(status)


if __name__ == "__main__":
    run()
