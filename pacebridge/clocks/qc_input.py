"""The options of `qc`, and the reading of its inputs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import Field

from pacebridge.clocks.blood_medians import blood_medians
from pacebridge.clocks.score_sheet import read_sexes
from pacebridge.clocks.weights_table import read_fill
from pacebridge.core import roles
from pacebridge.core.errors import InputError, opt
from pacebridge.core.named_matrix import NamedMatrix
from pacebridge.core.notes import collect_notes, note
from pacebridge.core.options import BetasInput, PythonOnly, SheetInput, StageOptions, TableInput
from pacebridge.core.parallel import Parallel
from pacebridge.io.betas import BetaReading, BetaSource, open_betas
from pacebridge.io.tables.join import match_samples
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
    """The sheet's column of sexes; `sex` by default."""
    female: Annotated[str | None, PythonOnly] = None
    """The code for women, where the sheet has codes such as 1 and 2."""
    reference: TableInput = None
    """The tissue's typical betas: a column of probes and one of betas. By default adult blood."""
    min_correlation: Share = 0.3
    """The correlation with the reference that a sample needs. Other tissues reach the default."""
    max_missing: Share = 0.1
    """The share of the probes that a sample may lack."""


@dataclass(frozen=True)
class AllBetas:
    """Every probe of a matrix, not yet read."""

    source: BetaSource

    def to_r(self) -> NamedMatrix:
        return self.source.read().to_r()


@dataclass(frozen=True)
class QcData:
    betas: AllBetas
    samples: pd.DataFrame | None
    """The matrix's samples that the sheet has: their names, then any columns of people and sex."""
    reference: pd.DataFrame
    """`probe` and `beta`."""
    sex_probes: pd.DataFrame
    """Probes on X and Y. `inactivated` is 1 for those that only an inactive X methylates."""


def read(options: QcOptions) -> QcData:
    reference, source = _reference(options), open_betas(options.betas, options)
    sex_probes = pd.read_csv(Path(__file__).parent / "references" / "sex_probes.csv")
    return QcData(AllBetas(source), _sheet(options, source.samples), reference, sex_probes)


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
    with collect_notes():  # its note says that the others are left out, but they are still checked
        rows = match_samples(samples.tolist(), sheet, options.sample)
    if unmatched := int((rows < 0).sum()):
        note.caution(
            f"{unmatched:,} of {len(rows):,} samples are not in {sheet.origin}, so have no "
            "recorded sex or person."
        )
    person, sex, columns = options.id or "id", options.sex or "sex", {}
    if options.id or sheet.has(person):
        columns[person] = sheet.as_written(person)
    if options.sex or sheet.has(sex):
        columns[sex] = read_sexes(sheet, sex, options.female)
    else:
        note.caution(f"{sheet.origin} has no column 'sex' to check. Name one with {opt('sex')}.")
    known = pd.DataFrame(columns, index=range(len(sheet))).iloc[rows[rows >= 0]]
    known.insert(0, options.sample or "sample", samples[rows >= 0], allow_duplicates=True)
    return known.reset_index(drop=True)
