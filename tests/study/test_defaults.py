"""What a step takes from its cohort, and what its notes give away."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pacebridge import InputError
from pacebridge.core import roles
from pacebridge.core.options import SheetInput, StageOptions
from pacebridge.stages import find_stage
from pacebridge.study.preflight import open_study
from pacebridge.study.saved_study import load_studies

PACE = """
[cohorts.main]
table = "visits.csv"
id = "id"
age = "{age}"

[steps.pace]
time = "date"
biomarkers = ["a", "b"]
model = "linear"
{more}
"""


def test_the_notes_say_what_the_cohorts_age_does(project):
    def told(more=""):
        notes = project.run(project.text + more)["cox.minimal"].notes
        return [note for note in notes if "from the cohort" in note]

    [note] = told()
    assert "(`age = false` turns that off). Each score is residualised on age" in note
    assert told('age = "age"') == told("age = false") == []


def test_an_age_is_known_by_its_role_and_not_by_its_options_name(project, monkeypatch):
    class Options(StageOptions):
        sheet: SheetInput = None
        lived: roles.Age[str | None] = None

    stage = replace(find_stage("cox"), options=Options, read=lambda options: None)
    monkeypatch.setattr("pacebridge.study.plan.find_stage", lambda name: stage)
    for line, settings in (("", {"lived": "age"}), ("lived = false", {})):
        project.write(f"{project.cohort}[steps.cox]\n{line}")
        [task] = open_study(project.file).tasks
        assert (task.settings, bool(task.sheet())) == (settings, bool(settings))


@pytest.mark.parametrize("column", ["id", "array"])
def test_the_notes_do_not_list_chosen_people(project, column):
    chosen = project.people[column][10:50].tolist()
    notes = " ".join(
        project.run(project.text + f"where = {{ {column} = {chosen} }}")["cox.minimal"].notes
    )
    assert "40 of the 60 rows" in notes
    assert not any(name in notes for name in chosen)


def test_the_tables_own_score_is_not_mistaken_for_the_joined_one(project):
    project.save(project.people.assign(Toy=project.toy[::-1]))
    with pytest.raises(InputError, match="Write 'toy' for that result"):
        project.run(project.text.replace('scores = "toy"', 'scores = "Toy"'))
    both = project.run(project.text.replace('scores = "toy"', 'scores = ["Toy", "toy"]'))
    assert both["cox.minimal"].table["estimate"].nunique() == 2


@pytest.fixture
def first_ages(project):
    """Simulated visits, with each age also in days and as a date of birth."""
    random, person, years = np.random.default_rng(2), np.arange(240) // 4, np.arange(240) % 4 * 2
    days = random.integers(18_000, 25_000, 60)[person]
    rate, start = random.normal(0.3, 0.1, 60)[person], pd.Timestamp("2010-01-01")
    visits = pd.DataFrame(
        {
            "id": person,
            "date": start + pd.to_timedelta(years * 365, "D"),
            "born": start - pd.to_timedelta(days, "D"),
            "days": days + years * 365,
            **{name: rate * years + random.normal(0, 0.3, 240) for name in "ab"},
        }
    )
    project.save(visits, "visits.csv")
    return days[::4] / 365.25


def test_ages_as_dates_of_birth_or_in_days(project, first_ages):
    for age, more in (("born", ""), ("days", 'age_unit = "days"')):
        table = project.run(PACE.format(age=age, more=more))["pace"].table
        assert np.sort(table["age"]) == pytest.approx(np.sort(first_ages))
    shown = load_studies(project.results)[0].cohorts["First age, mean (SD)"][0]
    assert shown == f"{first_ages.mean():.1f} ({first_ages.std(ddof=1):.1f})"


def test_a_model_does_not_take_a_date_of_birth_for_an_age(project, first_ages):
    with pytest.raises(InputError, match="age = false"):
        project.run(PACE.format(age="born", more='[steps.reliability]\nscores = "a"'))


def test_a_join_uses_the_id_that_made_the_result(project, first_ages):
    visits = pd.read_csv(project.folder / "visits.csv")
    project.save(visits.assign(clinic_id=59 - visits["id"]), "visits.csv")
    trend = '[steps.age-trend]\njoin = "pace"\nscores = "slope"\nage = "days"\n'
    trend += 'where = { date = "2010-01-01" }'
    for more in ("", 'id = "clinic_id"'):
        results = project.run(PACE.format(age="born", more=f"{more}\n{trend}"))
        if not more:
            slopes = results["pace"].table.astype({"id": int}).sort_values("id")["slope"]
        expected = np.polyfit(first_ages * 365.25, slopes, 1)[0]
        assert results["age-trend"].table["estimate"].item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("cause", ["no betas", "where", "no score", "no covariate"])
def test_the_cohort_table_describes_the_people_analysed(project, cause):
    people, text = project.people.assign(toy=project.toy, wave=np.arange(60) // 45), project.text
    if cause == "no betas":
        betas = pd.read_csv(project.folder / "betas.csv", index_col=0)
        betas[people["array"][:45]].to_csv(project.folder / "betas.csv")
        people = people.drop(columns="toy")
    else:
        text = project.cohort + '[steps.cox]\nscores = "toy"\ntime = "years"\nevent = "died"\n'
        text += 'adjust = "smoker"\n' + "where = { wave = 0 }" * (cause == "where")
        if cause != "where":
            people.loc[45:, "toy" if cause == "no score" else "smoker"] = np.nan
    project.save(people)
    project.run(text)
    row, ages = load_studies(project.results)[0].cohorts.iloc[0], people["age"][:45]
    assert row[["Rows", "People", "Rows not analysed"]].tolist() == ["45", "45", "15"]
    assert row["First age, mean (SD)"] == f"{ages.mean():.1f} ({ages.std():.1f})"


def test_as_published_reaches_every_step_but_one_that_says_otherwise(project):
    results = project.run("as_published = true\n" + project.text + "as_published = false")
    switches = [result.options["as_published"] for result in results.values()]
    assert switches == [True, False, False]
