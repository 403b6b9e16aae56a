"""The stage `train`."""

from pacebridge.core.papers import FRAMINGHAM_PACE
from pacebridge.core.stage import Output, Stage
from pacebridge.training.train_input import TrainingData, read
from pacebridge.training.train_options import TrainOptions
from pacebridge.training.train_tolerances import cross_check, tolerances


def native(data: TrainingData, options: TrainOptions) -> Output:
    from threadpoolctl import threadpool_limits

    from pacebridge.training.fit_clock import fit_clock  # loads numba, and scipy's BLAS

    # The order of BLAS's sums follows its number of threads, so only whole tasks share the cores.
    with threadpool_limits(1):
        return fit_clock(data, options)


STAGE = Stage(
    name="train",
    options=TrainOptions,
    positional=("betas", "samples"),
    read=read,
    native=native,
    r_packages=("glmnet",),
    tolerances=tolerances,
    cross_check=cross_check,
    overwrites_data=True,
    individuals=("fitted", "weights", "covariates"),
    citations=(FRAMINGHAM_PACE,),
)
