"""Chooses and downloads R and its packages from conda-forge."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import rattler
from rattler import GenericVirtualPackage, PackageName, RepoDataRecord, Subdir, Version
from rattler.exceptions import ConfigError, GatewayError, InvalidChannelError, SolverError

from pacebridge.core.errors import RMissingError
from pacebridge.core.progress import progress
from pacebridge.rbridge.packages import ENGINE_SPECS, PACKAGE_SPECS, SPECS, Platform
from pacebridge.rbridge.transfer import Download, configuration, download_all, finish

INDEX_SECONDS = 120.0
_OLDEST_SYSTEM = {
    "linux": {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"},
    "osx": {"__unix": "0", "__osx": "12.0"},
}


def choose_packages(channel: str, platform: Platform | None = None) -> list[RepoDataRecord]:
    """For this machine, or for any of a platform. An R package that has no build is left out."""
    try:
        with (
            progress("Choosing R's packages"),
            TemporaryDirectory(ignore_cleanup_errors=True) as index,
        ):
            solving = _solve(channel, platform, Path(index))
            return finish(asyncio.wait_for(solving, INDEX_SECONDS))
    except SolverError as error:
        raise RMissingError(f"{channel} has no R for this platform: {error}") from None
    except ConfigError as error:
        raise RMissingError(f"The settings of mirrors and proxies are wrong: {error}") from None
    except (GatewayError, InvalidChannelError, TimeoutError) as error:
        why = str(error) or f"no answer in {INDEX_SECONDS:g} seconds"
        raise RMissingError(
            f"Could not read the list of packages at {channel}: {why}\n"
            "Name a mirror with --channel, or a proxy in HTTPS_PROXY. For a machine with no "
            "network, see `pacebridge r download --help`."
        ) from None


async def _solve(channel: str, platform: Platform | None, index: Path) -> list[RepoDataRecord]:
    gateway = rattler.Gateway.from_config(configuration(), cache_dir=index)
    platforms = [Subdir(platform) if platform else Subdir.current(), Subdir("noarch")]
    system = _system(platform)

    async def solve(specs: list[str]) -> list[RepoDataRecord]:
        return await rattler.solve([channel], specs, gateway, platforms, virtual_packages=system)

    with suppress(SolverError):
        return await solve(SPECS)
    specs = ENGINE_SPECS
    records = await solve(specs)
    for spec in PACKAGE_SPECS.values():
        with suppress(SolverError):
            records = await solve([*specs, spec])
            specs = [*specs, spec]
    return records


def _system(platform: Platform | None) -> list[GenericVirtualPackage]:
    if platform is None:
        return [one.into_generic() for one in rattler.VirtualPackage.detect()]
    return [
        GenericVirtualPackage(PackageName(name), Version(version), rattler.BuildString("0"))
        for name, version in _OLDEST_SYSTEM[platform.partition("-")[0]].items()
    ]


def left_out(records: Sequence[RepoDataRecord]) -> list[str]:
    """The R packages that were asked for, and are not among these."""
    held = {record.name.normalized for record in records}
    return [name for name, spec in PACKAGE_SPECS.items() if spec.split()[0] not in held]


def download_packages(records: Sequence[RepoDataRecord], folder: Path) -> list[Path]:
    downloads = [
        Download(
            record.url,
            folder / Path(record.file_name).name,
            ("sha256", record.sha256.hex()) if record.sha256 else None,
            record.size or 1,
        )
        for record in records
    ]
    download_all(downloads, "Downloading R")
    return [one.path for one in downloads]
