"""What the runs on simulated noise share. Import it first: it holds BLAS to one thread."""

import argparse
import os

os.environ.update(dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1"))

import numpy as np


def number_of_runs(description, default=2000, columns=("Default", "As published")):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--runs", type=int, default=default, help="for each design")
    parser.add_argument("--quick", action="store_const", const=50, dest="runs")
    runs = parser.parse_args().runs
    print(f"| Stage | Quantity | Simulated design | Runs | {' | '.join(columns)} |")
    print("|---|---|---|--:|--:|--:|")
    return runs


def row(stage, quantity, design, default, published=None):
    """`default` and `published` have a share or a truth value for each run, such as p < 0.05."""
    shares = [f"{np.mean(hits):.1%}" if hits is not None else "" for hits in (default, published)]
    print(
        f"| `{stage}` | {quantity} | {design} | {len(default):,} | {' | '.join(shares)} |",
        flush=True,
    )
