"""How a model uses each column, which settles how a column with two readings is read.

A number whose values all have labels is a factor of those labels. Where a call computes with it,
or compares it with a code, it is the codes, as haven gives them. Categories such as 0, 1, 2, 3+
are levels where they are only groups.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from pacebridge.core.errors import InputError
from pacebridge.io.columns.column import as_text
from pacebridge.io.tables.table import Table
from pacebridge.models.formula.scope import FUNCTIONS
from pacebridge.models.formula.syntax import Call, Constant, Name, Node, names_in, walk

_OF_TERMS = ("+", "-", "*", "/", ":", "^", "%in%")
_OF_LEVELS = ("==", "!=", "<", "<=", ">", ">=", "%in%", "relevel")
_FACTORS = ("factor", "as.factor", "ordered")
_OF_GROUPS = (*_FACTORS, "strata", "cluster")


@dataclass
class Uses:
    roles: set[str] = field(default_factory=set)
    """Among "term", "number" and "group"."""
    texts: set[str] = field(default_factory=set)
    """The values in quotes that it is compared with."""


def find_uses(nodes: Iterable[Node], role: str = "") -> dict[str, Uses]:
    """In a model's call or, with the role "term", in a formula's terms."""
    found: dict[str, Uses] = defaultdict(Uses)
    waiting = [(node, Uses({role})) for node in nodes]
    while waiting:
        node, use = waiting.pop()
        if isinstance(node, Name):
            found[node.name].roles |= use.roles - {""}
            found[node.name].texts |= use.texts
        elif isinstance(node, Call):
            waiting += zip(node.arguments, _argument_uses(node, use), strict=True)
    return found


def _argument_uses(call: Call, use: Uses) -> list[Uses]:
    name, count = call.function, len(call.arguments)
    if name == "~":
        return [Uses(), Uses({"term"})] if count == 2 else [Uses({"term"})]
    if name in ("|", "||") and "term" in use.roles:
        return [Uses({"term"}), Uses({"group"})]
    if name in ("(", "$", "as.character") or (name in _OF_TERMS and "term" in use.roles):
        return [use] * count
    keywords = call.keywords or [""] * count
    compared = [*call.arguments] if name in _OF_LEVELS else []
    if name in _FACTORS:
        pairs = enumerate(zip(keywords, call.arguments, strict=True))
        compared = [one for at, (key, one) in pairs if key == "levels" or (at == 1 and not key)]
    if compared:
        parts = walk(*(one for one in compared if not names_in(one)))
        texts = {
            one.value for one in parts if isinstance(one, Constant) and isinstance(one.value, str)
        }
        return [Uses(set() if texts else {"number"}, texts)] * count
    if name in _OF_GROUPS:  # factor(x) == 1 is still a comparison with a code
        return [Uses(use.roles & {"number"} or {"group"}, use.texts)] * count
    return [Uses({"number"} if name in FUNCTIONS and name != "is.na" else set())] * count


def read_as_used(table: Table, name: str, uses: Uses, is_group: bool = False) -> pd.Series:
    is_term, as_number = "term" in uses.roles, "number" in uses.roles
    if (as_number or uses.texts) and (column := table.column(name)).is_coded:
        labels = column.declared.labels
        codes = uses.texts & ({*map(as_text, labels)} - {*labels.values()})
        if as_number or codes:
            if is_term or uses.texts - codes:
                code, label = next(iter(labels.items()))
                raise InputError(
                    f"{name!r} has value labels, and the model uses both its codes and its labels. "
                    f"For the codes throughout, write factor({name}) for a factor, or "
                    f"as.numeric({name}) for a slope. Or name labels alone, as in "
                    f'{name} != "{label}" for the code {as_text(code)}.',
                    column=name,
                )
            return table.typed(name, as_number=True)
    if as_number:
        if is_group:
            table.refuse_rounded(name)
        return table.typed(name, as_number=not (is_term or uses.texts))
    is_group = is_group or uses.roles == {"group"}
    return (table.groups if is_group else table.typed)(name)
