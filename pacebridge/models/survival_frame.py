"""What the survival models take from a model frame: the follow-up, the strata and the clusters."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError
from pacebridge.models.formula.model_frame import ModelFrame, finite
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Call, Node, is_call
from pacebridge.models.formula.terms import Terms, terms_of
from pacebridge.numerics.risk_sets import FollowUp

SURVIVAL = "Therneau TM, Grambsch PM (2000). Modeling Survival Data: Extending the Cox Model."


def survival_terms(formula: Call, data: Scope, cluster: Node | None) -> tuple[Terms, Node | None]:
    """The terms without `cluster(x)`, and the clusters, whichever way they were given."""
    terms = terms_of(_unqualified(formula), data.table)
    if not is_call(terms.response, "Surv"):
        raise InputError("The formula needs Surv(time, status) on the left of its ~.")
    found = [one for one in terms.variables if is_call(one, "cluster")]
    if not found:
        return terms, cluster
    if len(found) > 1 or cluster or [t for t in terms.terms if found[0] in t] != [(found[0],)]:
        raise InputError("Give the clusters once, and not within an interaction.")
    return terms.without(lambda term: term == (found[0],)), found[0]


def _unqualified(formula: Call) -> Call:
    """R names the coefficients of `survival::strata(x)` as those of `strata(x)`."""
    if "survival::" not in formula.text:
        return formula
    inner = (_unqualified(one) if isinstance(one, Call) else one for one in formula.arguments)
    package = "" if formula.package == "survival" else formula.package
    return replace(formula, arguments=tuple(inner), package=package)


def follow_up_of(frame: ModelFrame, timefix: bool) -> FollowUp:
    assert frame.terms.response is not None
    *entry, time, status = finite(frame[frame.terms.response].values, frame.terms.response).T
    follow_up = FollowUp(time, status == 1, *entry)
    if timefix:
        follow_up = follow_up.merged()
    if follow_up.entry is not None and (brief := follow_up.entry == follow_up.time).any():
        raise InputError(
            f"In {counted(brief.sum(), 'row(s)')} the start and the stop differ only by rounding. "
            "Leave those rows out, or give timefix = FALSE."
        )
    return follow_up


def numbered(frame: ModelFrame, *nodes: Node) -> Ints:
    """Each row's combination of these variables, from zero in order of appearance."""
    numbers = np.zeros(len(frame), dtype=np.intp)
    for position, node in enumerate(nodes):
        if frame[node].kind == "matrix":
            raise InputError(f"{node.text} must be one column.")
        codes, distinct = pd.factorize(frame[node].values)
        numbers = pd.factorize(numbers * len(distinct) + codes)[0] if position else codes
    return numbers


def jackknife_units(
    frame: ModelFrame, follow_up: FollowUp, cluster: Node | None, robust: bool | None, usual: bool
) -> Ints | None:
    """The independent units of a robust variance, or None for the model's own variance.

    `usual` says whether R is robust here when it is not told.
    """
    if not (usual if robust is None else robust):
        return None
    if cluster is not None:
        if not (units := numbered(frame, cluster)).any():
            raise InputError(f"There is only one cluster. Correct {cluster.text}, or leave it out.")
        return units
    if robust and follow_up.entry is not None:
        raise InputError("With start and stop times, robust = TRUE needs cluster = COLUMN.")
    return np.arange(len(frame))
