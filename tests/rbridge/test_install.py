"""`r install` and `r download`, against a conda channel and a CRAN on loopback."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import rattler

from pacebridge.core.errors import InputError, RMissingError
from pacebridge.rbridge import conda_forge, install, transfer
from pacebridge.rbridge.install import install_r
from pacebridge.rbridge.runtime import CRAN_ONLY, READY, find_runtime
from tests.rbridge.mock_repositories import Repositories

HERE = str(rattler.Subdir.current())
GLMNET = "r-glmnet-4.1-0.tar.bz2"


@pytest.fixture
def server(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setattr(transfer, "PAUSES", (0, 0, 0))
    with Repositories() as server:
        server.stock(HERE)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def real_rscript():
    """A script for the made-up R to pass its work on with. It comes before `prefix`."""
    real = find_runtime()
    path = real.environment()["PATH"]
    return f'#!/bin/sh\nunset R_HOME\nPATH="{path}" exec {real.rscript()} "$@"\n'


@pytest.fixture
def prefix(monkeypatch, tmp_path):
    monkeypatch.setenv("PACEBRIDGE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(install, "stop_worker", lambda: None)  # it is not this R's
    return tmp_path / "home" / "r"


@pytest.fixture
def r(cli, server):
    return lambda *words: cli(
        "r", *words, "--channel", server.channel, "--cran-mirror", server.cran
    )


def has(prefix, package):
    return (prefix / READY).exists() and (prefix / "lib/R/library" / package / "Meta").is_dir()


def test_runs_at_once_and_in_turn_install_once_and_leave_no_downloads(server, prefix):
    with ThreadPoolExecutor(2) as pool:
        missing = list(pool.map(lambda _: tuple(install_r(server.channel, None)), range(3)))
    assert missing == [CRAN_ONLY] * 3
    assert (server.downloads().count(GLMNET), has(prefix, "glmnet")) == (1, True)
    assert {entry.name for entry in prefix.parent.iterdir()} <= {"r", "r.lock"}


@pytest.mark.parametrize("lack", [{"without": ["r-flexsurv"]}, {"needs": {"r-flexsurv": ["r-x"]}}])
def test_a_package_with_no_build_costs_only_itself_and_comes_once_it_has_one(
    server, prefix, r, lack
):
    server.stock(HERE, **lack)
    for _ in range(2):
        finished = r("install", "--no-cran")
        assert finished.status == 0
        assert "Not installed: flexsurv. conda-forge has no build" in finished.out
    assert (server.downloads().count(GLMNET), has(prefix, "survival")) == (1, True)
    with pytest.MonkeyPatch.context() as offline:
        offline.setattr(server, "files", {})
        assert "flexsurv. Could not read the list" in r("install", "--no-cran").out
    server.stock(HERE)
    assert "flexsurv" not in r("install", "--no-cran").out
    assert has(prefix, "flexsurv")


def test_a_channel_without_r_itself_is_an_error(server, prefix, r):
    server.stock(HERE, without=["rpy2"])
    finished = r("install")
    assert (finished.status, prefix.exists()) == (3, False)
    assert "has no R for this platform" in finished.err
    assert "rpy2" in finished.err


def test_a_bad_connection_is_outlasted_and_a_slow_one_is_not_cut(server, prefix, monkeypatch):
    monkeypatch.setattr(transfer, "STALL_SECONDS", 1)
    monkeypatch.setattr(transfer, "PAUSES", (0,) * 8)
    server.faults["repodata.json"] = ["busy"]
    server.faults[GLMNET] = ["busy", "cut", "corrupt", "stall"]
    server.faults["r-lme4-2.0-0.tar.bz2"] = ["slow"] * 8
    install_r(server.channel, None)
    assert not server.faults[GLMNET]
    assert (prefix / "lib/R/library/glmnet/Meta/made-up").read_text() == "r-glmnet"
    assert has(prefix, "lme4")


@pytest.mark.parametrize(("fault", "words"), [("busy", "503"), ("corrupt", "wrong checksum")])
def test_a_lasting_fault_is_named_and_the_next_run_goes_on_from_there(
    server, prefix, monkeypatch, fault, words
):
    monkeypatch.setattr(transfer, "_AT_ONCE", 1)
    last = conda_forge.choose_packages(server.channel)[-1].file_name
    server.faults[last] = [fault] * 3
    with pytest.raises(RMissingError, match=f"{last}.*{words}"):
        install_r(server.channel, None)
    server.asked.clear()
    install_r(server.channel, None)
    assert (server.downloads(), has(prefix, "glmnet")) == ([last], True)


def test_a_list_of_packages_that_stalls_ends_with_advice(server, prefix, monkeypatch):
    monkeypatch.setattr(conda_forge, "INDEX_SECONDS", 0.3)
    server.faults["repodata.json"] = ["stall"] * 8
    with pytest.raises(RMissingError, match=r"no answer in 0.3 seconds\n.*--channel"):
        install_r(server.channel, None)


def configure(tmp_path, text):
    (tmp_path / "config/rattler").mkdir(parents=True)
    (tmp_path / "config/rattler/config.toml").write_text(text)


def test_a_configured_mirror_is_used(server, prefix, tmp_path):
    configure(tmp_path, f'[mirrors]\n"{server.url}/blocked" = ["{server.channel}"]')
    install_r(f"{server.url}/blocked", None)
    assert has(prefix, "glmnet")
    assert not [path for path in server.asked if "blocked" in path]


@pytest.mark.parametrize("place", ["file", "variable"])
def test_a_configured_proxy_is_used(server, prefix, tmp_path, monkeypatch, place):
    if place == "file":
        configure(tmp_path, f'[proxy-config]\nhttp = "{server.url}"')
    else:
        monkeypatch.setenv("HTTP_PROXY", server.url)
    install_r(server.channel, server.cran)
    assert has(prefix, "glmnet")
    assert f"{server.cran}/src/contrib/PACKAGES.gz" in server.asked
    assert all(path.startswith(server.url) for path in server.asked)


def test_settings_that_cannot_be_read_are_named(prefix, r, tmp_path):
    configure(tmp_path, "[mirrors")
    finished = r("install")
    assert finished.status == 3
    assert "settings of mirrors and proxies" in finished.err


@pytest.mark.r
def test_cran_gives_one_package_and_rs_log_explains_the_other(real_rscript, server, prefix, r):
    server.stock(HERE, rscript=real_rscript)
    server.stock_cran(rptR="", clubSandwich="Imports: absentPackage\n")
    finished = r("install")
    assert (finished.status, has(prefix, "rptR")) == (0, True)
    assert "Not installed: clubSandwich. R could not install" in finished.out
    assert "absentPackage" in finished.out


@pytest.mark.parametrize(
    ("file", "fault", "words"),
    [
        ("PACKAGES.gz", "busy", "503"),
        ("PACKAGES.gz", "corrupt", "is not CRAN's list"),
        ("rptR_1.0-2.tar.gz", "corrupt", "wrong checksum"),
        ("rptR_1.0-2.tar.gz", "busy", "clubSandwich. {cran} does not list it"),
    ],
)
def test_each_failure_of_cran_has_its_reason(server, prefix, r, file, fault, words):
    server.stock_cran(rptR="")
    server.faults[file] = [fault] * 3
    finished = r("install")
    assert (finished.status, has(prefix, "glmnet")) == (0, True)
    assert words.format(cran=server.cran) in finished.out


def test_nothing_stays_of_an_interrupted_run_though_the_clearing_is_interrupted_too(
    server, prefix, monkeypatch
):
    def interrupt(*_, **__):
        (prefix / "half").mkdir(exist_ok=True)
        raise KeyboardInterrupt

    for module, step in ((rattler, "install"), (install.shutil, "rmtree")):
        with monkeypatch.context() as patch:
            patch.setattr(module, step, interrupt)
            with pytest.raises(KeyboardInterrupt):
                install_r(server.channel, None)
        assert not (prefix / READY).exists()
    install_r(server.channel, None)
    assert (has(prefix, "glmnet"), (prefix / "half").exists()) == (True, False)


def test_an_upgrade_that_cannot_download_leaves_r_working(server, prefix):
    install_r(server.channel, None)
    (prefix / READY).write_text('["r-base 4.4.*"]')
    server.faults[GLMNET] = ["busy"] * 3
    with pytest.raises(RMissingError, match="Could not download"):
        install_r(server.channel, None)
    server.files = {}
    with pytest.raises(RMissingError, match="Could not read the list"):
        install_r(server.channel, None)
    assert has(prefix, "glmnet")


def test_a_folder_of_other_files_is_left_alone(server, prefix):
    prefix.mkdir(parents=True)
    (prefix / "analysis.R").touch()
    with pytest.raises(InputError, match="holds other files"):
        install_r(server.channel, None)
    assert [file.name for file in prefix.iterdir()] == ["analysis.R"]


def test_a_path_with_a_space_is_refused(server, monkeypatch, tmp_path):
    monkeypatch.setenv("PACEBRIDGE_HOME", str(tmp_path / "my files"))
    with pytest.raises(InputError, match=r"has a space.*PACEBRIDGE_HOME"):
        install_r(server.channel, None)


@pytest.mark.r
def test_a_downloaded_folder_installs_with_no_request(real_rscript, server, prefix, r, tmp_path):
    server.stock(HERE, without=["r-flexsurv"], rscript=real_rscript)
    server.stock_cran(rptR="")
    fetched = r("download", tmp_path / "made", "--platform", HERE)
    assert "Not downloaded: flexsurv" in fetched.out
    server.asked.clear()
    finished = r("install", "--from", (tmp_path / "made").rename(tmp_path / "my copy"))
    assert (finished.status, server.asked) == (0, [])
    assert (has(prefix, "glmnet"), has(prefix, "rptR")) == (True, True)
    assert "Not installed: flexsurv. conda-forge has no build" in finished.out


def test_a_folder_suits_an_old_system_of_the_stated_platform_and_no_other(
    server, prefix, r, tmp_path
):
    other = "linux-64" if HERE == "linux-aarch64" else "linux-aarch64"
    server.stock(other, needs={"r-base": ["__glibc >=2.17"], "r-plm": ["__glibc >=2.34"]})
    assert "Not downloaded: plm." in r("download", tmp_path, "--platform", other).out
    finished = r("install", "--from", tmp_path)
    assert (finished.status, prefix.exists()) == (2, False)
    assert f"holds R for {other}, not {HERE}" in finished.err


def test_a_folder_that_is_unfinished_cut_or_outdated_is_refused(prefix, r, tmp_path):
    def refusal():
        finished = r("install", "--from", tmp_path)
        assert (finished.status, prefix.exists()) == (2, False)
        return finished.err

    assert "does not hold a finished download" in refusal()
    r("download", tmp_path, "--platform", HERE, "--no-cran")
    (tmp_path / GLMNET).write_bytes((tmp_path / GLMNET).read_bytes()[:-1])
    assert f"missing or cut: '{GLMNET}'" in refusal()
    contents = tmp_path / "pacebridge-r.json"
    contents.write_text(json.dumps(json.loads(contents.read_text()) | {"specs": []}))
    assert "another version of pacebridge" in refusal()
