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
    tables={
        "weights": "The weight of the intercept, of each covariate and of each probe.",
        "cv": "The cross-validated error at each lambda.",
        "bags": "Each bag's size, number of probes and hold-out R².",
        "probes": "Each probe's `weight`, `mean` and `importance`: what `score` reads.",
        "covariates": "Each covariate's weight and reference value.",
        "fitted": "Each training sample's `outcome` and `score`.",
    },
    example="""
    >>> cohort = pacebridge.simulate_methylation(200, probes=200)  # simulated
    >>> clock = pacebridge.train_clock(cohort.betas, cohort.samples, outcome="pace", bags=10)
    >>> round(clock.summary["holdout_r_squared_score"], 2)
    0.67
    >>> scores = pacebridge.score(cohort.betas, clock=clock)
    """,
)
