"""Outputs that appear whole or not at all, and never in place of anything but our own.

Everything is written beside its destination, flushed, and then renamed. A folder of ours lists its
files and their checksums in a hidden manifest, which is how we tell them from any that the user
adds or edits.
"""

import ctypes
import json
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from pacebridge.core.digests import digest
from pacebridge.core.errors import InputError
from pacebridge.core.home import user_path
from pacebridge.core.termination import orderly_termination
from pacebridge.io.files.streams import split_name
from pacebridge.io.outputs import windows
from pacebridge.io.outputs.drafts import draft_beside, remove, sweep

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", ".rds")
MANIFEST = ".pacebridge"
_PATIENCE_SECONDS = 60
_FILE_BROWSERS = (".DS_Store", "desktop.ini", "Thumbs.db")
"""What the Finder and Explorer leave in a folder that looks empty."""

StrPath = str | os.PathLike[str]


def names_folder(path: StrPath) -> bool:
    """Whether an output is a folder, rather than one file."""
    given = user_path(path)
    return given.is_dir() or not given.suffix[1:2].isalpha() or str(path).endswith(("/", os.sep))


def check_destination(
    path: StrPath, inputs: Iterable[object], suffixes: Iterable[str] = TABLE_SUFFIXES
) -> None:
    """Refuse, before any work is done, a file or folder that could not or must not be written."""
    target = _resolve(path)
    with _explained(path):
        ours = _own_files(target) if names_folder(path) else {}
        for source in _paths(inputs):
            if any(_same(source, target / name) for name in {Path(), *ours}) or (
                target.is_file() and _same(source, target.parent)
            ):
                raise InputError(
                    f"Cannot write to {path}: that would overwrite the input {source.name}. "
                    "Choose another name."
                )
        if not names_folder(path) and target.suffix.lower() not in suffixes:
            raise InputError(
                f"Cannot write to {path}: the name must end in {', '.join(suffixes)}, "
                "or be a folder's (end it with /)."
            )
        parent = next(parent for parent in target.parents if parent.exists())
        if not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
            raise InputError(f"Cannot write to {path}: {parent} is not a writable folder.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"Cannot write to {path}: it is read-only. Choose another name.")


@contextmanager
def atomic_file(path: StrPath) -> Iterator[Path]:
    """Yield a path to write, with the same suffix. It becomes `path` if the block ends well."""
    target = _resolve(path)
    with _explained(path):
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write to {path}: it is not a file. Choose another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft_beside(target, target.suffix) as draft:
            draft.touch()
            _keep_permissions(target, draft)
            yield draft
            _flush(draft)
            windows.move(draft, target)


@contextmanager
def atomic_folder(
    path: StrPath, marker: str, checksums: Mapping[Path, str] | None = None
) -> Iterator[Path]:
    """Yield an empty folder to fill. It becomes `path` if the block ends well.

    `marker` is a file that this kind of output always has, such as `result.json`, so that one kind
    does not replace another. Runs into the same folder take turns. `checksums` are those of the
    files there now, for a manifest that has none.
    """
    target = _resolve(path)
    with _explained(path):
        _own_files(target, marker)
        target.parent.mkdir(parents=True, exist_ok=True)
        previous = _beside(target, "previous")
        with orderly_termination(), _turn(target), draft_beside(target) as draft:
            _tidy(target, draft, previous)  # after a run that was killed
            try:
                draft.mkdir()
                _keep_permissions(target, draft)
                yield draft
                _seal(draft, marker)
                ours = _own_files(target, marker)
                _carry_over(target, draft, set(ours))
                for name, checksum in ours.items():
                    checksum = checksum or (checksums or {}).get(name)
                    if checksum and (target / name).is_file() and digest(target / name) != checksum:
                        set_aside(target / name, draft / name, _link)
                if not target.exists():
                    windows.move(draft, target)
                elif not _exchange(draft, target):
                    windows.move(target, previous)
                    windows.move(draft, target)
            finally:
                _tidy(target, draft, previous)


def set_aside(edited: Path, place: Path, move: Callable[[Path, Path], object]) -> None:
    """Keep a user's version of one of our files, beside the `place` of our new one."""
    marks = (f"edited-{number}" if number > 1 else "edited" for number in count(1))
    names = (place.with_name(f"{place.stem}.{mark}{place.suffix}") for mark in marks)
    kept = next(name for name in names if not os.path.lexists(name))
    kept.parent.mkdir(parents=True, exist_ok=True)
    move(edited, kept)
    logging.getLogger("pacebridge").warning(
        "%s is not as pacebridge wrote it, so it is kept as %s.", edited, kept.name
    )


def _resolve(path: StrPath) -> Path:
    given = user_path(path)
    for cause in filter(None, map(windows.objection, given.parts[bool(given.anchor) :])):
        raise InputError(f"Cannot write to {path}: {cause}. Choose another name.")
    return given.resolve()


def _beside(target: Path, suffix: str) -> Path:
    return target.with_name(f".{target.name}.{suffix}")


def _paths(inputs: Iterable[object]) -> Iterator[Path]:
    for source in inputs:
        if isinstance(source, list | tuple):
            yield from _paths(source)
        elif isinstance(source, str | os.PathLike):
            yield split_name(user_path(source))[0]


def _same(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return False


@contextmanager
def _explained(path: StrPath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = " Close any program that has it open, such as Excel." * windows.is_in_use(error)
        raise InputError(
            f"Cannot write to {path}: {error.strerror or error}. What was there is unchanged."
            + advice
        ) from error


@contextmanager
def _turn(target: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = _beside(target, "lock")
    try:
        held = FileLock(lock).acquire(timeout=_PATIENCE_SECONDS)
    except Timeout:
        raise InputError(
            f"Another run is writing to {target}. Wait for it, or choose another folder."
        ) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes it on release
                lock.unlink()


def _own_files(folder: Path, marker: str | None = None) -> dict[Path, str | None]:
    """What we wrote there last time, with checksums. Refuses a folder that we cannot replace."""
    if not folder.exists():
        return {}
    if not folder.is_dir():
        raise InputError(f"Cannot write a folder at {folder}: it is a file. Choose another name.")
    if os.path.ismount(folder) or Path.cwd().is_relative_to(folder):
        raise InputError(
            f"Cannot replace {folder}: it is a mount point, or you are working in it. "
            f"Name a new folder, such as {folder / 'results'}."
        )
    sweep(folder)
    if all(entry.name in _FILE_BROWSERS for entry in folder.iterdir()):
        return {}
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if marker in (None, manifest["marker"]):
            checksums = dict(manifest.get("sha256", {}))
            return {Path(name): checksums.get(name) for name in [MANIFEST, *manifest["files"]]}
    raise InputError(
        f"Cannot write to {folder}: it holds something other than this command's earlier output. "
        "Name a new or empty folder."
    )


def _seal(draft: Path, marker: str) -> None:
    entries = sorted(draft.rglob("*"))
    names = [entry.relative_to(draft).as_posix() for entry in entries]
    checksums = {name: digest(draft / name) for name in names if (draft / name).is_file()}
    manifest = json.dumps({"marker": marker, "files": names, "sha256": checksums}, indent=2)
    (draft / MANIFEST).write_bytes(f"{manifest}\n".encode())
    for entry in (*entries, draft / MANIFEST):
        if entry.is_file() and not entry.is_symlink():
            _flush(entry)


def _carry_over(old: Path, new: Path, ours: set[Path]) -> None:
    """Give the new folder what the user added to the old one, which keeps it too until the swap."""

    def fail(error: OSError) -> None:
        if old.exists():
            raise error

    for folder, folders, files in os.walk(old, onerror=fail):
        for entry in (Path(folder, name) for name in (*folders, *files)):
            name = entry.relative_to(old)
            if name in ours:
                continue
            copy = new / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if entry.is_dir() and not entry.is_symlink():
                copy.mkdir(entry.stat().st_mode & 0o777, exist_ok=True)
            elif copy.exists():
                raise InputError(
                    f"Cannot write to {old}: that would overwrite {name}, which was added to it. "
                    "Move that file, or name another folder."
                )
            else:
                _link(entry, copy)


def _link(source: Path, copy: Path) -> None:
    # To remove the old name of a read-only file, Windows would make the new one writable too.
    if not windows.IS_WINDOWS or os.access(source, os.W_OK):
        with suppress(OSError, NotImplementedError):
            os.link(source, copy, follow_symlinks=False)
            return
    shutil.copy2(source, copy, follow_symlinks=False)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can: Linux and macOS, on local disks."""
    if os.name != "posix":
        return False
    libc, here, swap = ctypes.CDLL(None), -100, 2
    if hasattr(libc, "renameat2"):
        return bool(libc.renameat2(here, bytes(first), here, bytes(second), swap) == 0)
    return hasattr(libc, "renamex_np") and libc.renamex_np(bytes(first), bytes(second), swap) == 0


def _tidy(target: Path, draft: Path, previous: Path) -> None:
    """Finish or undo a swap by two renames."""
    if previous.exists() and not target.exists():
        windows.move(previous, target)
    elif previous.exists():
        with suppress(OSError, InputError):  # a folder that is not ours stays
            _own_files(previous)
            remove(draft)
            windows.move(previous, draft)  # so that a later run knows what is left of it
            remove(draft)


def _keep_permissions(old: Path, new: Path) -> None:
    """Results that the user made private stay private."""
    if old.exists():
        new.chmod(old.stat().st_mode & 0o7777 | 0o600)


def _flush(path: Path) -> None:
    with path.open("rb+" if os.name == "nt" else "rb") as file:
        os.fsync(file.fileno())
