"""Makes each stage's command from its record. `main` asks for them by their functions' names."""

import inspect
import os
from collections.abc import Callable
from glob import glob
from typing import Annotated, Any, get_args, get_origin

from cyclopts import Group, Parameter
from pydantic.fields import FieldInfo

from pacebridge.api import ENGINE_HELP, VERIFY_HELP, default_of, ordered_fields
from pacebridge.cli.output import deliver, say, show_parity
from pacebridge.cli.start_up import defer_numpy_extras
from pacebridge.core.stage import AnyStage, Engine
from pacebridge.engines import run_stage
from pacebridge.io.outputs.atomic import check_destination, names_folder
from pacebridge.stages import LISTINGS, find_stage

_INPUTS = Group("Inputs", sort_key=0)
_OPTIONS = Group("Options", sort_key=1)
_RUNNING = Group("Output and engine", sort_key=2)
_READING = Group("Reading files, using cores", sort_key=3)
_FOR_ARRAYS = ("probe_names", "sample_names")  # a command is never given a numpy array

Destination = Annotated[
    str | None,
    Parameter(
        name=["--output", "-o"],
        help="A .csv, .tsv, .parquet, .xlsx or .rds file for the main table, or a folder for all.",
        group=_RUNNING,
    ),
]
EngineFlag = Annotated[Engine, Parameter(help=ENGINE_HELP, group=_RUNNING)]
VerifyFlag = Annotated[bool, Parameter(help=VERIFY_HELP, negative=(), group=_RUNNING)]
StrictFlag = Annotated[
    bool,
    Parameter(
        help="Verify, and also fail if a quantity is not checked.", negative=(), group=_RUNNING
    ),
]


def __getattr__(function: str) -> Callable[..., None]:
    for listing in LISTINGS.values():
        if listing.function == function:
            defer_numpy_extras()
            return _command(find_stage(listing.command))
    raise AttributeError(function)


def _command(stage: AnyStage) -> Callable[..., None]:
    def command(
        *inputs: object,
        output: Destination = None,
        engine: EngineFlag = "native",
        verify: VerifyFlag = False,
        strict: StrictFlag = False,
        **flags: object,
    ) -> None:
        given = dict(zip(stage.positional, inputs, strict=False)) | flags
        for name in stage.options.inputs():
            if isinstance(files := given.get(name), list):
                given[name] = [file for pattern in files for file in _expanded(pattern)]
        options = stage.options.parse(given)
        if output is not None:
            check_destination(output, [getattr(options, name) for name in options.inputs()])
        if not (verify or strict):
            has_provenance = output is not None and names_folder(output)
            deliver(run_stage(stage, options, engine, hashed=has_provenance), output)
            return
        from pacebridge.parity.differences import verdict
        from pacebridge.parity.verify import insist, verify_stage

        result = verify_stage(stage, options, engine)
        show_parity(result["parity"])
        insist(result["parity"], strict)
        deliver(result, output)
        say(verdict(result["parity"]))

    fields = ordered_fields(stage)
    common = inspect.signature(command).parameters.values()
    parameters = [
        *(_parameter(stage, name, fields[name]) for name in fields if name not in _FOR_ARRAYS),
        *(parameter for parameter in common if parameter.kind is parameter.KEYWORD_ONLY),
    ]
    command.__doc__ = inspect.getdoc(stage.options)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    vars(command)["__signature__"] = inspect.Signature(parameters)
    return command


def _expanded(pattern: str) -> list[str]:
    """Windows' shells leave `plates/*.csv` to the program."""
    path = os.path.expanduser(pattern)  # noqa: PTH111 - a Path would drop the ./ of ./horvath
    is_pattern = ("*" in path or "?" in path) and not os.path.lexists(path)
    return (is_pattern and sorted(glob(path))) or [pattern]  # noqa: PTH207


def _parameter(stage: AnyStage, name: str, field: FieldInfo) -> inspect.Parameter:
    positional = name in stage.positional
    default = default_of(field)
    if isinstance(default, tuple | dict):
        default = list(default) or None
    settings = _READING if name in stage.options.python_only() else _OPTIONS
    flag = Parameter(
        help=" ".join((field.description or "").split()),
        group=_INPUTS if positional else settings,
        negative=None if default is True else (),
    )
    kind = inspect.Parameter.POSITIONAL_ONLY if positional else inspect.Parameter.KEYWORD_ONLY
    flag_type = _flag_type(stage, name, field)
    annotation: Any = Annotated[flag_type | None if default is None else flag_type, flag]
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


def _flag_type(stage: AnyStage, name: str, field: FieldInfo) -> Any:
    """Data are named by text, and a tuple or a mapping is a repeated flag."""
    if mark := stage.options.inputs().get(name):
        return list[str] if mark.many else str
    if get_origin(field.annotation) is dict:
        return list[str]
    if get_origin(field.annotation) is tuple:
        return list[get_args(field.annotation)[0]]  # type: ignore[misc]
    return field.annotation
