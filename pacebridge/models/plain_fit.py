"""The `fit` stage for `export-r`: the user's own call, as a line of R."""

from dataclasses import replace

import numpy as np

from pacebridge.core.r_source import PlainR, literal
from pacebridge.core.result import Result
from pacebridge.models.formula.arguments import match_arguments
from pacebridge.models.formula.syntax import Call, Name, Node, is_call, walk
from pacebridge.models.model_call import read_call, subset_parts

# The others' searches are made to go on where R's defaults stop, which takes the stage's script.
_LIBRARIES = {
    "lm": [],
    "glm": [],
    "rlm": ["MASS"],
    "coxph": ["survival"],
    "svyglm": ["survey"],
    "svycoxph": ["survey"],
}
_KEPT = ("x", "y", "model", "na.action")  # what R keeps in its object


def plain_fit(result: Result) -> PlainR | None:
    options, model = result.options, read_call(result.options["call"])
    call, name = model.call, model.call.function
    robust = options["vcov"] or options["cluster"]
    if name not in _LIBRARIES or result.flags or "coefficients" not in result.tables:
        return None
    if options["lonely_psu"] != "fail" or any(note.kind == "caution" for note in result.notes):
        return None
    if robust and (name not in ("lm", "glm") or options["vcov"] == "CR2" or "weights" in call.text):
        return None
    call = _with_data(call, "svydesign" if name.startswith("svy") else name, result)
    calls = [node for node in walk(call) if isinstance(node, Call)]
    tables = [one.arguments[0] for one in calls if one.function == "$"]
    tables += [_table(data) for one in calls if (data := _data(one, result))]
    lines = [f"{one} <- d" for one in sorted({one.text for one in tables} - {"d"})]
    arguments = ["fit"]
    if robust:
        given = [f"type = {literal(options['vcov'])}"] * bool(options["vcov"])
        given += [f"cluster = ~{Name(options['cluster']).text}"] if options["cluster"] else []
        arguments.append(
            f"sandwich::vcov{'CL' if options['cluster'] else 'HC'}(fit, {', '.join(given)})"
        )
    if np.isfinite(result["coefficients"]["df"]).any():
        arguments.append("df = df.residual(fit)")
    lines += [f"fit <- {call.text}", f"coefficient_tables({', '.join(arguments)})"]
    splines = ["splines"] * any(is_call(one, "ns", "bs") for one in calls)
    return PlainR(lines, ["plain/coefficients.R"], [*_LIBRARIES[name], *splines])


def _data(call: Call, result: Result) -> Node | None:
    model = read_call(result.options["call"])
    if "data" in call.keywords:
        return call.arguments[call.keywords.index("data")]
    if call == model.call and not call.function.startswith("svy"):
        plain = [
            (k, n) for k, n in zip(call.keywords, call.arguments, strict=True) if k not in _KEPT
        ]
        bare = replace(
            call, keywords=tuple(k for k, _ in plain), arguments=tuple(n for _, n in plain)
        )
        return match_arguments(bare, model.fitter.function)[1].get("data")
    return None


def _table(data: Node) -> Node:
    return _table(subset_parts(data)[0]) if isinstance(data, Call) else data


def _with_data(call: Call, taker: str, result: Result) -> Call:
    """The table goes to the function that takes it, if the call names none."""
    if call.function == taker:
        if _data(call, result):
            return call
        return replace(
            call, arguments=(*call.arguments, Name("d")), keywords=(*call.keywords, "data")
        )
    if not call.keywords:
        return call
    pairs = [
        (keyword, _with_data(node, taker, result) if isinstance(node, Call) else node)
        for keyword, node in zip(call.keywords, call.arguments, strict=True)
        if keyword != "data"
    ]
    return replace(call, keywords=tuple(k for k, _ in pairs), arguments=tuple(n for _, n in pairs))
