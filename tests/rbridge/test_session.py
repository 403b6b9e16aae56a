"""R's warnings, errors, crashes and Ctrl-C all come back cleanly."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import pacebridge
from pacebridge.core.errors import FitError, InputError, RMissingError
from pacebridge.core.notes import collect_notes
from pacebridge.rbridge.calls import call_r, r_versions, require_packages
from pacebridge.rbridge.runtime import find_runtime, private_runtime
from tests.pace.cohorts import small_panel

pytestmark = pytest.mark.r


def test_messages_and_warnings_become_notes_and_printing_is_harmless(r_code):
    with collect_notes() as notes:
        value = r_code("print(1:3); message('2 rows dropped'); warning('careful'); 7")
    assert value.item() == 7
    assert notes == ["2 rows dropped", "R warned: careful"]


def test_an_error_is_a_failed_fit_and_a_refusal_is_bad_input(r_code):
    with pytest.raises(FitError, match="no convergence"):
        r_code("stop('no convergence')")
    with pytest.raises(InputError, match=r"^no deaths$"):
        call_r("common.R", "refuse", {"": "no deaths"})


@pytest.mark.parametrize("code", ["quit('no')", "tools::pskill(Sys.getpid(), tools::SIGKILL)"])
def test_the_call_after_a_crash_restarts_r(r_code, code):
    with pytest.raises(FitError, match="R stopped in mid-call"):
        r_code(code)
    assert r_code("1 + 1").item() == 2


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(4) as pool:
        roots = pool.map(lambda x: call_r("common.R", "sqrt", {"": x * x}).item(), range(12))
    assert list(roots) == list(range(12))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_gets_its_own_r_and_leaves_ours_whole(r_code):
    folder = Path(r_code("tempdir()").item())
    fork = multiprocessing.get_context("fork").Process(target=r_versions, args=[[]])
    fork.start()
    fork.join()
    assert (fork.exitcode, folder.exists()) == (0, True)
    assert Path(r_code("tempdir()").item()) == folder


def test_a_missing_package_is_named_with_the_way_out():
    with pytest.raises(RMissingError, match=r"absentPackage is not installed\. Run"):
        require_packages(["nlme", "absentPackage"])


def test_no_r_is_one_message(monkeypatch, tmp_path):
    monkeypatch.setenv("PACEBRIDGE_HOME", str(tmp_path))
    monkeypatch.delenv("PACEBRIDGE_R_PYTHON", raising=False)
    monkeypatch.setattr("pacebridge.rbridge.runtime.find_spec", lambda name: None)
    with pytest.raises(RMissingError, match="pacebridge r install"):
        r_versions([])


def test_a_python_without_rpy2_is_explained(monkeypatch, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    monkeypatch.setenv("PACEBRIDGE_R_PYTHON", str(tmp_path / "bin" / "python"))
    with pytest.raises(RMissingError, match="No module named 'rpy2'"):
        r_versions([])


def test_the_users_own_r_is_used_when_named_without_their_profile(monkeypatch, r_code, tmp_path):
    private = private_runtime()
    (tmp_path / ".Rprofile").write_text("stop('this profile fails')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LATIN_1", os.fsdecode(b"Zo\xeb"))
    monkeypatch.setenv("PACEBRIDGE_R_PYTHON", str(private.python))
    monkeypatch.setenv("PATH", private.environment()["PATH"])
    monkeypatch.setenv("R_MARK", "the user's")
    assert find_runtime().prefix is None
    assert r_code("Sys.getenv('R_MARK')").item() == "the user's"
    assert r_code("Sys.getenv('LATIN_1')").item() == "Zo\N{REPLACEMENT CHARACTER}"


def test_the_private_r_ignores_the_users_r_settings(monkeypatch):
    monkeypatch.setenv("R_LIBS", "elsewhere")
    monkeypatch.setenv("LD_LIBRARY_PATH", "elsewhere")
    assert "elsewhere" not in private_runtime().environment().values()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return bool(state.stdout.strip()) and not state.stdout.strip().startswith("Z")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_r_in_an_endless_loop_ends_with_its_caller(tmp_path: Path, ending):
    (tmp_path / "loop.R").write_text(
        "loop <- function() {cat(Sys.getpid(), file = 'pid'); repeat {}}"
    )
    program = (
        "import pathlib, signal, polars; from pacebridge.rbridge.calls import call_r\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "try: call_r(pathlib.Path('loop.R').absolute(), 'loop', {})\n"
        "except KeyboardInterrupt: print(call_r('common.R', 'sqrt', {'': 9}).item())"
    )
    pid = tmp_path / "pid"
    with subprocess.Popen(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
    ) as caller:
        wait_until(lambda: pid.exists() and pid.read_text())
        caller.send_signal(ending)
        printed, _ = caller.communicate(timeout=60)
    assert printed == (b"3.0\n" if ending == signal.SIGINT else b"")
    wait_until(lambda: not is_running(pid.read_text()))


def test_r_killed_in_a_command_leaves_the_earlier_result_and_no_process(cli, r_code, tmp_path):
    panel, results = tmp_path / "panel.csv", tmp_path / "results"
    small_panel().to_csv(panel, index=False)
    assert cli("slopes", panel, "-o", results).status == 0
    earlier = {file.name: file.read_bytes() for file in results.iterdir()}
    # The real stage runs, and R is killed as it enters the fit, with a process of its own running.
    worker = r_code(
        """
        system(paste("sleep 600 & echo $! >", shQuote(file)))
        trace("lme", quote(tools::pskill(Sys.getpid(), tools::SIGKILL)),
              where = asNamespace("nlme"), print = FALSE)
        Sys.getpid()""",
        file=str(tmp_path / "pid"),
    ).item()
    killed = cli("slopes", panel, "--engine", "r", "-o", results)
    assert (killed.status, killed.out) == (1, "")
    assert "R stopped in mid-call" in killed.err
    assert {file.name: file.read_bytes() for file in results.iterdir()} == earlier
    assert pacebridge.load(results).provenance["engine"] == "native"
    assert not list(tmp_path.glob(".results*"))
    assert not is_running(worker)
    wait_until(lambda: not is_running((tmp_path / "pid").read_text().strip()))
