"""A run that is ended leaves no draft for good, and only a dead run's draft is removed."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

from pacebridge.core.errors import InputError
from pacebridge.core.termination import orderly_termination
from pacebridge.io.outputs import drafts
from pacebridge.io.outputs.atomic import atomic_file, atomic_folder, check_destination

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

WRITER = """
import signal, sys, time
from pacebridge.io.outputs.atomic import atomic_file, atomic_folder
if sys.platform != "win32":
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may be under nohup
with atomic_folder("out", "done") as folder, atomic_file("table.csv") as file:
    (folder / "done").write_text("half")
    file.write_text("half")
    print(flush=True)
    while True:
        time.sleep(0.05)
"""


@contextmanager
def writing_in(folder):
    with subprocess.Popen(
        [sys.executable, "-c", WRITER], cwd=folder, stdout=subprocess.PIPE
    ) as run:
        try:
            assert run.stdout.readline()
            yield run
        finally:
            run.kill()


def write(path):
    with atomic_file(path) as draft:
        draft.write_text("whole")


def partial(folder):
    return {entry.name for entry in folder.glob("*partial*")}


@posix
@pytest.mark.parametrize(("ending", "status"), [("SIGTERM", 143), ("SIGHUP", 129)])
def test_a_terminated_run_leaves_nothing(tmp_path, ending, status):
    with writing_in(tmp_path) as run:
        run.send_signal(getattr(signal, ending))
        assert run.wait(60) == status
    assert not list(tmp_path.iterdir())


@posix
def test_a_signal_that_the_program_ignores_stays_ignored():
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN), signal.getsignal(signal.SIGTERM)
    try:
        with orderly_termination():
            signal.raise_signal(signal.SIGHUP)
        assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        assert signal.getsignal(signal.SIGTERM) == usual[1]
    finally:
        signal.signal(signal.SIGHUP, usual[0])


def test_a_draft_is_removed_once_its_run_is_killed_and_not_before(tmp_path, monkeypatch):
    mine = {".table.partial.csv", ".table.partial.csv.lock", ".table.0123abcd-0123abcd.partial.csv"}
    for name in mine:
        (tmp_path / name).write_text("mine")
    with writing_in(tmp_path):
        live = partial(tmp_path)
        assert len(live - mine) == 4  # each draft has a lock
        write(tmp_path / "table.csv")
        assert partial(tmp_path) == live

    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(drafts.socket, "gethostname", lambda: "another machine")
        write(tmp_path / "table.csv")
        assert partial(tmp_path) == live
    write(tmp_path / "other.csv")
    assert partial(tmp_path) == mine


def test_another_machines_draft_is_removed_after_a_day(tmp_path):
    draft = tmp_path / ".table.00000000-0123abcd.partial.csv"
    for file in (draft, draft.with_name(f"{draft.name}.lock")):
        file.touch()
        os.utime(file, (time.time() - 25 * 3600,) * 2)
    check_destination(tmp_path, [])  # and so it does not make the folder someone else's
    assert not partial(tmp_path)


def test_a_users_folder_with_the_name_of_our_spare_one_is_kept(tmp_path):
    (theirs := tmp_path / ".out.previous").mkdir()
    (theirs / "notes").write_text("mine")
    (tmp_path / "out").mkdir()
    # Where folders cannot be swapped in one step, that name is needed, and the run is refused.
    with suppress(InputError), atomic_folder(tmp_path / "out", "done"):
        pass
    assert (theirs / "notes").read_text() == "mine"


def test_a_disk_without_locks_is_still_written(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(37, "No locks available")

    monkeypatch.setattr("filelock.FileLock.acquire", refuse)
    write(tmp_path / "table.csv")
    assert [entry.name for entry in tmp_path.iterdir()] == ["table.csv"]
