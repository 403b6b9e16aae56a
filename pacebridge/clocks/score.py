"""The stage `score`."""

from dataclasses import dataclass
from itertools import chain
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from pacebridge.clocks import score_tables as tables
from pacebridge.clocks.catalogue import load_clocks
from pacebridge.clocks.clock import Clock
from pacebridge.clocks.cohort_blocks import WantedBetas
from pacebridge.clocks.imputation import Impute
from pacebridge.clocks.published import citations
from pacebridge.clocks.score_sheet import read_sexes, read_sheet, read_years
from pacebridge.clocks.scorer import Scored, score_cohort
from pacebridge.clocks.trained import by_published_rules
from pacebridge.core import roles
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.options import (
    BetasInput,
    ClocksInput,
    PythonOnly,
    SheetInput,
    StageOptions,
)
from pacebridge.core.parallel import Parallel
from pacebridge.core.result import Scalar
from pacebridge.core.stage import Joined, Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.betas import BetaReading, open_betas
from pacebridge.io.tables.table import read_table


class ScoreOptions(BetaReading, Parallel, StageOptions):
    """Score methylation samples with epigenetic clocks.

    A sample that gets no score has the reason in `status`. The other tables list the missing
    probes with their fill values, each clock's checksum, and the scores in a column a clock.
    """

    betas: BetasInput
    """The beta matrix, or several files of one cohort."""
    clock: ClocksInput
    """A name from `pacebridge clocks list`, a model's .rda file, a table of weights or a trained
    clock. Several share one pass over the betas."""
    samples: SheetInput = None
    """A sample sheet, for age-residualised scores and for clocks that need age and sex."""
    sample: roles.Sample[str | None] = None
    """The sheet's column of sample names; by default the one that holds them."""
    age: roles.Age[str | None] = None
    """The sheet's column of ages; `age` by default."""
    sex: roles.Sex[str | None] = None
    """The sheet's column of sexes, read only if a clock needs it; `sex` by default."""
    female: Annotated[str | None, PythonOnly] = None
    """The code for women, where the sheet has codes such as 1 and 2."""
    impute: Impute | None = None
    """Fill gaps from the other samples (cohort), or from the clock's reference only (per_sample).
    By default cohort, but per_sample for a trained clock, as in training."""
    min_coverage: Annotated[float | None, Field(ge=0, le=1)] = None
    """The coverage that a score needs; by default each clock's published threshold."""
    normalised: bool = False
    """Add the table `normalised`: the betas as each clock used them, filled and normalised."""
    as_published: bool = False
    """Follow the authors' packages: replace a scoring probe with many gaps in every sample, and
    normalise for a trained clock even if it was trained on raw betas."""


@dataclass(frozen=True)
class ScoreData:
    betas: WantedBetas
    clock: list[Clock]
    samples: pd.DataFrame | None


def read(options: ScoreOptions) -> ScoreData:
    clocks = load_clocks(options.clock, options)
    if options.as_published:
        clocks = list(map(by_published_rules, clocks))
    wanted = frozenset(chain.from_iterable(clock.probes.tolist() for clock in clocks))
    source = open_betas(options.betas, options, wanted)
    columns = {"sample", *(f"{one.name}_residual" for one in clocks if options.samples is not None)}
    taken = [clock.name for clock in clocks if clock.name in columns]
    taken += [name for name in ("clock", "probe") if options.normalised and name in source.samples]
    if taken:
        raise InputError(
            f"A clock or sample is called {name_some(taken)}, as a column is. Rename it."
        )
    return ScoreData(WantedBetas(source, wanted), clocks, _sheet(options, clocks, source.samples))


