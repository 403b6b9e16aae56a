"""Times `train` beside default glmnet, on one thread, checks that they agree, and prints tables.

    python benchmarks/train.py [--quick]

Both fit the elastic net and ridge with the full cross-validation curve and 100 bags, on simulated
data of FraminghamPACE's size. Times are CPU seconds. glmnet's covers its calls alone, on a matrix
in memory. Our fit covers everything after the files are read; our command also starts Python,
reads the CSV and writes the clock, and its peak memory is the one shown.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory

os.environ.update(
    dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
)

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_info

import pacebridge
from pacebridge.engines import Job
from pacebridge.numerics.r_random import RRandom
from pacebridge.rbridge.calls import call_r, r_versions
from pacebridge.training.train import STAGE

MODELS = {"Elastic net": 0.5, "Ridge": 0.0}
WEIGHTS_WITHIN = {"Elastic net": 0.005, "Ridge": 0.1}
OPTIONS = {"outcome": "outcome", "covariates": ["age", "sex"], "jobs": 1}
FLAGS = ["--outcome", "outcome", "--covariates", "age", "--covariates", "sex", "--jobs", "1"]

TIMED_IN_R = """
timed <- function(x, y, alpha, lambda, bags) {
  loadNamespace("glmnet")
  penalty <- c(0, 0, rep(1, ncol(x) - 2))
  seconds <- 0
  time <- function(fit) {
    seconds <<- seconds + sum(system.time(fit, gcFirst = FALSE)[c("user.self", "sys.self")])
    fit
  }
  set.seed(123)
  cv <- time(glmnet::cv.glmnet(x, y, alpha = alpha, penalty.factor = penalty))
  fits <- sapply(seq_len(bags), function(bag) {
    set.seed(bag)
    rows <- sample(nrow(x), floor(0.9 * nrow(x)))
    fit <- time(
      glmnet::glmnet(x[rows, ], y[rows], alpha = alpha, lambda = lambda, penalty.factor = penalty)
    )
    as.numeric(coef(fit))
  })
  list(seconds = seconds, step = cv$index[1], weights = rowMeans(fits), first = fits[, 1])
}
"""


def write_cohort(folder: Path, samples: int, probes: int) -> None:
    import polars as pl

    cohort = pacebridge.simulate_methylation(samples, probes=probes)
    # A measured Pace of Aging has error; this much brings the hold-out R² near the paper's.
    error = np.random.default_rng(0).normal(0, 0.16, samples)
    sheet = cohort.samples.assign(outcome=cohort.samples["pace"] + error)
    sheet.drop(columns="id").to_csv(folder / "samples.csv", index=False)
    pl.from_pandas(cohort.betas.reset_index()).write_csv(folder / "betas.csv")
    small = pacebridge.simulate_methylation(60, probes=60)
    pacebridge.train_clock(small.betas, small.samples, outcome="pace", bags=1)  # compiles, once


def time_command(folder: Path, alpha: float, bags: int) -> tuple[float, float]:
    """CPU seconds and peak gigabytes."""
    command = [sys.executable, "-m", "pacebridge", "train", "betas.csv", "samples.csv", *FLAGS]
    command += ["--alpha", str(alpha), "--bags", str(bags), "-o", f"clock-{alpha}"]
    process = subprocess.Popen(command, cwd=folder, stdout=DEVNULL, stderr=PIPE, text=True)
    said = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(said)
    per_gigabyte = 2**30 if sys.platform == "darwin" else 2**20
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / per_gigabyte


def objective(x: np.ndarray, y: np.ndarray, weights: np.ndarray, alpha: float, at: float) -> float:
    """glmnet's, from its documentation: the first two columns go unpenalised."""
    b = (weights[1:] * x.std(axis=0))[2:]
    penalty = alpha * np.abs(b).sum() + (1 - alpha) * b @ b / (2 * y.std())
    return np.mean((y - weights[0] - x @ weights[1:]) ** 2) / 2 + at * x.shape[1] / len(b) * penalty


def time_scikit_learn(x: np.ndarray, y: np.ndarray, bags: int) -> tuple[float, np.ndarray]:
    """Its nearest problem: it has no unpenalised columns, so they are projected out, once."""
    from sklearn.linear_model import ElasticNet, ElasticNetCV
    from sklearn.model_selection import PredefinedSplit

    basis = np.linalg.qr(np.column_stack([np.ones(len(y)), x[:, :2]]))[0]
    sd = x[:, 2:].std(axis=0)
    z, target = (v - basis @ (basis.T @ v) for v in (x[:, 2:] / sd, y / y.std()))
    folds = PredefinedSplit(RRandom(123).folds(len(y), 10))
    draws = [RRandom(bag).sample(len(y), int(0.9 * len(y))) for bag in range(1, bags + 1)]
    start = time.process_time()
    chosen = ElasticNetCV(l1_ratio=0.5, eps=0.01, cv=folds).fit(z, target).alpha_
    fits = [ElasticNet(chosen, l1_ratio=0.5).fit(z[rows], target[rows]).coef_ for rows in draws]
    return time.process_time() - start, np.mean(fits, axis=0) * y.std() / sd


