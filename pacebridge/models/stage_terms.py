"""The stages' covariates: R's terms, in which a column's name needs no backticks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, lru_cache, reduce
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.notes import note
from pacebridge.io.tables.table import Table
from pacebridge.models.formula.design import refuse_bar
from pacebridge.models.formula.scope import CONSTANTS, Scope, check_expression
from pacebridge.models.formula.syntax import (
    Call,
    Name,
    Node,
    constant,
    is_call,
    is_syntactic,
    names_in,
    parse,
    quoted,
    walk,
)
from pacebridge.models.formula.terms import Terms, terms_of

_QUOTED = r"""`(?:\\.|[^`\\])*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_TOLERANT = ("is.na", "ifelse", "%in%", "|", "&")
_HELP = "A term is as in an R formula: a column, a:b, a*b, factor(x), log(x), I(x^2), ns(x, 3)."


@dataclass(frozen=True)
class StageTerms:
    """The right side of a stage's formula."""

    parts: tuple[Node, ...]
    columns: tuple[str, ...]
    """All that it uses."""

    def formula(self, response: Node | None = None, *more: Node) -> Call:
        """With further terms, such as strata, at the end."""
        right: Node = constant(1)
        right = reduce(lambda left, one: Call("+", (left, one)), [*self.parts, *more], right)
        return Call("~", (*filter(None, [response]), right))

    @cached_property
    def terms(self) -> Terms:
        return terms_of(self.formula())

    @cached_property
    def needed(self) -> list[Node]:
        """What a row must have: columns, and calls that can have a value without their columns'."""
        found, waiting = [], [*reversed(self.terms.variables)]
        while waiting:
            if isinstance(node := waiting.pop(), Call) and not is_call(node, *_TOLERANT):
                waiting += reversed(node.arguments)
            elif set(names_in(node)) & set(self.columns):
                found.append(node)
        return list(dict.fromkeys(found))

    def lacking(self, table: pd.DataFrame, also: Iterable[str] = ()) -> Bools:
        """The missing cells that leave a term without a value, or are in the columns `also`."""
        missing, names = table.isna().to_numpy(), table.columns.tolist()
        matters = np.zeros_like(missing)
        for node in (*self.needed, *map(Name, also)) if missing.any() else ():
            rows = isinstance(node, Name) or Scope(table).evaluate(node).missing[:, None]
            matters |= rows & np.isin(names, names_in(node))
        return np.asarray(missing & matters)

    def plain(self, names: Iterable[str]) -> list[str]:
        """Names of terms or coefficients, without the backticks."""
        odd = [column for column in self.columns if not is_syntactic(column)]
        return [reduce(lambda text, c: text.replace(quoted(c), c), odd, name) for name in names]


def model_terms(
    columns: Iterable[Any], leading: Iterable[str | None], texts: Iterable[str]
) -> StageTerms:
    """The terms of `texts`, after the `leading` columns that are given."""
    names = columns.columns.tolist() if isinstance(columns, pd.DataFrame) else columns
    return _model_terms(tuple(names), tuple(filter(None, leading)), tuple(texts))


def table_terms(table: Table, texts: Sequence[str]) -> StageTerms:
    """In a term, as anywhere else, a column's name may differ in case and spaces."""
    pieces = (
        piece.strip()
        for text in texts
        if text not in table.columns
        for signs in (r"\Z", r"[:*+()^`]", r"[-:*+/()^`,<>=]")
        for piece in re.split(signs, text)
    )
    return model_terms([*table.columns, *filter(table.has, pieces)], [], texts)


@lru_cache(maxsize=256)
def _model_terms(
    columns: tuple[str, ...], leading: tuple[str, ...], texts: tuple[str, ...]
) -> StageTerms:
    parts: tuple[Node, ...] = (
        *map(Name, leading),
        *(Call("(", (_read(text, columns),)) for text in texts),
    )
    if "." in (names := names_in(*parts)):
        raise InputError(f"A stage cannot take `.` as a term or as a column's name. {_HELP}")
    return StageTerms(parts, tuple(name for name in names if name in columns))


def _read(text: str, columns: tuple[str, ...]) -> Node:
    if text in columns:
        return Name(text)
    if "," in text and all(one.strip() in columns for one in text.split(",")):
        raise InputError(
            f"The term {text!r} is a list. Join its columns with +, or give each separately."
        )
    try:
        node = parse(_with_backticks(text, columns))
    except InputError as error:
        if re.fullmatch(r"[^:*+()]+", text):
            raise _no_column(text, text.strip(), columns) from None
        raise InputError(f"{error} {_HELP}") from None
    for one in walk(node):
        if isinstance(one, Call) and one.function in ("strata", "cluster", "offset"):
            raise InputError(
                f"{one.text!r} is not a term here. Use {opt(one.function)}, if this command has it."
            )
    check_expression(node)
    for variable in terms_of(Call("~", (node,))).variables:
        refuse_bar(variable)
    if unknown := [name for name in names_in(node) if name not in (*columns, *CONSTANTS, ".")]:
        raise _no_column(text, unknown[0], columns)
    if (
        any(is_call(one, "~", "$") for one in walk(node))
        or not terms_of(Call("~", (node,))).intercept
    ):
        raise InputError(f"The term {text!r} is not a covariate. {_HELP}")
    return node


def _with_backticks(text: str, columns: Iterable[str]) -> str:
    """The longest name that fits is taken, so a column called `a:b` is only a name."""
    odd = sorted((one for one in columns if one and one in text and not is_syntactic(one)), key=len)
    if not odd:
        return text
    names = "|".join(map(re.escape, reversed(odd)))
    bare = rf"(?<![\w.^])({names})(?= *(?:[-:*+/^),<>=!&|%]|\Z))|{_QUOTED}"
    return re.sub(bare, lambda found: quoted(found[1]) if found[1] else found[0], text)


def _no_column(text: str, name: str, columns: Iterable[str]) -> InputError:
    folded = {column.lower(): column for column in columns}
    near = get_close_matches(name.lower(), folded, n=1)
    hint = (
        f"Did you mean {folded[near[0]]!r}?"
        if near
        else f"The columns are {name_some(sorted(columns), 10)}."
    )
    cause = f"The term {text!r} needs a column {name!r}, but there is none. {hint}"
    return InputError(f"{cause} {_HELP}", column=name)


def complete_rows(
    table: pd.DataFrame, terms: StageTerms, columns: Iterable[str], model: str
) -> pd.DataFrame:
    """The terms' columns and these, in the rows that have them. `model` is its name in messages."""
    columns = list(columns)
    names = list(dict.fromkeys([*terms.columns, *columns]))
    places = np.array([table.columns.get_loc(name) for name in names])
    used = table.take(places, axis="columns")  # by name, it takes five times as long
    missing = terms.lacking(used, columns)
    if not missing.any():
        return used
    complete = ~missing.any(axis=1)
    where = name_some(sorted(compress(names, missing.sum(axis=0))), 10)
    if not complete.any():
        raise InputError(f"No row is complete for {model}: values are missing in {where}.")
    note.dropped(
        f"For {model}, {counted((~complete).sum(), 'row(s) was/were', of=len(used))} dropped for "
        f"missing values in {where}."
    )
    return used.take(np.flatnonzero(complete))
