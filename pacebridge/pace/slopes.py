"""Each person's slope of change, shared across biomarkers. numerics/mixed/growth has the model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pacebridge.core import roles
from pacebridge.core.counts import agreed, counted
from pacebridge.core.errors import FitError, InputError, name_some, opt
from pacebridge.core.notes import note
from pacebridge.core.options import StageOptions, TableInput
from pacebridge.core.papers import FRAMINGHAM_PACE
from pacebridge.core.parallel import Parallel, run_tasks
from pacebridge.core.stage import Joined, Output, Stage
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import read_table
from pacebridge.models.levels import as_factor
from pacebridge.numerics.mixed.growth.cell_summaries import Cells
from pacebridge.numerics.mixed.growth.fit_growth import GrowthFit, VanishedResidualError, fit_growth
from pacebridge.numerics.mixed.growth.likelihood import Variances
from pacebridge.pace.person_table import YEARS_IN_T
from pacebridge.pace.prepare_input import refuse_long_span
from pacebridge.pace.slopes_tolerances import cross_check, fitting_package, tolerances

TERMS = ("(Intercept)", "t", "I(t^2)")
_FEWEST_FOLLOWED = 10
_COPY = 0.999  # a correlation; the same values in another unit reach it even when rounded
_MANY_COPIES = 10
"""Among so many real replicates, some differ."""


class ModelOptions(Parallel, StageOptions):
    model: Literal["quadratic", "linear"] = "quadratic"
    """The shape of each trajectory. The paper's is quadratic; linear suits short follow-up."""
    common_variance: bool = False
    """Give all biomarkers one residual variance. The R engine is then lme4 rather than nlme."""
    leave_one_out: bool = False
    """Refit without each biomarker in turn, and correlate those slopes with the full fit's."""
    as_published: bool = False
    """Take the variances as known in the slopes' errors, as the authors' model does."""


class SlopesOptions(TableReading, ModelOptions):
    """Fit each person's slope of change across biomarkers, by REML.

    The model is lme(value ~ t + I(t^2), random = ~ t + I(t^2) | id/biomarker, weights =
    varIdent(form = ~ 1 | biomarker)), with t = years / 5. A slope is per five years, at baseline.
    """

    panel: TableInput
    """A row for each standardised measurement, as `prepare` gives."""
    id: roles.Id[str] = "id"
    """The column that identifies a person."""
    biomarker: roles.Other[str] = "biomarker"
    """The column that names the biomarker."""
    years: roles.Other[str] = "years"
    """The column of years since the person's baseline."""
    value: roles.Other[str] = "value"
    """The column of z-scores."""


def read(options: SlopesOptions) -> pd.DataFrame:
    table = read_table(options.panel, options, "panel")
    table.refuse_shared(options, "id", "biomarker", "years", "value")
    panel = table.select(numbers=[options.years, options.value], labels=[options.biomarker])
    panel[options.id] = table.ids(options.id)
    refuse_long_span(
        panel[options.years], table, options.years, "convert it to years since baseline"
    )
    if (earliest := panel[options.years].min()) > min(1, panel[options.years].max() / 20):
        raise InputError(
            f"In {table.origin}, column {options.years!r} starts at {earliest:g}, "
            "so the slopes would be those of a time before anyone was seen. Count the years from "
            "each person's baseline, as `prepare` does."
        )
    measured = panel.dropna()
    repeats = measured.duplicated([options.id, options.biomarker, options.years])
    if repeats.sum() >= _MANY_COPIES and measured.duplicated().equals(repeats):
        cause = f"this row repeats an earlier one, value and all (such rows: {repeats.sum():,})."
        raise table.refusal(
            measured.index[repeats][0], None, f"{cause} Copies would hide the noise: remove them."
        )
    return panel


def native(panel: pd.DataFrame, options: SlopesOptions) -> Output:
    columns = [options.id, options.biomarker, options.years, options.value]
    return fit_panel(
        panel[columns].set_axis(["id", "biomarker", "years", "value"], axis=1), options
    )