def compare(folder: Path, model: str, bags: int) -> dict[str, float]:
    """Fits one model in each program."""
    alpha = MODELS[model]
    given = OPTIONS | {"betas": folder / "betas.csv", "samples": folder / "samples.csv"}
    job = Job.read(STAGE, STAGE.options.parse(given | {"alpha": alpha, "bags": bags}))
    start = time.process_time()
    ours = job.run_native()
    found = {"fit": time.process_time() - start}

    sheet, lambda_ = job.data.samples, ours.summary["lambda"]
    x = np.column_stack([sheet["age"], sheet["sex"] == "male", job.data.betas.values.T])
    y, weights = sheet["outcome"].to_numpy(), ours["weights"]["weight"].to_numpy()
    arguments = {"x": x, "y": y, "alpha": alpha, "lambda": lambda_, "bags": bags}
    theirs = {k: v.to_numpy() for k, v in call_r(folder / "timed.R", "timed", arguments).items()}
    first = pacebridge.train_clock(**given, alpha=alpha, bags=1, lambda_=lambda_, patience=1)
    rows = RRandom(1).sample(len(y), int(0.9 * len(y)))
    lower, higher = (
        objective(x[rows], y[rows], fit, alpha, lambda_)
        for fit in (first["weights"]["weight"].to_numpy(), theirs["first"])
    )
    found |= {
        "glmnet": theirs["seconds"][0],
        "steps": abs(theirs["step"][0] - 1 - ours["cv"]["mse"].argmin()),
        "weights": distance(theirs["weights"][3:], weights[3:]),
        "correlation": np.corrcoef(x @ weights[1:], x @ theirs["weights"][1:])[0, 1],
        "objective": higher / lower - 1,
    }
    if alpha and find_spec("sklearn"):
        found["scikit-learn"], others = time_scikit_learn(x, y, bags)
        found["scikit-learn weights"] = distance(others, weights[3:])
    return found


def distance(theirs: np.ndarray, ours: np.ndarray) -> float:
    return np.linalg.norm(theirs - ours) / np.linalg.norm(ours)


def report(found: pd.DataFrame) -> bool:
    """Prints the tables, and returns whether the programs agree."""
    times = found[["glmnet", "fit", "command", "memory"]].copy()
    times.loc["Both"] = [*times.iloc[:, :3].sum(), times["memory"].max()]
    print("| Model | glmnet, s | Our fit, s | Ratio | Our command, s | Ratio | Peak memory, GB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for model, glmnet, fit, command, memory in times.itertuples():
        cells = [glmnet, fit, glmnet / fit, command, glmnet / command]
        print(f"| {model} | {' | '.join(f'{cell:.1f}' for cell in cells)} | {memory:.2f} |")

    agrees = (found["steps"] <= 1) & (found["objective"] >= 0) & (found["correlation"] >= 0.9999)
    agrees &= found["weights"] <= pd.Series(WEIGHTS_WITHIN)
    print("\n| Model | Lambda, steps apart | Weights apart | Predictions, r |", end="")
    print(" glmnet's objective above ours, bag 1 | Agrees |\n|---|--:|--:|--:|--:|---|")
    for model, row in found.iterrows():
        print(
            f"| {model} | {row['steps']:.0f} | {row['weights']:.2%} | {row['correlation']:.6f} | "
            f"{row['objective']:.1e} | {'yes' if agrees[model] else 'NO'} |"
        )

    net = found.loc["Elastic net"]
    if "scikit-learn" not in net:
        print("\nscikit-learn is not installed, and was not timed.")
    else:
        print(
            f"\nscikit-learn's elastic net took {net['scikit-learn']:.1f} s, "
            f"{net['scikit-learn'] / net['fit']:.1f} times our fit. It does not standardise each "
            f"subset, and its weights are {net['scikit-learn weights']:.1%} from ours."
        )
    return bool(agrees.all())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="a small cohort, and 10 bags")
    samples, probes, bags = (300, 1000, 10) if parser.parse_args().quick else (2069, 14465, 100)
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "timed.R").write_text(TIMED_IN_R)
        # A child's peak memory starts at its parent's, so this process stays small until then.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(write_cohort, (folder, samples, probes))
        commands = {model: time_command(folder, alpha, bags) for model, alpha in MODELS.items()}
        found = pd.DataFrame({model: compare(folder, model, bags) for model in MODELS}).T
    found["command"], found["memory"] = zip(*commands.values(), strict=True)

    blas = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    kernels = {
        f"{one['internal_api']} {one['version']} ({one.get('architecture')})" for one in blas
    }
    print(f"{samples:,} simulated samples by {probes:,} probes, {bags} bags, one thread.", end=" ")
    print(f"glmnet {r_versions(['glmnet'])['glmnet']}. BLAS: {', '.join(sorted(kernels))}.\n")
    return 0 if report(found) else 1


if __name__ == "__main__":
    sys.exit(main())
