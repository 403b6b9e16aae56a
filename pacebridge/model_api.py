"""Makes `pacebridge.models.lm` and its kin. Each writes its R call, and gives that to `fit`."""

from collections.abc import Callable, Mapping
from inspect import Parameter, Signature, getdoc
from typing import Any, Literal, get_args, get_origin

import numpy as np
import pandas as pd

import pacebridge
from pacebridge.core.errors import InputError
from pacebridge.models.fit import FitOptions
from pacebridge.models.fitted import Fit
from pacebridge.models.formula.arguments import parameters_of, wanted_by
from pacebridge.models.formula.syntax import Call, Name, Node, constant, parse
from pacebridge.models.model_call import find_fitter

_OF_FIT = {*FitOptions.model_fields, "engine", "verify"} - {"call", "table"}
_HELP = """

The arguments are those of R's `{name}`, with `_` for `.`. A formula, a column or any other piece
of R is given as text, such as `subset="age > 50"`. `data` is a file or a frame. The options of
`pacebridge.fit`, such as `vcov`, `cluster` and `verify`, can be given too.

Returns
-------
Fit
    `table` is its main table, for a regression the coefficients, and `summary` has the model's
    statistics. R's functions of a fit are its methods, such as `confint`, `predict` and `anova`.

"""


def model_function(name: str) -> Callable[..., Fit]:
    fitter = find_fitter(name).function
    own = {one.name: (r_name, one) for r_name, one in parameters_of(fitter).items()}
    others = [one for one in own if one != "data"][1:]

    def function(formula: str, data: Any, **keywords: Any) -> Fit:
        options = {key: keywords.pop(key) for key in _OF_FIT.intersection(keywords) - set(own)}
        keys, nodes = ["", "data"], [parse(formula), Name("data")]
        for key, value in keywords.items():
            r_name, parameter = own.get(key, (key, None))
            if isinstance(value, pd.Series | np.ndarray) and isinstance(data, pd.DataFrame):
                data, value = data.assign(**{f"({key})": value}), Name(f"({key})")
            if value is not None:
                keys.append(r_name)
                nodes.append(_as_r(key, value, parameter, data))
        return pacebridge.fit(Call(name, tuple(nodes), tuple(keys)).text, data, **options)

    function.__name__ = function.__qualname__ = name
    function.__module__ = "pacebridge.models"
    summary, *examples = (getdoc(fitter) or "").partition("Examples\n")
    function.__doc__ = "".join([summary.rstrip(), _HELP.format(name=name), *examples])
    vars(function)["__signature__"] = Signature(
        [
            *(Parameter(one, Parameter.POSITIONAL_OR_KEYWORD) for one in ("formula", "data")),
            *(
                Parameter(one, Parameter.KEYWORD_ONLY, default=own[one][1].default)
                for one in others
            ),
            Parameter("options", Parameter.VAR_KEYWORD),
        ]
    )
    return function


def _takes_text(wanted: object) -> bool:
    """A choice, or names that R too has in quotes."""
    return get_origin(wanted) is Literal or get_args(wanted)[:1] == (tuple[str, ...],)


def _as_r(key: str, value: object, parameter: Parameter | None, data: object) -> Node:
    if isinstance(value, Node):
        return value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str) and parameter and not _takes_text(wanted_by(parameter)):
        is_column = isinstance(data, pd.DataFrame) and value in data.columns
        return Name(value) if is_column else parse(value)
    if isinstance(value, str | bool | int | float):
        return constant(value)
    if isinstance(value, Mapping):
        return Call("list", tuple(map(constant, value.values())), tuple(value))
    if isinstance(value, list | tuple) and all(isinstance(one, str) for one in value):
        return Call("c", tuple(map(constant, value)), ("",) * len(value))
    raise InputError(
        f"`{key}` is a column's name, or R as text. With a pandas frame it can be an array."
    )
