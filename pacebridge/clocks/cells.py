"""The stage `cells`.

    y   a sample's observed betas
    B   the reference: those probes by cell types

In Houseman's constrained projection (cp), the fractions w minimise |y − Bw|² with w ≥ 0, and on
request with Σw ≤ 1 or Σw = 1. In EpiDISH's robust partial correlations (rpc), b is Huber's
M-estimate for y = a + Bb, and w = max(b, 0) / Σ max(b, 0).
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from pacebridge.clocks.cohort_blocks import Block, WantedBetas, over_blocks
from pacebridge.clocks.named_references import REFERENCES, locate, names_for
from pacebridge.clocks.panel import Panel
from pacebridge.clocks.probe_tables import probe_column
from pacebridge.core.arrays import Floats
from pacebridge.core.counts import counted
from pacebridge.core.errors import FitError, InputError, name_some, opt
from pacebridge.core.notes import note
from pacebridge.core.options import BetasInput, Input, StageOptions
from pacebridge.core.parallel import Parallel
from pacebridge.core.result import Result
from pacebridge.core.stage import Joined, Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.betas import BetaReading, open_betas
from pacebridge.io.betas.scales import RANGES
from pacebridge.io.tables.table import read_table

Total = Literal["free", "at_most_one", "one"]
_HOUSEMAN = (
    "Houseman EA, Accomando WP, Koestler DC, et al. (2012). DNA methylation arrays as surrogate "
    "measures of cell mixture distribution. BMC Bioinformatics. doi:10.1186/1471-2105-13-86"
)
_TESCHENDORFF = (
    "Teschendorff AE, Breeze CE, Zheng SC, Beck S (2017). A comparison of reference-based "
    "algorithms for correcting cell-type heterogeneity in Epigenome-Wide Association Studies. "
    "BMC Bioinformatics. doi:10.1186/s12859-017-1511-5"
)
_MOST_STEPS = 50
_TOTALS = (0.5, 1.5)
"""Fractions that add up to less, or more, are no shares of a whole."""
_ROUNDING = 1e-8
_OWN_COLUMNS = {"probe", "sample", "rmse", "coverage", "status"}
_SMALLEST_SINGULAR_VALUE = 1e-4
"""Relative to the largest. Below it, the probes do not tell the cell types apart."""


class CellsOptions(BetaReading, Parallel, StageOptions):
    """Estimate each sample's cell fractions from a reference of purified cells.

    `rmse` is the root mean square of what the mixture leaves unexplained.
    """

    betas: BetasInput
    """The beta matrix, or several files of one cohort."""
    reference: Annotated[Any, Input("table", names=names_for("cells"))] = "blood"
    """A name from `pacebridge references list`, or a table with a row for each probe and a column
    of mean betas for each cell type."""
    method: Literal["cp", "rpc"] = "cp"
    """Houseman's constrained projection, or EpiDISH's robust partial correlations."""
    total: Total = "free"
    """What the fractions must add up to. With rpc they always add up to 1."""
    min_coverage: Annotated[float, Field(ge=0, le=1)] = 0.8
    """The share of the reference's probes that a sample must have."""
    max_rmse: Annotated[float, Field(gt=0)] = 0.15
    """A sample whose `rmse`, the error of its fitted mixture, is above this gets no fractions."""


@dataclass(frozen=True)
class CellsData:
    betas: WantedBetas
    reference: pd.DataFrame
    """The probes, then the cell types."""


def read(options: CellsOptions) -> CellsData:
    reference = _read_reference(options)
    wanted = frozenset(reference["probe"])
    return CellsData(
        WantedBetas(open_betas(options.betas, options, wanted), wanted).narrowed(), reference
    )


def _read_reference(options: CellsOptions) -> pd.DataFrame:
    table = read_table(locate(options.reference, "cells"), options, "reference")
    id_column = probe_column(table)
    types = [column for column in table.columns if column != id_column]
    if len(types) < 2 or _OWN_COLUMNS.intersection(types):
        raise InputError(
            f"{table.origin} has the columns {name_some(table.columns, 12)}. A reference needs the "
            f"probes and two cell types or more, none called {', '.join(sorted(_OWN_COLUMNS))}."
        )
    means = table.select(numbers=types)
    for name in types:
        if (unusable := ~means[name].between(*RANGES["beta"])).any():
            raise table.refusal(
                int(unusable.argmax()),
                name,
                f"column {name!r} holds "
                "no beta. A reference needs a mean from 0 to 1 for every probe and cell type.",
            )
    if not _separates(means.to_numpy()):
        raise InputError(
            f"The probes of {table.origin} do not tell its cell types apart. Remove a cell type "
            "that repeats or mixes others, or add probes."
        )
    means.insert(0, "probe", table.ids(id_column, unique=True))
    return means


