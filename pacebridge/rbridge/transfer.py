"""Downloads files, through the configured mirrors and proxies, and outlasts a bad connection."""

import asyncio
import hashlib
import time
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

from rattler import Client, Config
from rattler.package_streaming import download_to_writer

from pacebridge.core.errors import RMissingError
from pacebridge.core.progress import progress

T = TypeVar("T")

STALL_SECONDS = 20.0
PAUSES = (0.0, 0.5, 2.0)
"""The seconds before each attempt."""
_AT_ONCE = 10


class Download(NamedTuple):
    url: str
    path: Path
    checksum: tuple[str, str] | None = None
    """The name of the hash, and its value."""
    size: int = 1

    def is_whole(self) -> bool:
        if not (self.checksum and self.path.exists()):
            return False
        name, expected = self.checksum
        hasher = hashlib.new(name, usedforsecurity=False)  # else a FIPS system refuses CRAN's MD5
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hasher).hexdigest() == expected


def configuration() -> Config:
    return Config.load_from_default_locations("pacebridge")


def finish(work: Coroutine[Any, Any, T]) -> T:
    """Run py-rattler's work to its end."""
    try:
        return asyncio.run(work)
    except BaseException:
        time.sleep(0.2)  # its cancelled tasks still report back, and panic if Python has ended
        raise


def download_all(downloads: Sequence[Download], label: str) -> None:
    """A file that is there already, with the right checksum, is kept."""
    for download in downloads:
        download.path.parent.mkdir(parents=True, exist_ok=True)
    finish(_download_all(downloads, label))


async def _download_all(downloads: Sequence[Download], label: str) -> None:
    # The client's retries end once the headers are in, and its time-out would cut a slow download.
    client = Client.from_config(configuration(), max_retries=0)
    turn = asyncio.Semaphore(_AT_ONCE)
    with progress(label, sum(one.size for one in downloads)) as advance:

        async def in_turn(download: Download) -> None:
            async with turn:
                if not download.is_whole():
                    await _download(client, download)
            advance(download.size)

        await asyncio.gather(*map(in_turn, downloads))


async def _download(client: Client, download: Download) -> None:
    for pause in PAUSES:
        await asyncio.sleep(pause)
        with download.path.open("wb") as file:
            failure = await _attempt(client, download.url, file)
        if not failure and (not download.checksum or download.is_whole()):
            return
    download.path.unlink()
    raise RMissingError(f"Could not download {download.url}: {failure or 'wrong checksum'}.")


async def _attempt(client: Client, url: str, file: BinaryIO) -> str | None:
    """Return what went wrong, if anything did."""
    transfer, received = asyncio.create_task(download_to_writer(client, url, file)), -1
    try:
        while file.tell() > received:
            received = file.tell()
            await asyncio.wait([transfer], timeout=STALL_SECONDS)
            if transfer.done():
                return str(error) if (error := transfer.exception()) else None
        return f"nothing arrived for {STALL_SECONDS:g} seconds"
    finally:
        transfer.cancel()