def _sheet(
    options: ScoreOptions, clocks: list[Clock], samples: "pd.Index[str]"
) -> pd.DataFrame | None:
    if options.samples is None:
        if options.age or options.sex or options.sample:
            raise InputError(
                f"{opt('age')}, {opt('sex')} and {opt('sample')} need a sample sheet. Give it as "
                f"{opt('samples')}."
            )
        return None
    sheet = read_table(options.samples, options, "sample sheet")
    age, sex = options.age or "age", options.sex or "sex"
    weighs_age = any(clock.age_weight for clock in clocks)
    columns = {age: read_years(sheet, age) if weighs_age else sheet.ages(age)}
    if any(clock.female_weight for clock in clocks):
        columns[sex] = read_sexes(sheet, sex, options.female)
    return read_sheet(sheet, samples, options.sample, columns)


def native(data: ScoreData, options: ScoreOptions) -> Output:
    source = data.betas.source
    with data.betas.blocks(options) as blocks:
        clocks = score_cohort(
            blocks,
            data.clock,
            options.min_coverage,
            options.impute,
            options,
            keep_betas=options.normalised,
            as_published=options.as_published,
        )
    people = _people(source.samples, data.samples, options)
    scores = [tables.scores_table(scored, people) for scored in clocks]
    probes = list(map(tables.probes_table, clocks))
    _judge(source.origin, clocks, scores, probes)
    if data.samples is not None:
        scores = [tables.with_residuals(one, people["age"].to_numpy(float)) for one in scores]
    parts = {
        "scores": scores,
        "probes": probes,
        "clocks": list(map(tables.clock_row, clocks, scores)),
        "by_sample": [tables.by_sample_table(scores)],
    }
    if options.normalised:
        parts["normalised"] = [tables.normalised_table(one, source.samples) for one in clocks]
    summary: dict[str, Scalar] = {f"checksum_{one.name}": one.checksum for one in data.clock}
    return Output({name: pd.concat(frames) for name, frames in parts.items()}, summary)


def _people(
    samples: "pd.Index[str]", sheet: pd.DataFrame | None, options: ScoreOptions
) -> pd.DataFrame:
    people = pd.DataFrame({"sample": samples, "age": np.nan, "female": np.nan})
    if sheet is not None:
        known = sheet.iloc[:, 1:].set_axis(sheet.iloc[:, 0]).reindex(samples)
        people["age"] = known[options.age or "age"].to_numpy()
        if (sex := options.sex or "sex") in known:
            people["female"] = known[sex].map({"female": 1, "male": 0}).to_numpy(float)
    return people


def _judge(
    origin: str, clocks: list[Scored], scores: list[pd.DataFrame], probes: list[pd.DataFrame]
) -> None:
    if all(table["score"].isna().all() for table in scores):
        reasons = " ".join(map(tables.explain_failure, clocks, scores, probes))
        raise InputError(f"{origin} has no sample that can be scored. {reasons}")
    for outcome in zip(clocks, scores, strict=True):
        tables.remark(*outcome)


_SUMMED = "R adds the weighted betas in extended precision."


def _joined_columns(options: ScoreOptions) -> list[str]:
    names = [clock.name for clock in load_clocks(options.clock, options)]
    return names + [f"{name}_residual" for name in names if options.samples is not None]


STAGE = Stage(
    name="score",
    options=ScoreOptions,
    positional=("betas",),
    read=read,
    native=native,
    tolerances=(
        Tolerance(
            "scores.score|scores.imputation_shift|scores.residual", 1e-10, "absolute", _SUMMED
        ),
        Tolerance("by_sample.*", 1e-10, "absolute", _SUMMED),
        Tolerance("*.*coverage", 1e-12, "absolute", "The order in which importances are added."),
        Tolerance("normalised.*", 1e-13, "absolute", "Rounding in the interpolation."),
        Tolerance(
            "probes.fill|probes.weight|scores.age",
            1e-15,
            "mixed",
            "R's own reading of a decimal can be off in the last bit.",
        ),
    ),
    individuals=("scores", "by_sample", "normalised"),
    citations=lambda result: citations(result.table["clock"]),
    joined=Joined("by_sample", _joined_columns),
)