def native(data: CellsData, options: CellsOptions) -> Output:
    source, reference = data.betas.source, data.reference.set_index("probe")
    with data.betas.blocks(options) as blocks:
        panel = Panel(reference.index, blocks.probes)
        means = reference.to_numpy()[panel.order]
        mixtures = _Mixtures(panel, means, options.method, options.total, options.min_coverage)
        parts = over_blocks(_Mixtures.of_block, mixtures, blocks, options, "Estimating cells")
        fits = np.vstack([*parts])
    fractions = pd.DataFrame(fits[:, :-1], columns=[*reference, "rmse", "coverage"])
    failed = fits[:, -1] == 0
    if failed.all():
        raise InputError(
            f"{source.origin} has no sample with enough of the reference's probes: at best "
            f"{fractions['coverage'].max():.0%}, where {opt('min_coverage')} is "
            f"{options.min_coverage:g}. Give the unfiltered matrix, and a {opt('reference')} that "
            "was made for this array."
        )
    if failed.any():
        note.dropped(
            f"{counted(failed.sum(), 'sample(s) has/have', of=len(failed))} too few of the "
            "reference's probes."
        )
    types = list(reference)
    faults = {
        "too few probes observed": failed,
        "no mixture fits": ~(fractions["rmse"] <= options.max_rmse).to_numpy(),
        "total far from 1": ~fractions[types].sum(axis=1).between(*_TOTALS).to_numpy(),
    }
    status = np.select(list(faults.values()), list(faults), "ok")
    if poor := int((~failed & (status != "ok")).sum()):
        note.caution(
            f"{counted(poor, 'sample(s) is/are', of=len(failed))} no mixture of the reference's "
            "cells: no fractions are given. Check that the reference is of the same tissue. To "
            f"fit anyway, raise {opt('max_rmse')} and give {opt('total')} one."
        )
    fractions.loc[status != "ok", types] = np.nan
    fractions.insert(0, "sample", source.samples)
    fractions["status"] = status
    return Output({"fractions": fractions})


@dataclass(frozen=True)
class _Mixtures:
    panel: Panel
    means: Floats
    method: Literal["cp", "rpc"]
    total: Total
    min_coverage: float

    def of_block(self, block: Block) -> Floats:
        """A row for each sample: its fractions, rmse and coverage, and 1 if its probes suffice."""
        return np.array([self._of_sample(betas) for betas in self.panel.take(block.values).T])

    def _of_sample(self, betas: Floats) -> list[float]:
        observed = np.flatnonzero(~np.isnan(betas))
        y, means, coverage = betas[observed], self.means[observed], len(observed) / len(self.means)
        x = np.column_stack([np.ones(len(y)), means]) if self.method == "rpc" else means
        if coverage < self.min_coverage or not _separates(x):
            return [*np.full(means.shape[1] + 1, np.nan), coverage, 0]
        fractions = _regress(x, y) if self.method == "rpc" else _project(x, y, self.total)
        return [*fractions, np.sqrt(np.mean((y - means @ fractions) ** 2)), coverage, 1]


def _separates(means: Floats) -> bool:
    if len(means) < means.shape[1]:
        return False
    singular = np.linalg.svd(means, compute_uv=False)
    return bool(singular[-1] > _SMALLEST_SINGULAR_VALUE * singular[0])


def _regress(x: Floats, y: Floats) -> Floats:
    """NaN if no cell type has a part in the sample."""
    from pacebridge.numerics.huber import huber

    with suppress(FitError):
        parts = huber(x, y, _MOST_STEPS).coefficients[1:].clip(0)
        if parts.sum() > _ROUNDING:
            return np.asarray(parts / parts.sum())
    return np.full(x.shape[1] - 1, np.nan)


def _project(means: Floats, y: Floats, total: Total) -> Floats:
    from scipy.optimize import nnls

    fractions: Floats = nnls(means, y)[0]
    if total == "free" or (total == "at_most_one" and fractions.sum() <= 1):
        return fractions
    # Where Σw = 1, y − Bw = (y1' − B)w. A row that asks for Σw = 1 then only scales the answer.
    stacked = np.vstack([y[:, None] - means, np.ones(means.shape[1])])
    fractions = nnls(stacked, np.append(np.zeros(len(y)), 1))[0]
    return fractions / float(fractions.sum())


def _joined_columns(options: CellsOptions) -> list[str]:
    return [*_read_reference(options).columns[1:], "rmse", "coverage"]


def _doubts(result: Result) -> list[str]:
    counts = result["fractions"].query("status != 'ok'")["status"].value_counts(sort=False)
    return [
        f"{counted(count, 'sample(s) has/have')} no fractions: {status}."
        for status, count in counts.items()
    ]


def _citations(result: Result) -> list[str]:
    method = _TESCHENDORFF if result.options.get("method") == "rpc" else _HOUSEMAN
    named = result.provenance["inputs"].get("reference")
    reference = REFERENCES.get(named) if isinstance(named, str) else None
    return [method, reference.citation] if reference else [method]


STAGE = Stage(
    name="cells",
    options=CellsOptions,
    positional=("betas",),
    read=read,
    excerpts=lambda data: {"betas": data.betas.excerpt},
    native=native,
    r_packages=lambda options: ("MASS",) if options.method == "rpc" else ("quadprog",),
    tolerances=(
        Tolerance("fractions.*", 1e-9, "absolute", "quadprog solves the normal equations."),
    ),
    individuals=("fractions",),
    citations=_citations,
    joined=Joined("fractions", _joined_columns, _doubts),
    tables={
        "fractions": "Each sample's fraction of each cell type, with `rmse` and `status`.",
    },
    example="""
    >>> cohort = pacebridge.simulate_methylation(3)  # simulated
    >>> result = pacebridge.estimate_cells(cohort.betas, reference=cohort.cell_reference)
    >>> result.table.iloc[:, :7].round(2)
         sample   Neu  CD4T  CD8T  Mono    NK  Bcell
    0  sim00001  0.58  0.15  0.12  0.10  0.04   0.02
    1  sim00002  0.53  0.13  0.03  0.08  0.13   0.10
    2  sim00003  0.47  0.24  0.13  0.13  0.01   0.02
    """,
)
