"""What a report is made from."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from pacebridge.core.result import Result


@dataclass(frozen=True)
class Step:
    name: str
    result: Result
    cohort: str | None = None
    covariates: str | None = None
    """The name of the covariate set, where the step ran with several."""
    simulated: bool = False


@dataclass(frozen=True)
class SavedStudy:
    """One study's results. A single saved result is a study of one step."""

    title: str
    steps: Sequence[Step]
    description: str = ""
    cohorts: pd.DataFrame | None = None
    """A row for each cohort, with no IDs. The page shows its columns as they are."""
    parity: pd.DataFrame | None = None
    """The tables of `verify_stage`, stacked, with a first column `step`."""
