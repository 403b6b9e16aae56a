"""Times cox, hazards, poisson and multinomial beside R, on one thread, and prints a table.

    python benchmarks/cox.py [--quick]

Our time is the whole call, from a data frame to the result. R's is taken inside R. Times are CPU
seconds, the best of a few runs, and memory is the peak beyond the data. The cohorts are simulated.
"""

import argparse
import os
import time
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.update(
    dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
)

import numpy as np
import pandas as pd

from pacebridge.core.result import Result
from pacebridge.engines import Job, run_stage
from pacebridge.parity.differences import AGREES, compare_results
from pacebridge.rbridge.calls import call_r
from pacebridge.rbridge.runtime import SCRIPTS
from pacebridge.stages import find_stage

MODEL = {"scores": "pace", "age": "age", "adjust": ["sex", "smoking", "bmi"]}
FOLLOW_UP = {"time": "years", "event": "died"}
OUTCOMES = {
    "cox": FOLLOW_UP,
    "hazards": FOLLOW_UP,
    "poisson": {"outcome": "diseases"},
    "multinomial": {"outcome": "cognition"},
}

TIMED_IN_R = """
timed <- function(work, repeats) {
  before <- sum(gc(reset = TRUE)[, 2])
  seconds <- Inf
  for (. in seq_len(repeats)) {
    seconds <- min(seconds, sum(system.time(value <- work())[c("user.self", "sys.self")]))
  }
  used <- gc()
  list(value = value, seconds = seconds, megabytes = sum(used[, ncol(used)]) - before)
}

stage <- function(script, name, arguments, packages, repeats) {
  source(script, local = TRUE, chdir = TRUE)
  lapply(packages, loadNamespace)
  run <- get(name)
  timed(\\() do.call(run, arguments)$tables, repeats)
}

plain_coxph <- function(table, repeats) {
  table$z <- c(scale(residuals(lm(pace ~ age, table))))
  formula <- survival::Surv(years, died) ~ z + age + sex + smoking + bmi
  loadNamespace("survival")
  timed(\\() unname(coef(survival::coxph(formula, table))), repeats)
}
"""


def simulate(size):
    """Follow-up is in whole days, so times tie as they do in real cohorts."""
    random = np.random.default_rng(1)
    z, age = random.normal(size=size), random.uniform(50, 90, size)
    risk = np.exp(0.4 * z + 0.04 * (age - 70))
    death = 15 * (random.exponential(size=size) / risk) ** (1 / 1.5)
    censoring = random.uniform(5, 15, size)
    utility = np.outer(np.log(risk), [0, 0.5, 1]) - [0, 1, 2] + random.gumbel(size=(size, 3))
    return pd.DataFrame(
        {
            "pace": 1 + 0.15 * z + 0.003 * (age - 70),
            "age": age,
            "sex": random.choice(["female", "male"], size),
            "smoking": random.choice(["current", "former", "never"], size),
            "bmi": random.lognormal(3.3, 0.15, size),
            "years": np.ceil(365.25 * np.minimum(death, censoring)) / 365.25,
            "died": (death <= censoring).astype(int),
            "diseases": random.poisson(risk),
            "cognition": np.array(["normal", "impaired", "dementia"])[utility.argmax(axis=1)],
        }
    )


def time_ours(stage, options, repeats):
    tracemalloc.start()
    run_stage(stage, options)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = run_stage(stage, options)
        times.append(time.process_time() - start)
    return result, min(times), megabytes


def compare(name, size, script, plain=False):
    stage, repeats = find_stage(name), 3 if size < 10_000 or plain else 1
    options = stage.options.parse({"table": simulate(size)} | MODEL | OUTCOMES[name])
    job = Job.read(stage, options)
    job.run_native()  # loads the libraries
    ours, seconds, megabytes = time_ours(stage, options, repeats)
    if plain:
        r = call_r(script, "plain_coxph", {"table": job.data, "repeats": repeats})
        np.testing.assert_allclose(ours["coefficients"]["estimate"], r["value"], atol=1e-7)
    else:
        call = {"script": str(SCRIPTS / stage.r_script), "name": stage.r_function}
        call |= {"arguments": job.r_arguments(), "packages": stage.r_packages, "repeats": repeats}
        r = call_r(script, "stage", call)
        parity = compare_results(ours, Result(name, r["value"], {}, [], {}), stage.tolerances)
        if not (failures := parity[parity["status"] != AGREES]).empty:
            raise SystemExit(f"{name} differs from R:\n{failures.to_string()}")
    peer, r_seconds = "`coxph` alone" if plain else stage.r_script, r["seconds"][0]
    print(
        f"| `{name}` | {size:,} | {seconds:.3f} | {peer} | {r_seconds:.3f} "
        f"| {r_seconds / seconds:.1f} | {megabytes:,.0f} | {r['megabytes'][0]:,.0f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="3,500 rows, and 50,000 for coxph")
    quick = parser.parse_args().quick
    print("Simulated cohorts, six coefficients. Every row's answers agree with R's.\n")
    print("| Stage | Rows | Ours, s | Peer | Peer, s | Peer ÷ ours | Our peak, MB | Peer's, MB |")
    print("|---|--:|--:|---|--:|--:|--:|--:|")
    with TemporaryDirectory() as folder:
        script = Path(folder, "timed.R")
        script.write_text(TIMED_IN_R)
        for size in (3_500,) if quick else (3_500, 35_000):
            for name in OUTCOMES:
                compare(name, size, script)
        compare("cox", 50_000 if quick else 500_000, script, plain=True)


if __name__ == "__main__":
    main()
