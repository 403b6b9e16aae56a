"""The `fit` stage: an R call to a model function, on a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated, Literal

import numpy as np
import pandas as pd

from pacebridge.core import roles
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.options import PythonOnly, SheetInput, StageOptions
from pacebridge.core.result import Result
from pacebridge.core.stage import Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.files.table_layout import ROW_NAMES
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import Table, read_table
from pacebridge.models.fit_input import r_file_of, typed_frame
from pacebridge.models.fitted import Fit, Live, correlation_table
from pacebridge.models.formula.scope import CONSTANTS
from pacebridge.models.formula.syntax import is_syntactic
from pacebridge.models.model_call import read_call
from pacebridge.models.saved_predictor import describe_predictor


class FitOptions(TableReading, StageOptions):
    """Fit a model from its R call, with R's defaults, names and numbers.

    The call is parsed, and never run as Python. The table stands in for its `data`.
    """

    call: str
    """The call as an R script has it, such as 'lm(pace ~ smoker + age, data = d)'."""
    table: SheetInput
    """The call's data."""
    vcov: Literal["HC0", "HC1", "HC2", "HC3", "CR2"] | None = None
    """Robust errors, as sandwich's vcovHC gives them; with --cluster, as its vcovCL does, or
    clubSandwich's vcovCR for CR2."""
    cluster: roles.Other[str | None] = None
    """The column that groups related rows, for clustered errors."""
    id: Annotated[roles.Id[str | None], PythonOnly] = None
    """The column that identifies a person. It changes no number: a report leaves out its levels."""


@dataclass(frozen=True)
class FitInput:
    table: pd.DataFrame
    """The columns that the call uses, as it spells them."""
    r_file: str | None
    """Where they came from, if R can read that itself."""


def read(options: FitOptions) -> FitInput:
    call = read_call(options.call)
    if options.vcov == "CR2" and options.cluster is None:
        raise InputError(f"CR2 errors need {opt('cluster')}.", option="cluster")
    table = read_table(options.table, options)
    needed = [*call.needed, *filter(None, [options.cluster])]
    columns = {name: name for name in table.columns if "." in call.names and name != ROW_NAMES}
    for name in dict.fromkeys([*call.names, *needed]):
        if (found := _column(table, name)) is not None:
            if name != found:
                columns.pop(found, None)
            columns[name] = found
        elif name in needed and name not in (*CONSTANTS, "."):
            raise _no_column(table, name)
    frame = typed_frame(table, columns, options.table, [*call.grouping, options.cluster])
    return FitInput(frame, None if options.missing_value else r_file_of(options.table))


def _column(table: Table, name: str) -> str | None:
    """Its exact name, or the one that read.csv makes of it: `TNF.a` for `TNF-a`."""
    if name in table.columns:
        return name
    repaired = ((re.sub(r"[^\w.]", ".", column), column) for column in table.columns)
    found = [one for r, one in repaired if name == (r if is_syntactic(r) else f"X{r}")]
    return found[0] if len(found) == 1 and name != "." else None


def _no_column(table: Table, name: str) -> InputError:
    folded = {column.lower(): column for column in table.columns}
    near = [folded[key] for key in get_close_matches(name.lower(), folded)]
    return InputError(
        f"There is no column {name!r} in {table.origin}. "
        + (f"Did you mean {name_some(near)}? " if near else "")
        + f"Its columns are {name_some(table.columns, 12)}. In a call, a name with spaces or "
        "signs goes in `backticks`.",
        file=table.origin,
        column=name,
    )


def native(data: FitInput, options: FitOptions) -> Output:
    model = read_call(options.call).fit(data.table)
    live = Live(model, options.vcov, options.cluster)
    statistics = model.statistics()
    row = np.array([list(statistics.values())], dtype=float)
    tables = {
        "coefficients": model.coefficients(live.covariance),
        "model": pd.DataFrame(row, columns=list(statistics)),
        **model.tables(),
        "correlations": correlation_table(model, live.covariance),
    }
    tables = {name: table for name, table in tables.items() if len(table)}
    if "coefficients" not in tables:
        tables["model"] = tables.pop("model")  # the main table is then the model's own
    return Output(tables, dict(statistics), describe_predictor(model), live)


def _r_packages(options: FitOptions) -> tuple[str, ...]:
    robust = ("clubSandwich",) if options.vcov == "CR2" else ("sandwich",)
    return read_call(options.call).fitter.r_packages + robust * bool(
        options.vcov or options.cluster
    )


def _tolerances(result: Result) -> Sequence[Tolerance]:
    fitter = read_call(result.options["call"]).fitter
    limit, reason = fitter.precision, "Each engine's search ends within this of the optimum."
    follows = "It follows from the estimate and its error."
    return (
        *fitter.tolerances,
        Tolerance("coefficients.estimate", limit, "std_error", reason),
        Tolerance("coefficients.conf_*", 10 * limit, "std_error", follows),
        Tolerance("*.statistic", 10 * limit, "mixed", follows),
        Tolerance("*.*p_value", 10 * limit, "log", follows),
        Tolerance("correlations.correlation", 10 * limit, "absolute", reason),
        Tolerance("*.n|*.events", 0, "absolute", "Counts must be equal."),
        Tolerance("*.*r_squared|*.log_likelihood|*.aic|*.bic", limit, "mixed", reason),
        Tolerance("*.*", limit, "relative", reason),
    )


STAGE = Stage(
    name="fit",
    options=FitOptions,
    positional=("call", "table"),
    read=read,
    native=native,
    r_packages=_r_packages,
    tolerances=_tolerances,
    individuals=("coefficients", "correlations", "ranef", "survival", "groups"),
    citations=lambda result: (read_call(result.options["call"]).fitter.citation,),
    result=Fit,
)
