"""Names what in a fold or bag keeps a model from being fitted."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import compress

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import FitError, InputError, name_some, opt
from pacebridge.numerics.glmnet.problem import Problem, Subset
from pacebridge.training.covariates import Covariates, check_subset
from pacebridge.training.splits import Splits

_FAINT = 1e-2
"""A probe's SD in a subset, as a share of its SD in all samples."""


def check_splits(betas: Floats, covariates: Covariates, outcome: Floats, splits: Splits) -> None:
    subsets = {"the training data": np.ones(len(outcome), bool)}
    subsets |= {f"the data without fold {k}": used for k, used in enumerate(splits.folds, 1)}
    subsets |= {f"bag {k}": used for k, used in enumerate(splits.bags, 1)}
    for what, used in subsets.items():
        check_subset(covariates, outcome, used, what)
        if not any(np.ptp(probe[used]) for probe in betas):
            raise InputError(f"Every probe is constant in {what}. Check the beta matrix.")


@contextmanager
def naming_faint_probes(problem: Problem, probes: Iterable[str], splits: Splits) -> Iterator[None]:
    """Without its outliers, such a probe can be lost in the rounding, and the fit then fails."""
    try:
        yield
    except FitError as error:
        subsets = Subset.each(problem, [*splits.folds, *splits.bags])
        faint = np.any([(one.scale > 0) & (one.scale < _FAINT) for one in subsets], axis=0)
        if not faint.any():
            raise
        raise FitError(
            f"{error} Or use {opt('exclude_probes')} for those that are all but constant apart "
            f"from a few outliers: {name_some(compress(probes, faint))}."
        ) from None
