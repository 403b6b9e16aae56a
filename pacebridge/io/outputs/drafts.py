"""Hidden files and folders in which an output is written, and which never outlast their run.

A draft is `.STEM.HOST-RANDOM.partial.SUFFIX`. Its run holds a lock on a file of that name plus
`.lock`, and the system frees a lock however a process ends. So a draft whose lock is free was left
by a run that was killed.
"""

import os
import re
import secrets
import shutil
import socket
import stat
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pacebridge.core.termination import orderly_termination

_LOCK = re.compile(r"(?P<draft>\..*\.(?P<host>[0-9a-f]{8})-[0-9a-f]{8}\.partial(\.[^.]*)?)\.lock")
_FOREIGN_SECONDS = 24 * 3600
"""How long another machine's draft is left, since some shared disks keep locks to one machine."""


@contextmanager
def draft_beside(target: Path, suffix: str = "") -> Iterator[Path]:
    """Yield an unused name. Whatever has that name when the block ends is removed."""
    from filelock import FileLock

    sweep(target.parent)
    draft = target.with_name(
        f".{target.stem[:24]}.{_host()}-{secrets.token_hex(4)}.partial{suffix}"
    )
    lock = draft.with_name(f"{draft.name}.lock")
    with orderly_termination(), ExitStack() as stack:
        stack.callback(_forget, lock, draft)
        with suppress(OSError, NotImplementedError):  # a disk without locks is never swept
            stack.enter_context(FileLock(lock))
        stack.callback(remove, draft)
        yield draft


def sweep(folder: Path) -> None:
    """Remove the drafts that killed runs left there."""
    with suppress(OSError):
        for found in filter(None, map(_LOCK.fullmatch, os.listdir(folder))):  # noqa: PTH208 - fast
            with suppress(OSError, NotImplementedError):  # such as the Timeout of a held lock
                _reclaim(folder / found[0], folder / found["draft"], found["host"] == _host())


def _reclaim(lock: Path, draft: Path, is_local: bool) -> None:
    from filelock import FileLock

    # Asked first: a run that has made its draft has already taken its lock.
    was_begun = os.path.lexists(draft)
    age = time.time() - lock.stat().st_mtime
    if is_local or age > _FOREIGN_SECONDS:
        with FileLock(lock).acquire(blocking=False):
            if was_begun:
                remove(draft)
        _forget(lock, draft)


def _forget(lock: Path, draft: Path) -> None:
    """The lock stays for as long as the draft does, so that a later run can try again."""
    with suppress(OSError):
        if os.path.lexists(draft):
            lock.touch()  # Windows removes it on release
        else:
            lock.unlink()


def remove(path: Path) -> None:
    """A file or a folder, as far as it can be."""
    with suppress(OSError):
        if path.is_symlink() or not path.is_dir():
            path.unlink()
            return
        if sys.platform == "win32":  # which does not delete a read-only file
            for entry in path.rglob("*"):
                if not (entry.is_symlink() or os.access(entry, os.W_OK)):
                    entry.chmod(stat.S_IWRITE)
        shutil.rmtree(path, ignore_errors=True)


def _host() -> str:
    return f"{zlib.crc32(os.fsencode(socket.gethostname())):08x}"
