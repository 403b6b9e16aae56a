"""Calls a function of an R script, and brings back its value, notes and errors."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pacebridge.core.errors import IN_STUDY, FitError, InputError, RMissingError
from pacebridge.core.notes import add_note
from pacebridge.rbridge.runtime import SCRIPTS, find_runtime
from pacebridge.rbridge.session import call_bridge


def call_r(script: str | Path, function: str, arguments: Mapping[str, object]) -> Any:
    """Source `script` and call `function`. The argument named "" is given without a name."""
    reply = call_bridge("bridge_call", str(SCRIPTS / script), function, arguments, IN_STUDY.get())
    for kind, text in zip(reply["kinds"], reply["notes"], strict=True):
        add_note(kind, text)
    if "refusal" in reply:
        fields = {name: value[0] for name, value in reply["refusal"].items() if value is not None}
        raise InputError(**fields)
    if "error" in reply:
        raise FitError(f"R stopped in {function}(): {reply['error'][0]}")
    return reply["value"]


def r_versions(packages: Iterable[str]) -> dict[str, str | None]:
    """The versions of R and of each package; None for a package that is not installed."""
    reply = call_bridge("bridge_versions", list(packages))
    return {name: None if version is None else version[0] for name, version in reply.items()}


def has_package(package: str) -> bool:
    return r_versions([package])[package] is not None


def require_packages(packages: Iterable[str]) -> dict[str, str | None]:
    versions = r_versions(packages)
    for package, version in versions.items():
        if version is None:
            advice = find_runtime().how_to_install(package)
            raise RMissingError(f"The R package {package} is not installed. {advice}")
    return versions
