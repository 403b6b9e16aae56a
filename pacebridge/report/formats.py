"""How the page's templates write numbers, lists and tables."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
from markupsafe import Markup

from pacebridge.core.counts import agreed, counted
from pacebridge.core.labels import level_label
from pacebridge.core.result import Result
from pacebridge.figures.effects import decimals_for
from pacebridge.figures.print_table import capitalised, fixed, listed, probability
from pacebridge.report.contents import Step
from pacebridge.report.drawing import figures_of
from pacebridge.stages import find_stage


def number(value: Any, digits: int = 3) -> str:
    if pd.isna(value):
        return "NA"
    if isinstance(value, bool | str):
        return str(value)
    whole = abs(value) < 1e9 and (value == round(value) or abs(value) >= 10**digits)
    return (f"{value:,.0f}" if whole else f"{value:#.{digits}g}".rstrip(".")).replace("-", "−")


def p_value(value: float, letter: str = "p") -> str:
    text = probability(value) or "NA"
    return "\xa0".join([letter, *((text[0], text[1:]) if text[0] in "<>" else ("=", text))])


def ratio(value: float, low: float, high: float) -> str:
    """Rounded as in a numbered table."""
    return fixed(value, int(decimals_for(low, high, is_ratio=True))) or "NA"


def reported(result: Result) -> pd.DataFrame:
    """The rows that findings are drawn from: the main table, unless the stage has `reported`."""
    choose = getattr(figures_of(result.stage), "reported", None)
    return choose(result) if choose else result.table


def bullets(html: Markup) -> list[Markup]:
    """A stage's findings, one by one."""
    return [Markup("<li>") + one for one in html.split(Markup("<li>"))[1:]]


def rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.to_dict("records")


def settings(result: Result) -> str:
    private = find_stage(result.stage).options.private()
    given = {
        name: value
        for name, value in result.options.items()
        if value not in (None, [], {}) and name not in private
    }
    return "; ".join(f"{name} = {value}" for name, value in given.items())


def software(steps: Iterable[Step]) -> dict[str, str]:
    """Each engine that was used, with the versions behind it."""
    versions: dict[str, dict[str, None]] = {}
    for made in (step.result.provenance for step in steps):
        used = (f"{name} {version}" for name, version in made["versions"].items())
        versions.setdefault(made["engine"], {}).update(dict.fromkeys(used))
    return {engine: listed(used) for engine, used in versions.items()}


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (number, p_value, ratio, reported, bullets, listed, rows, settings, software)
} | {"level": level_label, "capitalised": capitalised, "counted": counted, "agreed": agreed}
