"""Lets a process that is told to end, as by `kill`, Slurm or a closed terminal, clean up first."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDINGS = [one for one in signal.Signals if one.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]


@contextmanager
def orderly_termination() -> Iterator[None]:
    """In the block, such a signal raises SystemExit, with the status that a shell would report.

    A signal that the program handles, or that `nohup` ignores, is left alone.
    """
    received: list[int] = []

    def end(number: int, _: object) -> None:
        if not received:  # a second one must not cut the cleaning short
            received.append(number)
            raise SystemExit

    may_handle = threading.current_thread() is threading.main_thread()
    taken = [one for one in _ENDINGS if may_handle and signal.getsignal(one) == signal.SIG_DFL]
    try:
        for one in taken:
            signal.signal(one, end)
        yield
    finally:
        for one in taken:
            signal.signal(one, signal.SIG_DFL)
        if received:  # also where cleaning up failed, as writing to a closed terminal does
            raise SystemExit(128 + received[0])
