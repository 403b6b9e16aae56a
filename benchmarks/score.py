"""Times `score` beside our R script and beside `wc -w`, on simulated betas.

The full run needs about 7 GB in the temporary folder, and 12 GB of memory.
"""

from timing import Timing, header, is_quick, measure, measure_r, row

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import pacebridge
from pacebridge.clocks.score import STAGE
from pacebridge.engines import Job

GAPS = 0.001
DISTINCT_LINES = 499
PACEBRIDGE = (sys.executable, "-m", "pacebridge")
METHOD = """\
We score on one thread, while a second takes the input's checksum for the provenance; R takes none.
"Elapsed" is the wait for the whole call or command, which includes waiting for that checksum.
"CPU" adds up both threads, and so is the wait on a single core."""

# A child's peak memory starts from its parent's, so a small process stands between.
MEASURED = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
elapsed, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
print(elapsed, used.ru_utime + used.ru_stime, megabytes)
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


def in_memory(clock, samples, gaps):
    """Memory is what each takes beyond the matrix. R has one thread, so one time serves twice."""
    betas = simulate(clock.background.to_numpy(), samples, gaps)
    inputs = {"betas": pd.DataFrame(betas, clock.probes, copy=False), "clock": clock, "jobs": 1}
    waits = []

    def whole_call():
        start = time.perf_counter()
        result = pacebridge.score(**inputs)
        waits.append(time.perf_counter() - start)
        return result.table["score"]

    ours = measure(whole_call)
    arguments = Job.read(STAGE, STAGE.options.parse(inputs)).r_arguments()
    code = "do.call(pb_score, arguments)$tables$scores$score"
    theirs = measure_r(code, STAGE.r_script, arguments=arguments)
    insist_equal(ours.answer, theirs.answer)
    size = f"{len(betas):,} × {samples:,}, {gaps:.1%} gaps"
    for kind, seconds in {"elapsed": min(waits), "CPU": ours.seconds}.items():
        row(f"In memory, {kind}", size, ours._replace(seconds=seconds), STAGE.r_script, theirs)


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


def measure_command(*command, home):
    """The elapsed and the CPU time of one run."""
    finished = subprocess.run(
        [sys.executable, "-c", MEASURED, *map(str, command)],
        env=os.environ | {"PACEBRIDGE_HOME": str(home), "LC_ALL": "C.UTF-8"},
        capture_output=True,
        text=True,
    )
    if finished.returncode:
        sys.exit(finished.stderr)
    elapsed, cpu, megabytes = map(float, finished.stdout.split())
    return Timing(elapsed, megabytes), Timing(cpu, megabytes)


def from_file(clock, folder, probes, samples, copies=1):
    """The whole command, with a clock that has been added. Returns its peak memory."""
    path, scores = folder / "betas.csv", folder / "scores.csv"
    wanted = write_csv(path, clock, probes, samples, copies)
    command = [*PACEBRIDGE, "score", path, "--clock", "timed", "--jobs", 1, "-o", scores]
    theirs = measure_command("wc", "-w", path, home=folder)
    ours = measure_command(*command, home=folder)
    in_r = pacebridge.score(wanted, clock=clock, engine="r").table["score"]
    insist_equal(pd.read_csv(scores)["score"], np.tile(in_r, copies))
    size = f"{probes:,} × {samples * copies:,}, {path.stat().st_size / 1e9:.2f} GB"
    for kind, our, their in zip(("elapsed", "CPU"), ours, theirs, strict=True):
        row(f"Command on a CSV, {kind}", size, our, "`wc -w`", their)
    return ours[0].megabytes


if __name__ == "__main__":
    shrink = 10 if is_quick(__doc__) else 1
    clock, described = choose_clock()
    header()
    for samples, gaps in ((1000, 0), (1000, GAPS), (10_000, GAPS)):
        in_memory(clock, samples // shrink, gaps)
    with TemporaryDirectory() as name:
        folder = Path(name)
        pacebridge.export_clock(clock, folder / "timed.rda")
        adding = ["clocks", "add", "timed", "--from", folder / "timed.rda"]
        measure_command(*PACEBRIDGE, *adding, home=folder)
        from_file(clock, folder, 930_000 // shrink, 200)
        few, many = (from_file(clock, folder, 20_000, 2000 // shrink, n) for n in (1, 10))
    print(f"\nSimulated betas, scored with {described}. All scores agree with R's to 1e-10.")
    print(METHOD)
    print(
        f"With ten times the samples, the command's peak memory changes by {many / few - 1:+.0%}."
    )
