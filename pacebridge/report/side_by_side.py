"""The models of a section as one set of effects, and the printed tables of a section."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from pacebridge.figures.effects import TESTS, Effects
from pacebridge.figures.print_table import PrintTable, Row, capitalised, listed
from pacebridge.report.sections import Model, Section

_MOST_SERIES = 4
_INTERACTION = "interaction_p_value"


class Compared(NamedTuple):
    name: str
    """Among the stage's `EFFECTS`. If its `FIGURES` have that name too, it is drawn."""
    effects: Effects


def compare_models(section: Section) -> list[Compared]:
    """Models whose effects are in different units stay apart."""
    compared = []
    for name, effects_of in getattr(section.figures, "EFFECTS", {}).items():
        alike: dict[tuple[str, bool], list[tuple[Model, Effects]]] = {}
        for model in section.models:
            if effects := effects_of(model.result):
                key = effects.title, bool(effects.rows["series"].ne("").any())
                alike.setdefault(key, []).append((model, effects))
        compared += [Compared(name, _stacked(found, by)) for (_, by), found in alike.items()]
    return compared


def _stacked(found: Sequence[tuple[Model, Effects]], by_subgroup: bool) -> Effects:
    """Subgroups stand side by side if there are any, and otherwise models, or else cohorts."""
    variants = any(model.variant for model, _ in found)
    parts = []
    for model, effects in found:
        rows, above = effects.rows, model.label
        if not by_subgroup:
            series, above = (model.variant, model.cohort) if variants else (model.cohort, "")
            rows = rows.assign(series=series)
        parts.append(rows.assign(heading=rows["heading"] + f" ({above})") if above else rows)
    stacked = replace(found[0][1], rows=pd.concat(parts, ignore_index=True))
    notes = _attributed([(model, [*model.restriction, *effects.notes]) for model, effects in found])
    if stacked.rows["q_value"].notna().any():
        scope = ", within each model" if len(found) > 1 else ""
        notes.append(f"q is the Benjamini–Hochberg false-discovery rate{scope}.")
    return replace(stacked, notes=notes)


def _attributed(said: Sequence[tuple[Model, Sequence[str]]]) -> list[str]:
    """Each sentence once: first those of some models, with their names, then those of all."""
    owners: dict[str, list[Model]] = {}
    for model, sentences in said:
        for sentence in sentences:
            owners.setdefault(sentence, []).append(model)
    some = [
        f"{listed(one.label for one in models)}: {_lower(sentence)}"
        for sentence, models in owners.items()
        if len(models) < len(said)
    ]
    return some + [sentence for sentence, models in owners.items() if len(models) == len(said)]


def print_tables(section: Section, compared: Sequence[Compared]) -> Iterator[PrintTable]:
    for _, effects in compared:
        yield effects_table(effects)
    for make in getattr(section.figures, "TABLES", {}).values():
        for model in section.leading if section.is_comparable else section.models:
            if table := make(model.result):
                title = table.title + f" ({model.label})" * bool(model.label)
                yield replace(table, title=title, notes=[*model.restriction, *table.notes])


def effects_table(effects: Effects) -> PrintTable:
    effects = effects.arranged(_MOST_SERIES)
    rows, series = effects.rows, list(effects.rows["series"].unique())
    columns = {"text": f"{effects.measure} (95%\xa0CI)"}
    columns |= {f"{name}_text": title for name, title in TESTS.items() if rows[name].notna().any()}
    last = [columns.pop(f"{_INTERACTION}_text")] if f"{_INTERACTION}_text" in columns else []
    notes, titles = list(effects.notes), series
    counts = dict.fromkeys(zip(rows["series"].tolist(), rows["counts"].tolist(), strict=True))
    if len(counts) > len(series):
        columns = {"counts": effects.counted} | columns
    elif len(series) > 1 and rows["n"].notna().all():
        titles = [f"{one}\n({_counted(own)})" for one, own in counts]
    elif rows["n"].notna().any():
        notes.insert(0, f"Each model has {_counted(rows['counts'].iloc[0])}.")

    blocks: dict[str, dict[str, dict[str, dict[str, str]]]] = {}
    printed = ["heading", "row", "series", *columns, f"{_INTERACTION}_text"]
    for values in zip(*(rows[name].tolist() for name in printed), strict=True):
        one = dict(zip(printed, values, strict=True))
        blocks.setdefault(one["heading"], {}).setdefault(one["row"], {})[one["series"]] = one
    lines = []
    for heading, under in blocks.items():
        lines += [Row([capitalised(heading)])] * (len(blocks) > 1)
        for row, found in under.items():
            cells = [found[one][name] if one in found else "" for one in series for name in columns]
            test = [max(one[f"{_INTERACTION}_text"] for one in found.values())] if last else []
            lines.append(Row([capitalised(row), *cells, *test], len(blocks) > 1))
    spans = [
        ("", 1),
        *((capitalised(title), len(columns)) for title in titles),
        *[("", 1)] * len(last),
    ]
    title = effects.title if len(blocks) > 1 else f"{next(iter(blocks))}: {_lower(effects.title)}"
    return PrintTable(
        capitalised(title),
        [effects.row_title, *list(columns.values()) * len(series), *last],
        lines,
        ["CI, confidence interval.", *notes],
        spans if len(series) > 1 else (),
    )


def _counted(counts: str) -> str:
    events, _, n = counts.rpartition(" / ")
    return f"n = {n}" + f", {events} event" * bool(events) + "s" * (events not in ("", "1"))


def _lower(text: str) -> str:
    return text if text[:2].isupper() else text[0].lower() + text[1:]
