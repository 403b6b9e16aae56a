"""Runs independent tasks on this machine's cores, or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar, copy_context
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Annotated, TypeVar

from pydantic import Field

from pacebridge.core.errors import InputError, opt
from pacebridge.core.options import Options, Private, PythonOnly
from pacebridge.core.progress import track

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Answer = TypeVar("Answer")
_JOBS = ContextVar[int | None]("jobs", default=None)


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

    @cached_property
    def _approved_workers(self) -> set[str]:
        """Kept from one batch of a run's tasks to the next."""
        return set()


@contextmanager
def limited_by(options: Options) -> Iterator[None]:
    """In the block, BLAS and `map_ahead` keep to the `jobs` that the user has asked for."""
    if not (jobs := getattr(options, "jobs", None)):
        yield
        return
    from threadpoolctl import threadpool_limits

    token = _JOBS.set(jobs)
    try:
        with threadpool_limits(jobs):
            yield
    finally:
        _JOBS.reset(token)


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
        if not find_spec("distributed"):
            raise InputError(f"{opt('scheduler')} needs Dask: install pacebridge's extra [dask].")
        from pacebridge.core.cluster import on_cluster

        answers = on_cluster(function, shared, tasks, where.scheduler, where._approved_workers)
    elif cores > 1:
        answers = _in_threads(function, shared, tasks, cores)
    else:
        answers = (function(shared, task) for task in tasks)
    with closing(answers):
        return list(track(answers, label, len(tasks)))


def one_ahead(items: Iterator[Task]) -> Iterator[Task]:
    """The items, none of them None, with the next one being made in a thread."""
    with ThreadPoolExecutor(1) as pool:
        item, context = next(items, None), copy_context()
        while item is not None:
            coming = pool.submit(lambda: context.run(lambda: next(items, None)))
            yield item
            item = coming.result()


def map_ahead(
    function: Callable[[Task], Answer], tasks: Iterable[Task], most_threads: int = 4
) -> Iterator[Answer]:
    """`map`, with the next few answers being worked out in threads, and no more held than those."""
    threads = min(most_threads, _JOBS.get() or os.cpu_count() or 1)
    with ThreadPoolExecutor(threads) as pool:
        started: deque[Future[Answer]] = deque()
        for task in tasks:
            started.append(pool.submit(copy_context().run, function, task))
            if len(started) > threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


def _in_threads(
    function: Callable[[Shared, Task], Answer], shared: Shared, tasks: Sequence[Task], cores: int
) -> Generator[Answer]:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), ThreadPoolExecutor(cores) as pool:
        yield from pool.map(partial(function, shared), tasks)
