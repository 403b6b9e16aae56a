"""A copy of a result in the user's words, so that every stage's text and figures use them.

A regression's estimates gain `condition`, which is empty for an overall effect, and, where they
are of exposures, `is_basis`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from pacebridge.core.labels import LEVELS, RESTRICTED, Labels, in_label_order
from pacebridge.core.notes import Note
from pacebridge.core.options import as_list
from pacebridge.core.result import Result
from pacebridge.report.term_names import TermNames
from pacebridge.stages import find_stage

_NAMING = ("score", "other", "outcome", "variable", "clock", "biomarker")
"""The columns of a result whose cells name the user's columns."""
_TERMS = ("adjust", "covariates", "exposure", "offset")


def labelled(result: Result, labels: Labels, restricted: bool = False) -> Result:
    options = result.options
    roles = [name for name in find_stage(result.stage).options.roles() if options.get(name)]
    names = TermNames.of({str(one) for name in roles for one in as_list(options[name])}, labels)

    scores = as_list(options.get("scores") or [])

    def word(value: Any, is_term: bool = False) -> Any:
        if isinstance(value, list):
            return [word(one, is_term) for one in value]
        if not isinstance(value, str):
            return value
        return names.term(value) if is_term else labels.columns.get(value, value)

    def in_words(table: pd.DataFrame) -> pd.DataFrame:
        rules: dict[str, Callable[[str], Any]] = dict.fromkeys(
            _NAMING if labels.columns else (), word
        )
        rules["exposure"] = names.term
        if "score" in table and "is_basis" not in table:
            rules["term"] = lambda one: word(one) if one in scores else names.coefficient(one, {})
        changed = {}
        for name, rule in rules.items():
            if name in table and (column := table[name]).dtype == "str":
                words = {one: rule(one) for one in column.unique() if isinstance(one, str)}
                if any(one != label for one, label in words.items()):
                    changed[name] = column.map(words)
        return table.assign(**changed) if changed else table

    tables, notes = dict(result.tables), list(result.notes)
    if {"score", "term"} <= set(tables.get("coefficients", ())):
        main = "estimates" if "estimates" in tables else "coefficients"
        tables[main] = _explained(tables[main], tables["coefficients"], names)
        if found := "; ".join(filter(None, dict.fromkeys(tables[main]["condition"]))):
            text = "A term is also part of another, so its estimate is not an overall effect"
            notes.append(Note.of("caution", f"{text}. It holds only: {found}."))
    levels = {word(column): one for column, one in labels.levels.items() if column in names.named}
    provenance = result.provenance | {
        "options": options | {name: word(options[name], name in _TERMS) for name in roles},
        LEVELS: levels,
        RESTRICTED: restricted,
    }
    tables = {name: in_words(table) for name, table in tables.items()}
    return replace(result, tables=tables, notes=notes, provenance=provenance)


def _explained(
    estimates: pd.DataFrame, coefficients: pd.DataFrame, names: TermNames
) -> pd.DataFrame:
    """Without exposures, an estimate is the coefficient of its score."""
    keys = ["score", "exposure"] if "exposure" in estimates else ["score"]
    models: dict[tuple[str, ...], dict[str, None]] = {}
    for *key, term in zip(*(coefficients[name].tolist() for name in [*keys, "term"]), strict=True):
        models.setdefault(tuple(key), {})[term] = None
    if "exposure" not in estimates:
        found = {key[0]: names.condition(key[0], terms, {}) for key, terms in models.items()}
        return estimates.assign(condition=[found.get(one, "") for one in estimates["score"]])

    rows: list[dict[Any, Any]] = []
    for _, model in estimates.groupby(
        [*keys, *estimates.filter(["group"])], sort=False, dropna=False
    ):
        own = model.to_dict("records")
        references = {
            names.parts(row["term"])[0].variable: row["against"]
            for row in own
            if isinstance(row.get("against"), str)
        }
        for row in _by_level(own, names):
            term, terms = row["term"], models[tuple(row[name] for name in keys)]
            said = {
                "term": names.coefficient(term, references),
                "condition": names.condition(term, terms, references),
                "is_basis": any(part.is_basis for part in names.parts(term)),
            }
            rows.append(row | said)
    return without_lone_estimates(pd.DataFrame(rows))


def without_lone_estimates(table: pd.DataFrame) -> pd.DataFrame:
    """An exposure's estimate that has no error rests on one person, and is their own score."""
    if not {"exposure", "std_error"} <= set(table):
        return table
    own = table.filter(regex="^estimate").items()
    return table.assign(**{str(name): one.where(table["std_error"].notna()) for name, one in own})


def _by_level(rows: list[dict[Any, Any]], names: TermNames) -> list[dict[Any, Any]]:
    """A factor's rows in the order of its labels."""
    factors: dict[str, dict[str, dict[Any, Any]]] = {}
    for position, row in enumerate(rows):
        first, *others = names.parts(row["term"])
        is_level = isinstance(row.get("against"), str) and not others
        factors.setdefault(first.column if is_level else f":{position}", {})[first.level] = row
    return [
        own[level]
        for column, own in factors.items()
        for level in in_label_order(own, names.labels.levels.get(column, {}))
    ]


def restriction(where: Mapping[str, Sequence[str] | None], labels: Labels) -> str:
    """A step's `where`, as a sentence."""

    def condition(column: str, values: Sequence[str] | None) -> str:
        words = labels.levels.get(column, {})
        shown = " or ".join(words.get(one, one) for one in values or ["among those listed"])
        return f"{labels.columns.get(column, column)} is {shown}"

    conditions = " and ".join(condition(*one) for one in where.items())
    return f"Only the cohort's rows where {conditions} were used."
