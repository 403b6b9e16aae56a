"""An R call to one of the model functions: checked whole, before any of it runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from importlib import import_module
from typing import Any, Literal

from pacebridge.core.errors import InputError
from pacebridge.core.tolerance import Tolerance
from pacebridge.models import FITTERS, ON_MATRICES
from pacebridge.models.formula import survival_terms
from pacebridge.models.formula.arguments import bind, constant_of, match_arguments, parameters_of
from pacebridge.models.formula.scope import PACKAGES, Scope, check_expression
from pacebridge.models.formula.syntax import Call, Name, Node, is_call, names_in, parse, walk
from pacebridge.models.model import Model

_NAME_LEVELS = ("==", "!=", "%in%", "factor", "relevel")


@dataclass(frozen=True)
class Fitter:
    """One of R's model functions.

    `function` has R's name, and R's arguments as `formula/arguments.py` describes. Its `data`
    is a `Scope`. In R it is `model_NAME()`, in `r_scripts/models/`.
    """

    function: Callable[..., Model]
    r_packages: tuple[str, ...]
    citation: str
    precision: float = 1e-6
    """How far an estimate may be from R's, in standard errors."""
    tolerances: Sequence[Tolerance] = ()
    """For its own tables and statistics, where `precision`, taken as relative, does not suit."""
    intervals: Literal["table", "normal", "profile"] = "table"
    """R's `confint`: on the table's df, on none, or from the model's own `intervals`."""
    leading_columns: Callable[[dict[str, Any]], int] = lambda _: 0
    """Given its arguments, how many of the table's first columns it uses without naming them."""
    early_stop: float = 0
    """As a stage's, for a function that goes on to the optimum where R's defaults stop short."""


@cache
def find_fitter(name: str) -> Fitter:
    if (twin := name.replace(".", "_")) in ON_MATRICES:
        raise InputError(
            f"{name}() takes a matrix. In Python, call pacebridge.models.{twin}(x, y)."
        )
    if name not in FITTERS:
        raise InputError(f"{name}() is not supported. The models are {', '.join(FITTERS)}.")
    module = import_module(f"pacebridge.models.fitters.{FITTERS[name]}")
    fitters: Sequence[Fitter] = module.FITTERS
    return next(one for one in fitters if one.function.__name__ == name)


@dataclass(frozen=True)
class ModelCall:
    call: Call
    fitter: Fitter
    arguments: dict[str, Any]
    conditions: list[Node]
    """From `data = subset(d, condition)`, the innermost first."""

    @cached_property
    def names(self) -> list[str]:
        """All that could be columns."""
        return list(dict.fromkeys([*self.needed, *names_in(self.call)]))

    @cached_property
    def needed(self) -> list[str]:
        """All that must be columns, or constants such as T."""
        expressions = [one for one in self.arguments.values() if isinstance(one, Node)]
        for argument in self.arguments.values():
            expressions += getattr(argument, "expressions", ())  # such as a survey design's
        return names_in(*expressions, *self.conditions)

    @cached_property
    def grouping(self) -> list[str]:
        """Those whose values are groups, even if they are numbers."""
        calls = [node for node in walk(self.call) if isinstance(node, Call)]
        bars = (one.arguments[-1] for one in calls if is_call(one, "|", "||"))
        named = (one for one in calls if is_call(one, "factor", "as.factor", "strata", "cluster"))
        given = (self.arguments.get(name) for name in ("index", "cluster", "id"))
        sampled = getattr(self.arguments.get("design"), "groups", ())
        return names_in(*bars, *named, *filter(None, given), *sampled)

    def masked(self, text: str, person: str | None) -> str:
        """Text that quotes the call, without the IDs that it singles out, as in `id != "P12"`."""
        for node in walk(self.call):
            if isinstance(node, Call) and node.function in _NAME_LEVELS and uses_id(node, person):
                for part in (part for part in node.arguments if not names_in(part)):
                    text = text.replace(node.text, node.text.replace(part.text, "…"))
        return text

    def fit(self, scope: Scope, lonely_psu: str = "fail") -> Model:
        for condition in self.conditions:
            scope = scope.subset(condition)
        options = {"_lonely_psu": lonely_psu} if "survey" in self.fitter.r_packages else {}
        return self.fitter.function(data=scope, **self.arguments, **options)


