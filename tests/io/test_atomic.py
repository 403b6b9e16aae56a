"""Earlier results stay whole, and nobody else's files are touched."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from pacebridge.core.errors import InputError
from pacebridge.io.outputs import atomic
from pacebridge.io.outputs.atomic import atomic_file, atomic_folder, check_destination

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, limits or modes")


def write(folder, text, names=("done", "a", "b")):
    with atomic_folder(folder, "done") as draft:
        for name in names:
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)


def content(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != atomic.MANIFEST)
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def whole(text):
    return dict.fromkeys(("done", "a", "b"), text)


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=100)


@pytest.fixture
def earlier(tmp_path):
    write(tmp_path / "out", "old")
    return tmp_path / "out"


@pytest.fixture(params=["in one step", "by two renames"])
def either_swap(request, monkeypatch):
    if request.param == "by two renames":
        monkeypatch.setattr(atomic, "_exchange", lambda *_: False)


def test_our_files_are_replaced_and_the_users_kept(tmp_path, either_swap):
    out = tmp_path / "out"
    write(out, "old", ["done", "stale", "stage/table"])
    (out / "figures").mkdir()
    added = {"notes.txt": "mine", "stage/plot.R": "mine", "figures/one.svg": "mine"}
    for name, text in added.items():
        (out / name).write_text(text)
    for text in ("new", "newer"):
        write(out, text)
        assert content(out) == whole(text) | added
    assert list(tmp_path.iterdir()) == [out]


def test_a_users_file_in_the_way_of_ours(earlier):
    (earlier / "c").write_text("mine")
    with pytest.raises(InputError, match="would overwrite c"):
        write(earlier, "new", ["done", "c"])
    assert content(earlier) == whole("old") | {"c": "mine"}


def test_a_foreign_folder_is_refused_even_with_our_marker(tmp_path):
    (tmp_path / "done").write_text("mine")
    for attempt in (lambda: write(tmp_path, "new"), lambda: check_destination(tmp_path, [])):
        with pytest.raises(InputError, match="holds something other"):
            attempt()
    assert content(tmp_path) == {"done": "mine"}


def test_one_kind_of_output_does_not_replace_another(earlier):
    with pytest.raises(InputError, match="holds something other"), atomic_folder(earlier, "other"):
        pass


def test_ctrl_c_leaves_what_was_there(earlier):
    def interrupt(context, name):
        with context as draft:
            (draft / name).write_text("half")
            raise KeyboardInterrupt

    for context, name in ((atomic_folder(earlier, "done"), "a"), (atomic_file(earlier / "a"), "")):
        with pytest.raises(KeyboardInterrupt):
            interrupt(context, name)
    assert content(earlier.parent) == {f"out/{name}": "old" for name in whole("")}


KILLED = """
import os, sys
from pacebridge.io.outputs import atomic
steps = int(sys.argv[2])
def count(event, arguments):
    global steps
    if event.startswith(("os.", "shutil.", "ctypes.")) or event == "open":
        steps -= 1
        if steps == 0:
            steps = -1
            os.kill(os.getpid(), 9)
with atomic.atomic_folder(sys.argv[1], "done") as draft:
    sys.addaudithook(count)
    for name in ("done", "a", "b"):
        (draft / name).write_text("new")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, a swap may take two steps")
def test_a_kill_at_any_step_leaves_one_whole_result(earlier):
    (earlier / "notes").write_text("mine")
    seen = set()
    for step in range(1, 200, 3):
        finished = python(KILLED, earlier, step)
        found = content(earlier)
        assert found == whole(found["done"]) | {"notes": "mine"}
        if finished.returncode == 0:
            break
        assert finished.returncode == -signal.SIGKILL
        seen.add(found["done"])
        write(earlier, "old")
        assert list(earlier.parent.iterdir()) == [earlier]
    assert seen == {"old", "new"}


def test_a_kill_between_two_renames_is_undone_by_the_next_run(earlier):
    (earlier / "notes").write_text("mine")
    earlier.rename(earlier.with_name(".out.previous"))
    write(earlier, "new")
    assert content(earlier) == whole("new") | {"notes": "mine"}


