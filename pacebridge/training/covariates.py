"""The unpenalised covariates, and the values at which the clock holds them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.counts import agreed, counted
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.models.levels import is_number
from pacebridge.models.stage_design import StageDesign, factor_column, whole_design
from pacebridge.models.stage_terms import model_terms
from pacebridge.numerics.aliasing import independent_columns
from pacebridge.training.train_options import TrainOptions


@dataclass(frozen=True)
class Covariates:
    """The model matrix without its intercept."""

    matrix: Floats
    names: list[str]
    reference: Floats


def build_covariates(samples: pd.DataFrame, options: TrainOptions) -> Covariates:
    design = whole_design(model_terms(samples, [], options.covariates), samples, {})
    names, aliased = design.names[1:], ~independent_columns(design.matrix)[1:]
    if aliased.any():
        raise InputError(
            f"The covariates are collinear: {name_some(compress(names, aliased))} is constant, or "
            "follows from the others. Leave it out."
        )
    return Covariates(
        design.matrix[:, 1:], names, _at_reference(samples, design, options.reference)
    )


def check_subset(covariates: Covariates, outcome: Floats, used: Bools, what: str) -> None:
    """Refuse samples that leave the probes nothing to explain, or a covariate no single weight."""
    matrix = covariates.matrix[used]
    if len(matrix) < matrix.shape[1] + 3:
        raise InputError(
            f"There {agreed(len(matrix), 'is/are')} only {counted(len(matrix), 'sample(s)')} in "
            f"{what}, which is too few. Add samples, use fewer covariates, or raise "
            f"{opt('bag_fraction')}."
        )
    if np.ptp(outcome[used]) == 0:
        raise InputError(f"The outcome is constant in {what}. Choose a column that varies.")
    columns = np.column_stack([matrix, outcome[used]])
    *independent, unexplained = independent_columns(columns - columns.mean(axis=0))
    aliased = ~np.array(independent, bool) & (np.ptp(matrix, axis=0) > 0)
    if aliased.any():
        raise InputError(
            f"The covariates are collinear in {what}, at "
            f"{name_some(compress(covariates.names, aliased))}. Merge rare levels."
        )
    if not unexplained:
        raise InputError(
            f"The covariates explain the outcome completely in {what}, which leaves the probes "
            "nothing. Leave out the covariate that repeats it."
        )


def _at_reference(samples: pd.DataFrame, design: StageDesign, given: Mapping[str, str]) -> Floats:
    """Each term's mean, had everyone the given values. A term may also be given its own value."""
    columns, names = [name for name in given if name in design.terms.columns], design.names[1:]
    fixed = {name: _column_value(samples, name, given[name], design) for name in columns}
    reference: Floats = design.matrix_for(samples.assign(**fixed))[:, 1:].mean(axis=0)
    for name in given.keys() - columns:
        if name not in names:
            offered = name_some(dict.fromkeys([*design.terms.columns, *names]), 10) or "none"
            raise InputError(
                f"{opt('reference')} names {name!r}, but the covariates are {offered}."
            )
        reference[names.index(name)] = _number(name, given[name])
    return reference


def _column_value(
    samples: pd.DataFrame, column: str, text: str, design: StageDesign
) -> float | str:
    for variable, coding in design.design.codings.items():
        if factor_column(variable, samples) == column and text not in coding.labels:
            raise InputError(
                f"{opt('reference')} gives {column!r} the level {text!r}, but its levels are "
                f"{name_some(coding.labels, 10)}. For a mixture, name a term: "
                f"{design.terms.plain([variable.text])[0]}{coding.labels[-1]}=0.5."
            )
    return _number(column, text) if is_number(samples[column]) else text


def _number(name: str, text: str) -> float:
    number = float(pd.to_numeric(text, errors="coerce"))
    if not np.isfinite(number):
        raise InputError(f"{opt('reference')} needs a number for {name!r}, not {text!r}.")
    return number
