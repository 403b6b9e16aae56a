"""What a study file means, and how its mistakes are reported."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError
from pacebridge.study.preflight import open_study

COX = '[steps.cox]\ntime = "years"\nevent = "died"\n'


def refusal(project, text):
    with pytest.raises(InputError) as error:
        project.run(text)
    assert not project.results.exists()
    return str(error.value)


def by_hand(people, **options):
    return pacebridge.cox(people, time="years", event="died", **{"age": "age"} | options).table


def test_scores_are_joined_by_name_and_each_covariate_set_gets_a_model(project, monkeypatch):
    monkeypatch.chdir(project.folder.parent)
    results = project.run()
    assert list(results) == ["score", "cox.minimal", "cox.smoking"]
    people = project.people.assign(toy=project.toy)
    for name, adjust in (("minimal", ["sex"]), ("smoking", ["sex", "smoker"])):
        expected = by_hand(people, scores="toy", adjust=adjust)
        pd.testing.assert_frame_equal(results[f"cox.{name}"].table, expected, rtol=1e-9)


def test_every_mistake_is_reported_at_once(project):
    message = refusal(
        project,
        'titel = "x"'
        + project.text.replace('"@minimal", "smoker"', '"@minimum", "log(smokes)"')
        .replace('"toy"', '"toys"')
        .replace('event = "died"', 'event = "dead"\nstandardize = false')
        + '[steps.reliability]\njoin = "scor"\nscores = "age"\nboot = -1\ncohort = "mian"\n'
        + '[steps.cells]\nreference = "absent.csv"\n'
        + '[steps.fit]\nstage = "coxph"\n'
        + '[steps.again]\nstage = "score"\nclock = ["horvat", "@later"]\n'
        + '[steps.later]\nstage = "train"\noutcome = "pace"\n'
        + '[steps."../up"]\nstage = "cells"\nreference = 3\n',
    )
    for words in (
        "Did you mean 'title'?",
        "covariate set 'minimum'. Did you mean 'minimal'?",
        "needs a column 'smokes'",
        "no column 'toys' in people.csv. Did you mean 'toy'",
        "no column 'dead'",
        "Did you mean 'standardise'?",
        "no step 'scor'",
        "'boot' cannot be -1",
        "no cohort 'mian'",
        f"no file {project.folder / 'absent.csv'}",
        "no stage 'coxph'. Did you mean 'cox'?",
        "Did you mean 'horvath'?",
        "'later' must come before",
        "`outcome`: There is no column 'pace'",
        "[steps.../up]: A name is",
        "not 3",
    ):
        assert words in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has no step"),
        ("title = “x”", "not valid TOML"),
        ("steps = 3", "'steps' cannot be 3"),
        ('[[steps]]\nstage = "cox"', "'steps' cannot be"),
        ("[steps.cox]", "Name a `cohort`"),
        ("[cohorts.a]\n[steps.epm]", "needs a `table`, `betas` or both"),
        ('[cohorts.a]\ntable = "people.csv"\n[steps.epm]\nage = "age"', "Give the cohort `betas`"),
        ('[cohorts.a]\ntable = "people.csv"\nsex = "gender"\n[steps.epm]', "no column 'gender'"),
        ('[steps.a]\nstage = "epm"\n[steps.A]\nstage = "epm"', "only in letter case"),
        ('[steps.prepare]\n[steps.slopes]\npanel = "prepare"', 'write "@prepare"'),
        ('[steps.slopes]\npanel = "people.csv"\nwhere = { a = 1 }', "act on the cohort's table"),
    ],
)
def test_a_malformed_file(project, text, words):
    assert words in refusal(project, text)


def test_a_bad_cell_is_found_before_any_work_and_placed_in_the_file(project):
    project.people.loc[40, ["years", "sex"]] = [-2, "M"]
    project.save(project.people)
    message = refusal(project, project.text + 'where = { sex = "M" }')
    assert "In people.csv, line 42, column 'years'" in message
    assert "`missing_value`" in message


def test_only_results_with_a_row_for_each_person_can_be_joined(project):
    text = project.text.replace('covariate_sets = ["minimal", "smoking"]', "")
    assert "no row for each" in refusal(
        project, text + '[steps.age-trend]\njoin="cox"\nscores="years"'
    )


@pytest.mark.parametrize(
    ("file", "where", "kept"),
    [
        ("people.csv", 'sex = "F"', range(40)),
        ("people.csv", 'arm = "control"', range(40)),
        ("people.csv", "ok = true", range(45)),
        ("people.csv", "code = 1.1", [row for row in range(60) if row % 3 < 2]),
        ("people.parquet", 'code = "1.1"', range(0, 60, 3)),
        ("people.parquet", "code = 2", range(2, 60, 3)),
        ("people.parquet", 'arm = "control"', range(25, 40)),
        ("people.dta", "kids = 1", range(0, 60, 3)),
        ("people.dta", 'kids = "1"', range(1, 60, 3)),
        ("people.dta", 'kids = "3"', range(2, 60, 3)),
    ],
)
def test_where_keeps_one_whole_level(project, file, where, kept):
    people = project.people.drop(columns="array").assign(
        toy=project.toy,
        sex=["female"] * 30 + ["F"] * 10 + ["male"] * 20,
        arm=["Control"] * 25 + ["control"] * 15 + ["Drug"] * 20,
        code=["1.1", "1.10", "02"] * 20,
        kids=[1, 2, 3] * 20,
        ok=[True] * 45 + [False] * 15,
    )
    project.save(people)
    people.to_parquet(project.folder / "people.parquet")
    people.to_stata(project.folder / "people.dta", value_labels={"kids": {1: "0", 2: "1", 3: "2+"}})
    text = project.cohort.replace("people.csv", file) + COX + 'scores = "toy"\n'
    found = project.run(text + f"where = {{ {where} }}")["cox"].table
    pd.testing.assert_frame_equal(found, by_hand(people.iloc[list(kept)], scores="toy"))


def test_where_refuses_a_number_that_two_stored_texts_could_be(project):
    people = project.people.assign(toy=project.toy, code=["01", "001"] * 30)
    people.to_parquet(project.folder / "people.parquet")
    text = project.cohort.replace("people.csv", "people.parquet") + COX + 'scores = "toy"\n'
    assert "holds '01', '001'" in refusal(project, text + "where = { code = 1 }")


def test_where_selects_rows_and_visits_are_not_counted_as_people(project):
    first = project.people.assign(toy=project.toy, visit=1.0)
    project.save(pd.concat([first.assign(visit=2.0, toy=project.toy[::-1]), first]))
    text = project.cohort + COX + 'scores = "toy"\n'
    assert "holds '2" in refusal(project, text + "where = { visit = 3 }")
    assert project.run(text)["cox"]["models"]["clusters"].item() == 60
    result = project.run(text + "where = { visit = 1 }")["cox"]
    pd.testing.assert_frame_equal(result.table, by_hand(first, scores="toy"))
    assert "60 of the 120 rows were selected: visit is 1." in result.notes
    assert project.run(text + "repeated_people = true")["cox"].table["n"].item() == 120


def test_false_turns_a_cohorts_column_off(project):
    project.save(people := project.people.assign(toy=project.toy))
    result = project.run(project.cohort + COX + 'scores = "toy"\nage = false')["cox"]
    pd.testing.assert_frame_equal(result.table, by_hand(people, scores="toy", age=None))


def test_a_column_that_both_sides_have_must_be_named_with_its_owner(project):
    project.save(project.people.assign(toy=-project.toy))
    assert "'main.toy'" in refusal(project, project.text)
    table = project.run(project.text.replace('"toy"', '["score.toy", "main.toy"]'))[
        "cox.minimal"
    ].table
    expected = by_hand(project.people.assign(toy=project.toy), scores="toy", adjust="sex")
    assert table["estimate"].tolist() == pytest.approx(
        expected["estimate"].item() * np.array([1, -1])
    )


def test_a_sheet_with_decimal_commas_gives_the_same_result(project):
    project.people["years"] = 1 + np.arange(60) / 8 + 0.001  # all look like 1,234
    project.people["age"] = project.people["age"].round().astype(int)
    text = project.text.replace('scores = "toy"', 'scores = "toy"\nwhere = { sex = ["F", "M"] }')
    project.save(project.people)
    clean = project.run(text)["cox.minimal"]
    project.save(project.people, sep=";", decimal=",", float_format="%.3f", encoding="utf-16")
    pd.testing.assert_frame_equal(project.run(text)["cox.minimal"]["survival"], clean["survival"])


@pytest.mark.parametrize("kept", [slice(0, 20), slice(5, None)])
def test_a_sheet_or_a_matrix_may_hold_only_some_of_the_samples(project, kept):
    betas = pd.read_csv(project.folder / "betas.csv", index_col=0)
    betas[project.people["array"][kept]].to_csv(project.folder / "betas.csv")
    result = project.run(project.text.replace('age = "age"', ""))["cox.minimal"]
    people = project.people.assign(toy=project.toy)[kept]
    expected = by_hand(people, scores="toy", adjust="sex", age=None)
    pd.testing.assert_frame_equal(result.table, expected, rtol=1e-9)
    assert (
        f"{60 - len(people)} of the 60 rows have no match in the result of score." in result.notes
    )


def test_several_cohorts_and_no_join_across_them_unless_asked(project):
    project.save(project.people[:40], "few.csv")
    two = project.cohort + project.cohort.replace("main", "few").replace("people", "few")
    score = '[steps.score]\nclock = "toy.csv"\ncohort = {}\n'
    cox = COX + 'scores = "toy"\ncohort = ["main", "few"]\njoin = "{}"'
    assert 'write "score.main"' in refusal(
        project, two + score.format('"main"') + cox.format("score")
    )
    for cohorts, join in (('"main"', "score.main"), ('["main", "few"]', "score")):
        results = project.run(two + score.format(cohorts) + cox.format(join))
        assert [results[name].table["n"].item() for name in ("cox.main", "cox.few")] == [60, 40]


def test_betas_may_be_a_pattern(project):
    whole = project.run()["cox.minimal"].table
    betas = pd.read_csv(project.folder / "betas.csv", index_col=0)
    betas.iloc[:, :25].to_csv(project.folder / "plate1.csv")
    betas.iloc[:, 25:].to_csv(project.folder / "plate2.csv")
    parts = project.run(project.text.replace("betas.csv", "plate*.csv"))["cox.minimal"].table
    pd.testing.assert_frame_equal(parts, whole, rtol=1e-9)


def test_init_writes_a_sound_file_and_never_replaces_one(project, cli):
    assert cli("init", project.file).status == 2
    assert project.file.read_text() == project.text
    project.file.unlink()
    assert cli("init", project.folder).status == 0
    project.save(project.people, "samples.csv")
    (project.folder / "betas.csv").rename(project.folder / "betas.csv.gz")
    assert len(open_study(project.file).tasks) == 3


def test_where_can_train_on_a_small_part_of_a_matrix(project):
    people = project.people.assign(y=project.toy + project.people["age"] / 100)
    project.save(people.assign(wave=np.arange(60) // 20))
    text = project.cohort + '[steps.train]\noutcome = "Y"\nbags = 2\nfolds = 3\nalpha = 0\n'
    fitted = project.run(text + "where = { wave = 1 }")["train"]["fitted"]
    assert set(fitted["sample"]) == set(people["array"][20:40])


def test_the_columns_of_a_steps_own_table_are_checked(project):
    project.save(project.people.assign(crp=1), "visits.csv")
    text = '[steps.prepare]\ntable = "visits.csv"\nbiomarkers = ["crp", "il6", "bmi"]\ntime = "day"'
    message = refusal(project, project.cohort + text)
    assert "3 mistakes" in message
    assert all(f"no column {name!r} in visits.csv" in message for name in ("il6", "bmi", "day"))


def test_a_missing_value_names_a_column_of_some_table(project):
    text = project.text.replace('id = "id"', 'id = "id"\nmissing_value = "{}=9"')
    assert "names the column 'dead'" in refusal(project, text.format("dead"))
    assert project.run(text.format("died"))["cox.minimal"].table["n"].item() == 60


@pytest.mark.parametrize("own", ["toy", "Toy"])
def test_where_does_not_take_the_tables_column_for_a_joined_one(project, own):
    project.save(project.people.assign(**{own: [0, 1, 1] * 20}))
    text = project.text.replace(
        'scores = "toy"', 'scores = "score.toy"' if own == "toy" else 'scores = "toy"'
    )
    with pytest.raises(pacebridge.InputError, match="`where` names 'toy', which both"):
        project.run(text + "where = { toy = 1 }")
    way_out = '"main.toy"' if own == "toy" else own
    assert project.run(text + f"where = {{ {way_out} = 1 }}")["cox.minimal"].table["n"][0] == 40
