"""Times `train` beside default glmnet, on one thread, checks that they agree, and prints tables.

    python benchmarks/train.py [--quick] [--only PART ...] [--keep FOLDER] [--adelie PYTHON]

In the parts `net` and `ridge`, both fit the full cross-validation curve and 100 bags, on simulated
data of FraminghamPACE's size. Times are CPU seconds. glmnet's covers its calls alone, on a matrix
in memory. Our fit covers everything after the files are read; our command also starts Python,
reads the CSV and writes the clock, and its peak memory is the one shown. glmnet takes minutes, over
which a shared machine's speed drifts, so our fit is timed before and after each of its models,
each time in a new process, and the mean is shown. Where the environment chooses OpenBLAS's kernels,
our side runs again with those that suit the processor.

The parts `wide`, with ten times the probes and 12 GB of memory, and `tall`: each side fits one
elastic-net path to all samples, and then we alone fit the curve and the bags. adelie needs numpy 1,
so it is timed only if given a Python of its own.
"""

from timing import measure_r  # isort: skip

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_info

import pacebridge
import train_large
from pacebridge.engines import Job
from pacebridge.numerics.r_random import RRandom
from pacebridge.rbridge.calls import r_versions
from pacebridge.training.train import STAGE
from train_large import OPTIONS, for_peers, kept, simulate

MODELS = {"Elastic net": 0.5, "Ridge": 0.0}
WEIGHTS_WITHIN = {"Elastic net": 0.005, "Ridge": 0.1}
PARTS = {"net": "Elastic net", "ridge": "Ridge", "wide": (2069, 144_650), "tall": (10_000, 5000)}
FLAGS = ["--outcome", "outcome", "--covariates", "age", "--covariates", "sex", "--jobs", "1"]
KERNEL_SETTINGS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")

R_CV = """
set.seed(123)
nlambda <- max(100, 50 * ceiling(steps / 50))  # as far as our grid was extended
ratio <- (if (nrow(x) < ncol(x)) 0.01 else 1e-4)^((nlambda - 1) / 99)
glmnet::cv.glmnet(x, y, alpha = alpha, penalty.factor = penalty, nlambda = nlambda,
                  lambda.min.ratio = ratio)$index[1]
"""
R_BAGS = """
fits <- sapply(seq_len(bags), function(bag) {
  set.seed(bag)
  rows <- sample(nrow(x), floor(0.9 * nrow(x)))
  some <- x[rows, ]
  if (!fitting) return(0)
  fit <- glmnet::glmnet(some, y[rows], alpha = alpha, lambda = at, penalty.factor = penalty)
  as.numeric(coef(fit))
})
as.numeric(fits)
"""


def environments() -> list[dict[str, str]]:
    """This one and, if it chooses the kernels, one that leaves them to OpenBLAS."""
    free = {name: value for name, value in os.environ.items() if name not in KERNEL_SETTINGS}
    return [dict(os.environ), free] if len(free) < len(os.environ) else [free]


def in_child(environment, function, *arguments):
    """OpenBLAS reads its settings once, as a process loads it."""
    spawn = multiprocessing.get_context("spawn")
    with patch.dict(os.environ, environment, clear=True), spawn.Pool(1) as pool:
        return pool.apply(function, arguments)


def load_libraries() -> None:
    """The first time, this also compiles the loops."""
    small = pacebridge.simulate_methylation(400, probes=300)
    for alpha in (*MODELS.values(), 1):
        pacebridge.train_clock(small.betas, small.samples, outcome="pace", alpha=alpha, bags=1)


def write_cohort(folder: Path, samples: int, probes: int) -> None:
    import polars as pl

    betas, sheet = simulate(samples, probes)
    sheet.to_csv(folder / "samples.csv", index=False)
    pl.from_pandas(betas.reset_index()).write_csv(folder / "betas.csv")
    load_libraries()


def time_command(environment, folder: Path, alpha: float, bags: int) -> tuple[float, float]:
    """CPU seconds and peak gigabytes."""
    command = [sys.executable, "-m", "pacebridge", "train", "betas.csv", "samples.csv", *FLAGS]
    command += ["--alpha", str(alpha), "--bags", str(bags), "-o", f"clock-{alpha}"]
    shutil.rmtree(folder / command[-1], ignore_errors=True)
    process = subprocess.Popen(
        command, cwd=folder, env=environment, stdout=DEVNULL, stderr=PIPE, text=True
    )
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


