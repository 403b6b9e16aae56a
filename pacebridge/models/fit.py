"""The `fit` stage: an R call to a model function, on a table."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pacebridge.core import roles
from pacebridge.core.errors import InputError, opt
from pacebridge.core.frames import quick_frame
from pacebridge.core.notes import add_note, collect_notes, note
from pacebridge.core.options import Private, PythonOnly, SheetInput, StageOptions
from pacebridge.core.result import Result
from pacebridge.core.stage import Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.reading import TableReading
from pacebridge.models.fit_input import FitInput, read_fit_input
from pacebridge.models.fitted import Fit, Live, correlation_table
from pacebridge.models.model_call import read_call
from pacebridge.models.plain_fit import plain_fit
from pacebridge.models.saved_predictor import describe_predictor
from pacebridge.numerics.design_variance import Lonely


class FitOptions(TableReading, StageOptions):
    """Fit a model from its R call, with R's defaults, names and numbers.

    The call is parsed, and never run as Python. The table stands in for its `data`.
    """

    call: Annotated[str, Private]
    """The call as an R script has it, such as 'lm(pace ~ smoker + age, data = d)'."""
    table: SheetInput
    """The call's data."""
    vcov: Literal["HC0", "HC1", "HC2", "HC3", "CR2", "sss"] | None = None
    """Robust errors, as sandwich's vcovHC gives them; with --cluster, as its vcovCL does, or
    clubSandwich's vcovCR for CR2. plm has its own vcovHC, and Stata's sss too."""
    cluster: roles.Other[str | None] = None
    """The column that groups related rows, for clustered errors. A Cox model takes it as
    coxph takes `cluster`."""
    lonely_psu: Lonely = "fail"
    """For a survey's stratum that has one PSU, as R's options(survey.lonely.psu): refuse it, add
    nothing for it (remove, certainty), centre it on all PSUs (adjust), or add the mean of the
    others (average)."""
    id: Annotated[roles.Id[str | None], PythonOnly] = None
    """The column that identifies a person. It changes no number: a report leaves out its levels."""


def read(options: FitOptions) -> FitInput:
    call = read_call(options.call)
    if options.vcov == "CR2" and options.cluster is None:
        raise InputError(f"CR2 errors need {opt('cluster')}.", option="cluster")
    if options.lonely_psu != "fail" and "survey" not in call.fitter.r_packages:
        raise InputError(f"{opt('lonely_psu')} is for survey models.", option="lonely_psu")
    return read_fit_input(call, options.table, options, options.cluster)


def native(data: FitInput, options: FitOptions) -> Output:
    call = read_call(options.call)
    with collect_notes() as notes:
        model = call.fit(data.scope, options.lonely_psu)
    for one in notes:
        add_note(one.kind or "info", call.masked(one, options.id))
    live = Live(model, options.vcov, options.cluster)
    statistics = model.statistics()
    tables = {
        "coefficients": model.coefficients(live.covariance),
        "model": quick_frame({}, statistics),
        **model.tables(),
        "correlations": correlation_table(model, live.covariance),
    }
    if options.vcov or options.cluster:
        note.info("The coefficients' errors are robust. The model's overall tests are not.")
    tables = {name: table for name, table in tables.items() if len(table)}
    if "coefficients" not in tables:
        tables["model"] = tables.pop("model")  # the main table is then the model's own
    return Output(tables, dict(statistics), describe_predictor(model) | model.diagnostics(), live)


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
    early_stop=lambda result: read_call(result.options["call"]).fitter.early_stop,
    individuals=("coefficients", "correlations", "ranef", "survival", "groups"),
    citations=lambda result: (read_call(result.options["call"]).fitter.citation,),
    result=Fit,
    plain_r=lambda _data, _options, result: plain_fit(result),
    r_data=FitInput.for_r,
    tables={
        "coefficients": "Each term's estimate, error, test and interval, as in `broom::tidy`.",
        "model": "The model's statistics, as `broom::glance` has them.",
        "variances": "Of a mixed model: the variances of its random effects.",
        "ranef": "Of a mixed model: each group's random effects.",
        "survival": "Of `survfit`: the curves, which are then the main table.",
        "groups": "Of `survfit`: each group's median survival.",
        "correlations": "The correlation of each two coefficients.",
    },
    example="""
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> fit = pacebridge.fit("lm(true_pace ~ sex + scale(age), data = d)", people)
    >>> fit.table[["term", "estimate", "std_error"]].round(3)
              term  estimate  std_error
    0  (Intercept)     1.019      0.015
    1      sexmale    -0.046      0.021
    2   scale(age)     0.074      0.011
    """,
)
