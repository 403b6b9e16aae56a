"""Illumina's probe IDs."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Ints

# EPICv2 and MSA add the strand, the conversion, the chemistry and a replicate number.
_SUFFIX = re.compile(r"_[TB][CON]\d{2,3}$")
_PROBE = re.compile(r"cg\d{5}|C[Gg]\d{8}|[Cc][Hh]\.\w+\.\d+|rs[1-9]\d{5}|nv[-.]GRCh|ctl_\d{8}")


Wanted = Callable[[str], bool] | None
"""The test of which names to read; None stands for all."""


def cut_suffix(probe: str) -> str:
    """Cut an EPICv2 or MSA suffix: `cg00000029_TC21` is `cg00000029`, `chr1_12345` stays."""
    suffix = _SUFFIX.search(probe)
    return probe[: suffix.start()] if suffix else probe


def is_probe(name: str) -> bool:
    """Whether a name has the form of an Illumina probe ID."""
    return _PROBE.match(name) is not None


def mostly_probes(names: Sequence[str]) -> bool:
    return 2 * sum(map(is_probe, names)) > len(names)


def restore_case(probes: "pd.Index[str]") -> "pd.Index[str]":
    """Undo what SAS, Stata and spreadsheets do to column names: `CG00000029` is `cg00000029`."""
    if not probes.str.startswith("C").any():
        return probes
    lower = probes.str.replace(r"^C[Gg](\d{8})", r"cg\1", regex=True)
    return lower.str.replace(r"^C[Hh](\.\w+\.\d)", r"ch\1", regex=True)


def matcher(probes: Collection[str]) -> Callable[[str], bool]:
    """The test of whether an ID is among these, as it stands or without its suffix."""
    wanted = frozenset(probes)
    return lambda probe: probe in wanted or ("_" in probe and cut_suffix(probe) in wanted)


def positions(probes: "pd.Index[str]", wanted: Wanted) -> Ints:
    """Where the wanted probes stand."""
    if wanted is None:
        return np.arange(len(probes))
    return np.flatnonzero(np.fromiter(map(wanted, probes.tolist()), bool, len(probes)))


def as_names(labels: Iterable[Any]) -> "pd.Index[str]":
    """Labels of any type as text without outer spaces; a missing label is empty."""
    index = pd.Index(labels, tupleize_cols=False)
    names = index.astype("str").fillna("").str.strip().rename(None)
    return names.str.removesuffix(".0") if index.dtype.kind == "f" else names
