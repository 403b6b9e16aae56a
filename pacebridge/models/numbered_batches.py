"""A covariate that numbers plates or sites would be fitted as one slope, and adjust for nothing."""

import re
from collections.abc import Iterable

import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError
from pacebridge.models.formula.syntax import Name, Node
from pacebridge.models.levels import is_number

_BATCH = re.compile(
    r"(?i)(?!(?:.*[\W_])?(?:to|on|from|per|n)[\W_])"  # distance_to_centre is a quantity
    r"(?:(?:.*[\W_]|sample|field|study)?"
    r"(?:plate|(?:bead)?chip|slide|sentrix|batch|array|barcode|site|cent(?:re|er)|clinic)"
    r"|(?:(?:sample|sentrix|array|chip|plate)[\W_]?)?(?:position|pos|row|col|column|well|run|lab))"
    r"[\W_]?(?:id|no|nr|num|number|code|\d)?"
)
_LEAST_ID = 1e8


def refuse_numbered_batches(variables: Iterable[Node], columns: pd.DataFrame) -> None:
    """With two values, a slope and a factor are the same fit."""
    for term in variables:
        if not (isinstance(term, Name) and term.name in columns and is_number(columns[term.name])):
            continue
        values = columns[term.name].to_numpy(float)
        values = values[values == values]
        if not (_BATCH.fullmatch(term.name) or _are_long_ids(values)):
            continue
        if len(set(values)) > 2 and (values % 1 == 0).all():
            raise InputError(
                f"Column {term.name!r} seems to number batches, but numbers are fitted as one "
                f'slope. Write "factor({term.text})" to give each its own mean, or '
                f'"I({term.text})" if you do mean a slope.',
                column=term.name,
            )


def _are_long_ids(values: Floats) -> bool:
    """Cells in a litre are as large, but round; counts of reads do not repeat."""
    if values.min(initial=_LEAST_ID) < _LEAST_ID:
        return False
    return bool((values % 1000).any()) and 2 * len(set(values)) <= len(values)
