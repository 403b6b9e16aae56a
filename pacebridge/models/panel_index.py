"""Who and when each row of a panel is, from plm's `index`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.models.formula.model_frame import ModelFrame
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Call, Constant, Name, Node, is_call, names_in


def _index(node: Node) -> Call:
    """As c(id, time), with names, so that the table is asked for these columns."""
    parts = node.arguments if isinstance(node, Call) and is_call(node, "c") else (node,)
    texts = [one.value for one in parts if isinstance(one, Constant) and isinstance(one.value, str)]
    texts = [node.name] if isinstance(node, Name) else texts
    if not len(set(texts)) == len(parts) in (1, 2):
        raise InputError(f'index = {node.text} is not supported. Give "id", or c("id", "time").')
    return Call("c", tuple(map(Name, texts)), ("",) * len(texts))


StatedIndex = Annotated[Call, _index]


def indexed(data: Scope, index: Call | None, formula: Call) -> tuple[Scope, list[Node]]:
    """As plm's pdata.frame: the index's columns become factors, and `time` is made if need be."""
    names = list(data.table.columns[:2]) if index is None else [one.name for one in index.arguments]  # type: ignore[union-attr]
    if index is None:
        note.info(f"With no `index`, the first two columns are who and when: {', '.join(names)}.")
    table, rows = (
        data.table.copy(deep=False),
        np.arange(len(data)) if data.rows is None else data.rows,
    )
    factors = {name: data[Name(name)].as_factor() for name in names}
    made = {name: (factor.codes, factor.labels) for name, factor in factors.items()}
    if len(names) == 1:
        if "time" in names_in(formula):
            note.caution("With one name in `index`, `time` becomes each person's row number.")
        person = pd.Series(made[names[0]][0])
        number = np.asarray(person.groupby(person).cumcount(), dtype=np.intp)
        made["time"] = number, tuple(map(str, range(1, number.max(initial=0) + 2)))
    for name, (codes, labels) in made.items():
        if name not in factors or not isinstance(table[name].dtype, pd.CategoricalDtype):
            whole = np.full(len(table), -1)
            whole[rows] = codes
            table[name] = pd.Categorical.from_codes(whole, pd.Index(labels))
    return replace(data, table=table), list(map(Name, made))


@dataclass(frozen=True, eq=False)
class Panel:
    person: Ints
    time: Ints
    """Each is numbered from 0, in the order of its levels."""

    @classmethod
    def of(cls, frame: ModelFrame, index: list[Node]) -> "Panel":
        for node in index:
            if frame[node].missing.any():
                raise InputError(
                    f"The index {node.text} is missing in some rows. Leave them out with "
                    f"subset = !is.na({node.text})."
                )
        panel = cls(*(np.unique(frame[node].codes, return_inverse=True)[1] for node in index))
        earlier, later = panel.successive
        if repeats := np.sum(panel.time[earlier] == panel.time[later]):
            raise InputError(
                f"{counted(repeats, 'row(s) repeats/repeat')} another's {index[0].text} and "
                f"{index[1].text}. Give an `index` that tells them apart, or "
                f'index = "{index[0].text}" to number the rows.'
            )
        return panel

    @cached_property
    def successive(self) -> tuple[Ints, Ints]:
        """The earlier and the later of each two rows that follow each other in one person."""
        order = np.argsort(self.person * (self.time.max() + 1) + self.time, kind="stable")
        same = np.diff(self.person[order]) == 0
        return order[:-1][same], order[1:][same]

    @property
    def is_balanced(self) -> bool:
        return bool(len(self.person) == (self.person.max() + 1) * (self.time.max() + 1))

    def groupings(self, effect: str) -> list[Ints]:
        return {"individual": [self.person], "time": [self.time]}.get(
            effect, [self.person, self.time]
        )
