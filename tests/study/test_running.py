"""Reruns, interruptions, the folder of results and `verify`."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError
from pacebridge.core.stage import CrossCheck
from pacebridge.io.tables import sources
from pacebridge.study import runner
from pacebridge.study.saved_study import load_studies
from pacebridge.validation import cox

ALL = ["score", "cox.minimal", "cox.smoking"]


def test_a_rerun_does_only_what_changed(project, monkeypatch):
    def ran(text=None):
        project.run(text)
        return project.ran

    assert ran() == ALL
    assert ran() == []
    assert ran(project.text.replace('"toy.csv"', '"toy.csv"\njobs = 1')) == []
    assert ran(project.text.replace('"smoker"', '"smoker*sex"')) == ["cox.smoking"]
    (project.folder / "toy.csv").write_text("probe,weight\ncg00000001,3\n")
    assert ran() == ALL
    project.people.loc[3, "years"] += 1
    project.save(project.people)
    assert set(ALL[1:]) <= set(ran())
    (project.results / "steps/cox.minimal/estimates.csv").write_text("damaged")
    assert ran() == ["cox.minimal"]
    monkeypatch.setattr(runner, "version", lambda _: "99")
    assert ran() == ALL


def test_an_interrupted_run_is_not_reported_and_resumes(project, monkeypatch, cli, pages):
    project.run()
    (project.folder / "toy.csv").write_text("probe,weight\ncg00000001,3\n")

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(cox, "STAGE", replace(cox.STAGE, native=interrupt))
        assert cli("run", project.file).status == 130
    refused = cli("report", project.results)
    assert (refused.status, pages) == (2, [])
    assert "did not finish" in refused.err
    project.run()
    assert project.ran == ALL[1:]


def test_a_removed_step_leaves_nothing_but_the_users_files(project, cli, pages):
    assert cli("run", project.file).status == 0
    mine = project.results / "steps/cox.minimal/notes.txt"
    mine.write_text("mine")
    project.write(project.text.partition("[steps.cox]")[0])
    assert cli("run", project.file).status == 0
    assert [[step.name for step in studies[0].steps] for studies, _ in pages] == [ALL, ["score"]]
    assert [path.name for path in project.results.glob("steps/cox*/[!.]*")] == [mine.name]
    assert not (project.results / "steps/cox.smoking").exists()
    project.run(project.text)
    assert mine.read_text() == "mine"
    assert not (project.results / "report.html").exists()


def test_two_runs_into_one_folder_take_turns(project):
    lines = []
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(runner.run_study, project.file, report=False, tell=lines.append)
            for _ in "ab"
        ]
    assert [list(run.result()) for run in runs] == [ALL, ALL]
    assert sum(line.endswith("unchanged") for line in lines) == 3


def test_other_files_are_never_overwritten(project, cli):
    project.run()
    other = project.folder / "other.toml"
    other.write_text(project.text)
    (project.folder / "papers").mkdir()
    (project.folder / "papers/report.html").write_text("mine")
    for output, words in (
        (project.folder, "holds the input"),
        (project.folder / "papers", "something other"),
        (project.results, "results of study.toml"),
    ):
        finished = cli("run", other, "-o", output)
        assert finished.status == 2
        assert words in finished.err
    with pytest.raises(InputError, match="holds the input"):
        project.run(
            project.cohort
            + '[steps.age-trend]\ntable = "study-results/steps/score"\n'
            + 'scores = "score"\nage = "age"'
        )


def test_what_the_report_is_given(project, cli, pages):
    project.run(project.text.replace('id = "id"', 'id = "id"\nsex = "sex"\nsimulated = true'))
    assert cli("report", project.results, "--include-ids").status == 0
    assert cli("report", project.results / "steps/score").status == 0
    ([study], include_ids), ([single], by_default) = pages
    assert (include_ids, by_default, single.steps[0].name) == (True, False, "score")
    assert [(step.cohort, step.covariates, step.simulated) for step in study.steps] == [
        ("main", covariates, True) for covariates in (None, "minimal", "smoking")
    ]
    row, age = study.cohorts.iloc[0], project.people["age"]
    assert row["People"] == "60"
    assert row["First age, mean (SD)"] == f"{age.mean():.1f} ({age.std():.1f})"
    assert row["Sex"].startswith(f"female: {(project.people['sex'] == 'F').mean():.0%}")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format_version": 2}, "Upgrade"),
        ({"steps": 1}, "damaged"),
        (
            {
                "steps": [
                    {"name": "../x", "key": "", "cohort": "", "covariates": "", "simulated": 0}
                ]
            },
            "damaged",
        ),
    ],
)
def test_a_manifest_that_cannot_be_trusted(project, change, words):
    project.run()
    path = project.results / "study.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=words):
        load_studies(project.results)


@pytest.mark.r
def test_parity_reaches_the_report_and_does_not_outlive_its_result(project, cli, pages):
    assert cli("verify", project.file, "--strict").status == 0
    parity = pages[-1][0][0].parity
    assert (parity["step"].unique().tolist(), set(parity["status"])) == (ALL, {"agrees"})
    project.run(project.text.replace('"smoker"', '"smoker*sex"'))
    statuses = load_studies(project.results)[0].parity.groupby("step")["status"].agg(set)
    assert statuses[ALL].tolist() == [{"agrees"}, {"agrees"}, {"not checked"}]


@pytest.mark.r
def test_verify_finds_a_planted_error_and_counts_what_it_did_not_check(
    project, cli, pages, monkeypatch
):
    stage = cox.STAGE

    def wrong(data, options):
        output = stage.native(data, options)
        output.tables["estimates"]["estimate"] *= 1.001
        return output

    monkeypatch.setattr(cox, "STAGE", replace(stage, native=wrong))
    finished = cli("verify", project.file)
    assert finished.status == 1
    assert "DIFFER from R: cox.minimal estimates.estimate" in finished.err
    assert "DIFFERS" in set(pages[-1][0][0].parity["status"])

    partly = CrossCheck("In part.", ("survival",), unchecked=("estimates.p_value",))
    monkeypatch.setattr(cox, "STAGE", replace(stage, cross_check=lambda *_: partly))
    finished = cli("verify", project.file)
    assert (finished.status, "2 were not checked" in finished.err) == (0, True)
    assert cli("verify", project.file, "--strict").status == 3


@pytest.mark.r
def test_another_engine_runs_the_step_again(project):
    project.run()
    results = project.run(project.text + 'engine = "r"')
    assert project.ran == ALL[1:]
    assert [result.provenance["engine"] for result in results.values()] == ["native", "r", "r"]


def test_a_new_result_does_not_keep_the_old_ones_page(project, cli):
    out = project.folder / "out"
    command = ["age-trend", project.folder / "people.csv", "--scores", "years", "--age", "age"]
    assert cli(*command, "-o", out).status == cli("report", out).status == 0
    (out / "notes.txt").write_text("mine")
    assert cli(*command, "--adjust", "sex", "-o", out).status == 0
    left = {path.name for path in out.iterdir()}
    assert left & {"report.html", "figures", "notes.txt"} == {"notes.txt"}


def test_a_page_of_the_users_is_neither_removed_nor_replaced(project, cli, pages):
    project.run()
    mine = [project.results / "report.html", project.results / "steps/score/report.html"]
    for page in mine:
        page.write_text("mine")
    (project.folder / "toy.csv").write_text("probe,weight\ncg00000001,3\n")
    finished = cli("run", project.file)
    assert (finished.status, "Rename it" in finished.err) == (2, True)
    assert [page.read_text() for page in mine] == ["mine", "mine"]


def test_a_clock_with_the_same_weights_on_other_probes_is_scored_again(project):
    betas = pd.read_csv(project.folder / "betas.csv", index_col=0)
    for probe in betas.index:
        (project.folder / "toy.csv").write_text(f"probe,weight\n{probe},2\n")
        scores = project.run()["score"].table["score"]
        assert scores.tolist() == pytest.approx(2 * betas.loc[probe].to_numpy())


def test_a_table_is_read_once(project, monkeypatch):
    opened, open_path = [], sources._open_path
    monkeypatch.setattr(
        sources, "_open_path", lambda path, how: opened.append(path.name) or open_path(path, how)
    )
    project.run(project.text + 'where = { sex = "F" }')
    assert opened.count("people.csv") == 1


def test_advice_names_the_key_in_a_study_and_the_flag_elsewhere(project, engine):
    project.save(people := project.people.assign(toy=project.toy, site=np.arange(60) % 2))
    step = '[steps.cox]\nscores = "toy"\ntime = "years"\nevent = "died"\ncluster = "site"\n'
    with pytest.raises(pacebridge.InputError, match=r"^Step cox: .* to `adjust`") as refusal:
        project.run(f'engine = "{engine}"\n{project.cohort}{step}')
    assert refusal.value.step == "cox"
    with pytest.raises(pacebridge.InputError, match="to --adjust"):
        pacebridge.cox(
            people, scores="toy", time="years", event="died", cluster="site", engine=engine
        )
