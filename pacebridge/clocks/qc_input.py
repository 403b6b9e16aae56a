"""The options of `qc`, and the reading of its inputs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import Field

from pacebridge.clocks.blood_medians import blood_medians
from pacebridge.clocks.probe_tables import read_fill
from pacebridge.clocks.sample_sheet import read_sexes, read_sheet, sex_column
from pacebridge.core import roles
from pacebridge.core.errors import InputError, opt
from pacebridge.core.named_matrix import NamedMatrix
from pacebridge.core.notes import note
from pacebridge.core.options import (
    BetasInput,
    Label,
    PythonOnly,
    SheetInput,
    StageOptions,
    TableInput,
)
from pacebridge.core.parallel import Parallel
from pacebridge.io.betas import BetaReading, BetaSource, open_betas
from pacebridge.io.tables.table import read_table

Share = Annotated[float, Field(ge=0, le=1)]


class QcOptions(BetaReading, Parallel, StageOptions):
    """Check each methylation sample: missing values, its profile, its sex and its identity.

    `flags` is empty for a sound sample, and `passed` is then 1. What the probes cannot show is
    "not checked". The table `pairs` lists the samples that have the same DNA.
    """

    betas: BetasInput
    """The beta matrix, or several files of one cohort."""
    samples: SheetInput = None
    """A sample sheet, with the recorded sexes and the person that each sample came from."""
    sample: roles.Sample[str | None] = None
    """The sheet's column of sample names; by default the one that holds them."""
    id: roles.Id[str | None] = None
    """The sheet's column of people; `id` by default. One person's samples are not duplicates."""
    sex: roles.Sex[str | None] = None
    """The sheet's column of sexes; `sex` or `female` by default."""
    female: Annotated[Label | None, PythonOnly] = None
    """The code for women, where the sheet has codes such as 1 and 2."""
    reference: TableInput = None
    """The tissue's typical betas: a column of probes and one of betas. By default adult blood."""
    min_correlation: Share = 0.3
    """The correlation with the reference that a sample needs. Other tissues pass the default."""
    max_missing: Share = 0.1
    """The share of its file's probes that a sample may lack."""


@dataclass(frozen=True)
class AllBetas:
    """Every probe of a matrix, not yet read."""

    source: BetaSource

    def to_r(self) -> NamedMatrix:
        return self.source.read().to_r()


@dataclass(frozen=True)
class Files:
    """For R, which gets the files as one matrix: how many samples each has."""

    source: BetaSource

    def to_r(self) -> pd.DataFrame:
        """`probes` counts the rows of a file of one sample, which the matrix cannot show."""
        sizes = [
            (len(part.samples), len(part.read().probes) if len(part.samples) == 1 else 0)
            for part in self.source.parts
        ]
        return pd.DataFrame(sizes, columns=["samples", "probes"])


@dataclass(frozen=True)
class QcData:
    betas: AllBetas
    samples: pd.DataFrame | None
    """The matrix's samples that the sheet has: their names, then any columns of people and sex."""
    reference: pd.DataFrame
    """`probe` and `beta`."""
    sex_probes: pd.DataFrame
    """Probes on X and Y. `inactivated` is 1 for those that only an inactive X methylates."""
    files: Files


def read(options: QcOptions) -> QcData:
    reference, source = _reference(options), open_betas(options.betas, options)
    sex_probes = pd.read_csv(Path(__file__).parent / "references" / "sex_probes.csv")
    sheet = _sheet(options, source.samples)
    return QcData(AllBetas(source), sheet, reference, sex_probes, Files(source))


def _reference(options: QcOptions) -> pd.DataFrame:
    given = options.reference
    betas = blood_medians() if given is None else read_fill(given, options)
    return betas.rename_axis("probe").reset_index(name="beta")


def _sheet(options: QcOptions, samples: "pd.Index[str]") -> pd.DataFrame | None:
    if options.samples is None:
        if options.id or options.sex or options.sample:
            raise InputError(
                f"{opt('id')}, {opt('sex')} and {opt('sample')} need a sample sheet. Give it as "
                f"{opt('samples')}."
            )
        return None
    sheet = read_table(options.samples, options, "sample sheet")
    person, columns = options.id or "id", {}
    if options.id or sheet.has(person):
        columns[person] = sheet.as_written(person)
    if sex := sex_column(sheet, options.sex):
        columns[options.sex or "sex"] = read_sexes(sheet, sex, options.female)
    else:
        note.caution(f"{sheet.origin} has no column 'sex' to check. Name one with {opt('sex')}.")
    return read_sheet(sheet, samples, options.sample, columns, "recorded sex or person")
