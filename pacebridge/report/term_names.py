"""R's names of terms and coefficients, in the user's words."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pacebridge.core.labels import Labels

_CALL = re.compile(r"[\w.]+(?:::[\w.]+)?\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")
_FACTOR = re.compile(r"(?<![\w.])(?:as\.)?factor\(([^(),]*)\)")
_OPERAND = re.compile(r"[^\s()*:+,^/`](?:[^()*:+,^/`]*[^\s()*:+,^/`])?(?= *(?:[)*:+,^/`]|$))")
_PRODUCT = re.compile(r"(?<!:):(?!:)")
_CURVE = re.compile(r"(?:\w+::)?(?:ns|bs|poly)\(")
_ORDERED = re.compile(r"\.[LQC]|\^\d+")


class Part(NamedTuple):
    """`sexmale` is a variable and its level. A coefficient is a product of such parts."""

    variable: str
    level: str

    @property
    def column(self) -> str:
        return _FACTOR.sub(r"\1", self.variable)

    @property
    def is_basis(self) -> bool:
        """Of a spline or a polynomial, whose coefficients mean little one by one."""
        return bool(_CURVE.match(self.variable) or _ORDERED.fullmatch(self.level))


@dataclass(frozen=True)
class TermNames:
    named: Collection[str]
    """The columns and terms of a result's options, and the variables in those terms."""
    labels: Labels

    @classmethod
    def of(cls, written: Collection[str], labels: Labels) -> "TermNames":
        pieces = {piece.strip() for one in written for piece in re.split("[*:+]", one)}
        bare = {re.sub(r"^\(+|\)+(\^\d)?$", "", one) for one in pieces if not _CALL.search(one)}
        return cls({*written, *pieces, *bare} - {""}, labels)

    def term(self, text: str) -> str:
        """A term without a label of its own takes those of its columns."""
        words = self.labels.columns
        if text in words:
            return words[text]
        if text.count("(") == text.count(")") and len(pieces := self._pieces(text)) > 1:
            return " × ".join(map(self.term, pieces))
        return _OPERAND.sub(lambda one: words.get(one[0], one[0]), _FACTOR.sub(r"\1", text))

    def parts(self, coefficient: str) -> list[Part]:
        pieces = self._pieces(coefficient)
        starts = [self._start(piece) or piece for piece in pieces]
        return [Part(one, piece[len(one) :]) for one, piece in zip(starts, pieces, strict=True)]

    def coefficient(self, text: str, references: Mapping[str, str]) -> str:
        """`references` has the factors' reference levels, where they are known."""

        def words(part: Part) -> str:
            name = self.term(part.variable)
            levels = filter(None, [part.level, references.get(part.variable)])
            shown = " vs ".join(self._level(part, one) for one in levels)
            return f"{name} ({shown})" if part.level else name

        return self.labels.columns.get(text) or " × ".join(map(words, self.parts(text)))

    def condition(self, text: str, model: Iterable[str], references: Mapping[str, str]) -> str:
        """What a coefficient is limited to by the `model`'s others. Empty for an overall effect."""
        own = set(self.parts(text))
        said: dict[str, int] = {}
        numbers = {part.variable for part in own if not part.level}
        for other in map(self.parts, model):
            if own < set(other):
                said |= {self._held(part, references): 0 for part in other if part not in own}
            for part in (one for one in other if one not in own and _CALL.match(one.variable)):
                if numbers & set(_OPERAND.findall(part.variable)):
                    said[f"apart from {self.term(part.variable)}"] = 0
        return " and ".join(said)

    def _held(self, part: Part, references: Mapping[str, str]) -> str:
        name = self.term(part.variable)
        if _ORDERED.fullmatch(part.level):
            return f"averaged over the levels of {name}"
        if part.variable in references:
            return f"where {name} is {self._level(part, references[part.variable])}"
        if part.level and not part.is_basis:
            return f"at the reference level of {name}"
        return f"where {name} is {self._level(part, '0')}"

    def _level(self, part: Part, level: str) -> str:
        return self.labels.levels.get(part.column, {}).get(level, level)

    def _start(self, text: str) -> str:
        call = _CALL.match(text)
        return max([call[0] if call else "", *filter(text.startswith, self.named)], key=len)

    def _pieces(self, text: str) -> list[str]:
        """A colon that no variable follows is part of a level."""
        pieces: list[str] = []
        for piece in _PRODUCT.split(text):
            if pieces and not self._start(piece):
                pieces[-1] += f":{piece}"
            else:
                pieces.append(piece)
        return pieces
