"""The stage `epm-predict`: epigenetic ages of new samples, from a fitted pacemaker."""

from dataclasses import dataclass
from os import PathLike

import numpy as np
import pandas as pd

from pacebridge.core.errors import InputError, opt
from pacebridge.core.home import user_path
from pacebridge.core.notes import note
from pacebridge.core.options import BetasInput, ModelInput, StageOptions
from pacebridge.core.papers import EPM
from pacebridge.core.result import Result
from pacebridge.core.stage import Joined, Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.epm.epm_input import Coverage, Matrix
from pacebridge.epm.model_tolerances import COVERAGE
from pacebridge.epm.usable_sites import note_thin_samples, predict_covered, unlike_model
from pacebridge.io.betas import BetaReading
from pacebridge.io.outputs.results import load_result
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import read_table


class PredictOptions(BetaReading, StageOptions):
    """Give new samples their epigenetic ages, from a fitted Epigenetic Pacemaker."""

    betas: BetasInput
    """The beta matrix, in one file or several."""
    model: ModelInput
    """The result of `epm`, the folder that it was saved in, or a table of probe, rate and start."""
    min_coverage: Coverage = 0.5
    """The share of the model's sites that a sample needs."""
    as_published: bool = False
    """Give an age even to a sample that is unlike methylation data."""


@dataclass(frozen=True)
class NewSamples:
    betas: Matrix
    model: pd.DataFrame


def read(options: PredictOptions) -> NewSamples:
    sites = _read_sites(options.model)
    return NewSamples(Matrix.open(options.betas, options, sites["probe"].tolist()), sites)


def _read_sites(model: object) -> pd.DataFrame:
    if isinstance(model, str | PathLike) and (folder := user_path(model)).is_dir():
        model = load_result(folder)
    if isinstance(model, Result):
        if model.stage != "epm":
            raise InputError(f"The model is a result of `{model.stage}`. Give one of `epm`.")
        if model.summary.get("follows_age") is False:
            note.caution(
                "The model showed no trend with age in its own cohort, so these may not be ages."
            )
        model = model["sites"]
    table = read_table(model, TableReading(), "model")
    sites = pd.concat([table.ids("probe", unique=True), table.select(["rate", "start"])], axis=1)
    gaps = sites.isna().any(axis=1).to_numpy()
    if gaps.any():
        raise table.refusal(
            int(gaps.argmax()),
            None,
            "this row has no rate or no start. Complete that row, or remove it.",
        )
    return sites


def native(data: NewSamples, options: PredictOptions) -> Output:
    betas = data.betas.take(data.model["probe"].tolist()).to_numpy()
    rates, starts = data.model[["rate", "start"]].to_numpy().T
    ages, coverage = predict_covered(betas, rates, starts, options.min_coverage)
    if np.isnan(ages).all():
        raise InputError(
            f"{data.betas.source.origin} has no sample with {100 * options.min_coverage:g}% of "
            f"the model's {len(rates):,} sites; the most is {coverage.max():.0%}. Check the probe "
            f"IDs, or fit the model again with a {opt('site_list')} that both cohorts have."
        )
    note_thin_samples(np.isnan(ages))
    if not options.as_published:
        ages[unlike_model(betas, starts[:, None] + np.outer(rates, ages))] = np.nan
    names = data.betas.source.samples
    samples = pd.DataFrame({"sample": names, "epigenetic_age": ages, "coverage": coverage})
    return Output({"samples": samples}, {"n_sites": len(rates)})


STAGE = Stage(
    name="epm-predict",
    options=PredictOptions,
    positional=("betas",),
    read=read,
    native=native,
    tolerances=(
        Tolerance("samples.epigenetic_age", 1e-12, "largest", "The order of summation."),
        COVERAGE,
    ),
    individuals=("samples",),
    citations=(EPM,),
    joined=Joined("samples", lambda _: ("epigenetic_age", "coverage")),
    tables={
        "samples": "Each sample's `epigenetic_age` and `coverage`.",
    },
    example="""
    >>> cohort = pacebridge.simulate_epm(100, 50)  # simulated
    >>> model = pacebridge.fit_epm(cohort.betas.iloc[:, 2:], cohort.samples, age="age")
    >>> pacebridge.predict_epm(cohort.betas.iloc[:, :2], model=model).table.round(1)
              sample  epigenetic_age  coverage
    0  simulated_001            57.7       1.0
    1  simulated_002            87.0       1.0
    """,
)
