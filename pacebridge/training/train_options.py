"""The options of `train`."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from pacebridge.core import roles
from pacebridge.core.options import (
    BetasInput,
    Input,
    Names,
    Pairs,
    Private,
    PythonOnly,
    SheetInput,
    StageOptions,
    TableInput,
)
from pacebridge.core.parallel import Parallel
from pacebridge.io.betas import BetaReading
from pacebridge.numerics.r_random import LARGEST_SEED

ProbeLists = Annotated[Any, Input("table", many=True)]


class TrainOptions(BetaReading, Parallel, StageOptions):
    """Train a methylation clock: a bagged elastic net or ridge, as for FraminghamPACE.

    Cross-validation chooses lambda, the model is fitted at that lambda to many subsamples, and
    their weights are averaged. The saved result is a clock, which `score` takes.
    """

    PUBLISHED: ClassVar[Mapping[str, object]] = {"solver": "glmnet"}

    betas: BetasInput
    """The beta matrix, in one file or several."""
    samples: SheetInput
    """The sample sheet, with the outcome and the covariates."""
    outcome: roles.Outcome[str]
    """The column to predict, such as a Pace of Aging."""
    covariates: roles.Term[Names] = ()
    """A column or term that is fitted without penalty and left out of the clock, such as age."""
    reference: Annotated[Pairs, Private] = Field(default_factory=dict)
    """A covariate's value for the clock's intercept, such as age=65; by default its mean."""
    id: roles.Id[str | None] = None
    """The column of people, whose samples share every fold and bag. By default `id`, if it
    repeats, or else a few samples with the same outcome are taken for one person's."""
    group: roles.Other[str | None] = None
    """A further column, such as family, whose samples stay together in every fold and bag."""
    sex: roles.Sex[str | None] = None
    """With --as-published: the column of sexes, in each of which the outcome's mean becomes 1."""
    normalise: bool = False
    """Quantile-normalise each sample to the probes' means, in training and then in scoring."""
    sample: roles.Sample[Annotated[str | None, PythonOnly]] = None
    """The sheet's column of sample names. By default, the one that holds them."""
    alpha: float = Field(0.5, ge=0, le=1)
    """The lasso's share of the penalty: 0 is ridge, and 1 the lasso."""
    bags: int = Field(100, ge=1, le=10_000)
    """How many subsamples to fit and average. Bag b is drawn with seed b."""
    bag_fraction: float = Field(0.9, ge=0.1, le=1)
    """The share of the samples, or of the groups, in each bag."""
    folds: int = Field(10, ge=3)
    """The number of cross-validation folds."""
    seed: int = Field(123, ge=-LARGEST_SEED, le=LARGEST_SEED)
    """The seed for drawing the folds, as with R's set.seed()."""
    solver: Literal["exact", "glmnet"] = "exact"
    """Find the optimum, or stop where glmnet's defaults stop, to reproduce a result from R."""
    lambda_: float | None = Field(None, gt=0)
    """Fit the bags at this lambda, not at the one with the least cross-validation error."""
    lambda_min_ratio: float | None = Field(None, ge=1e-8, le=0.9)
    """The grid's last lambda divided by its first. By default the grid goes on until it is past the
    least error."""
    patience: int | None = Field(None, ge=1)
    """End the grid this many steps past its best lambda. Faster, but may miss a later minimum."""
    probes: ProbeLists = None
    """A list of the probes to use. With several lists, a probe must be in all."""
    exclude_probes: ProbeLists = None
    """A list of probes to leave out."""
    reliability: TableInput = None
    """A table of probes and their reliability. Probes that it lacks are left out."""
    icc: Annotated[str, PythonOnly] = "icc"
    """The reliability table's column of intraclass correlations."""
    min_icc: Annotated[float, Field(le=1), PythonOnly] = 0.4
    """The least reliability that a probe needs, given a reliability table."""
    min_observed: float = Field(0.8, gt=0, le=1)
    """The least share of observed betas in a probe, and then in a sample. Missing betas take
    the mean."""
    as_published: bool = False
    """Follow FraminghamPACE's authors: glmnet's solver and grid, covariates after the probes, the
    outcome shifted by --sex, no default --id, and the bags' mean squared correlation as R²."""

    @property
    def shifted_by(self) -> str | None:
        return self.sex if self.as_published else None
