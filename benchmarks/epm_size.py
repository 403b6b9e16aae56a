"""Prints how often the pacemaker's two tests reject a simulated true clock, at the 5% level.

python benchmarks/epm_size.py [--quick]
"""

import argparse

import numpy as np

import pacebridge
from pacebridge.core.parallel import Parallel
from pacebridge.epm import significance
from pacebridge.epm.selection import select_sites
from pacebridge.io.betas import open_betas
from pacebridge.numerics.pacemaker import fit_pacemaker

SAMPLES = SITES = 30
MOSTLY_IDLE = {"sites": 5, "idle_sites": 300}
DESIGNS = {
    "30 sites, none selected": {"sites": SITES},
    "30 of 305 by `pearson`": MOSTLY_IDLE | {"select": "pearson"},
    "30 of 305 by `covariance`": MOSTLY_IDLE | {"select": "covariance"},
    "30 of 305 by `variance`": MOSTLY_IDLE | {"select": "variance"},
    "30 of 305 by `pearson`, 10% gaps": MOSTLY_IDLE | {"select": "pearson", "gaps": 0.1},
}


def rejection_rates(runs, select=None, age_noise=0, **design):
    """The permutation test's, and the paper's. With 19 permutations the 5% level is exact."""
    p_values = []
    for seed in range(runs):
        cohort = pacebridge.simulate_epm(
            SAMPLES, trend=1, age_noise=age_noise, noise_ratio=10, seed=seed, **design
        )
        betas, ages = cohort.betas, cohort.samples["age"].to_numpy()
        if select:
            everyone = np.ones((SAMPLES, 1), dtype=bool)
            (chosen,) = select_sites(open_betas(betas), ages, everyone, select, SITES, 0.5)
            betas = betas.loc[chosen]
        values = betas.to_numpy()
        model = fit_pacemaker(values, ages)
        papers = significance.likelihood_ratio_test(model, np.isfinite(values).sum())
        null = significance.null_statistics(values, ages, 19, seed, Parallel(jobs=1))
        p_values.append((significance.permutation_test(papers, null).p_value, papers.p_value))
    return np.mean(np.array(p_values) <= 0.05, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="100 cohorts a row, not 1,000")
    runs = 100 if parser.parse_args().quick else 1000
    print("| Sites | `permutation` | `likelihood_ratio` |\n|---|--:|--:|")
    for name, design in DESIGNS.items():
        permutation, papers = rejection_rates(runs, **design)
        print(f"| {name} | {permutation:.1%} | {papers:.1%} |", flush=True)


if __name__ == "__main__":
    main()
