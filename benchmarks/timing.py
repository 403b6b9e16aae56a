"""What the benchmarks share. Import it first: it holds both languages to one thread."""

import argparse
import os

THREADS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS")
os.environ.update(dict.fromkeys(THREADS, "1"))

import time
import tracemalloc
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pacebridge.engines import Job
from pacebridge.parity.differences import compare_results
from pacebridge.parity.verify import insist
from pacebridge.rbridge.calls import call_r, has_package
from pacebridge.rbridge.runtime import SCRIPTS
from pacebridge.stages import find_stage


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    answer: Any = None


def is_quick(description):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="small data only")
    return parser.parse_args().quick


def measure(work):
    """CPU seconds, the best of five runs or of as many as start within five seconds, as in R."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    times = []
    while len(times) < 5 and sum(times) < 5:
        start = time.process_time()
        answer = work()
        times.append(time.process_time() - start)
    return Timing(min(times), peak / 1e6, answer)


def measure_r(code, script=None, packages=(), **variables):
    """Times R code that sees the keywords as variables, and the functions of one of our scripts."""
    call = {"code": code, "script": script and str(SCRIPTS / script), "variables": variables}
    reply = call_r(
        Path(__file__).with_suffix(".R").absolute(), "timed_code", call | {"packages": packages}
    )
    return Timing(reply["seconds"][0], reply["megabytes"][0], reply["answer"])


def measure_stage(name, **keywords):
    """The whole call, from frames to the result."""
    stage = find_stage(name)
    options = stage.options.parse(keywords)
    Job.read(stage, options).run_native()  # loads the libraries
    return measure(lambda: Job.read(stage, options).run_native())


def beside_script(name, size, **keywords):
    """Times a stage beside its R script, insists that they agree, and prints the row."""
    ours, stage = measure_stage(name, **keywords), find_stage(name)
    job, result = Job.read(stage, stage.options.parse(keywords)), ours.answer
    instead = stage.cross_check and stage.cross_check(result, has_package)
    packages = instead.r_packages if instead else stage.r_packages_for(job.options)
    arguments = job.r_arguments() | dict(instead.arguments if instead else {})
    code = f"do.call({stage.r_function}, arguments)$tables"
    theirs = measure_r(code, stage.r_script, packages, arguments=arguments)
    tolerances = [*(instead.tolerances if instead else ()), *stage.tolerances_for(result)]
    in_r = replace(result, tables=theirs.answer)
    insist(compare_results(result, in_r, tolerances, instead.unchecked if instead else ()))
    row(f"`{name}`", size, ours, f"{stage.r_script} ({', '.join(packages) or 'base R'})", theirs)
    return ours


def header():
    print("| Task | Size | Ours, s | Peer | Peer, s | Peer ÷ ours | Our peak, MB | Peer's, MB |")
    print("|---|--:|--:|---|--:|--:|--:|--:|")


def row(task, size, ours, peer, theirs):
    ratio = theirs.seconds / ours.seconds
    print(
        f"| {task} | {size} | {ours.seconds:.3g} | {peer} | {theirs.seconds:.3g} "
        f"| {ratio:,.{int(ratio < 20)}f} | {ours.megabytes:,.0f} | {theirs.megabytes:,.0f} |",
        flush=True,
    )
