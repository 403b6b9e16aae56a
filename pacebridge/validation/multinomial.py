"""The `multinomial` stage: relative risk ratios for an outcome such as normal or impaired."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from pacebridge.core import roles
from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError
from pacebridge.core.frames import quick_frame
from pacebridge.core.notes import note
from pacebridge.core.options import Names
from pacebridge.core.papers import FRAMINGHAM_PACE
from pacebridge.core.stage import Output, Stage
from pacebridge.io.tables.table import read_table
from pacebridge.models.levels import as_labelled_factor
from pacebridge.numerics.multinomial_likelihood import Multinomial, indicators
from pacebridge.validation.clusters import count_clusters, repeated_people
from pacebridge.validation.exposures import (
    SCORE,
    ExposureOptions,
    Unit,
    build_model,
    check_outcomes,
    coefficient_table,
    each_exposure,
    model_rows,
)
from pacebridge.validation.plain_regressions import plain_regression
from pacebridge.validation.regression_tolerances import ratio_tolerances
from pacebridge.validation.subgroups import Fitted
from pacebridge.validation.survey_sample import Sample, with_design
from pacebridge.validation.tidy_tables import keyed, with_ratio
from pacebridge.validation.validation_input import read_columns

_MOST_CATEGORIES = 20


class MultinomialOptions(ExposureOptions):
    """Relative risk ratios for each score and category, against a reference category."""

    outcome: roles.Outcome[Names]
    """The columns of categories. Name the reference with --reference COLUMN=LEVEL."""

    @model_validator(mode="after")
    def _outcomes(self) -> Self:
        check_outcomes(self, self.outcome, "outcome")
        return self


def read(options: MultinomialOptions) -> pd.DataFrame:
    table = read_table(options.table, options)
    own = {name: table.groups(name) for name in options.outcome}
    for name, values in own.items():
        if (count := values.nunique()) <= _MOST_CATEGORIES:
            continue
        if 2 * count > values.count() or (values.dtype.kind == "f" and (values % 1 > 0).any()):
            raise InputError(
                f"In {table.origin}, column {name!r} has {count:,} different values, as a "
                "measurement would: too many for categories. Group them."
            )
        note.caution(f"{name!r} has {count:,} categories, and each has its own coefficients.")
    return with_design(read_columns(table, options, own, factors=options.outcome), table, options)


def native(table: pd.DataFrame, options: MultinomialOptions) -> Output:
    return each_exposure(_fit, table, options, options.outcome)


def _fit(
    table: pd.DataFrame,
    score: str,
    position: int,
    label: str,
    unit: Unit,
    sample: Sample,
    options: MultinomialOptions,
) -> Fitted:
    outcome = options.outcome[position]
    terms, rows = model_rows(table, score, options, [outcome], label)
    category = as_labelled_factor(rows[outcome], options.reference.get(outcome))
    reference, *levels = category.categories
    if not levels:
        raise InputError(
            f"There are no events for {label}: {outcome!r} is {reference!r} in all {len(rows)} "
            "rows used. Check that column and what the others lack."
        )
    model = build_model(terms, rows, options, label)
    size = len(model.design.names)
    counts, weights = indicators(category.codes.astype(np.intp)), sample.weights_of(rows.index)
    likelihood = Multinomial(model.basis, counts if weights is None else counts * weights)
    slopes = [slice(k * size + 1, (k + 1) * size) for k in range(len(levels))]
    fit = model.maximise(likelihood.objective, likelihood.start(), slopes)

    back = np.kron(np.eye(len(levels)), model.back).astype(float)
    person = repeated_people(table, rows, options, label)

    def influence() -> Floats:
        own = likelihood.sandwich(fit.estimate, fit.covariance).influence(back)
        return own if weights is None else own * weights[:, None]

    checks = {"log_likelihood": fit.log_likelihood, "clusters": count_clusters(person)}
    if sample.is_survey:
        found = sample.tidy(back @ fit.estimate, influence(), rows.index, label)
        checks = dict.fromkeys(checks, np.nan)
    else:
        found = coefficient_table(fit, back, label, person, likelihood.sandwich)
    ratios = with_ratio(found, "relative_risk_ratio")
    coefficients = quick_frame(
        keyed(
            ratios,
            level=[level for level in levels for _ in range(size)],
            reference=reference,
            term=model.design.names * len(levels),
        )
    )
    estimates = coefficients[SCORE::size].drop(columns="term")
    tables = {
        "estimates": estimates.assign(n=len(rows), events=np.bincount(category.codes)[1:], **unit),
        "coefficients": coefficients,
        "models": pd.DataFrame({"n": [len(rows)], **checks}),
    }
    return Fitted(tables, rows.index, lambda: influence()[:, SCORE::size])


STAGE = Stage(
    name="multinomial",
    options=MultinomialOptions,
    positional=("table",),
    read=read,
    native=native,
    r_packages=lambda options: ("nnet", *options.survey_packages()),
    tolerances=ratio_tolerances(1e-5, "multinom's quasi-Newton search stops short of the top."),
    early_stop=lambda _: 1e-2,
    plain_r=plain_regression,
    individuals=("coefficients",),
    citations=(FRAMINGHAM_PACE,),
    tables={
        "estimates": "Each score's `relative_risk_ratio` for each category, by default per SD.",
        "coefficients": "Every term of every model.",
        "models": "Each model's size and log likelihood.",
    },
    example="""
    >>> import pandas as pd
    >>> patients = pd.read_csv(pacebridge.dataset("pbcseq")).query("day == 0")
    >>> result = pacebridge.multinomial(patients, scores="albumin", outcome="status")
    >>> result.table[["level", "reference", "relative_risk_ratio"]].round(2)
      level reference  relative_risk_ratio
    0     1         0                 0.74
    1     2         0                 0.51
    """,
)
