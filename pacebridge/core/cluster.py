"""Runs tasks on a Dask cluster, and says what went wrong with one that cannot finish them."""

import asyncio
import logging
import pkgutil
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker
from distributed.comm.core import CommClosedError

from pacebridge.core.errors import FitError, InputError, PacebridgeError
from pacebridge.core.release import RELEASE

Answer = TypeVar("Answer")

_CONNECT_SECONDS = 10
_POLL_SECONDS = 1.0
_SILENCE_SECONDS = 60.0
"""A scheduler that takes longer to answer is on a machine that has stopped."""
_RESTART_SECONDS = 30.0
"""How long workers have to come back once all are gone."""
_LOST = CancelledError, CommClosedError, ConnectionError, TimeoutError
_ASK_RELEASE = pkgutil.resolve_name, "pacebridge.core.release:RELEASE"
"""A call that any Python can unpickle."""


def on_cluster(
    function: Callable[[Any, Any], Answer],
    shared: object,
    tasks: Sequence[object],
    address: str,
    approved: set[str],
) -> Generator[Answer]:
    """`approved` has the workers that this run has found to be sound, and gains those it meets."""
    with _connected(address) as client:
        cluster = _Watched(client, address, approved)
        with cluster.explained():
            cluster.check_scheduler()
            cluster.wait_for_worker()
            # As a task, unlike scattered data, the shared value is rebuilt when its worker dies.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")  # it advises scattering
                held = client.submit(_unwrap, _Opaque(shared), pure=False)
                futures = [
                    client.submit(_call, function, held, _Opaque(task), pure=False)
                    for task in tasks
                ]
            for future in futures:
                yield cluster.result(future)
            cluster.check_workers()  # one may have joined, and answered, since the last look


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    # Dask logs the traceback of each connection that it loses.
    loggers = logging.getLogger("distributed.client"), logging.getLogger("distributed.batched")
    levels = [one.level for one in loggers]
    try:
        for one in loggers:
            one.setLevel(logging.CRITICAL)
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address!r}: {error}") from None
        try:
            yield client
        finally:
            with suppress(OSError):
                client.close(timeout=_CONNECT_SECONDS)
    finally:
        for one, level in zip(loggers, levels, strict=True):
            one.setLevel(level)


class _Watched:
    def __init__(self, client: Client, address: str, approved: set[str]) -> None:
        self._client, self._address, self._approved = client, address, approved
        self._empty_since: float | None = None

    def check_scheduler(self) -> None:
        try:
            release = self._client.run_on_scheduler(*_ASK_RELEASE)
        except ImportError as error:
            release = error
        _require_ours(release, f"The Dask scheduler at {self._address!r}")

    def wait_for_worker(self) -> None:
        """Before our tasks are sent, since one would end a worker that lacks pacebridge."""
        self.check_workers()
        if self._empty_since is not None:
            self.result(self._client.submit(int, pure=False))  # an adaptive cluster grows for it
            self.check_workers()

    def check_workers(self) -> None:
        workers = self._ask_for_workers()
        if new := sorted(workers - self._approved):
            answers = self._client.run(*_ASK_RELEASE, workers=new, on_error="return")
            for worker, release in answers.items():
                if not isinstance(release, OSError):  # it has just died
                    _require_ours(release, f"The Dask worker at {worker!r}")
                    self._approved.add(worker)
        if workers:
            self._empty_since = None
        elif self._empty_since is None:
            self._empty_since = time.monotonic()
            if not self._approved:
                logging.getLogger("pacebridge").warning(
                    "The Dask scheduler at %r has no workers yet. Waiting for one.", self._address
                )
        elif self._approved and time.monotonic() - self._empty_since > _RESTART_SECONDS:
            raise FitError(
                f"Every Dask worker at {self._address!r} has stopped, and none came back in "
                f"{_RESTART_SECONDS:g} seconds. See their logs, start them, and run it again."
            )

    def _ask_for_workers(self) -> set[str]:
        if self._client.status != "running" or not (scheduler := self._client.scheduler):
            raise ConnectionError
        return set(self._client.sync(scheduler.ncores, callback_timeout=_SILENCE_SECONDS))

    def result(self, future: "Future[Answer]") -> Answer:
        """Unlike `future.result()`, it notices if the cluster goes while it waits or fetches."""

        async def fetch() -> Answer:
            while not future.done():  # cancelled while it waits, `gather` would log a traceback
                await asyncio.sleep(0.005)
            answer: Answer = await self._client.gather(future, asynchronous=True)
            return answer

        loop: Any = self._client.loop
        fetching = asyncio.run_coroutine_threadsafe(fetch(), loop.asyncio_loop)
        try:
            while not wait([fetching], _POLL_SECONDS).done:
                self.check_workers()
            if fetching.exception():
                self.check_workers()  # a worker with another pacebridge may be the cause
            return fetching.result()
        finally:
            fetching.cancel()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except PacebridgeError:
            raise
        except KilledWorker:
            raise FitError(
                f"A task ended each Dask worker that tried it, at {self._address!r}. "
                "Give the workers more memory, or see in their logs whether one lacks pacebridge."
            ) from None
        except Exception as error:
            if isinstance(error, _LOST) or self._client.status != "running":
                raise FitError(
                    f"The Dask scheduler at {self._address!r} stopped, or cancelled the work. "
                    "See its log, start it, and run this again."
                ) from None
            raise


def _require_ours(release: object, who: str) -> None:
    if release == RELEASE:
        return
    if isinstance(release, str):
        fault = f"has pacebridge {release}"
    elif isinstance(release, ModuleNotFoundError) and release.name == "pacebridge":
        fault = "does not have pacebridge"
    else:
        fault = f"has another version of pacebridge, or a broken one ({release})"
    raise InputError(
        f"{who} {fault}, and this is pacebridge {RELEASE}. Install the same one for the scheduler "
        "and every worker, and start them again."
    )


class _Opaque:
    """Keeps Dask from searching a value's tuples and dataclasses for tasks."""

    def __init__(self, value: object) -> None:
        self.value = value


def _unwrap(wrapped: _Opaque) -> object:
    return wrapped.value


def _call(function: Callable[[Any, Any], Answer], shared: object, task: _Opaque) -> Answer:
    return function(shared, task.value)
