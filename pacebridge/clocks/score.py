"""The stage `score`."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from pacebridge.clocks import score_tables as tables
from pacebridge.clocks.blood_medians import blood_medians
from pacebridge.clocks.calibration import Calibration, read_calibration, with_calibration
from pacebridge.clocks.catalogue import load_clocks, means_all
from pacebridge.clocks.clock import Clock, no_probes
from pacebridge.clocks.cohort_blocks import WantedBetas
from pacebridge.clocks.likeness import landmarks_for
from pacebridge.clocks.named_references import names_for
from pacebridge.clocks.panel import numbered_probes, with_stems
from pacebridge.clocks.probe_tables import read_fill
from pacebridge.clocks.published import Impute, citations
from pacebridge.clocks.sample_sheet import OLDEST, read_sexes, read_sheet, read_years, sex_column
from pacebridge.clocks.score_notes import doubts, refuse_if_none_scored, remark, remark_on_filling
from pacebridge.clocks.score_residuals import read_covariates, residuals
from pacebridge.clocks.scorer import Blood, Scoring, score_cohort
from pacebridge.clocks.trained import by_published_rules, refuse_unstated_scale
from pacebridge.clocks.whole_array import cross_section, part_of_array
from pacebridge.core import roles
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.notes import note
from pacebridge.core.options import (
    BetasInput,
    ClocksInput,
    Input,
    Label,
    Names,
    PythonOnly,
    SheetInput,
    StageOptions,
)
from pacebridge.core.parallel import Parallel
from pacebridge.core.result import Result
from pacebridge.core.stage import Joined, Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.betas import BetaReading, cut_suffix, open_betas
from pacebridge.io.tables.table import read_table

_BLOOD = "blood"


class ScoreOptions(BetaReading, Parallel, StageOptions):
    """Score methylation samples with epigenetic clocks.

    A score that is missing or doubtful has the reason in `status`. The table `probes` lists the
    missing probes and their fill values, and `by_sample` has one column of scores for each clock.
    """

    betas: BetasInput
    """The beta matrix, or several files of one cohort."""
    clock: ClocksInput
    """A name from `pacebridge clocks list`, `all` for every bundled and added clock, a model's
    .rda file, a table of weights or a trained clock. For several, the betas are read only once."""
    samples: SheetInput = None
    """A sample sheet, for differences from age, residuals, and clocks that need age and sex."""
    sample: roles.Sample[str | None] = None
    """The sheet's column of sample names; by default the one that holds them."""
    age: roles.Age[str | None] = None
    """The sheet's column of ages; `age` by default."""
    sex: roles.Sex[str | None] = None
    """The sheet's column of sexes, read only if a clock needs it; `sex` or `female` by default."""
    female: Annotated[Label | None, PythonOnly] = None
    """The code for women, where the sheet has codes such as 1 and 2."""
    adjust: roles.Term[Names] = ()
    """What the residuals are adjusted for beside age, such as the sheet's cell fractions or batch:
    a column, or a term of an R formula."""
    impute: Impute | None = None
    """Fill missing betas from the other samples (cohort), or from the clock's reference only
    (per_sample). By default cohort, but per_sample for a trained clock, as in training."""
    fill: Annotated[Any, Input("table", names=(_BLOOD,))] = None
    """Reference betas for the probes that a clock has no value of its own for: `blood`, or a table
    of probes and betas."""
    calibrate: Annotated[Any, Input("table", names=names_for("calibration"))] = None
    """Calibrate the betas for horvath and knight, as their authors did, to a gold standard:
    `horvath-gold`, or a table of probes and betas."""
    min_coverage: Annotated[float | None, Field(ge=0, le=1)] = None
    """The share of a clock's probes that a sample needs for a score; by default the clock's
    published threshold. A low value also lowers the `weight_coverage` that a score needs."""
    normalised: bool = False
    """Add the table `normalised`: the betas as each clock used them, filled and normalised."""
    as_published: bool = False
    """Follow the authors' packages: replace a scoring probe that many samples lack in every sample,
    normalise for a trained clock even if it was trained on raw betas, and keep doubtful samples
    in cohort means, residuals and `by_sample`."""


@dataclass(frozen=True)
class ScoreData:
    betas: WantedBetas
    clock: list[Clock]
    samples: pd.DataFrame | None
    fill: pd.DataFrame | None = None
    landmarks: pd.DataFrame | None = None
    """Blood betas by which to tell methylation data. This and `fill` have `probe` and `value`."""
    calibration: Calibration | None = None
    section: pd.DataFrame | None = None
    """As `landmarks`: a cross-section of the array, for a clock that standardises."""


