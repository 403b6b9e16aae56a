"""The rows of train.py for large data: one elastic-net path on all sides, and our whole fit."""

from timing import measure_r  # isort: skip

import json
import pickle
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import pacebridge
from pacebridge.engines import Job
from pacebridge.numerics.glmnet import exact, paths
from pacebridge.numerics.glmnet.problem import Problem, Subset, standardise
from pacebridge.training.train import STAGE

OPTIONS = {"outcome": "outcome", "covariates": ["age", "sex"], "jobs": 1}
HEADER = """
| Samples × probes | Lambdas: ours, glmnet's | Our path, s | glmnet, s | Ratio | adelie, s | Ratio \
| R² apart | Our whole fit, s |
|---|--:|--:|--:|--:|--:|--:|--:|--:|"""
R_PATH = "glmnet::glmnet(x, y, alpha = 0.5, penalty.factor = penalty)[c('lambda', 'dev.ratio')]"


def kept(file: Path, work, *arguments, **keywords):
    """The answer of an earlier run, if the file has one."""
    if not file.exists():
        answer = work(*arguments, **keywords)
        with file.open("wb") as stream:
            pickle.dump(answer, stream, protocol=5)
    return pd.read_pickle(file)


def simulate(samples: int, probes: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    cohort = pacebridge.simulate_methylation(samples, probes=probes)
    # A measured Pace of Aging has error; this much brings the hold-out R² near the paper's.
    error = np.random.default_rng(0).normal(0, 0.16, samples)
    sheet = cohort.samples.assign(outcome=cohort.samples["pace"] + error)
    return cohort.betas, sheet.drop(columns="id")


def for_peers(betas: np.ndarray, sheet: pd.DataFrame) -> dict[str, np.ndarray]:
    x = np.vstack([sheet["age"], sheet["sex"] == "male", betas]).T
    return {"x": x, "y": sheet["outcome"].to_numpy(), "penalty": 1.0 * (np.arange(x.shape[1]) >= 2)}


def glmnet_path(given) -> tuple[float, np.ndarray, np.ndarray]:
    """Seconds, R² and lambda."""
    seconds, _, fit = measure_r(R_PATH, packages=["glmnet"], **given)
    return seconds, np.asarray(fit["dev.ratio"]), np.asarray(fit["lambda"])


def adelie_path(python: str, given) -> tuple[float, list[float]]:
    """Seconds and R²."""
    with TemporaryDirectory() as folder:
        for name, values in given.items():
            np.save(Path(folder, name), values)
        script = Path(__file__).with_name("train_adelie.py")
        return json.loads(subprocess.check_output([python, script, folder]))


def our_path(x: np.ndarray, y: np.ndarray) -> tuple[float, paths.Path]:
    """It overwrites x."""
    start = time.process_time()
    standardise(x.T)
    problem = Problem(x.T[2:], x.T[:2], y, 0.5)
    whole = Subset.each(problem, [np.ones(len(y), bool)])
    *_, [path] = exact.paths(whole, paths.grid(paths.default_depth(problem)))
    return time.process_time() - start, path


def our_fit(betas: pd.DataFrame, sheet: pd.DataFrame) -> float:
    """Seconds for the whole curve and 100 bags."""
    job = Job.read(STAGE, STAGE.options.parse(OPTIONS | {"betas": betas, "samples": sheet}))
    job.checksums.result()  # part of the reading
    start = time.process_time()
    job.run_native(last_use=True)
    return time.process_time() - start


def row(folder: Path, samples: int, probes: int, adelie: str | None) -> bool:
    """Prints it, and returns whether the programs agree."""
    betas, sheet = kept(folder / "cohort", simulate, samples, probes)
    given = for_peers(betas.to_numpy(), sheet)
    *glmnet, lambdas = kept(folder / "glmnet", glmnet_path, given)
    peers = [glmnet]
    if adelie:
        peers.append(kept(folder / "adelie", adelie_path, adelie, given | {"lambdas": lambdas}))
    seconds, path = our_path(given.pop("x"), given["y"])
    steps = min(len(lambdas), len(path.lambdas))  # a path ends where its R² is flat
    apart = max(np.abs(np.subtract(r2[:steps], path.r_squared[:steps])).max() for _, r2 in peers)
    times = [f"{theirs:.1f} | {theirs / seconds:.1f}" for theirs, _ in peers] + ["not run |"]
    print(
        f"| {samples:,} × {probes:,} | {len(path.lambdas)}, {len(lambdas)} | {seconds:.1f} "
        f"| {times[0]} | {times[1]} | {apart:.0e} | {our_fit(betas, sheet):.1f} |",
        flush=True,
    )
    return bool(np.allclose(path.lambdas[:steps], lambdas[:steps], 1e-3, 0) and apart < 2e-3)
