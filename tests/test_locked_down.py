"""A read-only install, and a user who has no home folder.

Root may write anywhere, so a file stands where each folder would be: that stops everyone.
"""

import os
import subprocess
import sys
import tempfile

import pytest

from pacebridge.clocks.named_references import REFERENCES
from pacebridge.core import home
from pacebridge.core.caches import spare_cache

pytestmark = pytest.mark.skipif(os.name != "posix", reason="on Windows, every user has a profile")

DOWNLOADED = next(name for name, one in REFERENCES.items() if one.source)
COMPILED = """
from pacebridge.core.jit import jit

@jit()
def double(x):
    return 2 * x

print(double(21), double.stats.cache_path)
"""


@pytest.fixture
def homeless(tmp_path, monkeypatch):
    """Runs Python in the temporary folder, and returns what it printed."""
    for name in [name for name in os.environ if name.startswith(("XDG_", "MPL", "NUMBA_"))]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("PACEBRIDGE_HOME", raising=False)
    for name in ("home", "__pycache__"):
        (tmp_path / name).touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)

    def run(code):
        (script := tmp_path / "script.py").write_text(code)
        finished = subprocess.run([sys.executable, script], capture_output=True, text=True)
        assert (finished.returncode, finished.stderr) == (0, "")
        return finished.stdout

    return run


def test_numba_and_matplotlib_keep_their_caches_in_the_temporary_folder(homeless, tmp_path):
    figures = "import pacebridge.report.drawing, matplotlib; print(matplotlib.get_cachedir())"
    answer, *caches = homeless(COMPILED + figures).split()
    assert answer == "42"
    assert [cache.startswith(f"{tmp_path}/pacebridge-cache-") for cache in caches] == [True, True]


def test_a_cache_that_others_can_write_in_is_not_used(homeless):
    spare_cache("numba").parent.chmod(0o777)
    assert homeless(COMPILED).split() == ["42", "None"]


def test_a_link_is_not_taken_for_the_cache(homeless, tmp_path):
    folder = spare_cache("numba").parent
    folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    assert spare_cache("numba") is None


@pytest.mark.parametrize("is_known", [True, False])
def test_clocks_are_listed_and_adding_says_what_to_set(homeless, cli, monkeypatch, is_known):
    def unknown(name):
        raise RuntimeError

    if not is_known:
        monkeypatch.setattr(home, "user_cache_path", unknown)
    assert "horvath,bundled" in cli("clocks", "list").out
    for command in (
        ("clocks", "add", "mine", "--from", "horvath"),
        ("references", "add", DOWNLOADED, "--from", "copy.rda"),
        ("r", "install", "--from", "carried"),
    ):
        finished = cli(*command)
        assert finished.status == 2
        assert "Set the environment variable PACEBRIDGE_HOME" in finished.err


def test_a_path_from_an_unknown_home_is_explained(cli):
    finished = cli("slopes", "~no-such-user/panel.csv")
    assert finished.status == 2
    assert "Give its full path" in finished.err