def uses_id(node: Node, person: str | None) -> bool:
    return (person or "id").lower() in map(str.lower, names_in(node))


@lru_cache(maxsize=256)
def read_call(text: str) -> ModelCall:
    call = parse(text)
    if isinstance(call, Call) and call.function == "<-" and isinstance(call.arguments[0], Name):
        call = call.arguments[1]
    if (
        not isinstance(call, Call)
        or not call.keywords
        or call.package not in ("", "glmnet", *PACKAGES)
    ):
        raise InputError(
            f"{text[:200]!r} is not a call to a model, such as lm(y ~ x, data = d). "
            f"The models are {', '.join(FITTERS)}."
        )
    fitter = find_fitter(call.function)
    arguments = bind(_without_neutral(call, fitter), fitter.function)
    conditions = data_conditions(arguments.pop("data", None))
    for expression in arguments.values():
        if isinstance(expression, Node):
            check_expression(expression)
    _check_dollars(call)
    _check_survival(call, fitter)
    return ModelCall(call, fitter, arguments, conditions)


def _without_neutral(call: Call, fitter: Fitter) -> Call:
    """Arguments that say only what R keeps in its object, or what is done here anyway."""
    own = parameters_of(fitter.function)
    kept = []
    for keyword, node in zip(call.keywords, call.arguments, strict=True):
        stores = keyword in ("x", "y", "model") and isinstance(constant_of(node), bool)
        omits = keyword == "na.action" and node.text.strip('"') in ("na.omit", "na.exclude")
        if keyword in own or not (stores or omits):
            kept.append((keyword, node))
    return replace(call, keywords=tuple(k for k, _ in kept), arguments=tuple(n for _, n in kept))


def _subset(x: Node, subset: Node) -> None:
    """The arguments of R's `subset` that are supported."""


def subset_parts(call: Call) -> tuple[Node, Node]:
    """Of `subset(x, condition)`."""
    found = match_arguments(call, _subset)[1]
    check_expression(found["subset"])
    return found["x"], found["subset"]


def data_conditions(data: Node | None) -> list[Node]:
    """The table stands in for any name. `subset(name, condition)` takes some of its rows."""
    if data is None or isinstance(data, Name):
        return []
    if not (isinstance(data, Call) and data.function == "subset" and data.package in ("", "base")):
        raise InputError(
            f"data = {data.text} is not supported. Give a name, which stands for the table, or "
            "subset(name, condition)."
        )
    inner, condition = subset_parts(data)
    return [*data_conditions(inner), condition]


def _check_survival(call: Call, fitter: Fitter) -> None:
    """Another model would take `cluster(id)` for a covariate."""
    for node in () if "survival" in fitter.r_packages else walk(call):
        if is_call(node, *survival_terms.FUNCTIONS):
            raise InputError(f"{node.text} belongs in a survival model, not in {call.function}().")


def _check_dollars(call: Call) -> None:
    """`d$x` is the table's column, so long as the call has one table, and takes all of it."""
    calls = [node for node in walk(call) if isinstance(node, Call)]
    dollars = [node.arguments for node in calls if node.function == "$"]
    if not dollars:
        return
    if not all(isinstance(side, Name) for sides in dollars for side in sides):
        raise InputError("`$` is supported only as in d$age.")
    given = [n for c in calls for k, n in zip(c.keywords, c.arguments, strict=False) if k == "data"]
    tables = {sides[0] for sides in dollars} | set(given)
    if len(tables) > 1 or any(is_call(node, "subset") for node in calls):
        raise InputError("With `$`, a call can use only one whole table. Name the columns alone.")
