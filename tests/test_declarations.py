"""What the stages declare is true of their results, and facts travel as data from both engines."""

import pandas as pd
import pytest

import pacebridge
from pacebridge.engines import run_stage
from tests.recorded import CASES, load_case, recorded_result

COX = {"scores": "true_pace", "time": "years_followed", "event": "died"}


@pytest.mark.parametrize("case", CASES)
def test_tables_of_individuals_and_joined_columns_are_declared(case):
    (stage, options), tables = load_case(case), recorded_result(case).tables
    for name, table in tables.items():
        assert name in stage.individuals or not {"id", "sample", "person"} & set(table)
    if stage.joined:
        table = tables[stage.joined.table]
        assert table.columns[0] in ("id", "sample")
        numbers = table.select_dtypes("number").columns.drop("age", errors="ignore")
        assert sorted(stage.joined.columns(options)) == sorted(numbers)


@pytest.fixture(scope="module")
def people():
    return pacebridge.simulate_biomarkers(200).people


def test_notes_keep_their_kinds_and_flag_the_fit(people, engine, tmp_path):
    assert not pacebridge.cox(people, **COX, engine=engine).flags
    awkward = people.assign(
        twice=2 * people["age"],
        spared=(people["died"] == 0) & (people.index % 9 == 0),
        true_pace=people["true_pace"].where(people.index > 0),
    )
    result = pacebridge.cox(awkward, **COX, adjust=["age", "twice", "spared"], engine=engine)
    again = pacebridge.load(result.save(tmp_path / "cox"))
    assert again.flags == {"aliased", "separation"}
    [dropped] = [note for note in again.notes if note.kind == "dropped"]
    assert "1 of 200 rows" in dropped


@pytest.mark.parametrize(("case", "flags"), [("singular", {"singular"}), ("leave_one_out", set())])
def test_a_singular_fit_is_flagged(case, flags, engine):
    assert run_stage(*load_case(f"slopes/{case}", leave_one_out=False), engine).flags == flags


def test_a_refusal_names_its_column_in_a_field(people, engine):
    with pytest.raises(pacebridge.InputError) as refusal:
        pacebridge.cox(people.assign(true_pace=1), **COX, engine=engine)
    assert refusal.value.column == "true_pace"


def test_a_refusal_has_the_place_of_a_cell_or_the_option(tmp_path):
    pd.DataFrame({"x": [1, 2, "high"], "age": [40, 50, 60]}).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(pacebridge.InputError) as refusal:
        pacebridge.age_trend(tmp_path / "t.csv", scores="x", age="age")
    error = refusal.value
    assert (error.file, error.row, error.column) == ("t.csv", "line 4", "x")
    with pytest.raises(pacebridge.InputError) as refusal:
        pacebridge.reliability(tmp_path / "t.csv", scores="x", id="age", boot=-1)
    assert refusal.value.option == "boot"
