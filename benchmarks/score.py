"""Times `score` beside its peers, on one thread and on simulated betas, and prints a table.

    python benchmarks/score.py [--quick]

The default mode needs about 7 GB in the temporary folder.
"""

import argparse
import os
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

THREADS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS")
os.environ.update(dict.fromkeys(THREADS, "1"))

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402

import pacebridge  # noqa: E402
from pacebridge.clocks.score import STAGE  # noqa: E402
from pacebridge.engines import Job  # noqa: E402
from pacebridge.rbridge.calls import call_r  # noqa: E402
from pacebridge.rbridge.runtime import SCRIPTS  # noqa: E402

GAPS = 0.001
DISTINCT_LINES = 499

TIMED_IN_R = """
timed <- function(script, betas, clock, copies, repeats) {
  source(script, local = TRUE, chdir = TRUE)
  betas <- betas[, rep(seq_len(ncol(betas)), copies)]
  colnames(betas) <- seq_len(ncol(betas))
  before <- sum(gc(reset = TRUE)[, 2])
  seconds <- Inf
  for (. in seq_len(repeats)) {
    seconds <- min(seconds, system.time(result <- pb_score(betas, clock))[["elapsed"]])
  }
  used <- gc()
  list(seconds = seconds, megabytes = sum(used[, ncol(used)]) - before,
       scores = result$tables$scores$score)
}
"""

# A child's peak memory starts from its parent's, so a small process stands between.
MEASURED = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
"""


def choose_clock():
    reference = Path(os.environ.get("PACEBRIDGE_REFERENCE_DATA", ""), "dunedinpace", "sysdata.rda")
    for source in ("dunedinpace", reference):
        try:
            return pacebridge.load_clock(source), "DunedinPACE"
        except pacebridge.InputError:
            continue
    random = np.random.default_rng(0)
    means = pd.Series(random.beta(0.6, 0.6, 20_000), [f"cg{n:08d}" for n in range(20_000)])
    weights = pd.Series(random.normal(0, 0.1, 173), means.index[:173])
    clock = pacebridge.Clock(
        "simulated", weights, 1.0, rules="dunedinpace", fill=means[:173], background=means
    )
    return clock, "a simulated clock of DunedinPACE's shape"


def simulate(means, samples, gaps):
    random = np.random.default_rng(1)
    betas = np.clip(random.normal(means[:, None], 0.03, (len(means), samples)), 0, 1)
    betas[random.random(betas.shape) < gaps] = np.nan
    return betas


def insist_equal(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-10, equal_nan=False)


def fastest(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def row(task, seconds, peer, peer_seconds, megabytes, peer_megabytes):
    print(
        f"| {task} | {seconds:.2f} | {peer} | {peer_seconds:.2f} | {peer_seconds / seconds:.1f} "
        f"| {megabytes:,.0f} | {peer_megabytes:,.0f} |",
        flush=True,
    )


def in_memory(clock, folder, samples, copies, gaps):
    """Each engine's own work. Memory is what it takes beyond the matrix."""
    betas = simulate(clock.background.to_numpy(), samples, gaps)
    frame = pd.DataFrame(np.tile(betas, copies), clock.probes, copy=False)
    options = STAGE.options.parse({"betas": frame, "clock": clock, "jobs": 1})
    repeats = 3 if copies == 1 else 1
    opening, job = fastest(lambda: Job.read(STAGE, options), repeats)
    seconds, result = fastest(job.run_native, repeats)
    tracemalloc.start()
    job.run_native()
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()

    script = folder / "timed.R"
    script.write_text(TIMED_IN_R)
    once = Job.read(STAGE, options.model_copy(update={"betas": frame.iloc[:, :samples]})).data
    arguments = {"script": str(SCRIPTS / STAGE.r_script), "betas": once.betas, "clock": once.clock}
    r = call_r(script, "timed", arguments | {"copies": copies, "repeats": repeats})
    insist_equal(result.table["score"], r["scores"])
    task = f"In memory, {len(frame):,} × {frame.shape[1]:,}, {gaps:.1%} gaps"
    task += f" (before either engine, {opening:.2f} s to checksum the input)"
    row(task, seconds, "score.R", r["seconds"][0], megabytes, r["megabytes"][0])


def write_csv(path, clock, probes, samples, copies):
    """A few lines of values, repeated under many IDs. Returns the clock's rows of one copy."""
    pool = simulate(np.linspace(0.02, 0.98, DISTINCT_LINES), samples, GAPS).round(6)
    lines = [("," + ",".join(f"{beta:.6f}" for beta in betas)) * copies for betas in pool]
    names = [*clock.probes, *(f"cg9{n:07d}" for n in range(probes - len(clock.probes)))]
    with path.open("w") as file:
        print("probe", *(f"s{n}" for n in range(samples * copies)), sep=",", file=file)
        for at in np.random.default_rng(2).permutation(len(names)):
            print(names[at], lines[at % DISTINCT_LINES].replace("nan", "NA"), sep="", file=file)
    return pd.DataFrame(pool[np.arange(len(clock.probes)) % DISTINCT_LINES], clock.probes)


def measure(*command, home):
    finished = subprocess.run(
        [sys.executable, "-c", MEASURED, *map(str, command)],
        env=os.environ | {"PACEBRIDGE_HOME": str(home), "LC_ALL": "C.UTF-8"},
        capture_output=True,
        text=True,
    )
    if finished.returncode:
        sys.exit(finished.stderr)
    return [float(number) for number in finished.stdout.split()]


def from_file(clock, folder, probes, samples, copies=1):
    """The whole command, with a clock that has been added. Returns its peak memory."""
    path, scores = folder / "betas.csv", folder / "scores.csv"
    wanted = write_csv(path, clock, probes, samples, copies)
    peer_seconds, peer_megabytes = measure("wc", "-w", path, home=folder)
    command = ["score", path, "--clock", "timed", "--jobs", 1, "-o", scores]
    seconds, megabytes = measure(sys.executable, "-m", "pacebridge", *command, home=folder)
    in_r = pacebridge.score(wanted, clock=clock, engine="r").table["score"]
    insist_equal(pd.read_csv(scores)["score"], np.tile(in_r, copies))
    task = f"Command, CSV of {probes:,} × {samples * copies:,}, {path.stat().st_size / 1e9:.2f} GB"
    row(task, seconds, "`wc -w`", peer_seconds, megabytes, peer_megabytes)
    return megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="a tenth of the samples or probes")
    shrink = 10 if parser.parse_args().quick else 1
    clock, described = choose_clock()
    print(f"Simulated betas, scored with {described}. All scores agree with R's to 1e-10.\n")
    print("| Task | Ours, s | Peer | Peer, s | Peer ÷ ours | Our peak, MB | Peer's peak, MB |")
    print("|---|--:|---|--:|--:|--:|--:|")
    with TemporaryDirectory() as name:
        folder = Path(name)
        for copies, gaps in ((1, 0), (1, GAPS), (10, GAPS)):
            in_memory(clock, folder, 1000 // shrink, copies, gaps)
        pacebridge.export_clock(clock, folder / "timed.rda")
        adding = ["clocks", "add", "timed", "--from", folder / "timed.rda"]
        measure(sys.executable, "-m", "pacebridge", *adding, home=folder)
        from_file(clock, folder, 930_000 // shrink, 200)
        few, many = (from_file(clock, folder, 20_000, 2000 // shrink, n) for n in (1, 10))
    print(f"\nWith ten times the samples, peak memory changes by {many / few - 1:+.0%}.")


if __name__ == "__main__":
    main()
