"""Python's values as R source code. Users' text stays text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class PlainR:
    """A step as an R user would write it. Its table is `d`, and its last value is its result."""

    lines: Sequence[str]
    scripts: Sequence[str]
    """Those of `r_scripts/` that it calls."""
    libraries: Sequence[str] = ()
    shared: str = ""
    """A statement that comes first, and that the next step need not repeat."""


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def literal(value: object) -> str:
    """R source for an option's value."""
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case str():
            return '"' + "".join(map(_character, value)) + '"'
        case Mapping():
            items = (f"{literal(name)} = {literal(item)}" for name, item in value.items())
            return f"list({', '.join(items)})"
        case list() | tuple():
            return literal(value[0]) if len(value) == 1 else f"c({', '.join(map(literal, value))})"
    return repr(value).removesuffix(".0")


def _character(character: str) -> str:
    if character in '"\\':
        return "\\" + character
    return character if " " <= character <= "~" else f"\\U{{{ord(character):x}}}"
