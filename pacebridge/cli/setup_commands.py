"""The commands `r install`, `r download` and `doctor`."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from pacebridge.core.errors import RMissingError
from pacebridge.core.home import home
from pacebridge.rbridge.calls import r_versions
from pacebridge.rbridge.packages import CONDA_FORGE, CONDA_PACKAGES, CRAN, Platform
from pacebridge.rbridge.runtime import CRAN_ONLY, find_runtime

r = App(name="r", help="Install a private R for the R engine.")


@r.command
def install(
    *,
    folder: Annotated[Path | None, Parameter(name="--from")] = None,
    package: list[Path] | None = None,
    cran: bool = True,
    channel: str = CONDA_FORGE,
    cran_mirror: str = CRAN,
) -> None:
    """Install R and its packages into pacebridge's own folder. It is safe to run again.

    Parameters
    ----------
    folder
        A folder that `pacebridge r download` filled. No network is then used.
    package
        A local source package of rptR or clubSandwich, for a machine that cannot reach CRAN.
    cran
        Ask CRAN for rptR and clubSandwich, which conda-forge lacks.
    channel
        The URL of conda-forge, or of a mirror of it.
    cran_mirror
        The URL of CRAN, or of a mirror of it.
    """
    from pacebridge.rbridge.install import install_r

    missing = install_r(channel, cran_mirror if cran else None, package or (), folder)
    print(f"R is ready in {home() / 'r'}.")
    _explain(missing, "Not installed")


@r.command
def download(
    folder: Path,
    /,
    *,
    platform: Platform,
    cran: bool = True,
    channel: str = CONDA_FORGE,
    cran_mirror: str = CRAN,
) -> None:
    """Download R for a machine with no network, where `r install --from FOLDER` installs it.

    Parameters
    ----------
    folder
        The folder to fill, with about 450 MB. A second run keeps the files that are whole.
    platform
        That of the machine with no network. osx-arm64 is Apple Silicon.
    cran
        Ask CRAN for rptR and clubSandwich, which conda-forge lacks.
    channel
        The URL of conda-forge, or of a mirror of it.
    cran_mirror
        The URL of CRAN, or of a mirror of it.
    """
    from pacebridge.rbridge.offline import download_r

    missing = download_r(folder, platform, channel, cran_mirror if cran else None)
    print(f"R for {platform} is in {folder}.")
    print("Copy that folder, and run there: pacebridge r install --from FOLDER")
    _explain(missing, "Not downloaded")


def _explain(missing: dict[str, str], heading: str) -> None:
    for reason in dict.fromkeys(missing.values()):
        names = ", ".join(name for name in missing if missing[name] == reason)
        print(f"{heading}: {names}. {reason}")
    if missing:
        print("Only the R engine of a stage that uses such a package needs it.")
    if missing.keys() & set(CRAN_ONLY):
        print("To install rptR or clubSandwich from a file: r install --package FILE.tar.gz")


def doctor() -> None:
    """Report the versions of Python, R and their packages, and what is missing."""
    import numpy  # noqa: F401  (loads the BLAS that threadpoolctl reports)
    from threadpoolctl import threadpool_info

    print(f"pacebridge {version('pacebridge')}, Python {platform.python_version()}, in {home()}")
    print(", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas", "polars")))
    for blas in threadpool_info():
        print(
            f"BLAS: {blas['internal_api']} {blas.get('architecture')}, {blas['num_threads']} cores"
        )
    print("Native engine: ready")
    try:
        runtime = find_runtime()
        versions = r_versions([*CONDA_PACKAGES, *CRAN_ONLY])
    except RMissingError as error:
        print(f"R engine: not ready. {error}")
        return
    whose = "the private" if runtime.prefix else "your own"
    print(f"R engine: ready, with {whose} R, by {runtime.python}")
    for name, number in versions.items():
        print(f"  {name:<13}{number or 'missing. ' + runtime.how_to_install(name)}")
