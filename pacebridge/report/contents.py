"""What a report is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from pacebridge.core.labels import Labels
from pacebridge.core.result import Result


@dataclass(frozen=True)
class Step:
    name: str
    result: Result
    cohort: str | None = None
    covariates: str | None = None
    """The name of the covariate set."""
    simulated: bool = False
    beside: str | None = None
    """The step that it is shown beside."""
    where: Mapping[str, Sequence[str] | None] = field(default_factory=dict)
    """The values that chose its rows. None stands for those that could name a participant."""

    @property
    def step(self) -> str:
        """Its name in the study file."""
        return self.name.partition(".")[0]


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
    labels: Labels = field(default_factory=Labels)
    findings: Sequence[str] = ()
    """The steps that the report opens with."""