FULL_DISK = """
import resource, sys
import numpy as np, pandas as pd
from pacebridge.core.errors import InputError
from pacebridge.core.result import Result
from pacebridge.io.outputs.write import write_table
frame = pd.DataFrame({"x": np.random.default_rng(1).random(3000)})
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
for path in sys.argv[1:]:
    try:
        if path.endswith("saved-result"):
            Result("s", {"t": frame}, {}, [], {}).save(path)
        else:
            write_table(frame, path)
    except InputError as error:
        print(error)
"""


@posix
def test_a_full_disk_leaves_earlier_results(tmp_path):
    with atomic_folder(tmp_path / "saved-result", "result.json") as draft:
        (draft / "result.json").write_text("old")
    files = [tmp_path / f"a{suffix}" for suffix in atomic.TABLE_SUFFIXES]
    for file in files:
        file.write_text("old")
    before = content(tmp_path)
    finished = python(FULL_DISK, tmp_path / "saved-result", *files)
    assert finished.stdout.count("What was there is unchanged") == 6, finished.stderr
    assert content(tmp_path) == before


def test_two_runs_into_one_folder_take_turns(earlier, either_swap):
    second = threading.Thread(target=write, args=[earlier, "second"])
    with atomic_folder(earlier, "done") as draft:
        (draft / "done").write_text("first")
        second.start()
        second.join(0.3)
        assert content(earlier) == whole("old")
    second.join()
    assert content(earlier) == whole("second")


def test_a_run_does_not_wait_for_ever(earlier, monkeypatch):
    monkeypatch.setattr(atomic, "_PATIENCE_SECONDS", 0.1)
    with atomic_folder(earlier, "done") as draft:
        (draft / "done").write_text("first")
        with pytest.raises(InputError, match="Another run"):
            write(earlier, "second")
    assert content(earlier) == {"done": "first"}


RACE = """
import os, sys
from pacebridge.io.outputs.atomic import atomic_folder
for _ in range(15):
    with atomic_folder(sys.argv[1], "done") as draft:
        for name in ("done", "a", "b"):
            (draft / name).write_text(str(os.getpid()))
"""


def test_racing_processes_never_mix_their_files(earlier):
    runs = [subprocess.Popen([sys.executable, "-c", RACE, earlier]) for _ in range(3)]
    assert [run.wait(100) for run in runs] == [0, 0, 0]
    assert content(earlier) in [whole(str(run.pid)) for run in runs]


@posix
def test_links_and_privacy_are_kept(earlier, tmp_path):
    earlier.chmod(0o700)
    (earlier / "a").chmod(0o600)
    (link := tmp_path / "link").symlink_to(earlier)
    with atomic_file(link / "a") as draft:
        draft.write_text("new")
    assert (earlier / "a").stat().st_mode & 0o777 == 0o600
    write(link, "new")
    assert link.is_symlink()
    assert earlier.stat().st_mode & 0o777 == 0o700
    assert content(earlier) == whole("new") | {"a.edited": "new"}


@pytest.mark.parametrize(
    ("output", "source", "message"),
    [
        ("people.csv", "people.csv", "overwrite the input"),
        ("out/../people.csv", ["other", Path("people.csv")], "overwrite the input"),
        ("out", "out", "overwrite the input"),
        ("out", "out/a", "overwrite the input"),
        ("out/table.csv", "out", "overwrite the input"),
        ("a.json", None, r"must end in \.csv"),
        ("people.csv/a.csv", None, "not a writable folder"),
        (".", None, "you are working in it"),
    ],
)
def test_bad_destinations(tmp_path, monkeypatch, output, source, message):
    monkeypatch.chdir(tmp_path)
    write("out", "old", ["done", "a", "table.csv"])
    Path("people.csv").write_text("mine")
    with pytest.raises(InputError, match=message):
        check_destination(output, [source])


def test_checking_a_good_destination_writes_nothing(earlier, tmp_path):
    (earlier / "people.csv").write_text("mine")
    for name in ("out", "new/deep/a.CSV", "alpha_0.5", "new"):
        check_destination(tmp_path / name, [earlier / "people.csv", "horvath", object()])
    assert list(tmp_path.iterdir()) == [earlier]
