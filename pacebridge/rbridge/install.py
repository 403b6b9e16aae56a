"""Builds the private R, from the network or from a folder. It needs no root and no conda."""

import asyncio
import json
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

import rattler
from filelock import FileLock

from pacebridge.core.errors import InputError, RMissingError
from pacebridge.core.home import home, require_writable_home
from pacebridge.core.progress import progress
from pacebridge.rbridge.conda_forge import choose_packages, download_packages, left_out
from pacebridge.rbridge.cran import download_sources
from pacebridge.rbridge.offline import NO_BUILD, Carried, open_folder
from pacebridge.rbridge.packages import CONDA_PACKAGES, SPECS
from pacebridge.rbridge.runtime import CRAN_ONLY, READY, SCRIPTS, private_runtime, require_unix
from pacebridge.rbridge.session import stop_worker
from pacebridge.rbridge.transfer import finish

_BEGUN = "pacebridge-installing"
_LIBRARY = "lib/R/library"
_LOG_LINES = 12


def install_r(
    channel: str, cran: str | None, sources: Sequence[Path] = (), folder: Path | None = None
) -> dict[str, str]:
    """Install what is not yet there. Return the R packages still missing, each with the reason.

    With a `folder` from `download_r`, neither the channel nor CRAN is asked.
    """
    require_unix()
    prefix, downloads = home() / "r", home() / ".r-downloads"
    if any(character.isspace() for character in str(prefix)):
        raise InputError(
            f"R cannot start from {prefix}, because that path has a space. "
            "Set PACEBRIDGE_HOME to a folder without one."
        )
    for source in sources:
        if not source.exists():
            raise InputError(f"There is no R source package at {source}.")
    require_writable_home()
    home().mkdir(parents=True, exist_ok=True)
    with progress("Installing R (about 2 GB)"), FileLock(home() / "r.lock"):
        stop_worker()
        _refuse_other_files(prefix)
        carried = open_folder(folder) if folder else None
        archives, reasons = _archives(prefix, carried, channel, downloads)
        if archives:
            _link(archives, prefix, downloads / "unpacked")
        for source in sources:
            if failure := _install_source(prefix, source):
                raise RMissingError(failure)
        wanted = _missing(prefix, CRAN_ONLY)
        files = carried.sources if carried else {}
        if wanted and cran and not carried:
            files, failures = download_sources(wanted, cran, downloads)
            reasons |= failures
        reasons |= {name: _install_source(prefix, files[name]) for name in wanted if name in files}
        shutil.rmtree(downloads, ignore_errors=True)  # kept after an error, for the next attempt
        missing = _missing(prefix, [*CONDA_PACKAGES, *CRAN_ONLY])
        return {name: reasons.get(name) or "CRAN was not asked." for name in missing}


def _refuse_other_files(prefix: Path) -> None:
    ours = (prefix / READY).exists() or (prefix / _BEGUN).exists()
    if not ours and prefix.exists() and any(prefix.iterdir()):
        raise InputError(f"{prefix} holds other files. Set PACEBRIDGE_HOME to another folder.")


def _archives(
    prefix: Path, carried: Carried | None, channel: str, downloads: Path
) -> tuple[list[Path], dict[str, str]]:
    """The conda packages to link, if they would add anything, and why any R package is lacking."""
    ready = prefix / READY
    current = ready.exists() and json.loads(ready.read_text()) == SPECS
    wanted = set(_missing(prefix, CONDA_PACKAGES))
    if carried:
        needless = current and wanted <= set(carried.missing)
        return [] if needless else carried.archives, dict(carried.missing)
    if current and not wanted:
        return [], {}
    try:
        records = choose_packages(channel)
    except RMissingError as error:
        if not current:
            raise
        return [], dict.fromkeys(wanted, str(error))
    reasons = dict.fromkeys(left_out(records), NO_BUILD)
    needless = current and wanted <= set(reasons)
    return [] if needless else download_packages(records, downloads), reasons


def _link(archives: Sequence[Path], prefix: Path, unpacked: Path) -> None:
    async def link() -> None:
        read = rattler.RepoDataRecord.from_package_archive
        records = await asyncio.gather(*(read(path.absolute()) for path in archives))
        await rattler.install(records, prefix, cache_dir=unpacked, show_progress=False)

    begun = prefix / _BEGUN
    prefix.mkdir(exist_ok=True)
    if begun.exists():
        _clear(prefix, keep=begun)  # an interrupted installation may hold half a package
    begun.touch()
    (prefix / READY).unlink(missing_ok=True)
    try:
        finish(link())
    except Exception as error:  # py-rattler's errors share no base class
        raise RMissingError(f"R could not be unpacked into {prefix}: {error}") from None
    begun.write_text(json.dumps(SPECS))
    begun.replace(prefix / READY)


def _clear(prefix: Path, keep: Path) -> None:
    """The mark stays, so that the folder is still known as ours if this is interrupted too."""
    for entry in set(prefix.iterdir()) - {keep}:
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def _missing(prefix: Path, names: Iterable[str]) -> list[str]:
    return [name for name in names if not (prefix / _LIBRARY / name / "Meta").is_dir()]


def _install_source(prefix: Path, source: Path) -> str:
    """Return the end of R's log if it fails, and otherwise nothing."""
    runtime = private_runtime()
    run = subprocess.run(
        [runtime.rscript(), SCRIPTS / "install_packages.R", prefix / _LIBRARY, source.absolute()],
        env=runtime.environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    log = run.stdout.strip().splitlines()[-_LOG_LINES:]
    return "\n".join([f"R could not install {source.name}:", *log]) if run.returncode else ""