def read(options: ScoreOptions) -> ScoreData:
    clocks = load_clocks(options.clock, options)
    if options.as_published:
        clocks = list(map(by_published_rules, clocks))
    refuse_unstated_scale(clocks)
    standardises = any(clock.standardises for clock in clocks)
    landmarks, section = landmarks_for(clocks), cross_section() if standardises else no_probes()
    probes = numbered_probes([clock.probes for clock in clocks])[0]
    wanted = with_stems(probes.append([landmarks.index, section.index]).tolist())
    calibration = None
    if options.calibrate is not None:
        calibration = read_calibration(options.calibrate, clocks, options)
        wanted |= with_stems(calibration.probe.tolist())
    source = open_betas(options.betas, options, wanted)
    columns = Counter(["sample", *tables.wide_columns(clocks, options.samples is not None)])
    taken = [name for name, count in columns.items() if count > 1]
    taken += [name for name in ("clock", "probe") if options.normalised and name in source.samples]
    if taken:
        raise InputError(
            f"A clock or sample is called {name_some(taken)}, as a column is. Rename it."
        )
    return ScoreData(
        WantedBetas(source, wanted, standardises).narrowed(),
        clocks,
        _sheet(options, clocks, source.samples),
        _as_frame(_supplied(options, probes)),
        _as_frame(landmarks),
        calibration,
        _as_frame(section),
    )


def _supplied(options: ScoreOptions, probes: "pd.Index[str]") -> "pd.Series[float]":
    if options.fill is None:
        return no_probes()
    is_blood = isinstance(options.fill, str) and options.fill == _BLOOD
    betas = blood_medians() if is_blood else read_fill(options.fill, options)
    supplied = betas.reindex(probes.map(cut_suffix)).set_axis(probes).dropna()
    if supplied.empty and not is_blood:
        raise InputError(
            f"The table of {opt('fill')} has none of the clocks' probes. Check its probe IDs; "
            "`pacebridge clocks probes` lists the clocks'."
        )
    return supplied


def _as_frame(values: "pd.Series[float]") -> pd.DataFrame | None:
    return values.rename_axis("probe").reset_index(name="value") if len(values) else None


def _as_series(frame: pd.DataFrame | None) -> "pd.Series[float]":
    return no_probes() if frame is None else frame.set_index("probe")["value"]


def _sheet(
    options: ScoreOptions, clocks: list[Clock], samples: "pd.Index[str]"
) -> pd.DataFrame | None:
    if options.samples is None:
        if stated := [one for one in ("age", "sex", "sample", "adjust") if getattr(options, one)]:
            raise InputError(f"{opt(stated[0])} needs a sample sheet. Give it as {opt('samples')}.")
        return None
    sheet = read_table(options.samples, options, "sample sheet")
    age, sex = options.age or "age", options.sex or "sex"
    weighs_age = any(clock.age_weight for clock in clocks)
    in_years = weighs_age or any(clock.about.unit == "years" for clock in clocks)
    columns = {age: read_years(sheet, age, weighs_age) if in_years else sheet.ages(age)}
    if in_years and (columns[age] > OLDEST).any():
        note.caution(
            f"Column {age!r} is not in years, so no score has a `difference`. Give years, or name "
            "the unit as in `age_months`."
        )
    listed = options.clock if isinstance(options.clock, list | tuple) else [options.clock]
    found = sex_column(sheet, options.sex)
    excused = any(map(means_all, listed)) and not found
    if any(clock.female_weight for clock in clocks) and not excused:
        columns[sex] = read_sexes(sheet, found or sex, options.female)
    if options.adjust:
        columns = read_covariates(sheet, options.adjust) | columns
    matched = read_sheet(sheet, samples, options.sample, columns, "age")
    if ageless := int(matched.iloc[:, 1:][age].isna().sum()):
        note.dropped(f"The age is missing for {counted(ageless, 'sample(s)', of=len(samples))}.")
    return matched


