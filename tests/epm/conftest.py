import pytest

import pacebridge


@pytest.fixture
def cohort():
    """A small simulated cohort, the test's own to change."""
    return pacebridge.simulate_epm(30, 40, idle_sites=20)


@pytest.fixture
def fit():
    """`fit_epm`, with the age column named and no permutations unless they are asked for."""

    def run(betas, samples, **options):
        return pacebridge.fit_epm(betas, samples, **{"age": "age", "permutations": 0} | options)

    return run