def fit_panel(given: pd.DataFrame, options: ModelOptions) -> Output:
    panel = given.dropna()
    if dropped := len(given) - len(panel):
        note.dropped(
            f"{counted(dropped, 'row(s) was/were', of=len(given))} dropped for a missing value."
        )
    people = as_factor(panel["id"].astype("str"))
    participant, ids = people.codes.astype(np.intp), people.categories
    biomarker, names = pd.factorize(panel["biomarker"].astype("str"))
    years, values = panel["years"].to_numpy(), panel["value"].to_numpy()
    coded = pd.DataFrame({"participant": participant, "biomarker": biomarker, "years": years})
    times = coded.drop_duplicates().groupby(["participant", "biomarker"]).size()
    degree = 2 if options.model == "quadratic" else 1
    _refuse_thin_design(panel, times, degree, options)
    _refuse_uninformative(coded.assign(value=values), times, list(names))

    cells = Cells.from_rows(participant, biomarker, years / YEARS_IN_T, values, degree)
    model = _Model(cells, list(names), options.common_variance)
    fit = model.fit()
    followed = coded.groupby("participant")["years"]
    participants = {
        "id": ids,
        "slope": fit.slopes,
        "std_error": fit.plug_in_errors if options.as_published else fit.slope_errors,
        "span": (followed.max() - followed.min()).to_numpy(),
        "repeated": (times >= 2).groupby("participant").sum().to_numpy(),
        "biomarkers": len(names),
    }
    fixed = {
        "term": TERMS[: degree + 1],
        "estimate": fit.beta,
        "std_error": np.sqrt(np.diag(fit.beta_covariance)),
    }
    tables = {
        "participants": pd.DataFrame(participants),
        "fixed": pd.DataFrame(fixed),
        "variances": _variances(fit, model.names),
    }
    fits = [fit]
    if options.leave_one_out:
        fits += run_tasks(
            _refit_without, (model, fit), range(len(names)), options, "Leaving one out"
        )
        tables["leave_one_out"] = _leave_one_out(model, fits)
    _note_uncertainty(fits, options)
    summary = {"log_likelihood": fit.log_likelihood, "rows": len(panel), "participants": len(ids)}
    return Output(tables, dict(summary), {"fits": [_record(one) for one in fits]})


def _note_uncertainty(fits: list[GrowthFit], options: ModelOptions) -> None:
    fit = fits[0]
    if any(one.singular for one in fits):
        note.singular(
            "A covariance matrix is singular, or a residual variance is zero. That is the true "
            "optimum, and no failure."
        )
    if fit.slopes.std() < 1e-3 * np.median(fit.slope_errors):
        note.caution("The biomarkers share no differences in slope, so everyone gets the cohort's.")
    elif (widening := np.median(fit.slope_errors / fit.plug_in_errors) - 1) > 0.1:
        note.info(
            f"Allowing for the uncertain variances widens the slopes' errors by {widening:.0%}. "
            + (
                "These errors do not."
                if options.as_published
                else f"{opt('as_published')} does not."
            )
        )


@dataclass(frozen=True)
class _Model:
    cells: Cells
    names: list[str]
    common_variance: bool

    def fit(self, near: Variances | None = None) -> GrowthFit:
        try:
            return fit_growth(self.cells, self.common_variance, near)
        except VanishedResidualError as error:
            raise FitError(
                f"The trajectories pass through every value of {self.names[error.biomarker]!r}, "
                f"which leaves it no residual variance. Use {opt('model')} linear or "
                f"{opt('common_variance')}, or leave it out."
            ) from None


def _refit_without(full: tuple[_Model, GrowthFit], omitted: int) -> GrowthFit:
    model, fit = full
    rest = _Model(
        model.cells.without(omitted),
        model.names[:omitted] + model.names[omitted + 1 :],
        model.common_variance,
    )
    return rest.fit(fit.optimum._replace(sigma=np.delete(fit.optimum.sigma, omitted)))


def _leave_one_out(model: _Model, fits: list[GrowthFit]) -> pd.DataFrame:
    full, *refits = fits
    n = model.cells.n
    others = n.sum(axis=0) > n  # people measured only on the omitted biomarker have no slope
    correlations = [
        np.corrcoef(full.slopes[kept], refit.slopes[kept])[0, 1]
        for refit, kept in zip(refits, others, strict=True)
    ]
    return pd.DataFrame(
        {"omitted": model.names, "correlation": correlations, "n": others.sum(axis=1)}
    )


