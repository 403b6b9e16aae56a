"""A folder that carries R to a machine with no network."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from rattler import Subdir

from pacebridge.core.digests import digest
from pacebridge.core.errors import InputError, name_some
from pacebridge.io.outputs.atomic import atomic_file
from pacebridge.rbridge.conda_forge import choose_packages, download_packages, left_out
from pacebridge.rbridge.cran import download_sources
from pacebridge.rbridge.packages import SPECS, Platform
from pacebridge.rbridge.runtime import CRAN_ONLY

_CONTENTS = "pacebridge-r.json"
NO_BUILD = "conda-forge has no build for this platform."


class Carried(NamedTuple):
    archives: list[Path]
    sources: dict[str, Path]
    missing: dict[str, str]


def download_r(folder: Path, platform: Platform, channel: str, cran: str | None) -> dict[str, str]:
    """Fill the folder. Return the R packages that it lacks, each with the reason."""
    records = choose_packages(channel, platform)
    archives = download_packages(records, folder)
    sources, failures = download_sources(CRAN_ONLY, cran, folder) if cran else ({}, {})
    missing = dict.fromkeys(left_out(records), NO_BUILD) | failures
    contents = {
        "platform": platform,
        "specs": SPECS,
        "archives": [path.name for path in archives],
        "sources": {name: path.name for name, path in sources.items()},
        "missing": missing,
        "sha256": {path.name: digest(path) for path in [*archives, *sources.values()]},
    }
    with atomic_file(folder / _CONTENTS) as draft:
        draft.write_text(json.dumps(contents, indent=1), "utf-8")
    return missing


def open_folder(folder: Path) -> Carried:
    """Its files, once they are known to be whole, and meant for this machine."""
    here = Subdir.current()
    again = f"On a machine with a network, run: pacebridge r download FOLDER --platform {here}"
    try:
        contents = json.loads((folder / _CONTENTS).read_text("utf-8"))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise InputError(f"{folder} does not hold a finished download of R. {again}") from None
    if contents["specs"] != SPECS:
        raise InputError(f"{folder} was filled by another version of pacebridge. {again}")
    if contents["platform"] != str(here):
        raise InputError(f"{folder} holds R for {contents['platform']}, not {here}. {again}")
    if damaged := _damaged(folder, contents["sha256"].items()):
        raise InputError(f"In {folder}, copy again what is missing or cut: {name_some(damaged)}.")
    return Carried(
        [folder / name for name in contents["archives"]],
        {package: folder / name for package, name in contents["sources"].items()},
        contents["missing"],
    )


def _damaged(folder: Path, checksums: Iterable[tuple[str, str]]) -> list[str]:
    return [
        name
        for name, sha256 in checksums
        if not (folder / name).is_file() or digest(folder / name) != sha256
    ]
