import os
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
