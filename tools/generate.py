"""Writes what follows from the Stage records: the type stub, and two pages of the manual."""

import inspect
import subprocess
import sys
import textwrap
from pathlib import Path
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

import pacebridge
from pacebridge.api import default_of, example_of, ordered_fields
from pacebridge.core.stage import AnyStage
from pacebridge.engines import run_stage
from pacebridge.stages import LISTINGS, TOPICS, find_stage

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
from tests.recorded import CASES, load_case  # noqa: E402

STUB_HEAD = '''"""Real keywords and docstrings for editors. `make generated` writes this file."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Literal

import pandas as pd
import polars as pl
from numpy.typing import NDArray

{imports}

_Path = str | PathLike[str]
_Table = _Path | pd.DataFrame | pl.DataFrame | Result
_Betas = _Path | pd.DataFrame | pl.DataFrame | NDArray[Any] | Iterable[Any]
_Sheet = _Table
_Model = _Table
_Clock = _Table | Clock | Iterable[_Table | Clock]

__version__: str
'''
PAGE_HEAD = "<!-- `make generated` writes this page. -->\n"


def spell(annotation: object) -> str:
    """The types that a user may pass, which are wider than those that the options keep."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return spell(arguments[0])
    if origin in (Union, UnionType):
        return " | ".join(map(spell, arguments))
    if origin is Literal:
        return f"Literal{list(arguments)}"
    if origin is tuple:
        return f"{spell(arguments[0])} | Iterable[{spell(arguments[0])}]"
    if origin is dict:
        return "Mapping[str, str | float]"
    return "None" if annotation is type(None) else annotation.__name__


def stub_of(command: str) -> str:
    stage, name = find_stage(command), LISTINGS[command].function
    parameters = []
    for option, field in ordered_fields(stage).items():
        mark, default = stage.options.inputs().get(option), default_of(field)
        kind = (
            f"_{mark.kind.title()}{' | None' * (default is None)}"
            if mark
            else spell(field.annotation)
        )
        parameters.append(f"{option}: {kind}" + ("" if field.is_required() else f" = {default!r}"))
    parameters.insert(len(stage.positional), "*")
    parameters += ["engine: Literal['native', 'r'] = 'native'", "verify: bool = False"]
    lines = []
    for line in getattr(pacebridge, name).__doc__.splitlines():
        indent = " " * (4 + len(line) - len(line.lstrip()))
        lines.append(
            textwrap.fill(line.strip(), 100, initial_indent=indent, subsequent_indent=indent)
        )
    docstring = "\n".join(lines).lstrip()
    head = f"def {name}({', '.join(parameters)}) -> {stage.result.__name__}"
    return f'{head}:\n    """{docstring}\n    """\n'


def stub() -> str:
    imports = [
        f"from {module} import {name} as {name}" for name, module in pacebridge._MODULES.items()
    ]
    code = "\n".join([STUB_HEAD.format(imports="\n".join(imports)), *map(stub_of, LISTINGS)])
    for task in (["check", "--select", "I", "--fix", "--quiet"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *task, "--stdin-filename", "pacebridge/__init__.pyi"]
        code = subprocess.run(
            ruff, input=code, capture_output=True, encoding="utf-8", cwd=ROOT, check=True
        ).stdout
    return code


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|").replace("<", "&lt;")


def option_rows(stage: AnyStage, names: list[str]) -> list[str]:
    rows = ["| Option | Default | Meaning |", "|---|---|---|"]
    for name in names:
        field = stage.options.model_fields[name]
        default = default_of(field)
        shown = (
            "required"
            if field.is_required()
            else ""
            if default in (None, (), {})
            else f"`{default}`"
        )
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        among = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
        rows.append(f"| `{name}` | {shown} | {cell(field.description)}{among} |")
    return rows


def results_of(command: str) -> list:
    return [run_stage(*load_case(case)) for case in CASES if case.startswith(f"{command}/")]


def reference() -> str:
    lines = [
        PAGE_HEAD,
        "# Functions and commands\n",
        "Look here for an option, its default, or what a result holds. Each analysis, or *stage*,",
        "is both a Python function and a command, and `event_value=` in one is `--event-value` in",
        "the other. The first table that a stage returns is its main one, `result.table`.",
        "[Using pacebridge](usage.md) covers what all stages share.\n",
    ]
    score = find_stage("score")
    shared = [name for name in score.options.model_fields if name in score.options.python_only()]
    for topic, listings in TOPICS.items():
        lines.append(f"## {topic}\n")
        for listing in listings:
            stage = find_stage(listing.command)
            inputs = stage.positional
            lines += [
                f"### {listing.command}\n",
                f"`pacebridge.{listing.function}({', '.join(inputs)}, ...)`, or "
                f"`pacebridge {listing.command} {' '.join(inputs).upper()}`\n",
                f"{inspect.getdoc(stage.options)}\n",
                f"```pycon\n{example_of(stage)}\n```\n",
                *option_rows(stage, [name for name in ordered_fields(stage) if name not in shared]),
                "\n| Table returned | Holds |\n|---|---|",
                *(f"| `{name}` | {cell(holds)} |" for name, holds in stage.tables.items()),
                "",
            ]
    lines += ["## Reading files and using cores\n", "Each stage takes those that apply to it.\n"]
    lines += [
        *option_rows(score, shared),
        "\n## Other public names\n",
        "`help(pacebridge.NAME)` says what a function returns, with an example.\n",
        "| Name | Job |",
        "|---|---|",
    ]
    for name in pacebridge._MODULES:
        summary = inspect.getdoc(getattr(pacebridge, name)).split("\n\n")[0]
        lines.append(f"| `pacebridge.{name}` | {cell(summary)} |")
    return "\n".join(lines) + "\n"


def tolerances(results: dict[str, list]) -> str:
    lines = [
        PAGE_HEAD,
        "# Tolerances\n",
        "How close to R must a number be for `--verify` to accept it? Find it under its stage, as",
        "`table.column`, where `*` stands for any text. `estimates.estimate`, with the limit 1e-06",
        "and the unit `std_error`, would mean that each estimate is within a millionth of its",
        "standard error of R's. [Checking against R](parity.md#units) explains the other units.\n",
        "The first row that matches applies, and a quantity with no row must be equal. Where a",
        "quantity has two rows, the kind of fit decides between them.",
    ]
    for command in LISTINGS:
        stage = find_stage(command)
        lines += [f"\n## {command}\n", "| Quantity | Limit | Unit | Reason |", "|---|---|---|---|"]
        rows = {}
        for one in (one for result in results[command] for one in stage.tolerances_for(result)):
            names = ", ".join(f"`{name}`" for name in one.quantity.split("|"))
            where = "".join(f" ({value})" for value in one.rows.values())
            rows[f"| {names}{where} | {one.limit:.2g} | {one.unit} | {cell(one.reason)} |"] = None
        lines += rows
    return "\n".join(lines) + "\n"


def generated() -> dict[Path, str]:
    results = {command: results_of(command) for command in LISTINGS}
    return {
        ROOT / "pacebridge/__init__.pyi": stub(),
        ROOT / "docs/reference.md": reference(),
        ROOT / "docs/tolerances.md": tolerances(results),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
