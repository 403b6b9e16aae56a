"""Files in other people's repositories, which must always be the same ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from pacebridge.core.digests import digest
from pacebridge.core.errors import InputError
from pacebridge.core.home import user_path
from pacebridge.core.progress import progress


def github_url(repository: str, commit: str, path: str) -> str:
    return f"https://raw.githubusercontent.com/{repository}/{commit}/{path}"


def is_url(given: object) -> bool:
    return isinstance(given, str) and given.startswith(("http://", "https://"))


@contextmanager
def pinned_file(given: str | PathLike[str], sha256: str, what: str, command: str) -> Iterator[Path]:
    """The file at a URL or a path, if it has this checksum. `command` is how to add `what`."""
    wrong = InputError(
        f"{given} does not have the checksum of the published file (SHA-256 {sha256}), so "
        f"{what} was not added. Get it again or, if it is another version, use it under another "
        "name."
    )
    if not is_url(given):
        if not (path := user_path(given)).is_file():
            raise InputError(f"There is no file {given}.")
        if digest(path) != sha256:
            raise wrong
        yield path
        return

    import pooch

    pooch.get_logger().setLevel("WARNING")
    with TemporaryDirectory() as folder:
        try:
            with progress(f"Downloading {str(given).rpartition('/')[2]}"):
                path = Path(pooch.retrieve(given, f"sha256:{sha256}", "model.rda", folder))
        except OSError as error:  # as all of requests' errors are
            raise InputError(
                f"Could not download {given} ({error}), so {what} was not added. Try again, or "
                f"get the file by other means and run `pacebridge {command} --from FILE`."
            ) from None
        except ValueError:
            raise wrong from None
        yield path
