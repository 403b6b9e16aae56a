"""How a factor of k levels becomes k − 1 columns."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError
from pacebridge.models.formula.bases import polynomials
from pacebridge.models.formula.syntax import Call, Constant, Name, Node
from pacebridge.models.formula.vector import Contrasts

KINDS = ("contr.treatment", "contr.SAS", "contr.sum", "contr.helmert", "contr.poly")
_MOST_ORDERED = 20  # beyond this, R's own polynomials are mostly rounding


def contrast_matrix(contrasts: Contrasts, levels: Sequence[str]) -> tuple[Floats, list[str]]:
    """A row for each level, and the columns' names."""
    if not isinstance(contrasts, str):
        return contrasts.to_numpy(float), [str(name) for name in contrasts.columns]
    count = len(levels)
    numbered = [str(number) for number in range(1, count)]
    match contrasts:
        case "contr.treatment":
            return np.eye(count)[:, 1:], list(levels[1:])
        case "contr.SAS":
            return np.eye(count)[:, :-1], list(levels[:-1])
        case "contr.sum":
            return np.vstack([np.eye(count - 1), -np.ones(count - 1)]), numbered
        case "contr.helmert":
            return (np.diag(np.arange(count)) - np.triu(np.ones((count, count)), 1))[
                :, 1:
            ], numbered
        case "contr.poly" if count <= _MOST_ORDERED:
            names = [".L", ".Q", ".C", *(f"^{power}" for power in numbered[3:])]
            return polynomials(np.linspace(-1, 1, count), count - 1)[0], names[: count - 1]
        case "contr.poly":
            raise InputError(
                f"An ordered factor of {count} levels has no accurate polynomial contrasts. "
                "Use factor(x, ordered = FALSE), or as.numeric(x)."
            )
    raise InputError(f"The contrasts {contrasts!r} are not supported, only {', '.join(KINDS)}.")


def _stated(node: Node) -> dict[str, str]:
    if isinstance(node, Call) and node.function == "list" and all(node.keywords):
        kinds = [
            one.name if isinstance(one, Name) else one.value if isinstance(one, Constant) else None
            for one in node.arguments
        ]
        if all(kind in KINDS for kind in kinds):
            return dict(zip(node.keywords, map(str, kinds), strict=True))
    raise InputError(
        f"contrasts = {node.text} is not supported. Write list(COLUMN = KIND), where KIND is one "
        f"of {', '.join(KINDS)}."
    )


StatedContrasts = Annotated[dict[str, str], _stated]
"""The argument `contrasts = list(arm = "contr.sum")`."""
