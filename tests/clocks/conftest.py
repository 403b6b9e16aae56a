import numpy as np
import pandas as pd
import pytest

from pacebridge import Clock, load_clock
from pacebridge.clocks import store


@pytest.fixture(autouse=True)
def added_clocks(tmp_path, monkeypatch):
    """An empty catalogue. Only its folder moves, so that the private R is still found."""
    monkeypatch.setattr(store, "home", lambda: tmp_path / "home")
    return tmp_path / "home" / "clocks"


@pytest.fixture(scope="session")
def dunedinpace(reference_data):
    return load_clock(reference_data / "dunedinpace" / "sysdata.rda")


@pytest.fixture(scope="session")
def clocks():
    """A simulated clock for each set of rules, on 60 probes."""
    random = np.random.default_rng(0)
    means = pd.Series(random.uniform(0.1, 0.9, 60).round(2), [f"cg{n:08d}" for n in range(60)])
    weights = pd.Series(random.normal(size=15), means.index[::4])
    fill = (0.9 * means[weights.index]).round(2)
    shared = {"weights": weights, "intercept": 1.0, "fill": fill}
    return [
        Clock("dunedin", rules="dunedinpace", background=means, **shared),
        Clock(
            "framingham", rules="framinghampace", background=means, importance=weights**2, **shared
        ),
        Clock("linear", transform="horvath", **shared),
    ]


@pytest.fixture(scope="session")
def simulate(clocks):
    """Rounded betas with gaps, three absent probes and, on request, replicates."""
    means = clocks[0].background

    def betas(seed=0, samples=12, digits=2, gaps=0.05, replicates=False):
        random = np.random.default_rng(seed)
        rows = means.drop(random.choice(means.index, 3, replace=False))
        if replicates:
            parts = zip(("TC21", "BC22", "TC23"), (rows, rows[::2], rows[::6]), strict=True)
            rows = pd.concat([some.add_suffix(f"_{suffix}") for suffix, some in parts])
        values = random.normal(rows.to_numpy()[:, None], 0.05, (len(rows), samples))
        values[:, 1:][random.random((len(rows), samples - 1)) < gaps] = np.nan
        names = [f"s{n}" for n in range(samples)]
        return pd.DataFrame(values.clip(0, 1).round(digits), rows.index.rename("probe"), names)

    return betas
