"""A real Dask scheduler, with worker processes on loopback, gives the serial results."""

import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import pacebridge
from pacebridge.core.errors import FitError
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
            os.kill(os.getpid(), signal.SIGKILL)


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


def test_a_task_that_kills_every_worker_is_one_message(client, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    where = Parallel(scheduler=client.scheduler.address)
    with pytest.raises(FitError, match="more memory"):
        run_tasks(lambda ending, _: os.kill(os.getpid(), ending), signal.SIGKILL, [1], where, "")
