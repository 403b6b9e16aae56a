"""Keeps one R worker for this process: started when first needed, replaced when it dies."""

import atexit
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

from pacebridge.core.errors import FitError, RMissingError
from pacebridge.rbridge.runtime import SCRIPTS, Runtime, find_runtime
from pacebridge.rbridge.values import pack, unpack

_POLL_SECONDS = 0.05  # a blocking read would hold up Ctrl-C once polars is imported


class _Worker:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.parent = os.getpid()
        # R's own temporary files go here too, so a killed R leaves none behind. A
        # TemporaryDirectory would be removed, under R's feet, by any fork of this process.
        self.scratch = Path(tempfile.mkdtemp(prefix="pacebridge-r-"))
        self.console = self.scratch / "console"
        self.channel, far_end = Pipe()
        script = Path(__file__).with_name("worker.py")
        with far_end, self.console.open("wb") as console:
            try:
                self.process = subprocess.Popen(
                    [runtime.python, "-I", script, str(far_end.fileno()), SCRIPTS / "bridge.R"],
                    env=runtime.environment() | {"TMPDIR": str(self.scratch)},
                    stdin=subprocess.PIPE,
                    stdout=console,
                    stderr=console,
                    pass_fds=[far_end.fileno()],
                    start_new_session=True,
                )
            except OSError as error:
                shutil.rmtree(self.scratch)
                raise RMissingError(f"Cannot run {runtime.python}: {error.strerror}.") from None
        self.started = False

    def ask(self, request: object) -> Any:
        if not self.started:
            self._receive()
            self.started = True
        self.channel.send(request)
        return self._receive()

    def _receive(self) -> Any:
        while not self.channel.poll(_POLL_SECONDS):
            if self.process.poll() is not None:
                raise EOFError
        return self.channel.recv()

    def obituary(self) -> Exception:
        last_words = "\n".join(self.console.read_text(errors="replace").strip().splitlines()[-3:])
        if self.started:
            return FitError(
                f"R stopped in mid-call; it may have run out of memory.\n{last_words}".strip()
            )
        advice = (
            f"To install it afresh, delete {self.runtime.prefix} and"
            if self.runtime.prefix
            else "That Python needs rpy2 (below 3.6 for an R before 4.5) and an R on the PATH. Or"
        )
        return RMissingError(
            f"R did not start under {self.runtime.python}:\n{last_words}\n"
            f"{advice} run: pacebridge r install"
        )

    def stop(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        self.channel.close()
        shutil.rmtree(self.scratch, ignore_errors=True)


_worker: _Worker | None = None
_lock = threading.Lock()


def call_bridge(function: str, *arguments: object) -> Any:
    """Call a function of bridge.R."""
    global _worker
    request = function, [pack(argument) for argument in arguments]
    with _lock:
        runtime = find_runtime()
        if _worker and (_worker.runtime != runtime or _worker.process.poll() is not None):
            stop_worker()
        worker = _worker = _worker or _Worker(runtime)
        try:
            return unpack(worker.ask(request))
        except BaseException as error:
            # After Ctrl-C R is still computing, and its answer would be taken for the next call's.
            obituary = worker.obituary() if isinstance(error, EOFError | OSError) else None
            stop_worker()
            if obituary:
                raise obituary from None
            raise


@atexit.register
def stop_worker() -> None:
    global _worker
    worker, _worker = _worker, None
    if worker and worker.parent == os.getpid():
        worker.stop()
