"""The commands `r install` and `doctor`."""

import platform
from importlib.metadata import version
from pathlib import Path

from cyclopts import App

from pacebridge.core.errors import RMissingError
from pacebridge.core.home import home
from pacebridge.rbridge.calls import r_versions
from pacebridge.rbridge.install import CONDA_PACKAGES, install_r
from pacebridge.rbridge.runtime import CRAN_ONLY, find_runtime

r = App(name="r", help="Install a private R for the R engine.")


@r.command
def install(*, package: list[Path] | None = None, cran: bool = True) -> None:
    """Install R and its packages into pacebridge's own folder. It is safe to run again.

    Parameters
    ----------
    package
        A local source package of rptR or clubSandwich, for a machine that cannot reach CRAN.
    cran
        Ask CRAN for rptR and clubSandwich, which conda-forge lacks.
    """
    missing = install_r(package or (), cran)
    print(f"R is ready in {home() / 'r'}.")
    if missing:
        why = ", as CRAN did not supply them" if cran else ""
        print(
            f"Not installed{why}: {', '.join(missing)}. "
            "Only the R engines of reliability and trial need them. "
            "To install from a file, add --package FILE.tar.gz."
        )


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
