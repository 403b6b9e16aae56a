"""Expands a formula into its terms, in R's order.

a*b  is a + b + a:b          a/b       is a + a:b          (a + b + c)^2  has all pairs
a - b  removes b             a %in% b  is a:b              0 or -1  removes the intercept
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any

from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.models.formula.scope import check_expression
from pacebridge.models.formula.syntax import Call, Constant, Name, Node, chain, is_call, names_in

Term = tuple[Node, ...]
"""The variables that it multiplies, in the order of their first appearance in the formula."""
_MOST_TERMS = 20_000


def _formula(node: Node) -> Call:
    if not (isinstance(node, Call) and node.function == "~"):
        raise InputError(f"{node.text} is not a formula. Write one out, such as y ~ x + z.")
    check_expression(node)
    return node


Formula = Annotated[Call, _formula]


@dataclass(frozen=True)
class Terms:
    response: Node | None
    terms: tuple[Term, ...]
    intercept: bool
    variables: tuple[Node, ...]
    """All but the response. As in R, one whose terms were removed still drops its missing rows."""

    @property
    def offsets(self) -> list[Node]:
        return [variable for variable in self.variables if is_call(variable, "offset")]

    @property
    def labels(self) -> list[str]:
        return [":".join(variable.text for variable in term) for term in self.terms]

    def without(self, unwanted: Callable[[Term], bool]) -> "Terms":
        return replace(self, terms=tuple(term for term in self.terms if not unwanted(term)))


def terms_of(formula: Call, columns: Iterable[Any] = ()) -> Terms:
    """`columns` are what a `.` stands for, apart from those in the response."""
    terms, repeats_response = _expanded(formula, tuple(columns) if "." in formula.text else ())
    if repeats_response:
        note.info("The response is on the right of the formula too, and was dropped there.")
    return terms


@lru_cache(maxsize=256)
def _expanded(formula: Call, columns: tuple[str, ...]) -> tuple[Terms, bool]:
    *left, right = formula.arguments
    response = left[0] if left else None
    taken = names_in(*left)
    expansion = _Expansion([name for name in columns if name not in taken and name[:1] != "("])
    found = expansion.expand(right)
    variables = list(expansion.bits)
    if repeats := response in expansion.bits and expansion.bits[response] in found:
        found.remove(expansion.bits[response])
    order = sorted(enumerate(variables), key=lambda pair: pair[1] != response)
    terms = (
        tuple(variable for position, variable in order if bits >> position & 1)
        for bits in sorted(found, key=int.bit_count)
    )
    kept = tuple(term for term in terms if not any(is_call(one, "offset") for one in term))
    return Terms(response, kept, expansion.intercept, tuple(variables)), repeats


class _Expansion:
    """A term is a set of variables, held as the bits of a number."""

    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.bits: dict[Node, int] = {}
        self.intercept = True

    def expand(self, node: Node, added: bool = True) -> list[int]:
        first, links = chain(node, ("+", "-"))
        terms = dict.fromkeys(self._product(first, added))
        for sign, right in links:
            if sign == "+":
                terms |= dict.fromkeys(self._product(right, added))
            else:
                for term in self._product(right, not added):
                    terms.pop(term, None)
        return list(terms)

    def _product(self, node: Node, added: bool) -> list[int]:
        match node:
            case Constant(value) if value in (0, 1):
                self.intercept = added == bool(value)
                return []
            case Constant():
                raise InputError(f"{node.text} cannot be a term. Arithmetic goes inside I().")
            case Name("."):
                return [self._bit(Name(name)) for name in self.dot]
            case Call("(" | "+", (inner,)):
                return self.expand(inner, added)
            case Call("-", (inner,)):
                self.expand(inner, not added)
                return []
            case Call("+" | "-"):
                return self.expand(node, added)
            case Call("^", (base, Constant(float(power)))) if power >= 2:
                terms = single = self.expand(base, added)
                for _ in range(min(int(power), len(single)) - 1):
                    terms = _crossed(single, terms)
                return terms
            case Call("^"):
                raise InputError(f"The power in {node.text} must be 2 or more, or go inside I().")
            case Call(":" | "*" | "/" | "%in%" as sign, (first, second)):
                left, right = self.expand(first, added), self.expand(second, added)
                if sign == "%in%":
                    return _crossed(left, [_union(right)])
                if sign == "/":
                    return list(dict.fromkeys(left + _crossed([_union(left)], right)))
                return list(dict.fromkeys((left + right) * (sign == "*") + _crossed(left, right)))
        return [self._bit(node)]

    def _bit(self, variable: Node) -> int:
        return self.bits.setdefault(variable, 1 << len(self.bits))


def _crossed(left: list[int], right: list[int]) -> list[int]:
    if len(left) * len(right) > _MOST_TERMS:
        raise InputError(f"The formula has more than {_MOST_TERMS:,} terms.")
    return list(dict.fromkeys(one | other for one in left for other in right))


def _union(terms: list[int]) -> int:
    union = 0
    for term in terms:
        union |= term
    return union