def time_scikit_learn(
    x: np.ndarray, y: np.ndarray, at: float, bags: int
) -> tuple[float, np.ndarray]:
    """Its bags alone, at our lambda: its cross-validation takes longer than all the rest here.

    It has no unpenalised columns, so they are projected out, once.
    """
    from sklearn.linear_model import ElasticNet

    basis = np.linalg.qr(np.column_stack([np.ones(len(y)), x[:, :2]]))[0]
    sd = x[:, 2:].std(axis=0)
    z, target = (v - basis @ (basis.T @ v) for v in (x[:, 2:] / sd, y / y.std()))
    model, seconds, fits = ElasticNet(at * x.shape[1] / len(sd) / y.std(), l1_ratio=0.5), 0.0, []
    for bag in range(1, bags + 1):
        rows = RRandom(bag).sample(len(y), int(0.9 * len(y)))
        some = np.asfortranarray(z[rows])
        start = time.process_time()
        fits.append(model.fit(some, target[rows]).coef_.copy())
        seconds += time.process_time() - start
    return seconds, np.mean(fits, axis=0) * y.std() / sd


def read_job(folder: Path, **options) -> Job:
    files = {"betas": folder / "betas.csv", "samples": folder / "samples.csv"}
    job = Job.read(STAGE, STAGE.options.parse(OPTIONS | files | options))
    job.checksums.result()  # part of the reading
    return job


def time_fit(folder: Path, alpha: float, bags: int) -> float:
    """CPU seconds."""
    load_libraries()
    job = read_job(folder, alpha=alpha, bags=bags)
    start = time.process_time()
    job.run_native(last_use=True)
    return time.process_time() - start


def kernels() -> str:
    blas = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return ", ".join(sorted({one.get("architecture") or one["internal_api"] for one in blas}))


def compare(folder: Path, alpha: float, bags: int) -> dict[str, float]:
    """Times the peers, and measures how far their answers are from the command's."""
    ours = pacebridge.load(folder / f"clock-{alpha}")
    lambda_, weights = ours.summary["lambda"], ours["weights"]["weight"].to_numpy()
    job = read_job(folder, alpha=alpha, bags=1, lambda_=lambda_, patience=1)
    given = for_peers(job.data.betas.values, job.data.samples)
    x, y, given = given["x"], given["y"], given | {"alpha": alpha, "at": lambda_, "bags": bags}

    def in_r(name: str, code: str, **more):
        return kept(folder / f"{name}-{alpha}", measure_r, code, None, ["glmnet"], **given, **more)

    cv, fits = in_r("cv", R_CV, steps=len(ours["cv"])), in_r("bags", R_BAGS, fitting=True)
    subsetting = in_r("subsetting", R_BAGS, fitting=False).seconds

    theirs = fits.answer.to_numpy().reshape(bags, -1).T
    rows = RRandom(1).sample(len(y), int(0.9 * len(y)))
    lower, higher = (
        objective(x[rows], y[rows], fit, alpha, lambda_)
        for fit in (job.run_native()["weights"]["weight"].to_numpy(), theirs[:, 0])
    )
    found = {
        "glmnet": cv.seconds + fits.seconds - subsetting,
        "subsetting": subsetting,
        "steps": abs(cv.answer[0] - 1 - ours["cv"]["mse"].argmin()),
        "weights": distance(theirs.mean(axis=1)[3:], weights[3:]),
        "correlation": np.corrcoef(x @ weights[1:], x @ theirs.mean(axis=1)[1:])[0, 1],
        "objective": higher / lower - 1,
    }
    if alpha and find_spec("sklearn"):
        found["scikit-learn"], others = kept(
            folder / "scikit-learn", time_scikit_learn, x, y, lambda_, bags
        )
        found["scikit-learn weights"] = distance(others, weights[3:])
    return found


def distance(theirs: np.ndarray, ours: np.ndarray) -> float:
    return np.linalg.norm(theirs - ours) / np.linalg.norm(ours)


def time_fit_afresh(environment, folder: Path, alpha: float, bags: int) -> float:
    return in_child(environment, time_fit, folder, alpha, bags)


def time_each(timer, models, folder: Path, bags: int) -> dict[tuple[str, int], object]:
    """The timer's answer for each model and environment."""
    return {
        (model, number): timer(environment, folder, MODELS[model], bags)
        for model in models
        for number, environment in enumerate(environments())
    }


