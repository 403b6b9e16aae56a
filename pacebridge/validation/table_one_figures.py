"""Table 1, as it is printed. It has no figure."""

from math import floor, log10
from typing import Any

import pandas as pd

from pacebridge.core.labels import level_label, level_ranks
from pacebridge.core.result import Result
from pacebridge.figures.print_table import PrintTable, Row, capitalised, fixed
from pacebridge.figures.style import Drawing

_WITHHELD = "–"


def characteristics(result: Result) -> PrintTable:
    options, table = result.options, result["characteristics"]
    header = ["Characteristic"]
    for group, n in _in_order(result["groups"], "group", result, options["by"]).to_numpy():
        name = "All" if pd.isna(group) else level_label(group, result, options["by"])
        header.append(f"{capitalised(name)}\n(n = {n:,})")
    rows = []
    for variable, cells in table.groupby("variable", sort=False):
        name, own = str(variable), _in_order(cells, "group", result, options["by"])
        if own["level"].isna().all():
            skewed = name in options["skewed"]
            kind = "median (IQR)" if skewed else "mean (SD)"
            rows.append(Row([capitalised(f"{name}, {kind}"), *_summaries(own, skewed)]))
        else:
            rows += _levels(name, _in_order(own, "level", result, name), result)
        missing = own.drop_duplicates("group")["missing"]
        if missing.gt(0).any():
            rows.append(Row(["Missing, n", *(fixed(n, 0) or _WITHHELD for n in missing)], True))
    notes = [
        "SD, standard deviation" + "; IQR, interquartile range" * bool(options["skewed"]) + "."
    ]
    if options["weights"]:
        notes.append(
            "Counts are unweighted; percentages and all other figures are survey-weighted."
        )
    if needed := [options["by"]] * bool(options["by"]) + ["weight"] * bool(options["weights"]):
        notes.append(f"Anyone with no {' or no '.join(needed)} is left out of every column.")
    if table["missing"].gt(0).any():
        notes.append("Percentages are of the people with a value.")
    if any(_WITHHELD in row.cells for row in rows):
        notes.append("A dash is a cell with no value, or one withheld lest it identify someone.")
    by = f", by {options['by']}" if options["by"] else ""
    return PrintTable(f"Characteristics of the participants{by}", header, rows, notes)


def _in_order(table: pd.DataFrame, key: str, result: Result, column: str | None) -> pd.DataFrame:
    ranks = level_ranks(table[key].dropna(), result, column)
    return table.sort_values(key, key=lambda own: own.map(ranks).fillna(-1), kind="stable")


def _summaries(cells: pd.DataFrame, skewed: bool) -> list[str]:
    """To as many decimals as give the spread two digits, or three if it is 10 to 99."""
    spread = (cells["q3"] - cells["q1"] if skewed else cells["sd"]).iloc[0]
    power = floor(log10(spread)) if spread > 0 else 0
    decimals = 1 if power == 1 else max(0, 1 - power)

    def text(cell: Any) -> str:
        values = (cell.median, cell.q1, cell.q3) if skewed else (cell.mean, cell.sd)
        middle, *rest = (fixed(value, decimals) for value in values)
        dash = " to " if (cells["q1"] < 0).any() else "–"
        return f"{middle} ({dash.join(rest)})" if all(rest) else middle or _WITHHELD

    return list(map(text, cells.itertuples()))


def _levels(name: str, cells: pd.DataFrame, result: Result) -> list[Row]:
    """A column of no and yes takes one line, unless its levels have labels."""
    lines = {
        level: [
            f"{n:,.0f} ({fixed(percent, 1) or _WITHHELD})" if n >= 0 else _WITHHELD
            for n, percent in own[["n", "percent"]].to_numpy()
        ]
        for level, own in cells.groupby("level", sort=False)
    }
    title = capitalised(f"{name}, n (%)")
    labels = [level_label(level, result, name) for level in lines]
    if labels in (["0", "1"], ["FALSE", "TRUE"]):
        return [Row([title, *list(lines.values())[1]])]
    blank = [""] * len(result["groups"])
    return [
        Row([title, *blank]),
        *(Row([label, *line], True) for label, line in zip(labels, lines.values(), strict=True)),
    ]


TABLES = {"characteristics": characteristics}
FIGURES: dict[str, Drawing] = {}
