"""Adds a clock to the catalogue, from its authors' repository or from the user's own file."""

import hashlib
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from pacebridge.clocks.catalogue import load_clock
from pacebridge.clocks.clock import Clock
from pacebridge.clocks.published import BUNDLED, PUBLISHED, how_to_add
from pacebridge.clocks.store import NAME, store
from pacebridge.core.errors import InputError
from pacebridge.core.progress import progress


def add_clock(name: str, source: object = None) -> Clock:
    """Keep a clock under a name, in place of any that was added under it before.

    `source` is whatever `load_clock` takes. DunedinPACE needs none: it is downloaded.
    `list_clocks` gives the terms of use.
    """
    name = name.lower()
    if name in BUNDLED:
        raise InputError(f"{name} is bundled already. Add another clock under another name.")
    if not NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a clock. Use letters, digits, - and _.")
    published = PUBLISHED.get(name)
    if published and published.sha256 and published.url:
        clock = _load_pinned(name, published.url if source is None else source, published.sha256)
    elif source is None:
        way_out = how_to_add(name) if published else "Name its file with --from."
        raise InputError(f"There is no download for {name}. {way_out}")
    else:
        clock = load_clock(source, name)
        if published and clock.rules != "framinghampace":
            raise InputError(f"{source} is not a FraminghamPACE model. {how_to_add(name)}")
    store(clock)
    return clock


def _load_pinned(name: str, source: object, sha256: str) -> Clock:
    """A published name must always mean the same weights."""
    if isinstance(source, str) and source.startswith(("http://", "https://")):
        with TemporaryDirectory() as folder:
            return load_clock(_download(name, source, sha256, Path(folder)), name)
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path is None or not path.is_file():
        raise InputError(f"There is no file {source}. Give {PUBLISHED[name].file}.")
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != sha256:
            raise _wrong_file(name, path, sha256)
    return load_clock(path, name)


def _download(name: str, url: str, sha256: str, folder: Path) -> Path:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        with progress(f"Downloading {name}"):
            return Path(pooch.retrieve(url, f"sha256:{sha256}", "model.rda", folder))
    except OSError as error:  # as all of requests' errors are
        raise InputError(
            f"Could not download {url} ({error}). Nothing was added. Try again, or get the file "
            f"by other means and run `pacebridge clocks add {name} --from FILE`."
        ) from None
    except ValueError:
        raise _wrong_file(name, url, sha256) from None


def _wrong_file(name: str, source: object, sha256: str) -> InputError:
    return InputError(
        f"{source} does not have the checksum of the published {name} (SHA-256 {sha256}), so "
        "nothing was added. Get it again or, if it is another version, add it under another name."
    )
