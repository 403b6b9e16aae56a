"""From betas and an outcome to a clock, as FraminghamPACE was made.

    score = intercept + Σ weight·beta,        intercept = (Intercept) + Σ weight·reference

The first sum runs over the probes and the second over the covariates. Every weight is the mean over
the bags, zeros included. A probe's importance is |weight|·SD, as a share of the sum over all.
"""

from hashlib import sha256

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.core.stage import Output
from pacebridge.models.formula.design import INTERCEPT
from pacebridge.numerics.glmnet.problem import Problem, Scaling, reciprocal, standardise
from pacebridge.training.bagging import Ensemble, fit_bags
from pacebridge.training.covariates import Covariates, build_covariates
from pacebridge.training.holdout import holdout_summary, squared_correlation
from pacebridge.training.split_checks import check_splits, naming_faint_probes
from pacebridge.training.splits import draw_splits
from pacebridge.training.train_input import TrainingData
from pacebridge.training.train_options import TrainOptions
from pacebridge.training.training_set import Cohort, complete_cohort
from pacebridge.training.tuning import choose_lambda, cross_validate


def fit_clock(data: TrainingData, options: TrainOptions) -> Output:
    cohort = complete_cohort(data, options)
    splits = draw_splits(cohort.samples, options)
    covariates = build_covariates(cohort.samples, options)
    outcome = _outcome(cohort.samples, options)
    check_splits(cohort.betas, covariates, outcome, splits)

    unpenalised = covariates.matrix.T.copy()
    problem = Problem(cohort.betas, unpenalised, outcome, options.alpha)
    scalings = standardise(problem.covariates), standardise(problem.probes)
    if options.alpha == 1:
        _silence_copies(problem.probes)
    with naming_faint_probes(problem, cohort.probes, splits):
        cv = cross_validate(problem, splits.folds, options)
        lambda_ = choose_lambda(cv, options)
        ensemble = fit_bags(problem, splits.bags, lambda_, options)
    if not ensemble.fit.weights.any():
        raise InputError(
            f"No probe is selected at lambda {lambda_:.4g}. Check the outcome and the samples' "
            f"names, or give a {opt('lambda')} well below {cv['lambda'].iloc[0]:.4g}."
        )

    clock, intercept = _clock(cohort, covariates, problem, ensemble, *scalings)
    probes, fitted, bags = clock["probes"], clock["fitted"], ensemble.bags
    tables = {"weights": clock["weights"], "cv": cv, "bags": bags} | clock
    summary = {
        "lambda": lambda_,
        "intercept": intercept,
        "n": len(outcome),
        "probes": len(probes),
        "selected": int((probes["weight"] != 0).sum()),
        "r_squared_score": squared_correlation(fitted["score"].to_numpy(), outcome),
        **holdout_summary(outcome, ensemble.out_of_bag, bags, options.as_published),
        "groups": splits.groups,
        "normalised": options.normalise,
    }
    return Output(tables, summary, {"kkt_violation": ensemble.kkt_violation})


def _outcome(samples: pd.DataFrame, options: TrainOptions) -> Floats:
    outcome = samples[options.outcome]
    if options.shifted_by is not None:
        note.changed(
            f"The outcome was shifted to a mean of 1 within each level of {options.sex!r}."
        )
        outcome = outcome - outcome.groupby(samples[options.shifted_by]).transform("mean") + 1
    elif options.sex is not None:
        note.info(
            f"The outcome is used as it is. Only {opt('as_published')} shifts it within each sex."
        )
    return outcome.to_numpy(float)


def _silence_copies(probes: Floats) -> None:
    """The lasso may split a weight between identical probes in any way, so the first takes all."""
    copies = pd.Index([sha256(row).digest() for row in probes]).duplicated() & probes.any(axis=1)
    if copies.any():
        probes[copies] = 0
        note.changed(f"Copies of earlier probes, which take their weights: {copies.sum():,}.")


def _clock(
    cohort: Cohort,
    covariates: Covariates,
    problem: Problem,
    ensemble: Ensemble,
    of_covariates: Scaling,
    of_probes: Scaling,
) -> tuple[dict[str, pd.DataFrame], float]:
    """The averaged fit's tables and intercept, on the scale of the data."""
    unpenalised, standardised = ensemble.fit
    slopes = unpenalised[1:] * reciprocal(of_covariates.sd)
    weights = standardised * reciprocal(of_probes.sd)
    constant = unpenalised[0] - slopes @ of_covariates.mean - weights @ of_probes.mean
    intercept = constant + slopes @ covariates.reference
    count = len(problem.outcome)
    tables = {
        "weights": {
            "term": [INTERCEPT, *covariates.names, *cohort.probes],
            "weight": np.concatenate([[constant], slopes, weights]),
        },
        "probes": {
            "probe": cohort.probes,
            "weight": weights,
            "mean": cohort.means,
            "sd": of_probes.sd * np.sqrt(count / (count - 1)),
            "importance": np.abs(standardised) / np.abs(standardised).sum(),
            "selection_frequency": ensemble.selection_frequency,
        },
        "covariates": {
            "term": pd.array(covariates.names, "str"),
            "weight": slopes,
            "reference": covariates.reference,
        },
        "fitted": {
            "sample": cohort.samples.iloc[:, 0],
            "outcome": problem.outcome,
            "score": intercept + weights @ of_probes.mean + standardised @ problem.probes,
        },
    }
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}, float(intercept)
