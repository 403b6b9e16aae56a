"""Times whole commands from start to exit, on all cores."""

from timing import THREADS, Timing

import os
import subprocess
import sys
from pathlib import Path

from pacebridge.rbridge.runtime import find_runtime

PACEBRIDGE = Path(sys.executable).with_name("pacebridge")

# A child's peak memory starts from its parent's, so a small process stands between.
MEASURED = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
elapsed, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(elapsed, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
"""


def measure_command(*command, runs=3, environment=os.environ):
    """Elapsed seconds and peak memory, of the fastest run."""
    variables = {name: value for name, value in environment.items() if name not in THREADS}
    timings = []
    for _ in range(runs):
        finished = subprocess.run(
            [sys.executable, "-c", MEASURED, *map(str, command)],
            env=variables,
            capture_output=True,
            text=True,
        )
        if finished.returncode:
            sys.exit(finished.stderr)
        timings.append(Timing(*map(float, finished.stdout.split())))
    return min(timings)


def measure_rscript(code, *arguments, runs=3):
    runtime = find_runtime()
    command = [runtime.rscript(), "-e", code, *arguments]
    return measure_command(*command, runs=runs, environment=runtime.environment())


def measure_fread(path, runs=3):
    """On all cores, where data.table's default is half of them."""
    code = f"x <- data.table::fread(commandArgs(TRUE), nThread = {os.cpu_count()})"
    return measure_rscript(code, path, runs=runs)
