"""Covariates that the data cannot tell from the effect that a stage reports."""

from collections.abc import Sequence

import numpy as np

from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.numerics.aliasing import estimable, independent_columns

BY_WAVE = "each wave is a batch of its own"


def separable_terms(
    effects: Floats, matrix: Floats, terms: Sequence[str], label: str, what: str, example: str
) -> Bools:
    """The columns, less the terms that are wholly aliased. `terms` has each column's.

    A term that loses only some columns would give an effect that depends on its levels' names.
    """
    staying = np.isin(terms, np.compress(independent_columns(matrix), terms))
    if estimable(effects, matrix).all():
        return staying
    if not estimable(effects[:, staying], matrix[:, staying]).all():
        raise InputError(
            f"For {label}, the covariates cannot be told from {what}, as when {example}. "
            f"Give {opt('adjust')} fewer terms."
        )
    note.caution(
        f"For {label}, a covariate cannot be told from {what}. It was dropped, so the estimate "
        "includes any effect that it has."
    )
    return staying
