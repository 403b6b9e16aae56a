"""The paper's simulation, with a known truth.

    e_j  = t_j^trend · h/h^trend + N(0, age_noise²)        t_j uniform on 0 to h, the oldest age
    s_ij = start_i + rate_i·e_j + N(0, σ_i²)

The paper leaves the sites open. Here each runs between two levels drawn from 0.2 to 0.8, and
ln σ_i is uniform, so that sites can differ in noise as real ones do.
"""

from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from pacebridge.core.options import Options


class SimulatedEpm(NamedTuple):
    """A simulated cohort."""

    betas: pd.DataFrame
    """Probes by samples, with the probes as the index."""
    samples: pd.DataFrame
    """sample, age, true_epigenetic_age."""
    sites: pd.DataFrame
    """probe, true_rate, true_start, true_noise."""


class _Design(Options):
    samples: Annotated[int, Field(ge=3)]
    sites: Annotated[int, Field(ge=2)]
    trend: Annotated[float, Field(gt=0)]
    oldest: Annotated[float, Field(gt=0)]
    age_noise: Annotated[float, Field(ge=0)]
    site_noise: Annotated[float, Field(ge=0)]
    noise_ratio: Annotated[float, Field(ge=1)]
    idle_sites: Annotated[int, Field(ge=0)]
    gaps: Annotated[float, Field(ge=0, lt=1)]
    seed: Annotated[int, Field(ge=0)]


def simulate_epm(
    samples: int = 200,
    sites: int = 1000,
    *,
    trend: float = 0.5,
    oldest: float = 100,
    age_noise: float = 0.8,
    site_noise: float = 0.02,
    noise_ratio: float = 4,
    idle_sites: int = 0,
    gaps: float = 0,
    seed: int = 1,
) -> SimulatedEpm:
    """Simulate methylation under the Epigenetic Pacemaker.

    Parameters
    ----------
    samples
        How many samples.
    sites
        How many sites that change with epigenetic age.
    trend
        The power of age that epigenetic age follows. With 1 and no age noise, the clock is true.
    oldest
        The highest age, at which the trend meets chronological age.
    age_noise
        The standard deviation of epigenetic age about the trend.
    site_noise
        The standard deviation of the betas' noise at the median site.
    noise_ratio
        The noisiest site's standard deviation over the quietest one's.
    idle_sites
        How many further sites that do not change.
    gaps
        The share of the values that are missing, at random.
    seed
        Seed of the random numbers.

    Returns
    -------
    SimulatedEpm
        `betas`, and `samples` and `sites` with the true values.

    Examples
    --------
    >>> import pacebridge
    >>> cohort = pacebridge.simulate_epm(samples=20, sites=100)
    >>> cohort.betas.shape, list(cohort.samples)
    ((100, 20), ['sample', 'age', 'true_epigenetic_age'])
    """
    _Design.parse(locals())
    random = np.random.default_rng(seed)
    ages = random.uniform(0, oldest, samples)
    epigenetic_ages = oldest * (ages / oldest) ** trend + random.normal(0, age_noise, samples)
    starts, ends = random.uniform(0.2, 0.8, (2, sites + idle_sites))
    rates = (ends - starts) / oldest
    rates[sites:] = 0
    noise = site_noise * noise_ratio ** random.uniform(-0.5, 0.5, len(rates))
    betas = random.normal(starts[:, None] + np.outer(rates, epigenetic_ages), noise[:, None])
    betas[random.random(betas.shape) < gaps] = np.nan

    names, probes = _numbered("simulated", samples), _numbered("site", len(rates))
    return SimulatedEpm(
        pd.DataFrame(betas.clip(0, 1), index=pd.Index(probes, name="probe"), columns=names),
        pd.DataFrame({"sample": names, "age": ages, "true_epigenetic_age": epigenetic_ages}),
        pd.DataFrame(
            {"probe": probes, "true_rate": rates, "true_start": starts, "true_noise": noise}
        ),
    )


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{number:0{len(str(count))}}" for number in range(1, count + 1)]
