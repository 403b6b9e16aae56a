"""A study's associations with health, from all its steps, in one forest plot."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from pacebridge.figures.forest import forest
from pacebridge.figures.style import styled
from pacebridge.report.contents import Step
from pacebridge.report.drawing import Captioned
from pacebridge.stages import find_stage


def overview(steps: Sequence[Step]) -> Iterator[Captioned]:
    per_sd = [
        step
        for step in steps
        if find_stage(step.result.stage).ratio and step.result.options["standardise"]
    ]
    if len(per_sd) < 2:
        return
    estimates = pd.concat(map(_labelled, per_sd), ignore_index=True)
    with styled():
        figure = forest(replace(per_sd[0].result, tables={"estimates": estimates}), "Ratio")
    yield Captioned(
        "forest", figure, "Every outcome's ratio per SD of each score, with its 95% interval."
    )


def _labelled(step: Step) -> pd.DataFrame:
    estimates, ratio = step.result.table, find_stage(step.result.stage).ratio
    outcome = estimates["outcome"]
    if "level" in estimates:
        outcome = outcome + " " + estimates["level"]
    label = outcome + f": {ratio} ({step.name})"
    return estimates.assign(outcome=label).drop(columns="level", errors="ignore")
