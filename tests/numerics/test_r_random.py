import numpy as np
import pytest

from pacebridge.numerics.r_random import RRandom

pytestmark = pytest.mark.r


@pytest.mark.parametrize("seed", [1, 123, -5, 2**31 - 1])
@pytest.mark.parametrize("n", [1, 2, 64, 2069, 32_800, 65_536, 65_600, 70_000])
def test_one_stream_gives_rs_own_draws(r_code, seed, n):
    """From 32,800 the pool shrinks to one draw a choice, and from 65,600 to a narrower mask."""
    size = min(n, 900)
    expected = r_code(
        """set.seed(seed)
        list(sample = sample(n, size), normal = rnorm(50), uniform = runif(5),
             folds = sample(rep(1:10, length = 57)))""",
        seed=seed,
        n=n,
        size=size,
    )
    stream = RRandom(seed)
    np.testing.assert_array_equal(stream.sample(n, size) + 1, expected["sample"])
    np.testing.assert_allclose(stream.rnorm(50), expected["normal"], rtol=0, atol=4e-15)
    np.testing.assert_array_equal(stream.runif(5), expected["uniform"])
    np.testing.assert_array_equal(stream.folds(57, 10) + 1, expected["folds"])


def test_an_empty_or_impossible_sample_draws_nothing():
    stream = RRandom(1)
    assert len(stream.sample(3, 0)) == 0
    with pytest.raises(ValueError, match="4 of 3"):
        stream.sample(3, 4)
    assert stream.runif(1) == pytest.approx(0.2655087, abs=1e-7)  # set.seed(1); runif(1)
