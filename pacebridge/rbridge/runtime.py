"""Finds the R to use, and the environment that it starts in."""

import os
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from pacebridge.core.errors import RMissingError
from pacebridge.core.home import home

CRAN_ONLY = ("rptR", "clubSandwich")
READY = "pacebridge-ready.json"
"""Written last by `r install`, so that an interrupted installation is never used."""

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the scripts inside the package, and a checkout beside it.
SCRIPTS = (
    _PACKAGE / "r_scripts" if (_PACKAGE / "r_scripts").is_dir() else _PACKAGE.parent / "r_scripts"
)


@dataclass(frozen=True)
class Runtime:
    """A Python that has rpy2, and through it an R."""

    python: Path
    prefix: Path | None = None
    """The private environment, or None for the user's own R."""

    def environment(self) -> dict[str, str]:
        variables = {_as_utf8(name): _as_utf8(value) for name, value in os.environ.items()}
        if self.prefix:
            foreign = ("R_", "RPY2_", "PYTHON", "LD_LIBRARY_PATH")
            variables = {
                name: value
                for name, value in variables.items()
                if not name.startswith(foreign) or name == "R_ENABLE_JIT"  # it changes no answer
            }
            variables["R_HOME"] = str(self.prefix / "lib" / "R")
            variables["R_LIBS_USER"] = str(self.prefix / "lib" / "R" / "library")
            variables["R_ENVIRON_USER"] = os.devnull
            variables["PATH"] = os.pathsep.join(
                [str(self.prefix / "bin"), variables.get("PATH", os.defpath)]
            )
        # A profile could change contrasts or the random generator, or stop rpy2's own Rscript.
        variables["R_PROFILE_USER"] = os.devnull
        # Names such as TNF-α need UTF-8, and our scripts match some of R's messages in English.
        variables["LC_ALL"] = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        variables["LANGUAGE"] = "en"
        return variables

    def rscript(self) -> str:
        return str(self.prefix / "bin" / "Rscript") if self.prefix else "Rscript"

    def how_to_install(self, package: str) -> str:
        if not self.prefix:
            return f'Run install.packages("{package}") in your R.'
        if package in CRAN_ONLY:
            return f"Run: pacebridge r install (without CRAN, add --package {package}.tar.gz)"
        return (
            "Run: pacebridge r install. If that finds no build of it for this machine, use the "
            "native engine, or an R of your own."
        )


def _as_utf8(text: str) -> str:
    """rpy2 has R list every environment variable, which fails at a byte that is not UTF-8."""
    return os.fsdecode(os.fsencode(text).decode(errors="replace").encode())


def require_unix() -> None:
    if sys.platform == "win32":
        raise RMissingError("The R engine needs a Unix-like system. On Windows, run it in WSL.")


def private_runtime() -> Runtime:
    prefix = home() / "r"
    return Runtime(prefix / "bin" / "python", prefix)


def find_runtime() -> Runtime:
    """PACEBRIDGE_R_PYTHON if it is set, else the private R, else this Python if it has rpy2."""
    require_unix()
    if chosen := os.environ.get("PACEBRIDGE_R_PYTHON"):
        if not Path(chosen).is_file():
            raise RMissingError(
                f"PACEBRIDGE_R_PYTHON names {chosen}, which is not a file. "
                "Point it at a Python that has rpy2, or unset it."
            )
        return Runtime(Path(chosen))
    if (home() / "r" / READY).exists():
        return private_runtime()
    if find_spec("rpy2"):
        return Runtime(Path(sys.executable))
    raise RMissingError(
        "The R engine needs R, which is not set up. Run: pacebridge r install\n"
        "To use an R of your own instead, install pacebridge's extra [r]."
    )
