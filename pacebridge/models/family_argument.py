"""R's `family` argument in its spellings, and the outcomes that each family takes."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.models.formula.arguments import match_arguments
from pacebridge.models.formula.model_frame import ModelFrame, finite
from pacebridge.models.formula.syntax import Call, Constant, Name, Node
from pacebridge.numerics.families import FAMILIES, Family, Outcome
from pacebridge.numerics.links import LINKS


def word_of(node: Node) -> str:
    """Of an argument that R takes with or without quotes."""
    if isinstance(node, Name):
        return node.name
    return node.value if isinstance(node, Constant) and isinstance(node.value, str) else node.text


def _family_arguments(link: Node | None = None) -> None:
    """Those of `binomial()` and its kin."""


def _family(node: Node) -> Family:
    called = isinstance(node, Call) and node.package in ("", "stats")
    name = node.function if called and isinstance(node, Call) else word_of(node)
    if name not in FAMILIES:
        raise InputError(f"family = {node.text} is not supported. Give {', '.join(FAMILIES)}.")
    given = match_arguments(node, _family_arguments)[1] if isinstance(node, Call) else {}
    link = word_of(given["link"]) if given else FAMILIES[name].link_name
    if link not in LINKS:
        raise InputError(f"The link {link} is not supported. Give {', '.join(LINKS)}.")
    return replace(FAMILIES[name], link_name=link)


StatedFamily = Annotated[Family, _family]


def outcome_of(frame: ModelFrame, family: Family, weights: Floats | None) -> Outcome:
    weights = np.ones(len(frame)) if weights is None else weights
    if family.name.endswith("binomial") and frame.terms.response is not None:
        outcome = _binomial(frame, frame.terms.response, weights)
        successes = outcome.y * (weights if outcome.trials is None else outcome.trials)
        if family.name == "binomial" and np.abs(successes - np.round(successes)).max() > 1e-3:
            note.caution(
                "Some numbers of successes are not whole. For shares or sampling weights, use "
                "quasibinomial or robust errors."
            )
        return outcome
    y = frame.response()
    counts = family.name.endswith("poisson")
    if wrong := np.sum(y < 0 if counts else y <= family.limits[0]):
        raise InputError(
            f"The outcome is {'negative' if counts else 'zero or negative'} in "
            f"{counted(wrong, 'row(s)')}, which the {family.name} family does not allow. Look for "
            "codes of missing values."
        )
    return Outcome(y, weights)


def _binomial(frame: ModelFrame, node: Node, weights: Floats) -> Outcome:
    """A factor's first level is failure, and all its others are success."""
    vector = frame[node]
    if vector.kind == "factor":
        if len(vector.labels) > 2:
            note.caution(
                f"{node.text} has {len(vector.labels)} levels, so its first is compared with all "
                "the others together. multinom() compares each."
            )
        return Outcome(np.minimum(vector.values, 1), weights)
    if vector.kind == "matrix" and vector.values.shape[1] == 2 and vector.values.min() >= 0:
        trials = finite(vector.values, node).sum(axis=1)
        return Outcome(
            vector.values[:, 0] / np.where(trials > 0, trials, 1), weights * trials, trials
        )
    if vector.kind not in ("text", "matrix"):
        y = np.where(weights > 0, vector.values, 0)
        if y.min() >= 0 and y.max() <= 1:
            return Outcome(y, weights)
    raise InputError(
        f"{node.text} is not a binomial outcome. Give numbers from 0 to 1, a condition, "
        "factor(column), whose first level is failure, or cbind(successes, failures), neither "
        "of them negative."
    )
