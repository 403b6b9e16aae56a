"""Makes each stage's Python function from its record."""

from collections.abc import Callable
from inspect import Parameter, Signature, cleandoc, getdoc
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from pacebridge.core.listing import Listing
from pacebridge.core.options import StageOptions
from pacebridge.core.result import Result
from pacebridge.core.stage import AnyStage, Engine
from pacebridge.engines import run_stage
from pacebridge.io.outputs.results import load_result
from pacebridge.stages import as_declared, find_stage

ENGINE_HELP = "Compute natively, or in the R packages that the papers' authors used."
VERIFY_HELP = "Run both engines, add the table `parity`, and fail if they disagree."


def load(folder: str | PathLike[str]) -> Result:
    """Open a result that `Result.save` or `-o FOLDER` wrote.

    Returns
    -------
    Result
        With the tables, summary, notes and provenance that were saved.

    Examples
    --------
    >>> import pacebridge
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> folder = pacebridge.age_trend(people, scores="true_pace", age="age").save("trend")
    >>> list(pacebridge.load(folder).tables)
    ['estimates', 'coefficients', 'trend', 'points']
    """
    return as_declared(load_result(Path(folder)))


def stage_function(listing: Listing) -> Callable[..., Result]:
    stage = find_stage(listing.command)
    by_position = Signature(
        [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in stage.positional]
    )

    def function(
        *inputs: object, engine: Engine = "native", verify: bool = False, **keywords: object
    ) -> Result:
        named = {name: keywords.pop(name) for name in stage.positional if name in keywords}
        options = stage.options.parse(
            by_position.bind_partial(*inputs, **named).arguments | keywords
        )
        if not verify:
            return run_stage(stage, options, engine)
        from pacebridge.parity.verify import insist, verify_stage

        result = verify_stage(stage, options, engine)
        insist(result["parity"])
        return result

    function.__name__ = function.__qualname__ = listing.function
    function.__module__ = "pacebridge"
    function.__doc__ = _docstring(stage)
    vars(function)["__signature__"] = _signature(stage)
    return function


def ordered_fields(stage: AnyStage) -> dict[str, FieldInfo]:
    """The inputs given by position, then the statistical options, then those of files and cores."""
    options: type[StageOptions] = stage.options
    last = options.python_only()
    names = [*stage.positional, *sorted(options.model_fields, key=lambda name: name in last)]
    return {name: options.model_fields[name] for name in names}


def default_of(field: FieldInfo) -> Any:
    return Parameter.empty if field.is_required() else field.get_default(call_default_factory=True)


def example_of(stage: AnyStage) -> str:
    return f">>> import pacebridge\n{cleandoc(stage.example)}"


def _signature(stage: AnyStage) -> Signature:
    parameters = [
        Parameter(
            name,
            Parameter.POSITIONAL_OR_KEYWORD if name in stage.positional else Parameter.KEYWORD_ONLY,
            default=default_of(field),
        )
        for name, field in ordered_fields(stage).items()
    ]
    engine = Parameter("engine", Parameter.KEYWORD_ONLY, default="native")
    verify = Parameter("verify", Parameter.KEYWORD_ONLY, default=False)
    return Signature([*parameters, engine, verify])


def _docstring(stage: AnyStage) -> str:
    helps = {name: field.description or "" for name, field in ordered_fields(stage).items()}
    helps |= {"engine": ENGINE_HELP, "verify": VERIFY_HELP}
    entries = (f"{name}\n    {' '.join(text.split())}" for name, text in helps.items())
    returns = [
        stage.result.__name__,
        '    `table` is the first of the tables below, and `result["name"]` is any of them.',
        "    Read `notes` for what was dropped or is doubtful.\n",
        *(f"    - `{name}`: {holds}" for name, holds in stage.tables.items()),
    ]
    sections = {"Parameters": entries, "Returns": returns, "Examples": [example_of(stage)]}
    parts = ("\n".join([title, "-" * len(title), *lines]) for title, lines in sections.items())
    return "\n\n".join([getdoc(stage.options) or "", *parts])
