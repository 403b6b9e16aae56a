"""Parses the part of R's language that model calls use, and writes it back as R's `deparse` does.

Parsing runs nothing. An operator is a call, as in R: `a + b` is `Call("+", (a, b))`.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from pacebridge.core.errors import InputError
from pacebridge.core.r_numbers import r_number


@dataclass(frozen=True)
class Name:
    name: str

    @cached_property
    def text(self) -> str:
        return self.name if is_syntactic(self.name) else quoted(self.name)


@dataclass(frozen=True)
class Constant:
    value: float | bool | str | None
    """NA is NaN, and NULL is None."""
    text: str


@dataclass(frozen=True, eq=False)
class Call:
    function: str
    arguments: tuple["Node", ...]
    keywords: tuple[str, ...] = ()
    """Each argument's name, or "". Empty for an operator."""
    package: str = ""

    @cached_property
    def text(self) -> str:
        if self.function in _BINARY and len(self.arguments) == 2:
            return _chain_text(self)
        if self.function == "(":
            return f"({self.arguments[0].text})"
        if self.function in _UNARY:
            return self.function + self.arguments[0].text
        pairs = zip(self.keywords or [""] * len(self.arguments), self.arguments, strict=True)
        listed = (f"{Name(key).text} = {node.text}" if key else node.text for key, node in pairs)
        return f"{self.package}{'::' * bool(self.package)}{self.function}({', '.join(listed)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Call) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)


Node = Name | Constant | Call

