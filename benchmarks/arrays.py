"""Simulated arrays of blood, saved in the formats that users have.

Making them takes minutes and about 4 GB, so they are kept: in `.bench`, or in the folder that
PACEBRIDGE_BENCH_DATA names.
"""

import gzip
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from pacebridge.clocks.blood_medians import blood_medians
from pacebridge.rbridge.runtime import find_runtime

FOLDER = Path(os.environ.get("PACEBRIDGE_BENCH_DATA") or Path(__file__).parents[1] / ".bench")
MISSING = 0.001
AGEING = 0.02
"""The share of probes that change with age."""

SAVE_RDS = """
paths <- commandArgs(TRUE)
saveRDS(as.matrix(data.table::fread(paths[1]), rownames = 1), paths[2])
"""


def simulate_sheet(samples):
    random = np.random.default_rng(samples)
    return pd.DataFrame(
        {
            "sample": [f"s{n}" for n in range(samples)],
            "age": random.uniform(20, 90, samples).round(1),
            "sex": random.choice(["female", "male"], samples),
        }
    )


def simulate_betas(samples, probes=None):
    """Every probe of the 450K array, or those given, with six decimals."""
    medians = blood_medians() if probes is None else blood_medians().reindex(probes).fillna(0.5)
    sheet, random = simulate_sheet(samples), np.random.default_rng(0)
    slopes = random.normal(0, 0.002, len(medians)) * (random.random(len(medians)) < AGEING)
    betas = random.normal(medians.to_numpy()[:, None], 0.02, (len(medians), samples))
    betas += np.outer(slopes, sheet["age"] - 55)
    betas = np.abs(1 - np.abs(1 - betas)).round(6)  # reflected into [0, 1]
    betas[random.random(betas.shape) < MISSING] = np.nan
    return pd.DataFrame(betas, medians.index, sheet["sample"].rename(None), copy=False)


def sheet_file(samples):
    path = FOLDER / f"samples_{samples}.csv"
    FOLDER.mkdir(parents=True, exist_ok=True)
    simulate_sheet(samples).to_csv(path, index=False)
    return path


def betas_file(suffix, samples, probes=None):
    """The suffix is csv, csv.gz, parquet or rds."""
    path = FOLDER / f"betas_{'450k' if probes is None else len(probes)}_{samples}.{suffix}"
    if path.exists():
        return path
    FOLDER.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{os.getpid()}.partial")
    if suffix == "csv":
        table = pl.from_pandas(simulate_betas(samples, probes).rename_axis("probe").reset_index())
        table.write_csv(draft, float_precision=6, null_value="NA")
    elif suffix == "parquet":
        simulate_betas(samples, probes).to_parquet(draft)
    elif suffix == "csv.gz":
        with betas_file("csv", samples, probes).open("rb") as csv, gzip.open(draft, "wb", 6) as out:
            shutil.copyfileobj(csv, out)
    else:
        runtime = find_runtime()
        command = [runtime.rscript(), "-e", SAVE_RDS, betas_file("csv", samples, probes), draft]
        subprocess.run(command, env=runtime.environment(), check=True)
    return draft.rename(path)