def native(data: ScoreData, options: ScoreOptions) -> Output:
    source = data.betas.source
    chosen = Scoring(
        options.min_coverage,
        options.impute,
        _as_series(data.fill),
        options.normalised,
        options.as_published,
    )
    blocks, moments = data.betas.blocks_and_moments(options)
    with blocks:
        blood = Blood(_as_series(data.landmarks), _as_series(data.section))
        scored, unlike, selected = score_cohort(blocks, data.clock, blood, chosen, options)
        if data.calibration:
            scored = with_calibration(scored, blocks, data.calibration, chosen, options, unlike)
    part = part_of_array(selected, moments.count) if moments else selected

    age, sex = options.age or "age", options.sex or "sex"
    sheet = pd.DataFrame({age: np.nan}, source.samples)
    if data.samples is not None:
        sheet = data.samples.iloc[:, 1:].set_axis(data.samples.iloc[:, 0]).reindex(source.samples)
    female = np.full(len(sheet), np.nan)
    if sex in sheet and any(clock.female_weight for clock in data.clock):
        female = sheet[sex].map({"female": 1, "male": 0}).to_numpy(float)
    ages = sheet[age].to_numpy(float)
    samples = tables.Samples(source.samples, ages, female, unlike, moments, part)
    clocks = [tables.Scores(one, samples, options.as_published) for one in scored]
    refuse_if_none_scored(source.origin, clocks, options.fill is not None)
    remark(clocks, None if options.fill is None else chosen.supplied, options.as_published)
    probes = tables.probes_table(clocks)
    remark_on_filling(probes)

    left = None
    if data.samples is not None:
        sound = {one.clock.name: one.handed_on for one in clocks}
        left = residuals(sound, sheet, age, options.adjust)
    made = {
        "scores": tables.scores_table(clocks, samples, left),
        "probes": probes,
        "clocks": tables.clocks_table(clocks),
        "by_sample": tables.by_sample_table(clocks, samples, left),
    }
    if options.normalised:
        made["normalised"] = pd.concat(tables.normalised_table(one, samples) for one in clocks)
    return Output(made)


_SUMMED = "R adds the weighted betas in extended precision."
_SCORES = "scores.score|scores.imputation_shift|scores.residual|scores.difference"
_LARGE = 1000


def _tolerances(result: Result) -> list[Tolerance]:
    """A score in the millions, as of a protein in pg/mL, has a last bit above 1e-10."""
    sizes = result.table["score"].abs().groupby(result.table["clock"], sort=False).max()
    reason = "The same, for scores of over 1,000: 1e-13 of the largest."
    large = [
        (
            Tolerance(_SCORES, 1e-13 * size, "absolute", reason, {"clock": str(name)}),
            Tolerance(
                f"by_sample.{name}|by_sample.{name}_residual", 1e-13 * size, "absolute", reason
            ),
        )
        for name, size in sizes[sizes > _LARGE].items()
    ]
    return [
        *chain.from_iterable(large),
        Tolerance(_SCORES, 1e-10, "absolute", _SUMMED),
        Tolerance("by_sample.*", 1e-10, "absolute", _SUMMED),
        Tolerance("*.*coverage", 1e-12, "absolute", "The order in which importances are added."),
        Tolerance("normalised.*", 1e-13, "absolute", "Rounding in the interpolation."),
        Tolerance(
            "probes.fill|probes.weight|scores.age",
            1e-15,
            "mixed",
            "R's own reading of a decimal can be off in the last bit.",
        ),
    ]


def _citations(result: Result) -> list[str]:
    clocks = result["clocks"]
    if "citation" not in clocks:  # as in results of format version 1
        return citations(clocks["clock"])
    return list(clocks["citation"].dropna().unique())


def _joined_columns(options: ScoreOptions) -> list[str]:
    return tables.wide_columns(load_clocks(options.clock, options), options.samples is not None)


STAGE = Stage(
    name="score",
    options=ScoreOptions,
    positional=("betas",),
    read=read,
    native=native,
    tolerances=_tolerances,
    individuals=("scores", "by_sample", "normalised"),
    citations=_citations,
    excerpts=lambda data: {"betas": data.betas.excerpt},
    joined=Joined("by_sample", _joined_columns, doubts),
    tables={
        "scores": "Each sample's `score` by each clock, with its `coverage` and `status`.",
        "probes": "The probes that were absent or missing, and what filled them.",
        "clocks": "Each clock's rules, unit, citation and number of samples scored.",
        "by_sample": "A row for each sample and a column for each clock, ready for a model.",
        "normalised": "With `normalised`: the betas as each clock used them.",
    },
    example="""
    >>> betas = pacebridge.load_clock("horvath").fill.to_frame("typical blood")
    >>> result = pacebridge.score(betas, clock="horvath")
    >>> result.table[["sample", "score", "status"]].round(1)
              sample  score status
    0  typical blood   38.5     ok
    """,
)
