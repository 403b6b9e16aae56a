"""The inputs that the pacemaker's stages share: a beta matrix, its samples' ages, and sites."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from pacebridge.clocks.panel import mixes_arrays, with_stems
from pacebridge.core import roles
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.named_matrix import NamedMatrix
from pacebridge.core.notes import note
from pacebridge.core.options import BetasInput, PythonOnly, SheetInput, StageOptions
from pacebridge.epm.selection import FEWEST_VALUES
from pacebridge.io.betas import BetaReading, BetaSource, cut_suffix, open_betas
from pacebridge.io.betas.probes import is_probe, mostly_probes
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.join import match_samples
from pacebridge.io.tables.person_columns import check_people, note_repeated_people
from pacebridge.io.tables.table import read_table
from pacebridge.numerics.r_random import LARGEST_SEED

Coverage = Annotated[float, Field(gt=0, le=1)]


class CohortOptions(BetaReading, StageOptions):
    betas: BetasInput
    """The beta matrix, in one file or several."""
    samples: SheetInput
    """The sample sheet. A GEO series matrix is its own sample sheet."""
    age: roles.Age[str]
    """The column of chronological ages. Ages before birth are negative."""
    sample: roles.Sample[Annotated[str | None, PythonOnly]] = None
    """The column of sample names; by default, the one that holds the matrix's names."""
    id: roles.Id[str | None] = None
    """The column that identifies a person with several samples; by default `id`, if it exists."""
    min_coverage: Coverage = 0.5
    """The share of the samples that a site needs, and of the sites that a sample needs."""
    seed: Annotated[int, Field(ge=0, le=LARGEST_SEED)] = 1
    """Seed of the random draws."""


@dataclass(frozen=True)
class Matrix:
    """Betas that are read only when an engine asks, since the native one never needs them all."""

    source: BetaSource
    probes: Sequence[str] | None
    """The only sites that can be asked for; None for any."""

    @classmethod
    def open(cls, betas: object, reading: BetaReading, probes: Sequence[str] | None) -> "Matrix":
        return cls(open_betas(betas, reading, probes), probes)

    def to_r(self) -> NamedMatrix:
        return self.source.read(None if self.probes is None else with_stems(self.probes)).to_r()

    def take(self, probes: Sequence[str]) -> pd.DataFrame:
        """A row for each probe: its own or, failing that, the mean of its EPICv2 replicates.

        In a cohort on both kinds of array, it is always that mean.
        """
        betas = self.source.read(with_stems(probes))
        found = pd.DataFrame(betas.values, index=betas.probes, copy=False)
        by_name = found.groupby(level=0).mean() if found.index.has_duplicates else found
        rows = by_name.reindex(list(probes))
        absent = ~rows.index.isin(found.index) | mixes_arrays(betas.probes)
        if absent.any():
            by_stem = found.groupby(found.index.map(cut_suffix)).mean()
            rows.loc[absent] = by_stem.reindex(rows.index[absent].map(cut_suffix)).to_numpy()
        return rows


def read_ages(source: BetaSource, options: CohortOptions) -> pd.DataFrame:
    """The matrix's samples, in its order, with their ages and any IDs."""
    sheet = read_table(options.samples, options, "sample sheet")
    column = sheet.ages(options.age)
    names = source.samples.tolist()
    rows = match_samples(names, sheet, options.sample)
    ages = pd.Series(column.reindex(rows).to_numpy(), name=options.age)
    place = f"column {options.age!r} of {sheet.origin}"
    if ages.count() < FEWEST_VALUES:
        raise InputError(
            f"There is an age in {place} for only {ages.count()} of the matrix's samples. The "
            f"pacemaker needs at least {FEWEST_VALUES}: check the column, or add samples."
        )
    if ages.nunique() == 1:
        raise InputError(
            f"Every sample has the age {ages.max():g} in {place}. The pacemaker needs samples of "
            f"different ages: check that {opt('age')} names the right column."
        )
    if unknown := int((ages.isna() & (rows >= 0)).sum()):
        note.dropped(
            f"{counted(unknown, 'the sample(s) has/have no age, and was/were', of=len(ages))} left "
            "out."
        )
    columns: list[pd.Series] = [pd.Series(names, name="sample", dtype="str"), ages]
    person = options.id or "id"
    if (options.id or sheet.has(person)) and person not in ("sample", options.age):
        ids = sheet.as_written(person).str.strip().replace("", None)
        check_people(sheet, ids, sheet.numbers(options.age).to_frame())
        columns.append(pd.Series(ids.reindex(rows).to_numpy(), name=person, dtype="str"))
    elif not options.id:
        note_repeated_people(sheet)
    return pd.concat(columns, axis=1)


def with_fixed_names(samples: pd.DataFrame) -> pd.DataFrame:
    """What `read_ages` gives, as the columns sample, age and id."""
    names = ["sample", "age", "id"]
    return samples.set_axis(names[: samples.shape[1]], axis=1).reindex(columns=names)


def read_site_list(source: object, reading: TableReading) -> list[str]:
    """Distinct probe IDs, from a list of them or a table."""
    if isinstance(source, list | tuple | pd.Series | pd.Index | np.ndarray):
        source = pd.DataFrame({"probe": list(source)})
    table = read_table(source, reading, "site list")
    columns = {name: table.as_written(name).dropna().tolist() for name in table.columns}
    if table.has("probe"):
        return list(dict.fromkeys(columns[table.find("probe")]))
    for name, cells in columns.items():
        if mostly_probes(cells):
            has_no_header = is_probe(name) and isinstance(source, str | PathLike)
            return list(dict.fromkeys([name] * has_no_header + cells))
    raise InputError(
        f"No column of {table.origin} holds Illumina probe IDs. Give the column of sites the "
        "heading 'probe'."
    )
