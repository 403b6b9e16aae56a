"""Downloads source packages from CRAN. It needs no R."""

import gzip
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

from pacebridge.core.errors import RMissingError
from pacebridge.rbridge.transfer import Download, download_all


def download_sources(
    names: Sequence[str], mirror: str, folder: Path
) -> tuple[dict[str, Path], dict[str, str]]:
    """The file of each package that arrived, and the reason for each that did not."""
    shelf = f"{mirror.rstrip('/')}/src/contrib"
    try:
        index = _index(Download(f"{shelf}/PACKAGES.gz", folder / "PACKAGES.gz"))
    except RMissingError as error:
        return {}, dict.fromkeys(names, str(error))
    files, failures = {}, {}
    for name in names:
        entry = re.search(rf"^Package: {name}\nVersion: ([\d.-]+)\n((?:.+\n?)*)", index, re.M)
        if not entry:
            failures[name] = f"{mirror} does not list it."
            continue
        file, md5 = f"{name}_{entry[1]}.tar.gz", re.search(r"^MD5sum: (\w+)", entry[2], re.M)
        try:
            checksum = ("md5", md5[1]) if md5 else None
            files[name] = _fetch(Download(f"{shelf}/{file}", folder / file, checksum))
        except RMissingError as error:
            failures[name] = str(error)
    return files, failures


def _index(download: Download) -> str:
    try:
        return gzip.decompress(_fetch(download).read_bytes()).decode(errors="replace")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise RMissingError(f"{download.url} is not CRAN's list of packages.") from None
    finally:
        download.path.unlink(missing_ok=True)


def _fetch(download: Download) -> Path:
    download_all([download], f"Downloading {download.path.name} from CRAN")
    return download.path
