"""The cell references and the gold standard that go by a name."""

import shutil
import tomllib
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from pacebridge.clocks.pinned_files import github_url, pinned_file
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.home import home, require_writable_home, user_path
from pacebridge.io.outputs.atomic import atomic_file
from pacebridge.io.r_files.rfiles import read_r_frame

Use = Literal["cells", "calibration"]
_FOLDER = Path(__file__).parent / "references"


class Reference(NamedTuple):
    use: Use
    holds: str
    citation: str
    terms: str
    source: dict[str, str] | None = None
    columns: list[str] | None = None


REFERENCES = {
    name: Reference(**stated)
    for name, stated in tomllib.loads((_FOLDER / "references.toml").read_text("utf-8")).items()
}


def names_for(use: Use) -> tuple[str, ...]:
    return tuple(name for name, reference in REFERENCES.items() if reference.use == use)


def _path(name: str) -> Path:
    return (
        home() / "references" / f"{name}.rda"
        if REFERENCES[name].source
        else _FOLDER / f"{name}.csv"
    )


def locate(source: object, use: Use) -> object:
    """The table that a name stands for. Anything else is the user's own, and is returned."""
    if not isinstance(source, str):
        return source
    if source not in names_for(use):
        if Path(source).suffix or user_path(source).exists():
            return source
        raise InputError(
            f"{source!r} is neither a file nor one of {name_some(names_for(use), len(REFERENCES))}."
        )
    if not (path := _path(source)).exists():
        raise InputError(f"{source} is not bundled. Run `pacebridge references add {source}`.")
    columns = REFERENCES[source].columns
    return read_r_frame(path)[columns].set_axis(["probe", "beta"], axis=1) if columns else path


def list_references() -> pd.DataFrame:
    """The references that `cells` and `score --calibrate` take by name, with their terms of use.

    Returns
    -------
    DataFrame
        A row for each: `reference`, `status`, `use`, `holds`, `citation` and `terms`.

    Examples
    --------
    >>> import pacebridge
    >>> pacebridge.list_references()[["reference", "status"]].head(2)
        reference   status
    0       blood  bundled
    1  blood-epic  bundled
    """
    rows = [
        (name, _status(name), one.use, one.holds, one.citation, one.terms)
        for name, one in REFERENCES.items()
    ]
    return pd.DataFrame(rows, columns=["reference", "status", "use", "holds", "citation", "terms"])


def _status(name: str) -> str:
    if not REFERENCES[name].source:
        return "bundled"
    return "added" if _path(name).exists() else "not added"


def add_reference(name: str, source: str | PathLike[str] | None = None) -> None:
    """Download one of `list_references`. `source` is a copy of its file, or a mirror's URL.

    Returns
    -------
    None
        From then on, `estimate_cells` or `score` takes the reference by its name.

    Examples
    --------
    >>> import pacebridge
    >>> pacebridge.add_reference("epidish-blood7")  # doctest: +SKIP
    """
    if name not in REFERENCES:
        known = name_some(REFERENCES, len(REFERENCES))
        raise InputError(f"There is no reference {name!r}. There are {known}.")
    if (pinned := REFERENCES[name].source) is None:
        raise InputError(f"{name} is bundled already.")
    require_writable_home()
    given = source or github_url(pinned["repository"], pinned["commit"], pinned["path"])
    with (
        pinned_file(given, pinned["sha256"], name, f"references add {name}") as file,
        atomic_file(_path(name)) as draft,
    ):
        shutil.copyfile(file, draft)