def _refuse_thin_design(
    panel: pd.DataFrame, times: pd.Series, degree: int, options: ModelOptions
) -> None:
    """`times` counts the distinct times in each cell."""
    needed = 3 if options.leave_one_out else 2
    if (found := panel["biomarker"].nunique()) < needed:
        raise InputError(
            f"This model needs at least {needed} biomarkers, and there {agreed(found, 'is/are')} "
            f"{found}."
        )
    distinct = panel.groupby("biomarker", observed=True)["value"].nunique()
    if len(constant := distinct.index[distinct < 2]):
        raise InputError(f"Biomarker {name_some(constant)} has only one value. Leave it out.")
    # With no more times than terms, a person's own curve and the noise cannot be told apart.
    followed = times[times > degree + 1].index.get_level_values("participant").nunique()
    if followed < _FEWEST_FOLLOWED:
        way_out = (
            f"Use {opt('model')} linear." if degree == 2 else "Pace of Aging needs three visits."
        )
        raise InputError(
            f"Too few visits: the {options.model} model needs at least {_FEWEST_FOLLOWED} people "
            f"with {degree + 2} measurements of a biomarker, and there "
            f"{agreed(followed, 'is/are')} {followed}. {way_out}"
        )


def _refuse_uninformative(rows: pd.DataFrame, times: pd.Series, names: list[str]) -> None:
    """Names a biomarker that shows no change within people, or only another's."""
    if once := [names[k] for k in np.flatnonzero(times.groupby("biomarker").max() < 2)]:
        raise InputError(
            f"Nobody has {name_some(once, 20)} at two times, which a slope needs. Leave it out."
        )
    visit = rows.groupby(["participant", "years"], sort=False).ngroup().to_numpy()
    wide = np.full((visit.max() + 1, len(names)), np.nan)
    wide[visit, rows["biomarker"]] = rows["value"]
    seen = np.isfinite(wide).astype(float)
    together = seen.T @ seen
    fewer = np.minimum.outer(np.diag(together), np.diag(together))
    alike = pd.DataFrame(wide).corr(min_periods=_FEWEST_FOLLOWED).abs().to_numpy() > _COPY
    for first, second in np.argwhere(np.triu(alike & (together > fewer / 2), 1)):
        raise InputError(
            f"Biomarkers {names[first]!r} and {names[second]!r} are copies of each other, so their "
            "noise would pass for shared change. Leave one out."
        )


def _variances(fit: GrowthFit, names: list[str]) -> pd.DataFrame:
    rows = [
        (level, TERMS[j], TERMS[i], G[i, j], np.sqrt(G[i, j]) if i == j else np.nan)
        for level, G in (("participant", fit.G1), ("biomarker", fit.G2))
        for j, i in zip(*np.triu_indices(len(G)), strict=True)
    ]
    rows += [
        ("residual", name, name, variance, np.sqrt(variance))
        for name, variance in zip(names, fit.residual_variances, strict=True)
    ]
    return pd.DataFrame(rows, columns=["level", "term", "other_term", "covariance", "sd"])


def _record(fit: GrowthFit) -> dict[str, object]:
    return {
        "steps": fit.steps,
        "participant": fit.G1.ravel().tolist(),
        "biomarker": fit.G2.ravel().tolist(),
        "residual": fit.residual_variances.tolist(),
    }


STAGE = Stage(
    name="slopes",
    options=SlopesOptions,
    positional=("panel",),
    read=read,
    native=native,
    r_packages=lambda options: (fitting_package(options.common_variance),),
    tolerances=tolerances,
    cross_check=cross_check,
    individuals=("participants",),
    citations=(FRAMINGHAM_PACE,),
    joined=Joined(
        "participants", lambda _: ("slope", "std_error", "span", "repeated", "biomarkers")
    ),
    tables={
        "participants": "Each person's `slope`, in z-scores per five years, and its `std_error`.",
        "fixed": "The cohort's mean trajectory.",
        "variances": "The variances and covariances of the mixed model.",
        "leave_one_out": "With `leave_one_out`: how well the slopes hold without each biomarker.",
    },
    example="""
    >>> panel = pacebridge.simulate_biomarkers(100).panel  # simulated
    >>> pacebridge.fit_slopes(panel).table[["id", "slope", "std_error"]].head(2).round(2)
           id  slope  std_error
    0  sim001   0.17       0.09
    1  sim002   0.27       0.09
    """,
)
