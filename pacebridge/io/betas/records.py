"""What goes into the readers, and what comes out."""

from dataclasses import dataclass
from typing import Annotated, Literal

import pandas as pd
from pydantic import BeforeValidator

from pacebridge.core.arrays import Floats
from pacebridge.core.named_matrix import NamedMatrix
from pacebridge.core.options import Names, Private, PythonOnly
from pacebridge.io.reading import TableReading

Scale = Literal["beta", "percent", "m"]


def _as_plain(names: object) -> object:
    return names.tolist() if hasattr(names, "tolist") else names


class BetaReading(TableReading):
    """How to read a beta matrix."""

    scale: Annotated[Scale, PythonOnly] = "beta"
    """What the matrix holds: betas from 0 to 1, percentages, or M-values."""
    probes_in: Annotated[Literal["rows", "columns"] | None, PythonOnly] = None
    """Where the matrix has its probes. By default the probe IDs show it."""
    probe_names: Annotated[Names, BeforeValidator(_as_plain), PythonOnly, Private] = ()
    """The probe IDs of a bare numpy array."""
    sample_names: Annotated[Names, BeforeValidator(_as_plain), PythonOnly, Private] = ()
    """The sample names of a bare numpy array. By default they are sample_1, sample_2 and so on."""


@dataclass(frozen=True, eq=False)
class Betas:
    """Methylation fractions, probes by samples, with NaN where missing."""

    values: Floats
    probes: "pd.Index[str]"
    samples: "pd.Index[str]"

    def to_r(self) -> NamedMatrix:
        return NamedMatrix(self.values, self.probes.tolist(), self.samples.tolist())


@dataclass(frozen=True, eq=False)
class Chunk(Betas):
    """A tile of a matrix: some probes by some consecutive samples. Do not write to it."""

    first_sample: int
    """The position of its first sample among the source's samples."""
    first_probe: int
    """The position of its first probe among the wanted probes of its own file."""
