"""Times reliability, age-trend, within and trial beside R, on one thread, and prints a table.

    python benchmarks/reliability.py [--quick]

The data are simulated, at the sizes of the FraminghamPACE paper and at ten times those. Our time
is the whole call, from a data frame. R's is the stage's script, timed inside R. Both are CPU times,
the best of a few runs where those are short. Memory is the peak of each side's own heap.
"""

import argparse
import os
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

THREADS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS")
os.environ.update(dict.fromkeys(THREADS, "1"))

import numpy as np  # noqa: E402

from pacebridge.engines import Job  # noqa: E402
from pacebridge.parity.differences import compare_results  # noqa: E402
from pacebridge.parity.verify import insist  # noqa: E402
from pacebridge.rbridge.calls import call_r, has_package  # noqa: E402
from pacebridge.rbridge.runtime import SCRIPTS  # noqa: E402
from pacebridge.stages import find_stage  # noqa: E402
from pacebridge.validation.simulate_trial import simulate_trial  # noqa: E402

TIMED_IN_R = """
timed <- function(work, packages) {
  lapply(packages, loadNamespace)
  seconds <- NULL
  before <- sum(gc(reset = TRUE)[, 2])
  while (length(seconds) < 5 && sum(seconds) < 2) {
    seconds <- c(seconds, sum(system.time(answer <- work())[1:2]))
  }
  used <- gc()
  list(seconds = min(seconds), megabytes = sum(used[, ncol(used)]) - before, answer = answer)
}

stage <- function(script, name, arguments, packages) {
  source(script, local = TRUE, chdir = TRUE)
  work <- get(name)
  timed(\\() do.call(work, arguments), packages)
}

plain_rptr <- function(table) {
  timed(packages = "rptR", \\() {
    set.seed(1)
    fit <- rptR::rpt(pace ~ (1 | id), "id", table, "Gaussian", nboot = 1000)
    unname(unlist(c(fit$R, fit$CI_emp)))
  })
}
"""


def cases(scale):
    """Each stage's table and options: the sizes of LOLIPOP, CARDIA and CALERIE, times `scale`."""
    cohort = simulate_trial(2023 * scale, (0, 0, 0))
    roles = {"id": "id", "visit": "month", "arm": "arm", "baseline": 0, "control": "control"}
    return {
        "reliability": (simulate_trial(36 * scale, (0,), (0, 0, 0.1), missed=0), {"id": "id"}),
        "age-trend": (cohort[cohort["month"] == 0], {"age": "age", "adjust": "sex"}),
        "within": (cohort, {"id": "id", "time": "age"}),
        "trial": (simulate_trial(197 * scale), {**roles, "age": "age", "adjust": "sex"}),
    }


def measure(work):
    """Seconds and megabytes."""
    times = []
    for _ in range(7):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times), peak / 1e6


def row(name, table, ours, peer, theirs):
    seconds, megabytes = theirs["seconds"][0], theirs["megabytes"][0]
    print(
        f"| {name} | {len(table):,} | {ours[0]:.4f} | {peer} | {seconds:.3f} "
        f"| {seconds / ours[0]:.3g} | {ours[1]:,.1f} | {megabytes:,.0f} |",
        flush=True,
    )


def beside_r(name, table, settings, script):
    stage = find_stage(name)
    options = stage.options.parse({"table": table, "scores": "pace"} | settings)
    ours = measure(lambda: Job.read(stage, options).run_native())
    job = Job.read(stage, options)
    result = job.run_native()
    instead = stage.cross_check and stage.cross_check(result, has_package)
    packages = instead.r_packages if instead else stage.r_packages_for(options)
    arguments = (
        {"table": job.data} | options.settings_for_r() | (instead.arguments if instead else {})
    )
    call = {"script": str(SCRIPTS / stage.r_script), "name": stage.r_function}
    theirs = call_r(script, "stage", call | {"arguments": arguments, "packages": list(packages)})
    in_r = replace(result, tables=theirs["answer"]["tables"])
    insist(compare_results(result, in_r, stage.tolerances, instead.unchecked if instead else ()))
    row(name, table, ours, f"{stage.r_script} ({', '.join(packages)})", theirs)
    if name == "reliability" and not instead:
        theirs = call_r(script, "plain_rptr", {"table": table})
        found = result.table.iloc[0][["icc", "conf_low", "conf_high"]].to_numpy(float)
        np.testing.assert_allclose(found, theirs["answer"], atol=1e-4)
        row(name, table, ours, "rptR with its defaults", theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="only the paper's sizes")
    scales = (1,) if parser.parse_args().quick else (1, 10)
    print("Simulated data; the ICC has 1,000 bootstrap replicates. Each answer agrees with R's.\n")
    print("| Stage | Rows | Ours, s | In R | R, s | R ÷ ours | Our peak, MB | R's, MB |")
    print("|---|--:|--:|---|--:|--:|--:|--:|")
    with TemporaryDirectory() as folder:
        script = Path(folder, "timed.R")
        script.write_text(TIMED_IN_R)
        for scale in scales:
            for name, (table, settings) in cases(scale).items():
                beside_r(name, table, settings, script)


if __name__ == "__main__":
    main()
