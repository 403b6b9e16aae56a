"""The record that defines a stage, for both engines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

import pandas as pd

from pacebridge.core.options import StageOptions
from pacebridge.core.r_source import PlainR
from pacebridge.core.result import Result, Scalar
from pacebridge.core.tolerance import Tolerance

Engine = Literal["native", "r"]
Settings = TypeVar("Settings", bound=StageOptions)
Data = TypeVar("Data")


@dataclass(frozen=True)
class Output:
    """What an engine returns. All of `tables` and `summary` is compared between the engines."""

    tables: dict[str, pd.DataFrame]
    """The main table first."""
    summary: dict[str, Scalar] = field(default_factory=dict)
    diagnostics: dict[str, Any] = field(default_factory=dict)
    """One engine's own record, such as its iterations, as JSON values. Kept in the provenance."""
    live: object = None
    """What the result's methods work on, such as a model with its rows. It is not saved.

    The tables beside it must have no categoricals, and rows numbered from zero.
    """


@dataclass(frozen=True)
class CrossCheck:
    """How `verify` runs R where the plain R engine is too slow or lacks a package."""

    remark: str
    """Tells the user what was run instead."""
    r_packages: tuple[str, ...]
    arguments: Mapping[str, object] = field(default_factory=dict)
    """Further arguments of the R function."""
    unchecked: tuple[str, ...] = ()
    """Quantities that this run does not compute independently, written as in `Tolerance`."""
    tolerances: Sequence[Tolerance] = ()
    """These come before the stage's own."""


@dataclass(frozen=True)
class Joined(Generic[Settings]):
    """What a study's `join` adds to a cohort's table."""

    table: str
    """It has a row for each sample or person, and its first column is `sample` or `id`."""
    columns: Callable[[Settings], Sequence[str]]
    """Its columns of results, so that a study file can be checked before it runs."""
    doubts: Callable[[Result], Sequence[str]] | None = None
    """What each step that joins the result should be told of it."""


@dataclass(frozen=True)
class Stage(Generic[Settings, Data]):
    """One analysis. Its function, command, study step, parity check and report come from here.

    Beside its module `NAME.py` lie `NAME_figures.py` and `NAME_text.html`, which load on demand.
    """

    name: str
    """The command. Stage `a-b` runs in R as `pb_a_b()`, from `r_scripts/a_b.R`."""
    options: type[Settings]
    positional: tuple[str, ...]
    """The inputs that are given without a keyword."""
    read: Callable[[Settings], Data]
    """Reads the raw columns and refuses bad input. It prepares nothing: each engine does that.

    It returns a data frame, which is the R function's first argument, or a dataclass, whose
    fields are its named arguments.
    """
    native: Callable[[Data, Settings], Output]
    tolerances: Sequence[Tolerance] | Callable[[Result], Sequence[Tolerance]]
    """Fixed, or chosen from the native result."""
    individuals: tuple[str, ...]
    """The tables that can hold a person's ID, values or event time. A report withholds them."""
    citations: Sequence[str] | Callable[[Result], Sequence[str]]
    tables: Mapping[str, str]
    """Every table that it can return, the main one first, with a sentence on what each holds."""
    example: str
    """A short doctest on bundled or simulated data, for after `import pacebridge`."""
    r_packages: tuple[str, ...] | Callable[[Settings], tuple[str, ...]] = ()
    joined: Joined[Settings] | None = None
    cross_check: Callable[[Result, Callable[[str], bool]], CrossCheck | None] | None = None
    """Given the native result and a test for an installed R package; None means the plain run."""
    early_stop: Callable[[Result], float] = lambda _: 0
    """How far short of the optimum R's default controls can stop, in standard errors, where that is
    beyond the tolerances. `compare` allows it of a user's own script."""
    result: type[Result] = Result
    """A subclass, where the result has methods of its own."""
    r_data: Callable[[Data], dict[str, object]] | None = None
    """The R function's data arguments, where they are not the fields of what `read` returns."""
    plain_r: Callable[[Data, Settings, Result], PlainR | None] | None = None
    """For `export-r`, the calls that give the main numbers; None where only its script can."""
    excerpts: Callable[[Data], Mapping[str, object]] = lambda _: {}
    """By input: the part of it that was read, or None. Its checksum stands for the whole's."""
    overwrites_data: bool = False
    """Whether `native` works in the arrays that `read` made, to spare a copy of large ones."""

    @property
    def r_script(self) -> str:
        return f"{self.name.replace('-', '_')}.R"

    @property
    def r_function(self) -> str:
        return f"pb_{self.name.replace('-', '_')}"

    def r_packages_for(self, options: Settings) -> tuple[str, ...]:
        return self.r_packages(options) if callable(self.r_packages) else self.r_packages

    def tolerances_for(self, result: Result) -> Sequence[Tolerance]:
        return self.tolerances(result) if callable(self.tolerances) else self.tolerances

    def citations_for(self, result: Result) -> Sequence[str]:
        return self.citations(result) if callable(self.citations) else self.citations


AnyStage = Stage[Any, Any]
