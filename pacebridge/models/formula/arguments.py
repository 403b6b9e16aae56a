"""Matches a call's arguments to a Python function's parameters, as R would.

A parameter stands for R's argument of that name, with `_` for `.`. Those before the `*` are in
R's order. An argument that has no parameter is refused, never ignored.
"""

from collections.abc import Callable
from functools import cache
from inspect import Parameter, signature
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pacebridge.core.errors import InputError
from pacebridge.models.formula.syntax import Call, Constant, Name, Node, is_call

_SHORTEST_PREFIX = 3
_TRUTH = {"T": True, "F": False}


@cache
def parameters_of(function: Callable[..., object]) -> dict[str, Parameter]:
    """By R's names. Ours that start with `_` are not R's to give."""
    found = signature(function).parameters.items()
    return {name.rstrip("_").replace("_", "."): one for name, one in found if name[0] != "_"}


def match_arguments(
    call: Call, function: Callable[..., object]
) -> tuple[list[Node], dict[str, Node]]:
    """What goes to `*args`, and the others by Python's names. NULL counts as absent."""
    parameters = parameters_of(function)
    nameable = [name for name, one in parameters.items() if one.kind is not one.VAR_POSITIONAL]
    named: dict[str, Node] = {}
    rest = []
    for keyword, node in zip(
        call.keywords or [""] * len(call.arguments), call.arguments, strict=True
    ):
        if not keyword:
            rest.append(node)
        elif (name := _completed(keyword, nameable, call)) in named:
            raise InputError(f"{call.function}() is given `{name}` twice.")
        else:
            named[name] = node
    for name, parameter in parameters.items():
        if rest and name not in named and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            named[name] = rest.pop(0)
    if rest and len(nameable) == len(parameters):
        raise InputError(f"{call.function}() has no place for {rest[0].text}. Name that argument.")
    given = {name: node for name, node in named.items() if node != Constant(None, "NULL")}
    for name in nameable:
        parameter = parameters[name]
        if name not in given and name != "data" and parameter.default is parameter.empty:
            raise InputError(f"{call.function}() needs its argument `{name}`.")
    return rest, {parameters[name].name: node for name, node in given.items()}


def _completed(keyword: str, names: list[str], call: Call) -> str:
    for name in names:
        if keyword.replace("_", ".") == name:
            return name
    longer = [name for name in names if name.startswith(keyword)]
    if len(longer) == 1 and len(keyword) >= _SHORTEST_PREFIX:
        return longer[0]
    takes = f"It takes {', '.join(names)}." if names else "Its arguments have no names."
    raise InputError(f"The argument `{keyword}` of {call.function}() is not supported. {takes}")


def bind(call: Call, function: Callable[..., object]) -> dict[str, Any]:
    """The arguments as the parameters' annotations ask for them.

    `bool`, `int`, `float` and `Literal` take a constant. `Annotated[T, read]` takes `read(node)`.
    Anything else, such as `Node`, takes the expression itself.
    """
    parameters = {one.name: one for one in parameters_of(function).values()}
    return {
        name: _converted(node, wanted_by(parameters[name]), f"`{name.replace('_', '.')}`", call)
        for name, node in match_arguments(call, function)[1].items()
    }


def wanted_by(parameter: Parameter) -> Any:
    """Its annotation, without `| None`."""
    wanted = parameter.annotation
    if get_origin(wanted) in (Union, UnionType):
        kinds = [kind for kind in get_args(wanted) if kind is not type(None)]
        return kinds[0] if len(kinds) == 1 else wanted
    return wanted


def _converted(node: Node, wanted: Any, name: str, call: Call) -> object:
    if get_origin(wanted) is Annotated:
        return get_args(wanted)[1](node)
    value = constant_of(node)
    if get_origin(wanted) is Literal:
        choices = get_args(wanted)
        longer = [one for one in choices if isinstance(value, str) and str(one).startswith(value)]
        if value in choices or len(longer) == 1:
            return value if value in choices else longer[0]
        expected = " or ".join(f'"{one}"' if isinstance(one, str) else str(one) for one in choices)
    elif wanted is bool:
        if value in (0, 1):
            return bool(value)
        expected = "TRUE or FALSE"
    elif wanted in (int, float):
        if isinstance(value, float) and (wanted is float or value.is_integer()):
            return wanted(value)
        expected = "a number" if wanted is float else "a whole number"
    else:
        return node
    raise InputError(
        f"In {call.function}(), {name} = {node.text} is not supported. Give {expected}."
    )


def constant_of(node: Node) -> float | bool | str | None:
    """The value of a plain constant, and None for anything else."""
    if isinstance(node, Call):
        negated = is_call(node, "-") and len(node.arguments) == 1
        value = constant_of(node.arguments[0]) if negated else None
        return -value if isinstance(value, float) else None
    return _TRUTH.get(node.name) if isinstance(node, Name) else node.value
