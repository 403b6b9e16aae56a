"""A copy of a result in the user's words, so that every stage's text and figures use them."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from pacebridge.core.labels import LEVELS, Labels
from pacebridge.core.options import as_list
from pacebridge.core.result import Result
from pacebridge.stages import find_stage

_NAMING = ("score", "other", "outcome", "exposure", "variable", "clock", "biomarker")
"""The columns of a result whose cells name the user's columns."""


def labelled(result: Result, labels: Labels) -> Result:
    options = result.options
    roles = [name for name in find_stage(result.stage).options.roles() if options.get(name)]
    named = {str(one) for name in roles for one in as_list(options[name])}
    named |= {part.strip() for one in named for part in re.split("[*:+]", one)} - {""}

    def word(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(word, value))
        return labels.columns.get(value, value) if isinstance(value, str) else value

    def term(text: str) -> str:
        """R's `sexmale` is a column and its level, and `a:b` a product."""
        if text in named or text in labels.columns:
            return str(word(text))
        if ":" in text and all(part.startswith(tuple(named)) for part in text.split(":")):
            return " × ".join(map(term, text.split(":")))
        if not (start := max(filter(text.startswith, named), key=len, default="")):
            return text
        column, level = re.sub(r"^factor\((.*)\)$", r"\1", start), text.removeprefix(start)
        return f"{word(column)} ({labels.levels.get(column, {}).get(level, level)})"

    def in_words(table: pd.DataFrame) -> pd.DataFrame:
        rules: dict[str, Callable[[str], Any]] = dict.fromkeys(
            _NAMING if labels.columns else (), word
        )
        rules |= {"term": term} if "score" in table else {}
        changed = {
            name: table[name].map({one: rule(one) for one in table[name].dropna().unique()})
            for name, rule in rules.items()
            if name in table and table[name].dtype == "str" and table[name].count()
        }
        return table.assign(**changed) if changed else table

    provenance = result.provenance | {
        "options": options | {name: word(options[name]) for name in roles},
        LEVELS: {word(column): one for column, one in labels.levels.items() if column in named},
    }
    tables = {name: in_words(table) for name, table in result.tables.items()}
    return replace(result, tables=tables, provenance=provenance)
