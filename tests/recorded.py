"""Opens the cases under fixtures/."""

import json
from pathlib import Path

import pandas as pd
import polars as pl

from pacebridge.core.result import Result
from pacebridge.stages import find_stage

FIXTURES = Path(__file__).parents[1] / "fixtures"
CASES = sorted(f"{path.parts[-3]}/{path.parts[-2]}" for path in FIXTURES.glob("*/*/case.json"))
R_TYPES = {"character": "str", "double": "float64", "integer": "float64", "logical": "boolean"}


def load_case(name, **changes):
    """The stage and the options of a case such as "cox/ties"."""
    folder = FIXTURES / name
    case = json.loads((folder / "case.json").read_text("utf-8"))
    inputs = {role: folder / about["file"] for role, about in case["inputs"].items()}
    stage = find_stage(folder.parent.name)
    return stage, stage.options.parse(inputs | case.get("options", {}) | changes)


def read_recorded(path, types):
    dtypes = {column: R_TYPES[kind] for column, kind in types.items()}
    # Numbers as text first, since before 3.1 pandas' own parser does not round correctly.
    as_read = {column: "str" if kind == "float64" else kind for column, kind in dtypes.items()}
    table = pd.read_csv(path, dtype=as_read, keep_default_na=False, na_values=[""]).astype(dtypes)
    # R quotes empty text, and not a missing value. Only polars tells the two apart.
    cells = pl.read_csv(path, infer_schema=False)
    for column in (column for column, kind in types.items() if kind == "character"):
        table[column] = table[column].mask(cells[column].eq_missing("").to_numpy(), "")
    return table


def recorded_result(name):
    folder = FIXTURES / name / "expected"
    recorded = json.loads((folder / "recorded.json").read_text("utf-8"))
    tables = {
        table: read_recorded(folder / f"{table}.csv", types)
        for table, types in recorded["tables"].items()
    }
    return Result(name, tables, recorded["summary"] or {}, [], {"versions": recorded["versions"]})
