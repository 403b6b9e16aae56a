"""The base of every stage's options: one model serves keywords, flags and the study file."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from pacebridge.core.errors import InputError
from pacebridge.core.field_docs import field_docs
from pacebridge.core.roles import Role

Mark = TypeVar("Mark")


@dataclass(frozen=True)
class Input:
    """Marks a field that holds data (a path, a frame, a result) rather than a setting."""

    kind: Literal["table", "sheet", "betas", "model", "clock"]
    """A sheet is a table that a study's cohort supplies. A clock may be a name, or be trained."""
    many: bool = False
    names: tuple[str, ...] = ()
    """Words that stand for bundled data, and so are no paths."""


class PythonOnly:
    """Marks a setting that R is not given, since it concerns reading files or using cores."""


class Private:
    """Marks a setting that a report leaves out, since it can name a person or a machine."""


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Real) else value


def _as_label(value: object) -> object:
    return str(value).upper() if isinstance(value, bool) else value


def _as_pairs(value: object) -> object:
    listed = as_list(value)
    if not isinstance(listed, list | tuple):
        return value
    if not all(isinstance(pair, str) and "=" in pair for pair in listed):
        raise ValueError("write each as NAME=VALUE")
    return dict(pair.split("=", 1) for pair in listed)


TableInput = Annotated[Any, Input("table")]
SheetInput = Annotated[Any, Input("sheet")]
ClocksInput = Annotated[Any, Input("clock", many=True)]
BetasInput = Annotated[Any, Input("betas", many=True)]
ModelInput = Annotated[Any, Input("model")]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Numbers = Annotated[tuple[float, ...], BeforeValidator(as_list)]
Label = Annotated[str, BeforeValidator(_as_label)]
"""A column's value, which in Python or a study file may be a number or a logical."""
Pairs = Annotated[dict[str, str], BeforeValidator(_as_pairs)]


class Options(BaseModel):
    """A stage's inputs and settings. The class and field docstrings are the user's help."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        for name, text in field_docs(cls).items():
            if name in cls.model_fields:
                cls.model_fields[name].description = text

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Self:
        """Validate, reporting every mistake at once, a line each."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            option = next(map(str, error.errors()[0]["loc"]), None)
            raise InputError("\n".join(map(cls._explain, error.errors())), option=option) from None

    @classmethod
    def _explain(cls, mistake: ErrorDetails) -> str:
        cause = str(mistake["ctx"]["error"] if mistake["type"] == "value_error" else mistake["msg"])
        if not mistake["loc"]:
            return cause
        name = str(mistake["loc"][0])
        if mistake["type"] == "extra_forbidden":
            near = get_close_matches(name, cls.model_fields, n=1)
            return f"There is no option {name!r}." + (f" Did you mean {near[0]!r}?" if near else "")
        if mistake["type"] == "missing":
            return f"Option {name!r} is required. {cls.model_fields[name].description}"
        return f"Option {name!r} cannot be {mistake['input']!r}: {cause[0].lower()}{cause[1:]}."

    @classmethod
    def inputs(cls) -> dict[str, Input]:
        """The fields that hold data."""
        return cls._marked(Input)

    @classmethod
    def roles(cls) -> dict[str, Role]:
        """The fields that name columns."""
        return cls._marked(Role)

    @classmethod
    @cache
    def _marked(cls, kind: type[Mark]) -> dict[str, Mark]:
        fields = cls.model_fields.items()
        return {name: m for name, field in fields for m in field.metadata if isinstance(m, kind)}

    @classmethod
    def private(cls) -> set[str]:
        return {name for name, field in cls.model_fields.items() if Private in field.metadata}

    @classmethod
    def python_only(cls) -> set[str]:
        return {name for name, field in cls.model_fields.items() if PythonOnly in field.metadata}


class StageOptions(Options):
    """What every stage takes. A stage that `as_published` changes declares it again, to say how."""

    PUBLISHED: ClassVar[Mapping[str, object]] = {}
    """The defaults that differ in the authors' procedure."""

    as_published: bool = False
    """Follow the authors' procedure. For this stage, that is the default too."""

    @model_validator(mode="before")
    @classmethod
    def _published_defaults(cls, values: dict[str, object]) -> dict[str, object]:
        """An option that the user states wins."""
        switch = values.get("as_published", False)
        if switch not in (True, False):
            raise ValueError(f"Option 'as_published' is true or false, not {switch!r}.")
        return cls.published(values) | values if switch else values

    @classmethod
    def published(cls, stated: Mapping[str, object]) -> dict[str, object]:
        """Override this where a published default depends on the other options."""
        return dict(cls.PUBLISHED)

    def settings(self) -> dict[str, Any]:
        """Everything but the data, as JSON values."""
        return self.model_dump(mode="json", exclude=set(self.inputs()))

    def settings_for_r(self) -> dict[str, Any]:
        return self.model_dump(exclude={*self.inputs(), *self.python_only()})
