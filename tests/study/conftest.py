import numpy as np
import pandas as pd
import pytest

from pacebridge.io.outputs.results import save_report
from pacebridge.study.runner import run_study

COHORT = """
[cohorts.main]
table = "people.csv"
betas = "betas.csv"
id = "id"
age = "age"
"""
STEPS = """
[covariate_sets]
minimal = ["sex"]
smoking = ["@minimal", "smoker"]

[steps.score]
clock = "toy.csv"

[steps.cox]
join = "score"
scores = "toy"
time = "years"
event = "died"
covariate_sets = ["minimal", "smoking"]
"""


class Project:
    """Simulated people, their betas in another order, and the clock 1 + 2·cg1 − cg2."""

    text = COHORT + STEPS
    cohort = COHORT

    def __init__(self, folder):
        self.folder, self.file = folder, folder / "study.toml"
        self.results = folder / "study-results"
        random, count = np.random.default_rng(1), 60
        self.people = pd.DataFrame(
            {
                "id": [f"{number:03}" for number in range(count)],
                "array": [f"20{number:02}_R01C01" for number in range(count)],
                "age": random.uniform(50, 80, count).round(1),
                "sex": random.choice(["F", "M"], count),
                "smoker": random.choice(["no", "yes"], count),
                "years": random.exponential(8, count).round(3) + 0.01,
                "died": random.binomial(1, 0.7, count),
            }
        )
        probes = pd.Index(["cg00000001", "cg00000002"], name="probe")
        betas = pd.DataFrame(random.random((2, count)).round(4), probes, self.people["array"])
        self.toy = (1 + 2 * betas.iloc[0] - betas.iloc[1]).to_numpy()
        betas.iloc[:, ::-1].to_csv(folder / "betas.csv")
        (folder / "toy.csv").write_text("probe,weight\nIntercept,1\ncg00000001,2\ncg00000002,-1\n")
        self.save(self.people)
        self.write(self.text)

    def save(self, people, name="people.csv", **how):
        people.to_csv(self.folder / name, index=False, **how)

    def write(self, text):
        self.file.write_text(text, "utf-8")

    def run(self, text=None):
        """The results. `ran` then names the steps that were not skipped."""
        if text is not None:
            self.write(text)
        lines = []
        results = run_study(self.file, report=False, tell=lines.append)
        self.ran = [line.split()[1] for line in lines if line[0] == "[" and ":" not in line]
        return results


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def pages(monkeypatch):
    """Stands in for the slow drawing of the page, and collects what each page was given."""
    given = []

    def write_page(studies, folder, include_ids=False, all_figures=False):
        given.append((studies, include_ids))
        return save_report(folder, lambda figures: "A page.")

    monkeypatch.setattr("pacebridge.report.page.write_page", write_page)
    return given
