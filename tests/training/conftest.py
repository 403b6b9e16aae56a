import pandas as pd
import pytest

import pacebridge
from pacebridge.datasets import dataset


@pytest.fixture(scope="session")
def cohort():
    return pacebridge.simulate_methylation(60, probes=40, seed=5)


@pytest.fixture
def train(cohort):
    """A quick ridge on the small cohort, unless told otherwise."""

    def run(betas=cohort.betas, samples=cohort.samples, **options):
        quick = {"outcome": "pace", "alpha": 0, "bags": 3, "folds": 3}
        return pacebridge.train_clock(betas, samples, **quick | options)

    return run


@pytest.fixture(scope="session")
def brain():
    """Real GSE74193 betas, and their donors' ages."""
    betas = pd.read_csv(dataset("gse74193_betas"), index_col=0)
    return betas, pd.read_csv(dataset("gse74193_samples"))
