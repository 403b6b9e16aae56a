import numpy as np
import pytest

from pacebridge.numerics.r_random import RRandom

pytestmark = pytest.mark.r


@pytest.mark.parametrize("seed", [1, 123, -5, 2**31 - 1])
@pytest.mark.parametrize("n", [1, 2, 64, 2069, 65_536, 70_000])
def test_one_stream_gives_rs_own_draws(r_code, seed, n):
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
