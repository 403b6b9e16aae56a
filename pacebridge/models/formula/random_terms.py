"""lme4's random terms.

(x | g)  has correlated effects       (x || g)   is (1 | g) + (0 + x | g)
(x | a:b)  groups by both factors     (x | a/b)  is (x | b:a) + (x | a)
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from pacebridge.core.arrays import Ints
from pacebridge.core.errors import InputError
from pacebridge.models.formula.design import Design, design_of
from pacebridge.models.formula.model_frame import ModelFrame
from pacebridge.models.formula.syntax import Call, Name, Node, is_call
from pacebridge.models.formula.terms import Terms, terms_of
from pacebridge.numerics.mixed.blocks import Effect

Factors = tuple[Name, ...]


@dataclass(frozen=True)
class Bar:
    terms: Terms
    factors: Factors

    @property
    def variables(self) -> list[Node]:
        return [*self.terms.variables, *self.factors]


@dataclass(frozen=True, eq=False)
class Grouping:
    """The combinations of some factors' levels that occur, the first factor varying slowest."""

    name: str
    factors: Factors
    codes: Ints
    parts: list[list[str]]
    """For each factor, its label in each group."""
    separator: str = ":"

    def __len__(self) -> int:
        return len(self.parts[0])

    @cached_property
    def labels(self) -> list[str]:
        if len(self.parts) == 1:
            return self.parts[0]
        return list(map(self.separator.join, zip(*self.parts, strict=True)))

    def find(self, frame: ModelFrame) -> Ints:
        """The group of each of other rows, or -1 if it is a new one."""
        known = {key: code for code, key in enumerate(zip(*self.parts, strict=True))}
        theirs = grouping_of(frame, self.factors)
        keys = zip(*theirs.parts, strict=True)
        return np.array([known.get(key, -1) for key in keys], np.intp)[theirs.codes]


@dataclass(frozen=True, eq=False)
class RandomTerm:
    bar: Bar
    design: Design
    grouping: Grouping

    def effect(self, frame: ModelFrame) -> Effect:
        return Effect(self.grouping.codes, len(self.grouping), self.design.matrix(frame).T)


def split_formula(formula: Call, columns: Iterable[Any] = ()) -> tuple[Terms, list[Bar]]:
    """The fixed terms, and the random ones."""
    whole = terms_of(formula, columns)
    random = [term for term in whole.terms if any(map(_is_bar, term))]
    bars = []
    for bar, *others in random:
        if others or not isinstance(bar, Call):
            raise InputError("A random term is added to the others, as in y ~ x + (1 | id).")
        bars += _expanded(bar)
    variables = tuple(one for one in whole.variables if not _is_bar(one))
    return replace(whole.without(random.__contains__), variables=variables), bars


def _is_bar(node: Node) -> bool:
    return is_call(node, "|", "||")


def _expanded(bar: Call) -> list[Bar]:
    effects, groups = bar.arguments
    terms = terms_of(Call("~", (effects,)))
    if terms.offsets or any(map(_is_bar, terms.variables)) or not (terms.terms or terms.intercept):
        raise InputError(
            f"{bar.text} is not a random term. Each goes in its own parentheses, as in "
            "y ~ x + (1 | id) + (1 + time | site)."
        )
    each = [terms]
    if bar.function == "||":
        each = [Terms(None, (), True, ())] * terms.intercept
        each += [Terms(None, (term,), False, term) for term in terms.terms]
    return [Bar(one, factors) for one in each for factors in _groups(groups)]


def _groups(node: Node) -> list[Factors]:
    match node:
        case Call("(", (inner,)):
            return _groups(inner)
        case Call("/", (outer, inner)):
            outers = _groups(outer)
            return [one + outers[0] for one in _groups(inner)] + outers
        case Call(":", (first, second)):
            return [a + b for a in _groups(first) for b in _groups(second)]
        case Name():
            return [(node,)]
    raise InputError(f"{node.text} cannot be a grouping factor. Give a bare column, a:b or a/b.")


def grouping_of(frame: ModelFrame, factors: Factors) -> Grouping:
    vectors = [frame[one].as_factor() for one in factors]

    def crossed(codes: Ints, other: Ints) -> Ints:
        return np.unique(codes * (other.max(initial=0) + 1) + other, return_inverse=True)[1]

    each = [vector.codes for vector in vectors]
    name = ":".join(one.name for one in factors)
    if len(factors) == 1:
        return Grouping(name, factors, each[0], [list(vectors[0].labels)])
    codes = reduce(crossed, each)
    examples = np.unique(codes, return_index=True)[1]
    parts = [
        [vector.labels[code] for code in own[examples].tolist()]
        for vector, own in zip(vectors, each, strict=True)
    ]
    return Grouping(name, factors, codes, parts)


def random_terms(frame: ModelFrame, bars: Sequence[Bar]) -> list[RandomTerm]:
    """In lme4's order: if they do not come with the most levels first, they are sorted so."""
    groupings = {one: grouping_of(frame, one) for one in dict.fromkeys(bar.factors for bar in bars)}
    terms = [RandomTerm(bar, design_of(frame, bar.terms), groupings[bar.factors]) for bar in bars]
    levels = [len(term.grouping) for term in terms]
    if levels == sorted(levels, reverse=True):
        return terms
    return sorted(terms, key=lambda term: len(term.grouping))[::-1]
