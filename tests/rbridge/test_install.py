"""`r install` with conda-forge replaced by a stand-in that links one file."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
import rattler

from pacebridge.core.errors import InputError, RMissingError
from pacebridge.rbridge import install
from pacebridge.rbridge.install import install_r
from pacebridge.rbridge.runtime import READY


class Forge:
    def __init__(self, prefix):
        self.prefix, self.installs, self.failure = prefix, 0, None

    async def solve(self, *_, **__):
        if isinstance(self.failure, OSError):
            raise self.failure

    async def install(self, records, target_prefix, **_):
        self.installs += 1
        (target_prefix / "lib").mkdir(exist_ok=True)
        (target_prefix / "lib" / f"attempt{self.installs}").touch()
        await asyncio.sleep(0.05)
        if self.failure:
            raise self.failure

    def is_ready(self):
        return (self.prefix / READY).exists()


@pytest.fixture
def forge(monkeypatch, tmp_path):
    forge = Forge(tmp_path / "r")
    monkeypatch.setenv("PACEBRIDGE_HOME", str(tmp_path))
    monkeypatch.setattr(rattler, "solve", forge.solve)
    monkeypatch.setattr(rattler, "install", forge.install)
    return forge


def test_runs_at_once_and_in_turn_install_once(forge):
    with ThreadPoolExecutor(2) as pool:
        missing = list(pool.map(lambda _: install_r(cran=False), range(3)))
    assert missing == [["rptR", "clubSandwich"]] * 3
    assert (forge.installs, forge.is_ready()) == (1, True)


def test_nothing_stays_of_an_interrupted_run_though_the_clearing_is_interrupted_too(
    forge, monkeypatch
):
    def interrupt(_):
        raise KeyboardInterrupt

    forge.failure = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        install_r(cran=False)
    assert not forge.is_ready()
    forge.failure = None
    with monkeypatch.context() as patch:
        patch.setattr(install.shutil, "rmtree", interrupt)
        with pytest.raises(KeyboardInterrupt):
            install_r(cran=False)
    install_r(cran=False)
    assert forge.is_ready()
    assert [file.name for file in (forge.prefix / "lib").iterdir()] == ["attempt2"]


def test_an_upgrade_without_a_network_leaves_r_working(forge):
    install_r(cran=False)
    (forge.prefix / READY).write_text('["r-base 4.4.*"]')
    forge.failure = OSError("no route")
    with pytest.raises(RMissingError, match="conda-forge: no route"):
        install_r(cran=False)
    assert forge.is_ready()


def test_a_folder_of_other_files_is_left_alone(forge):
    forge.prefix.mkdir()
    (forge.prefix / "analysis.R").touch()
    with pytest.raises(InputError, match="holds other files"):
        install_r(cran=False)
    assert [file.name for file in forge.prefix.iterdir()] == ["analysis.R"]


def test_a_path_with_a_space_is_refused(forge, monkeypatch, tmp_path):
    monkeypatch.setenv("PACEBRIDGE_HOME", str(tmp_path / "my files"))
    with pytest.raises(InputError, match=r"has a space.*PACEBRIDGE_HOME"):
        install_r(cran=False)
