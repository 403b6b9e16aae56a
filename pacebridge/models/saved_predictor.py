"""What a saved fit keeps in order to predict: the formula, the levels, and what it learnt.

It holds no rows of data.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.models.formula.design import Coding, Design
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import parse
from pacebridge.models.formula.terms import Terms
from pacebridge.models.model import Model, frame_for_prediction


def describe_predictor(model: Model) -> dict[str, Any]:
    """As JSON values; nothing if the model needs more than this to predict."""
    if (link := model.predictor()) is None:
        return {}
    terms, codings = model.design.terms, {}
    for variable, coding in model.design.codings.items():
        own = coding.contrasts
        contrasts = own.to_dict("list") if isinstance(own, pd.DataFrame) else own
        codings[variable.text] = {"labels": list(coding.labels), "contrasts": contrasts}
    described = {
        "link": link,
        "terms": [[variable.text for variable in term] for term in terms.terms],
        "intercept": terms.intercept,
        "offsets": [node.text for node in filter(None, [*terms.offsets, model.offset])],
        "codings": codings,
        "learnt": model.frame.scope.learnt,
    }
    return {"predictor": described}


def saved_linear_predictor(
    described: Mapping[str, Any], estimate: Floats, new: pd.DataFrame
) -> pd.Series:
    """Xβ + offset."""
    listed = tuple(tuple(map(parse, term)) for term in described["terms"])
    offsets = list(map(parse, described["offsets"]))
    codings = {
        parse(text): Coding(
            tuple(one["labels"]),
            pd.DataFrame(own) if isinstance(own := one["contrasts"], dict) else own,
        )
        for text, one in described["codings"].items()
    }
    design = Design(Terms(None, listed, described["intercept"], ()), codings)
    frame = frame_for_prediction(Scope(new, learnt=dict(described["learnt"])), design, *offsets)
    offset = sum(frame.numbers(node, "An offset") for node in offsets)
    return pd.Series(frame.aligned(design.matrix(frame) @ np.nan_to_num(estimate) + offset))
