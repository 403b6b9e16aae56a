"""The exported project, run by Rscript alone."""

import subprocess

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.core.named_matrix import NamedMatrix
from pacebridge.core.r_source import literal
from pacebridge.parity.compare import compare
from pacebridge.rbridge.runtime import find_runtime
from pacebridge.rbridge.serialize import rds
from pacebridge.study.export import export_r

pytestmark = pytest.mark.usefixtures("pages")
AWKWARD = 'TNF-α "x"); stop(`\\n {y}'
CHAIN = """
title = "A chain\\nstop('run')"

[cohorts.main]
table = "people.csv"
betas = "betas.csv"
id = "id"
age = "age"

[steps.prepare]
table = "visits.csv"
biomarkers = ["glucose", "crp", "fev1"]
log = ["glucose", "crp"]
reverse = "fev1"

[steps.slopes]
panel = "@prepare"
model = "linear"

[steps.scale]
slopes = "@slopes"

[steps.train]
join = "scale"
outcome = "ratio"
alpha = 0
bags = 3
folds = 3

[steps.score]
clock = ["@train", "toy.csv"]

[steps.epm]
sites = 10
permutations = 0

[steps.epm-predict]
model = "@epm"

[steps.cox]
join = ["score", "epm-predict"]
where = { sex = "female" }
scores = ["TRAIN", "toy", "epigenetic_age"]
adjust = ['AWKWARD']
time = "years_followed"
event = "status"
event_value = "dead"
""".replace("AWKWARD", AWKWARD)


def rscript(project):
    runtime = find_runtime()
    command = [runtime.rscript(), project / "run.R"]
    return subprocess.run(command, env=runtime.environment(), capture_output=True, text=True)


@pytest.mark.r
def test_r_alone_reproduces_a_chain_of_steps(project, cli):
    cohort = pacebridge.simulate_biomarkers(120, seed=2)
    people = cohort.people.rename(columns={"true_pace": "pace"})
    blood = pacebridge.simulate_methylation(people.assign(pace=6 * people["pace"] - 5), probes=40)
    blood.betas.iloc[:, ::-1].to_csv(project.folder / "betas.csv")
    people[AWKWARD] = np.resize(["=1+1", "né"], len(people))
    project.save(people.assign(status=np.where(people["died"], "dead", "alive")))
    project.save(cohort.biomarkers, "visits.csv")
    (project.folder / "toy.csv").write_text("probe,weight\ncg90000020,2\ncg90000030,-1\n")
    project.write(CHAIN)
    folder = project.folder / "my project"
    assert cli("export-r", project.file, "-o", folder).status == 0
    script = (folder / "run.R").read_text("utf-8")
    assert (script.count("join("), script.count("result("), script.count("trained_clock(")) == (
        3,
        6,
        1,
    )
    assert "pacebridge's result" not in script

    finished = rscript(folder)
    assert finished.returncode == 0, finished.stderr
    comparison = compare(project.results, folder / "results")
    assert comparison, comparison
    unchecked = comparison.columns.query("status != 'agrees'")["quantity"]
    assert unchecked.str.contains("checksum").all()

    estimates = folder / "results/steps/cox/estimates.csv"
    pd.read_csv(estimates).eval("estimate = estimate * 1.01").to_csv(estimates, index=False)
    assert not compare(project.results / "steps/cox", estimates)


@pytest.mark.r
def test_a_missing_package_skips_only_its_step_and_is_not_agreement(project):
    folder = export_r(project.file, all_tables=True)
    with (folder / "R/cox.R").open("a") as script:
        script.write("pb_cox <- function(...) absentPackage::fit()\n")
    finished = rscript(folder)
    assert finished.returncode == 3
    assert "cox.minimal was NOT run: install the package absentPackage" in finished.stderr
    differing = compare(project.results, folder / "results").columns.query("status == 'DIFFERS'")
    assert differing["quantity"].tolist() == ["cox.minimal", "cox.smoking"]


def test_an_edited_project_and_other_folders_are_not_replaced(project, cli):
    script = export_r(project.file) / "run.R"
    assert cli("export-r", project.file).status == 0
    script.write_text("# mine")
    for output in (script.parent, project.folder, project.results):
        assert cli("export-r", project.file, "-o", output).status == 2
    assert script.read_text() == "# mine"


@pytest.mark.r
def test_r_reads_what_the_r_engine_is_given(tmp_path, r_code):
    frame = pd.DataFrame(
        {
            AWKWARD: ["007", None, "é"],
            "number": [0.1, np.nan, 1e-300],
            "whole": pd.array([1, None, -3], "Int64"),
            "truth": [True, False, True],
            "factor": pd.Categorical(["b", None, "a"], ["b", "a"]),
            "date": pd.to_datetime(["2020-02-29", None, "1931-01-01"]),
        }
    )
    value = {"frame": frame, "matrix": NamedMatrix(np.eye(2, 3), "ab", "xyz"), "none": None}
    (tmp_path / "value.rds").write_bytes(b"".join(rds(value)))
    assert r_code("identical(readRDS(file), x)", file=str(tmp_path / "value.rds"), x=value).item()
    text = [AWKWARD, "a\nb\t😀", "'"]
    assert r_code(f"identical({literal(text)}, x)", x=text).item()
