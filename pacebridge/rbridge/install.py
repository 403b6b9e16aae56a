"""Builds the private R from conda-forge. It needs no root and no conda."""

import asyncio
import json
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from pacebridge.core.errors import InputError, RMissingError
from pacebridge.core.home import home
from pacebridge.core.progress import progress
from pacebridge.rbridge.runtime import CRAN_ONLY, READY, SCRIPTS, private_runtime, require_unix
from pacebridge.rbridge.session import stop_worker

CONDA_PACKAGES = {
    "emmeans": ">=2.0,<3",
    "flexsurv": ">=2.3,<3",
    "glmnet": ">=4.1,<6",
    "jsonlite": ">=2.0,<3",
    "lme4": ">=2.0,<3",
    "lmerTest": ">=3.1,<4",
    "lmtest": ">=0.9,<1",
    "MASS": ">=7.3,<8",
    "nlme": ">=3.1,<4",
    "nnet": ">=7.3,<8",
    "pbapply": ">=1.7,<2",
    "plm": ">=2.6,<3",
    "quadprog": ">=1.5,<2",
    "sandwich": ">=3.1,<4",
    "survey": ">=4.4,<5",
    "survival": ">=3.8,<4",
}
_SPECS = [
    "python 3.12.*",
    "r-base 4.5.*",
    "rpy2 >=3.6,<3.7",
    *(f"r-{name.lower()} {versions}" for name, versions in CONDA_PACKAGES.items()),
]


def install_r(sources: Sequence[Path] = (), cran: bool = True) -> list[str]:
    """Install what is not yet there. Return the CRAN-only packages that are still missing."""
    require_unix()
    prefix = home() / "r"
    if any(character.isspace() for character in str(prefix)):
        raise InputError(
            f"R cannot start from {prefix}, because that path has a space. "
            "Set PACEBRIDGE_HOME to a folder without one."
        )
    for source in sources:
        if not source.exists():
            raise InputError(f"There is no R source package at {source}.")
    home().mkdir(parents=True, exist_ok=True)
    with progress("Installing R (about 2 GB)"), FileLock(home() / "r.lock"):
        stop_worker()
        _build_environment(prefix)
        for source in sources:
            run = _install_sources([str(source.absolute())])
            if run.returncode:
                raise RMissingError(f"R could not install {source}:\n{run.stdout.strip()[-600:]}")
        if cran and (missing := _missing(prefix)):
            _install_sources(missing)
        return _missing(prefix)


def _build_environment(prefix: Path) -> None:
    ready, begun = prefix / READY, prefix / "pacebridge-installing"
    if ready.exists() and json.loads(ready.read_text()) == _SPECS:
        return
    if begun.exists():
        _clear(prefix, keep=begun)  # an interrupted installation may hold half a package
    elif not ready.exists() and prefix.exists() and any(prefix.iterdir()):
        raise InputError(f"{prefix} holds other files. Set PACEBRIDGE_HOME to another folder.")
    try:
        asyncio.run(_solve_and_link(prefix, begun))
    except Exception as error:  # py-rattler's errors share no base class
        raise RMissingError(f"R could not be installed from conda-forge: {error}") from None
    begun.write_text(json.dumps(_SPECS))
    begun.replace(ready)


def _clear(prefix: Path, keep: Path) -> None:
    """The mark stays, so that the folder is still known as ours if this is interrupted too."""
    for entry in set(prefix.iterdir()) - {keep}:
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()


async def _solve_and_link(prefix: Path, begun: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"], _SPECS, virtual_packages=rattler.VirtualPackage.detect()
    )
    prefix.mkdir(exist_ok=True)
    begun.touch()
    (prefix / READY).unlink(missing_ok=True)
    await rattler.install(records, target_prefix=prefix, show_progress=False)


def _missing(prefix: Path) -> list[str]:
    return [name for name in CRAN_ONLY if not (prefix / "lib/R/library" / name / "Meta").is_dir()]


def _install_sources(packages: Sequence[str]) -> subprocess.CompletedProcess[str]:
    runtime = private_runtime()
    return subprocess.run(
        [runtime.rscript(), SCRIPTS / "install_packages.R", *packages],
        env=runtime.environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
