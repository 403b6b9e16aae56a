"""A real Dask scheduler, with worker processes on loopback, gives the serial results."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import pacebridge
from pacebridge.core import cluster as ours
from pacebridge.core.errors import FitError, InputError
from pacebridge.core.parallel import Parallel, run_tasks
from tests.pace.cohorts import small_panel


class DieInMidRun(WorkerPlugin):
    """Kills the first worker that finishes one of our tasks, before it can hand the answer over."""

    def __init__(self, mark):
        self.mark = mark

    def transition(self, key, start, finish, **details):
        if str(key).startswith("_call") and (start, finish) == ("executing", "memory"):
            try:
                Path(self.mark).touch(exist_ok=False)
            except FileExistsError:
                return
            os._exit(1)


@pytest.fixture(scope="module")
def client():
    on_loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **on_loopback
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def leave_one_out(folder, **where):
    return pacebridge.fit_slopes(small_panel(biomarkers=5), leave_one_out=True, **where)


def permutations(folder, **where):
    cohort = pacebridge.simulate_epm(40, 50)
    return pacebridge.fit_epm(cohort.betas, cohort.samples, age="age", **where)


def bags(folder, **where):
    cohort = pacebridge.simulate_methylation(80, probes=200)
    return pacebridge.train_clock(cohort.betas, cohort.samples, outcome="pace", alpha=0, **where)


def scoring(folder, **where):
    cohort = pacebridge.simulate_methylation(60, probes=200)
    clock = pacebridge.train_clock(cohort.betas, cohort.samples, outcome="pace", alpha=0, bags=2)
    betas = cohort.betas.mask(cohort.betas.rank(axis=1) == 7).round(2)
    files = [folder / f"plate{first}.csv" for first in (0, 20, 40)]
    for number, file in enumerate(files):
        betas.iloc[:, 20 * number : 20 * (number + 1)].to_csv(file)
    return pacebridge.score(files, clock=clock, **where)


@pytest.mark.parametrize("stage", [leave_one_out, permutations, bags, scoring])
def test_the_cluster_gives_the_serial_result_though_a_worker_is_killed(stage, client, tmp_path):
    client.wait_for_workers(2)
    client.register_plugin(DieInMidRun(str(tmp_path / "killed")), name="killer")
    spread, serial = stage(tmp_path, scheduler=client.scheduler.address), stage(tmp_path, jobs=1)
    assert (tmp_path / "killed").exists()
    for name, table in serial.tables.items():
        pd.testing.assert_frame_equal(spread[name], table, rtol=0, atol=1e-10)


def test_large_data_travel_without_a_warning(client, recwarn):
    where = Parallel(scheduler=client.scheduler.address)
    assert run_tasks(np.take, np.arange(2e6), [5, 7], where, "Taking") == [5, 7]
    assert not [warning for warning in recwarn if "large graph" in str(warning.message)]


def test_a_scheduler_with_another_version_is_refused(client, monkeypatch):
    monkeypatch.setattr(ours, "RELEASE", "99.0")
    with pytest.raises(InputError, match=r"scheduler .* has pacebridge .* this is pacebridge 99"):
        run_tasks(pow, 2, [1], Parallel(scheduler=client.scheduler.address), "")


def test_one_worker_with_another_version_is_refused(client):
    def pose_as(release):
        import pacebridge.core.release

        pacebridge.core.release.RELEASE = release

    client.wait_for_workers(2)
    odd = min(client.nthreads())
    client.run(pose_as, "0.0.1", workers=[odd])
    try:
        with pytest.raises(InputError, match=f"worker at '{odd}' has pacebridge 0.0.1"):
            run_tasks(pow, 2, [1], Parallel(scheduler=client.scheduler.address), "")
    finally:
        client.run(pose_as, ours.RELEASE, workers=[odd])


def test_a_task_that_kills_every_worker_is_one_message(client, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    where = Parallel(scheduler=client.scheduler.address)
    with pytest.raises(FitError, match="more memory"):
        run_tasks(lambda status, _: os._exit(status), 1, [1], where, "")


LONE_SCHEDULER = """
import asyncio, sys
from distributed import Scheduler

class Uninstalled:
    def find_spec(self, name, *_):
        if name == "pacebridge" and sys.argv[1] == "bare":
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

async def serve():
    on_loopback = {"host": "127.0.0.1", "port": 0, "dashboard_address": "127.0.0.1:0"}
    async with Scheduler(dashboard=False, **on_loopback) as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()

sys.meta_path.insert(0, Uninstalled())
asyncio.run(serve())
"""


@pytest.fixture
def lone(request):
    """A scheduler in a process of its own, with no workers, and its address."""
    command = [sys.executable, "-c", LONE_SCHEDULER, request.param]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


@pytest.mark.parametrize("lone", ["bare"], indirect=True)
def test_a_scheduler_without_pacebridge_is_refused(lone):
    with pytest.raises(InputError, match="does not have pacebridge"):
        run_tasks(pow, 2, [1], Parallel(scheduler=lone[1]), "")


@pytest.mark.parametrize("lone", ["sound"], indirect=True)
def test_workers_that_do_not_return_and_then_a_killed_scheduler(lone, monkeypatch, caplog):
    process, address = lone
    monkeypatch.setattr(ours, "_POLL_SECONDS", 0.05)
    monkeypatch.setattr(ours, "_RESTART_SECONDS", 0.1)
    with pytest.raises(FitError, match="none came back"):
        list(ours.on_cluster(pow, 2, [1], address, approved={"a worker of the last batch"}))

    def kill_during_the_wait():
        while "no workers yet" not in caplog.text and process.poll() is None:
            time.sleep(0.05)
        process.kill()

    threading.Thread(target=kill_during_the_wait, daemon=True).start()
    with pytest.raises(FitError, match=r"scheduler at .* stopped"):
        run_tasks(pow, 2, [1], Parallel(scheduler=address), "")
    assert "Traceback" not in caplog.text
