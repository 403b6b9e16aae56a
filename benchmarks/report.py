"""Times `pacebridge report` on a simulated study of 300 Cox models, start-up included."""

from timing import is_quick

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import pacebridge

STUDY = """
simulated = true
cohorts.main = {table = "people.csv", age = "age"}
covariate_sets = {basic = ["sex"], body = ["@basic", "bmi"], full = ["@body", "smoker"]}
"""
STEP = """
[steps.cox{number}]
stage = "cox"
scores = {scores}
time = {times}
event = {events}
covariate_sets = ["basic", "body", "full"]
"""


def simulate(scores, outcomes, size=600):
    random = np.random.default_rng(1)
    pace, age = random.normal(size=size), random.uniform(50, 85, size)
    columns = {"age": age, "bmi": random.lognormal(3.3, 0.15, size)}
    columns |= {name: random.choice(["a", "b"], size) for name in ("sex", "smoker")}
    columns |= {name: random.uniform() * pace + random.normal(size=size) for name in scores}
    for name in outcomes:
        years = random.exponential(25 * np.exp(-0.4 * pace - 0.05 * (age - 68)))
        columns |= {name: (years < 20).astype(int), f"{name}_years": np.minimum(years, 20)}
    return pd.DataFrame(columns)


def measure(folder, steps, scores, outcomes):
    """Each step has scores of its own."""
    names = [[f"score{step}_{one}" for one in range(scores)] for step in range(steps)]
    events = [f"outcome{one}" for one in range(outcomes)]
    simulate(np.ravel(names), events).to_csv(folder / "people.csv", index=False)
    fields = {"events": events, "times": [f"{name}_years" for name in events]}
    text = "".join(STEP.format(number=at, scores=own, **fields) for at, own in enumerate(names))
    (folder / "study.toml").write_text(STUDY + text)
    pacebridge.run_study(folder / "study.toml", results := folder / "results", report=False)

    child = subprocess.Popen([sys.executable, "-m", "pacebridge", "report", results])
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0
    page, beside = (
        sum(file.stat().st_size for file in results.glob(pattern)) / 1e6
        for pattern in ("report.html", "figures/*")
    )
    peak = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(
        f"| {steps} × {scores} × {outcomes} × 3 | {used.ru_utime + used.ru_stime:.1f} "
        f"| {peak:,.0f} | {page:.1f} | {beside:.1f} |",
        flush=True,
    )


if __name__ == "__main__":
    shapes = [(1, 20, 5), (1, 100, 1), (100, 1, 1)][: 1 if is_quick(__doc__) else None]
    print("| Steps × scores × outcomes × sets | CPU, s | Peak, MB | Page, MB | figures/, MB |")
    print("|---|--:|--:|--:|--:|")
    for shape in shapes:
        with TemporaryDirectory() as scratch:
            measure(Path(scratch), *shape)
