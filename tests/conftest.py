import gc
import os
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from pacebridge.cli.main import main
from pacebridge.rbridge.calls import call_r, has_package
from pacebridge.rbridge.runtime import CRAN_ONLY

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

# On the tests' small data, R would spend longer compiling our scripts than running them.
os.environ.setdefault("R_ENABLE_JIT", "0")

SLOW_FILES = (
    "tests/test_fixtures.py",
    "tests/training/test_against_glmnet.py",
    "tests/test_docs.py",
    "tests/pace/test_known_answers.py",
    "tests/study/test_demo.py",
    "tests/report/test_page.py",
    "tests/io/test_table_limits.py",
    "tests/io/test_table_properties.py",
    "tests/study/test_real_data.py",
    "tests/test_cluster.py",
    "tests/test_new_stage.py",
    "tests/test_verify.py",
)


@pytest.hookimpl(wrapper=True)
def pytest_collection(session):
    """xdist refuses to run if its workers disagree on the tests' names. Each collects on a day
    of its own, so that a name that holds the time fails always, and not now and then.
    """
    worker = getattr(session.config, "workerinput", {"workerid": "gw0"})["workerid"]
    now, ahead = time.time, 86_400 * int(worker.removeprefix("gw"))
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(time, "time", lambda: now() + ahead)
            return (yield)
    finally:
        ahead = 0  # for a module that has kept the function
        gc.freeze()  # or every full collection would walk all that was imported


def pytest_collection_modifyitems(items):
    """Long files first, so that the workers end together."""
    files = {item: item.nodeid.partition("::")[0] for item in items}
    sizes, ranks = Counter(files.values()), {file: at for at, file in enumerate(SLOW_FILES)}
    items.sort(
        key=lambda item: (ranks.get(files[item], len(ranks)), -sizes[files[item]], files[item])
    )


def pytest_runtest_setup(item):
    """Only the CRAN-only packages excuse a live test. Without R itself, such tests fail."""
    for mark in item.iter_markers("r"):
        for package in mark.args:
            if package in CRAN_ONLY and not has_package(package):
                pytest.skip(f"the R package {package} is not installed")


@pytest.fixture(params=["native", pytest.param("r", marks=pytest.mark.r)])
def engine(request):
    return request.param


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("PACEBRIDGE_REFERENCE_DATA")
    if not folder:
        pytest.skip("PACEBRIDGE_REFERENCE_DATA is not set")
    return Path(folder).absolute()


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs a command in this process: cli("cox", path, "--time", "years")."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Finished(status, *capsys.readouterr())

    return run


@pytest.fixture
def r_code(tmp_path):
    """Evaluates R code with the keywords as variables: r_code("mean(x)", x=[1, 2])."""

    def run(code, **variables):
        script = tmp_path / "snippet.R"
        script.write_text(f"snippet <- function({', '.join(variables)}) {{\n{code}\n}}", "utf-8")
        return call_r(script, "snippet", variables)

    return run
