"""The `cox` stage: proportional hazards regression, and Kaplan–Meier curves."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from pacebridge.core import roles
from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.core.options import Names
from pacebridge.core.papers import FRAMINGHAM_PACE
from pacebridge.core.stage import Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.models.linked_rows import linked
from pacebridge.numerics.concordance import concordance
from pacebridge.numerics.cox_fit import CoxControl, fit_cox
from pacebridge.numerics.cox_likelihood import time_scale
from pacebridge.numerics.risk_sets import FollowUp, RiskSets
from pacebridge.numerics.sandwich import Sandwich
from pacebridge.validation.clusters import count_clusters, refuse_few, robust_tidy
from pacebridge.validation.exposures import (
    ExposureOptions,
    Model,
    as_exposure,
    build_model,
    each_model,
    informative_rows,
    model_rows,
    plain_errors,
    z_score,
)
from pacebridge.validation.follow_up import (
    FollowUpOptions,
    dependent_people,
    followed_rows,
    read_follow_up,
)
from pacebridge.validation.regression_tolerances import ratio_tolerances
from pacebridge.validation.score_curves import score_curves
from pacebridge.validation.tidy_tables import Tables, keyed, tidy, with_ratio

_MANY_CLUSTERS = 50
_CONTROL = CoxControl(eps=1e-11, toler_chol=1e-13, iter_max=100)


class CoxOptions(ExposureOptions, FollowUpOptions):
    """Hazard ratios for each score, from Cox models with Efron's treatment of ties."""

    strata: roles.Other[Names] = ()
    """Columns whose combinations each get a baseline hazard of their own."""
    cluster: roles.Other[str | None] = None
    """The column that groups related rows, such as families, for robust standard errors."""
    as_published: bool = False
    """Follow the authors' procedure: rows are independent unless --id is given, and clustered
    errors are coxph's, with no correction for few clusters."""


def read(options: CoxOptions) -> pd.DataFrame:
    return read_follow_up(options, options.strata, options.cluster)


def native(table: pd.DataFrame, options: CoxOptions) -> Output:
    return each_model(_fit, table, options, options.event)


def _fit(table: pd.DataFrame, score: str, position: int, options: CoxOptions) -> Tables:
    time, event = options.time_of(position), options.event[position]
    label = f"{score!r} and {event!r}"
    table, unit = as_exposure(table, score, options)
    needed = [time, event, options.entry, *options.strata, options.cluster]
    terms, rows = model_rows(table, score, options, needed, label)
    if options.entry is not None:
        rows = followed_rows(rows, time, rows[options.entry], label)
    times = [rows[name].to_numpy(float) for name in filter(None, [time, options.entry])]
    follow_up = FollowUp(times[0], rows[event].to_numpy() == 1, *times[1:]).merged()
    stratum = _numbered(rows, options.strata) if options.strata else None
    sets = everyone = RiskSets(follow_up, stratum)

    informative = informative_rows(rows, terms, event, options.reference, label)
    if not informative.all():
        sets = RiskSets(follow_up[informative], None if stratum is None else stratum[informative])
    model = build_model(terms, rows[informative], options, label, sets.stratum)
    person = dependent_people(table, rows, position, options, label, options.cluster)
    cluster = person
    if options.cluster is not None:
        given = _numbered(rows, (options.cluster,))
        cluster = given if person is None else linked(pd.DataFrame({0: given, 1: person}))
        if cluster.max() < given.max():
            note.changed(
                f"For {label}, the {given.max() + 1} clusters of {options.cluster!r} became "
                f"{cluster.max() + 1}, since those that share a person count as one."
            )
    tables = _regress(model, sets, everyone, informative, cluster, options)
    tables["estimates"] = tables["estimates"].assign(**unit)
    if person is not None:
        note.caution(
            f"For {label}, proportional hazards are not tested: the test needs independent rows."
        )
        tables["models"][["ph_p_value", "ph_global_p_value"]] = np.nan
    z = z_score(table[score]).loc[rows.index].to_numpy()
    return tables | score_curves(follow_up, z, cluster=cluster)


def _numbered(rows: pd.DataFrame, columns: tuple[str, ...]) -> Ints:
    return np.asarray(rows.groupby(list(columns), sort=False).ngroup(), dtype=np.intp)


def _regress(
    model: Model,
    sets: RiskSets,
    everyone: RiskSets,
    informative: Bools,
    cluster: Ints | None,
    options: CoxOptions,
) -> Tables:
    fit = fit_cox(sets, model.basis[:, 1:], 0, _CONTROL)
    if not (fit.converged and fit.kept.all() and model.is_bounded(fit.covariance)):
        raise model.failure([fit.beta])
    back = model.back[1:, 1:]
    beta = back @ fit.beta
    if cluster is None:
        found = tidy(beta, np.sqrt(np.diag(back @ fit.covariance @ back.T))).assign(df=np.nan)
    else:
        cluster, sandwich = cluster[informative], fit.likelihood.sandwich(fit.covariance)
        found = _clustered(beta, sandwich, model, cluster, options)
    coefficients = with_ratio(found, "hazard_ratio")

    # The first column of the basis is the score, centred and scaled.
    tested = np.arange(1), np.arange(len(beta))
    alone, together = fit.likelihood.proportionality(time_scale(sets), fit.kept, tested)
    if np.isnan(together):
        alone = np.nan
        note.caution(
            f"For {model.label}, there are too few event times to test proportional hazards."
        )
    risk = np.full(len(informative), -np.inf)
    # A column at a time, so that equal rows get exactly equal risks.
    risk[informative] = sum(b * c for b, c in zip(beta, model.design.matrix.T[1:], strict=True))
    counts = {"n": len(risk), "events": len(sets.failed)}
    checks = {
        "log_likelihood": fit.likelihood.value,
        "concordance": concordance(everyone, risk[everyone.order])[0],
        "ph_p_value": chdtrc(1, alone),
        "ph_global_p_value": chdtrc(len(beta), together),
        "clusters": count_clusters(cluster),
    }
    return {
        "estimates": coefficients[:1].assign(**counts),
        "coefficients": keyed(coefficients, term=model.design.names[1:]),
        "models": pd.DataFrame([counts | checks]),
    }


def _clustered(
    beta: Floats, sandwich: Sandwich, model: Model, cluster: Ints, options: CoxOptions
) -> pd.DataFrame:
    contrasts, label = model.back[1:], model.label
    if not options.as_published:
        refuse_few(cluster, label)
        return robust_tidy(beta, sandwich, contrasts, cluster, label)
    if (count := count_clusters(cluster)) == 1:
        raise InputError(
            f"For {label}, there is only one cluster. Leave out {opt('cluster')} or {opt('id')}."
        )
    if count < _MANY_CLUSTERS:
        note.caution(
            f"For {label}, coxph's errors are too small with {count:.0f} clusters. Without "
            f"{opt('as_published')} they are corrected."
        )
    return tidy(beta, plain_errors(sandwich, contrasts, cluster)).assign(df=np.nan)


STAGE = Stage(
    name="cox",
    options=CoxOptions,
    positional=("table",),
    read=read,
    native=native,
    r_packages=("survival",),
    tolerances=(
        *ratio_tolerances(1e-7, "coxph stops when the likelihood settles, just short of the top."),
        Tolerance("*.survival", 1e-12, "absolute", "Rounding in a long product."),
        Tolerance("models.concordance", 1e-7, "absolute", "Nearly equal risks can swap places."),
    ),
    individuals=("coefficients", "groups", "survival", "curves"),
    citations=(FRAMINGHAM_PACE,),
)