# How tightly each operator binds.
_BINARY = {
    "<-": 1,
    "~": 2,
    **dict.fromkeys(["|", "||"], 3),
    **dict.fromkeys(["&", "&&"], 4),
    **dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], 6),
    **dict.fromkeys(["+", "-"], 7),
    **dict.fromkeys(["*", "/"], 8),
    **dict.fromkeys(["%in%", "%%", "%/%"], 9),
    ":": 10,
    "^": 12,
    "$": 13,
}
_UNARY = {"~": 2, "!": 5, "+": 11, "-": 11}
_UNSPACED = ("/", "^", ":", "$", "%%", "%/%")
_NAN = float("nan")
_WORDS = {"TRUE": True, "FALSE": False, "NULL": None, "NA": _NAN, "NaN": _NAN, "Inf": float("inf")}
_RESERVED = {"if", "else", "for", "in", "while", "repeat", "function", "break", "next", *_WORDS}
_NAME = r"(?:[^\W\d_]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    rf"""(?P<blank>\s+|\#.*)
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    | (?P<name>{_NAME})
    | (?P<quoted>`(?:\\.|[^`\\])+`)
    | (?P<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
    | (?P<sign>%[^%]*%|:::?|<<?-|->|[<>=!]=|\|[|>]|&&|\*\*|\S)""",
    re.VERBOSE,
)
_TYPOGRAPHY = str.maketrans("“”‘’−–˜∼", "\"\"''--~~")


@lru_cache(maxsize=4096)
def is_syntactic(name: str) -> bool:
    return name not in _RESERVED and bool(re.fullmatch(_NAME, name))


def quoted(name: str) -> str:
    """A name in backticks."""
    return "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def constant(value: float | bool | str) -> Constant:
    if isinstance(value, str):
        escaped = re.sub(r'(["\\])', r"\\\1", value).replace("\n", r"\n").replace("\t", r"\t")
        return Constant(value, f'"{escaped}"')
    if isinstance(value, bool):
        return Constant(value, str(value).upper())
    return Constant(float(value), r_number(value))


def is_call(node: Node | None, *functions: str) -> bool:
    return isinstance(node, Call) and node.function in functions


def walk(*nodes: Node) -> Iterator[Node]:
    """Every node of the trees, from left to right."""
    waiting = list(reversed(nodes))
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, Call):
            waiting += reversed(node.arguments[1:] if node.function == "$" else node.arguments)


def names_in(*nodes: Node) -> list[str]:
    return list(dict.fromkeys(node.name for node in walk(*nodes) if isinstance(node, Name)))


def chain(node: Node, operators: Iterable[str]) -> tuple[Node, list[tuple[str, Node]]]:
    """`a + b - c` as `a, [("+", b), ("-", c)]`, without recursion: a sum can have 1,000 terms."""
    links = []
    while isinstance(node, Call) and node.function in operators and len(node.arguments) == 2:
        links.append((node.function, node.arguments[1]))
        node = node.arguments[0]
    return node, links[::-1]


def _chain_text(call: Call) -> str:
    first, links = chain(call, _BINARY)
    spaced = ((sign if sign in _UNSPACED else f" {sign} ") + node.text for sign, node in links)
    return first.text + "".join(spaced)


@lru_cache(maxsize=256)
def parse(text: str) -> Node:
    parser = _Parser(text)
    try:
        node = parser.expression()
    except RecursionError:
        raise parser.refusal("it has too many parentheses within parentheses") from None
    parser.take(";")
    if parser.kind != "end":
        raise parser.unexpected()
    return node


class _Parser:
    """Precedence climbing, with one token of lookahead."""

    def __init__(self, text: str) -> None:
        self.text = text
        found = ((str(token.lastgroup), token[0], token.start()) for token in _TOKEN.finditer(text))
        self.tokens = [token for token in found if token[0] != "blank"]
        self.tokens += [("end", "", len(text))] * 2
        self.position = 0

    @property
    def kind(self) -> str:
        return self.tokens[self.position][0]

    @property
    def word(self) -> str:
        word = self.tokens[self.position][1]
        return "^" if word == "**" else word

    def take(self, sign: str) -> bool:
        if found := self.word == sign:
            self.position += 1
        return found

    def expression(self, above: int = 0) -> Node:
        left = self.operand()
        while _BINARY.get(sign := self.word, 0) > above:
            self.position += 1
            left = Call(sign, (left, self.expression(_BINARY[sign] - (sign == "^"))))
        return left

    def operand(self) -> Node:
        kind, word = self.kind, self.word
        if kind == "end" or (kind == "sign" and word not in (*_UNARY, "(")):
            raise self.unexpected()
        self.position += 1
        if word in _UNARY:
            return Call(word, (self.expression(_UNARY[word]),))
        if word == "(":
            inner = self.expression()
            if not self.take(")"):
                raise self.unexpected()
            return Call("(", (inner,))
        if kind == "number":
            if word.endswith("L"):
                return Constant(float(word[:-1]), f"{float(word[:-1]):.0f}L")
            return constant(float(word))
        if kind == "string":
            return constant(self.unquoted(word))
        if word in _WORDS:
            return Constant(_WORDS[word], word)
        package, name = "", self.unquoted(word) if kind == "quoted" else word
        if self.take("::"):
            package, name = name, self.word
            self.position += 1
        if self.take("("):
            if not is_syntactic(name):
                raise self.refusal(f"`{name}` is not supported")
            return Call(name, *self.arguments(), package)
        return Name(name)

    def arguments(self) -> tuple[tuple[Node, ...], tuple[str, ...]]:
        nodes: list[Node] = []
        keywords = []
        while not self.take(")"):
            if nodes and not self.take(","):
                raise self.unexpected()
            keyword = ""
            if self.kind != "end" and self.tokens[self.position + 1][1] == "=":
                keyword = self.word if self.kind == "name" else self.unquoted(self.word)
                self.position += 2
            keywords.append(keyword)
            nodes.append(self.expression(_BINARY["<-"]))
        return tuple(nodes), tuple(keywords)

    def unquoted(self, word: str) -> str:
        if word[0] not in "`'\"":
            raise self.unexpected()
        escape = r"\\(?:([`'\"\\])|(u[0-9a-fA-F]{4}|[nt]))"
        if "\\" in re.sub(escape, "", word):
            raise self.refusal(f"{word} has an escape that is not supported")
        return re.sub(escape, lambda m: m[1] or ast.literal_eval(f'"{m[0]}"'), word[1:-1])

    def unexpected(self) -> InputError:
        _, word, start = self.tokens[self.position]
        if not word:
            return self.refusal("it ends too soon. Look for an unclosed parenthesis")
        if (plain := word.translate(_TYPOGRAPHY)) != word:
            return self.refusal(f"{word} is a word processor's {plain}. Type it again")
        if word in ("[", "{", "|>", "@") or (word.startswith("%") and len(word) > 1):
            rows = " For d[CONDITION, ], write subset(d, CONDITION)" if word == "[" else ""
            return self.refusal(f"`{word}` is not supported.{rows}".rstrip("."))
        return self.refusal(
            f"{word!r} is unexpected after {self.text[:start].strip()[-30:]!r}. A column's name "
            "that has spaces or signs goes in `backticks`"
        )

    def refusal(self, cause: str) -> InputError:
        return InputError(f"{self.text[:200]!r} cannot be read as R: {cause}.")
