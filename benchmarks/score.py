"""Times `score` on simulated betas: in memory, and with every clock from a CSV.

For the whole catalogue, run `pacebridge clocks add all` first. The row beside methylCIPHERv2 needs
that package in the R engine.
"""

from timing import header, is_quick, measure, measure_r, row

import runpy
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import pacebridge
from arrays import betas_file, sheet_file, simulate_betas
from commands import PACEBRIDGE, measure_command, measure_fread
from pacebridge.clocks.blood_medians import blood_medians
from pacebridge.clocks.catalogue import load_clocks
from pacebridge.clocks.score import STAGE
from pacebridge.core.named_matrix import NamedMatrix
from pacebridge.engines import Job
from pacebridge.rbridge.calls import has_package
from timed_clocks import choose_clock

CATALOGUE = runpy.run_path(Path(__file__).parents[1] / "tools/check_catalogue.py")
LINEAR = 48


def in_memory(task, peer, theirs, **inputs):
    """R has one thread. So has our scoring, while a second takes the input's checksum."""
    waits = []

    def whole_call():
        start = time.perf_counter()
        result = pacebridge.score(**inputs, jobs=1)
        waits.append(time.perf_counter() - start)
        return result.table["score"]

    ours = measure(whole_call)
    np.testing.assert_allclose(ours.answer, theirs.answer, rtol=1e-6, atol=1e-6, equal_nan=False)
    size = "{:,} × {:,}".format(*inputs["betas"].shape)
    for kind, seconds in {"elapsed": min(waits), "CPU": ours.seconds}.items():
        row(f"{task} in memory, {kind}", size, ours._replace(seconds=seconds), peer, theirs)


def beside_our_script(samples):
    clock, described = choose_clock()
    inputs = {"betas": simulate_betas(samples, clock.probes), "clock": clock}
    arguments = Job.read(STAGE, STAGE.options.parse(inputs)).r_arguments()
    code = "do.call(pb_score, arguments)$tables$scores$score"
    theirs = measure_r(code, STAGE.r_script, arguments=arguments)
    in_memory(described, STAGE.r_script, theirs, **inputs)


def beside_methylcipher(clocks, probes, samples):
    listed = measure_r("with(methylCIPHERv2::list_clocks(), clock_id[!external])").answer
    named = {ours: theirs for theirs, ours in CATALOGUE["our_names"](listed).items()}
    linear = [
        clock
        for clock in clocks
        if clock.name in named
        and (clock.rules.preprocessing, clock.age_weight, clock.female_weight) == ("none", 0, 0)
    ][:LINEAR]
    betas = simulate_betas(samples, probes)
    theirs = measure_r(
        "c(as.matrix(methylCIPHERv2::calc_clocks(betas, ids, normalize = FALSE))[, ids])",
        packages=["methylCIPHERv2"],
        betas=NamedMatrix(betas.to_numpy().T, betas.columns, betas.index),
        ids=[named[clock.name] for clock in linear],
    )
    names = [clock.name for clock in linear]
    in_memory(f"{len(linear)} linear clocks", "methylCIPHERv2", theirs, betas=betas, clock=names)


def every_clock_from_csv(clocks, probes, samples):
    path, sheet = betas_file("csv", samples, probes), sheet_file(samples)
    with TemporaryDirectory() as folder:
        command = ["score", path, "--clock", "all", "--samples", sheet]
        ours = measure_command(PACEBRIDGE, *command, "-o", output := Path(folder, "scores.csv"))
        scores = pd.read_csv(output)["score"]
    expected = pacebridge.score(simulate_betas(samples, probes), clock=clocks, samples=sheet)
    np.testing.assert_allclose(scores, expected.table["score"], rtol=1e-10, equal_nan=False)
    task, size = f"{len(clocks)} clocks from CSV, command", f"{len(probes):,} × {samples}"
    row(task, size, ours, "`fread` alone", measure_fread(path))


if __name__ == "__main__":
    shrink = 10 if is_quick(__doc__) else 1
    clocks = load_clocks("all")
    probes = blood_medians().index.append([clock.probes for clock in clocks]).unique()
    header()
    beside_our_script(1000 // shrink)
    if has_package("methylCIPHERv2"):
        beside_methylcipher(clocks, probes, 200 // shrink)
    every_clock_from_csv(clocks, probes, 200 // shrink)