def print_times(glmnet: pd.Series, fits: pd.DataFrame, commands: pd.DataFrame) -> None:
    """`fits` has a column for each time that they ran."""
    used = [in_child(environment, kernels) for environment in environments()]
    print("| Model | Our kernels | glmnet, s | Our fit, s | Range | Ratio | Our command, s", end="")
    print(" | Ratio | Peak memory, GB |\n|---|---|--:|--:|--:|--:|--:|--:|--:|")
    both = [("Both", [*MODELS])] if len(glmnet) > 1 else []
    for label, models in [*((model, [model]) for model in glmnet.index), *both]:
        for number, name in enumerate(used):
            rows, peer = [(model, number) for model in models], glmnet[models].sum()
            fit, command = fits.loc[rows].sum(), commands.loc[rows, "command"].sum()
            print(
                f"| {label} | {name} | {peer:.1f} | {fit.mean():.1f} "
                f"| {fit.min():.1f} to {fit.max():.1f} | {peer / fit.mean():.1f} | {command:.1f} "
                f"| {peer / command:.1f} | {commands.loc[rows, 'memory'].max():.2f} |"
            )


def report(found: pd.DataFrame, fits: pd.DataFrame) -> bool:
    """Prints how the answers compare, and returns whether the programs agree."""
    agrees = (found["steps"] <= 1) & (found["objective"] >= 0) & (found["correlation"] >= 0.9999)
    agrees &= found["weights"] <= found.index.map(WEIGHTS_WITHIN)
    print("\n| Model | Lambda, steps apart | Weights apart | Predictions, r |", end="")
    print(" glmnet's objective above ours, bag 1 | Agrees |\n|---|--:|--:|--:|--:|---|")
    for model, row in found.iterrows():
        print(
            f"| {model} | {row['steps']:.0f} | {row['weights']:.2%} | {row['correlation']:.6f} | "
            f"{row['objective']:.1e} | {'yes' if agrees[model] else 'NO'} |"
        )

    print(f"\nR's subsetting of the bags took {found['subsetting'].sum():.1f} s, not counted.")
    if "scikit-learn" in found:
        net, our_net = found.loc["Elastic net"], fits.loc["Elastic net", 0].mean()
        print(
            f"\nscikit-learn's elastic net took {net['scikit-learn']:.1f} s for the bags alone, "
            f"{net['scikit-learn'] / our_net:.1f} times our whole fit. It does not standardise "
            f"each subset, and its weights are {net['scikit-learn weights']:.1%} from ours."
        )
    return bool(agrees.all())


def paper_size(folder: Path, models: list[str], samples: int, probes: int, bags: int) -> bool:
    print(f"\n{samples:,} samples by {probes:,} probes, {bags} bags.\n", flush=True)
    # A child's peak memory starts at its parent's, so this process stays small until then.
    in_child(dict(os.environ), write_cohort, folder, samples, probes)
    commands = pd.DataFrame(time_each(time_command, models, folder, bags), ["command", "memory"]).T
    found, runs = {}, [time_each(time_fit_afresh, models, folder, bags)]
    for model in models:
        print(f"Timing glmnet: {model.lower()}", file=sys.stderr)
        found[model] = compare(folder, MODELS[model], bags)
        runs.append(time_each(time_fit_afresh, models, folder, bags))
    peers, fits = pd.DataFrame(found).T, pd.concat(map(pd.Series, runs), axis=1)
    print_times(peers["glmnet"], fits, commands)
    return report(peers, fits)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="small data only")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=[*PARTS])
    parser.add_argument("--keep", help="a folder for the data and the peers' runs, to use again")
    parser.add_argument("--adelie", help="a Python that has adelie")
    asked = parser.parse_args()
    print(
        f"Simulated data, one thread. glmnet {r_versions(['glmnet'])['glmnet']} fits with its own "
        f"loops, in the environment as it is, where OpenBLAS takes the {kernels()} kernels."
    )
    parts, agreed = [PARTS[name] for name in PARTS if name in asked.only], []
    with TemporaryDirectory() as temporary:

        def sized(*size: int) -> tuple[Path, int, int]:
            samples, probes = (count // 10 if asked.quick else count for count in size)
            folder = Path(asked.keep or temporary, f"{samples}x{probes}").absolute()
            folder.mkdir(parents=True, exist_ok=True)
            return folder, samples, probes

        if models := [part for part in parts if part in MODELS]:
            folder, *size = sized(2069, 14465)
            agreed.append(paper_size(folder, models, *size, 10 if asked.quick else 100))
        if sizes := [part for part in parts if part not in MODELS]:
            load_libraries()
            print(train_large.HEADER)
            agreed += [train_large.row(*sized(*size), asked.adelie) for size in sizes]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
