"""Times the Epigenetic Pacemaker beside its peers, on one thread, and prints a table.

    python benchmarks/epm.py [--quick]

The peers are the authors' EpigeneticPacemaker package and our R script. The data are the 1,000
sites of GSE74193, and simulated samples or sites like them for the larger sizes. Times are CPU
times, the best of several runs. Memory is the peak beyond the matrix.
"""

import argparse
import os
import time
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

THREADS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS")
os.environ.update(dict.fromkeys(THREADS, "1"))

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from EpigeneticPacemaker.EpigeneticPacemaker import EpigeneticPacemaker  # noqa: E402

import pacebridge  # noqa: E402
from pacebridge.core.matrix import NamedMatrix  # noqa: E402
from pacebridge.core.parallel import Parallel  # noqa: E402
from pacebridge.epm.significance import null_statistics  # noqa: E402
from pacebridge.numerics.pacemaker import fit_pacemaker  # noqa: E402
from pacebridge.rbridge.calls import call_r  # noqa: E402
from pacebridge.rbridge.runtime import SCRIPTS  # noqa: E402

PERMUTATIONS = 199

TIMED_IN_R = """
timed <- function(script, task, betas, ages, permutations) {
  source(script, local = TRUE, chdir = TRUE)
  before <- sum(gc(reset = TRUE)[, 2])
  times <- system.time(answer <- switch(task,
    fit = fit_pacemaker(betas, ages)$e,
    permutations = null_statistics(betas, ages, permutations, seed = 1),
    stage = pb_epm(betas, data.frame(colnames(betas), age = ages), "age", sites = nrow(betas),
                   permutations = 0)$tables$samples$epigenetic_age
  ))
  used <- gc()
  list(seconds = sum(times[1:2]), megabytes = sum(used[, ncol(used)]) - before, answer = answer)
}
"""


def real_data():
    betas = pd.read_csv(pacebridge.dataset("gse74193_betas"), index_col=0)
    samples = pd.read_csv(pacebridge.dataset("gse74193_samples"))
    chosen = pacebridge.fit_epm(betas, samples, age="age", permutations=0)["sites"]["probe"]
    return np.ascontiguousarray(betas.loc[chosen]), samples["age"].to_numpy()


def enlarged(betas, ages, sites, samples):
    """Copies of the real sites or samples, each with a little noise of its own."""
    tiled = np.tile(betas, (sites, samples))
    return np.random.default_rng(1).normal(tiled, 0.01), np.tile(ages, samples)


def measure(work, repeats):
    """Seconds, megabytes and the answer."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        answer = work()
        times.append(time.process_time() - start)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times), peak / 1e6, answer


def row(task, betas, ours, peer, theirs):
    print(
        f"| {task} | {len(betas):,} × {betas.shape[1]:,} | {ours[0]:.4f} | {peer} "
        f"| {theirs[0]:.3f} | {theirs[0] / ours[0]:.3g} | {ours[1]:,.0f} | {theirs[1]:,.0f} |",
        flush=True,
    )


def beside_r(task, key, betas, ages, ours, script):
    names = [map(str, range(size)) for size in betas.shape]
    arguments = {"task": key, "betas": NamedMatrix(betas, *names), "ages": ages}
    arguments |= {"script": str(SCRIPTS / "epm.R"), "permutations": PERMUTATIONS}
    r = call_r(script, "timed", arguments)
    np.testing.assert_allclose(ours[2], r["answer"], rtol=1e-7, atol=1e-7)
    row(task, betas, ours, "epm.R", (r["seconds"][0], r["megabytes"][0]))


def fit(betas, ages, script):
    """Array in, model out, as the package works. Returns our time and the package's."""

    def package():
        model = EpigeneticPacemaker()
        model.fit(betas, ages)
        return model.EPM["EPM_rss"]

    ours = measure(lambda: fit_pacemaker(betas, ages).ages, 15)
    theirs = measure(package, 3)
    np.testing.assert_array_less(fit_pacemaker(betas, ages).rss, theirs[2])
    row("Fit", betas, ours, "EpigeneticPacemaker", theirs)
    beside_r("Fit", "fit", betas, ages, ours, script)
    return ours[0], theirs[0]


def permutations(betas, ages, script):
    """With R beside it, unless `script` is None."""
    ours = measure(lambda: null_statistics(betas, ages, PERMUTATIONS, 1, Parallel(jobs=1)), 2)
    if script:
        beside_r(f"{PERMUTATIONS} permutations", "permutations", betas, ages, ours, script)
    return ours[0]


def stage(betas, ages, script):
    frame = pd.DataFrame(betas).rename(columns=str)
    samples = pd.DataFrame({"sample": frame.columns, "age": ages})
    options = {"age": "age", "sites": len(betas), "permutations": 0, "jobs": 1}
    ours = measure(lambda: pacebridge.fit_epm(frame, samples, **options).table.epigenetic_age, 3)
    beside_r("`fit_epm`, all but the permutations", "stage", betas, ages, ours, script)
    return ours[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="the paper's size, no R permutations")
    quick = parser.parse_args().quick
    betas, ages = real_data()
    print("GSE74193, enlarged by simulation. Each answer agrees with R's, and each fit has a lower")
    print("RSS than the package's.\n")
    print("| Task | Size | Ours, s | Peer | Peer, s | Peer ÷ ours | Our peak, MB | Peer's, MB |")
    print("|---|--:|--:|---|--:|--:|--:|--:|")
    remarks = []
    with TemporaryDirectory() as folder:
        script = Path(folder, "timed.R")
        script.write_text(TIMED_IN_R)
        ours, package = fit(betas, ages, script)
        whole = stage(betas, ages, script)
        permuting = permutations(betas, ages, None if quick else script)
        remarks.append(
            f"{PERMUTATIONS} permutations take {permuting:.2f} s, as long as "
            f"{permuting / package:.1f} of the package's fits."
        )
        if not quick:
            gappy = np.where(np.random.default_rng(2).random(betas.shape) < 0.01, np.nan, betas)
            with_gaps = measure(lambda: fit_pacemaker(gappy, ages).ages, 5)
            beside_r("Fit, 1% gaps", "fit", gappy, ages, with_gaps, script)
            for what, copies in (("sites", (10, 1)), ("samples", (1, 10))):
                larger = enlarged(betas, ages, *copies)
                seconds, _ = fit(*larger, script)
                remarks.append(
                    f"With ten times the {what}, `fit_epm` takes "
                    f"{stage(*larger, script) / whole:.1f} times as long, and the bare fit, whose "
                    f"matrix may now outgrow the processor's cache, {seconds / ours:.1f} times."
                )
    print("", *remarks, sep="\n")


if __name__ == "__main__":
    main()
