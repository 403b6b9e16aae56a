"""Illumina's probe IDs."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pacebridge.core.arrays import Bools, Ints

# EPICv2 and MSA add the strand, the conversion, the chemistry and a replicate number.
_SUFFIX = re.compile(r"_[TB][CON]\d{2,3}$")
_PROBE = re.compile(r"cg\d{5}|C[Gg]\d{8}|[Cc][Hh]\.\w+\.\d+|rs[1-9]\d{5}|nv[-.]GRCh|ctl_\d{8}")


Wanted = Callable[["pd.Index[str]"], Bools] | None
"""The test of which names to read; None stands for all."""


def cut_suffix(probe: str) -> str:
    """Cut an EPICv2 or MSA suffix: `cg00000029_TC21` is `cg00000029`, `chr1_12345` stays."""
    suffix = _SUFFIX.search(probe)
    return probe[: suffix.start()] if suffix else probe


def is_probe(name: str) -> bool:
    """Whether a name has the form of an Illumina probe ID."""
    return _PROBE.match(name) is not None


def are_probes(names: "pd.Index[str]") -> Bools:
    return np.asarray(pc.match_substring_regex(pa.array(names.array), f"^(?:{_PROBE.pattern})"))


def mostly_probes(names: Sequence[str]) -> bool:
    return 2 * sum(map(is_probe, names)) > len(names)


def restore_case(probes: "pd.Index[str]") -> "pd.Index[str]":
    """Undo what SAS, Stata and spreadsheets do to column names: `CG00000029` is `cg00000029`."""
    if not probes.str.startswith("C").any():
        return probes
    lower = probes.str.replace(r"^C[Gg](\d{8})", r"cg\1", regex=True)
    return lower.str.replace(r"^C[Hh](\.\w+\.\d)", r"ch\1", regex=True)


def matcher(probes: Collection[str]) -> Callable[["pd.Index[str]"], Bools]:
    """The test of which IDs are among these, as they stand or without their suffixes."""
    wanted = frozenset(probes)

    def among(ids: "pd.Index[str]") -> Bools:
        if len(ids) > len(wanted):  # which repays Arrow's making a table of its own
            table = pa.array(wanted, pa.large_string())
            return np.asarray(pc.is_in(pa.array(ids.array, pa.large_string()), table))
        return np.fromiter(map(wanted.__contains__, ids.tolist()), bool, len(ids))

    def test(ids: "pd.Index[str]") -> Bools:
        if ids.str.contains("_", regex=False).any():
            return among(ids) | among(ids.str.replace(_SUFFIX.pattern, "", regex=True))
        return among(ids)

    return test


def positions(probes: "pd.Index[str]", wanted: Wanted) -> Ints:
    """Where the wanted probes stand."""
    return np.arange(len(probes)) if wanted is None else np.flatnonzero(wanted(probes))


def as_names(labels: Iterable[Any]) -> "pd.Index[str]":
    """Labels of any type as text without outer spaces; a missing label is empty."""
    index = pd.Index(labels, tupleize_cols=False)
    names = index.astype("str").fillna("").str.strip().rename(None)
    return names.str.removesuffix(".0") if index.dtype.kind == "f" else names
