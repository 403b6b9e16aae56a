"""Runs independent tasks on this machine's cores, or on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Annotated, Any, TypeVar

from pydantic import Field

from pacebridge.core.errors import FitError, InputError, opt
from pacebridge.core.options import Options, Private, PythonOnly
from pacebridge.core.progress import track

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Answer = TypeVar("Answer")


class Parallel(Options):
    """Options of a stage that has independent tasks."""

    jobs: Annotated[int | None, Field(ge=1), PythonOnly] = None
    """Cores to use; all by default."""
    scheduler: Annotated[str | None, PythonOnly, Private] = None
    """Address of a running Dask scheduler to send the work to."""

    def cores(self) -> int:
        if self.jobs:
            return self.jobs
        from joblib import cpu_count

        return int(cpu_count())


def run_tasks(
    function: Callable[[Shared, Task], Answer],
    shared: Shared,
    tasks: Sequence[Task],
    where: Parallel,
    label: str,
) -> list[Answer]:
    """Return `function(shared, task)` for each task, in order, under a progress bar.

    Tasks run in threads or on other machines, so they must be pure and picklable, and `note`
    does not reach the result from them. Keep each to a few seconds: Ctrl-C waits for it.
    """
    cores = min(where.cores(), len(tasks)) if len(tasks) > 1 else 1
    if where.scheduler:
        answers = _on_cluster(function, shared, tasks, where.scheduler)
    elif cores > 1:
        answers = _in_threads(function, shared, tasks, cores)
    else:
        answers = (function(shared, task) for task in tasks)
    return list(track(answers, label, len(tasks)))


def _in_threads(
    function: Callable[[Shared, Task], Answer], shared: Shared, tasks: Sequence[Task], cores: int
) -> Iterator[Answer]:
    import joblib
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        pool = joblib.Parallel(cores, backend="threading", return_as="generator")
        yield from pool(joblib.delayed(function)(shared, task) for task in tasks)


def _on_cluster(
    function: Callable[[Shared, Task], Answer], shared: Shared, tasks: Sequence[Task], address: str
) -> Iterator[Answer]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(
            f"{opt('scheduler')} needs Dask: install pacebridge's extra [dask]."
        ) from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}: {error}") from None
    with client:
        # As a task, unlike scattered data, the shared value is rebuilt when its worker dies.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # it advises scattering
            held = client.submit(_unwrap, _Opaque(shared), pure=False)
            futures = [
                client.submit(_call, function, held, _Opaque(task), pure=False) for task in tasks
            ]
        try:
            for future in futures:
                yield future.result()
        except KilledWorker:
            raise FitError(
                f"A task ended each Dask worker that tried it, at {address!r}. "
                "Give the workers more memory, or see their logs."
            ) from None
        except CancelledError:
            raise FitError(
                f"The Dask scheduler at {address!r} stopped, or cancelled the work. Run it again."
            ) from None


class _Opaque:
    """Keeps Dask from searching a value's tuples and dataclasses for tasks."""

    def __init__(self, value: object) -> None:
        self.value = value


def _unwrap(wrapped: _Opaque) -> object:
    return wrapped.value


def _call(function: Callable[[Any, Any], Answer], shared: object, task: _Opaque) -> Answer:
    return function(shared, task.value)
